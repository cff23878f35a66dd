"""Local paths, in the forms that uv takes whatever characters they hold."""

import contextlib
import re
from pathlib import Path

from xpusetup.files import path_of, read_toml
from xpusetup.model.errors import RequestError
from xpusetup.model.urls import Url

_UNNAMED = re.compile(r"(?P<editable>-e )?(?P<url>file:\S*%23[^\s\[]*)(?P<extras>\[.*?\])?")


def as_url(location: Url) -> str:
    """Of an index, or of a folder of links."""
    text = location.reveal()
    return text if "://" in text or text.startswith("file:") else Path(text).absolute().as_uri()


def named_if_needed(line: str) -> str:
    """uv takes a `#` in a path for the start of a fragment, unless the line names its package."""
    unnamed = _UNNAMED.match(line)
    if not unnamed:
        return line
    name = _package_at(path_of(unnamed["url"])) + (unnamed["extras"] or "")
    return f"{unnamed['editable'] or ''}{name} @ {unnamed['url']}{line[unnamed.end() :]}"


def _package_at(path: Path) -> str:
    if path.is_file():
        return re.split(r"-\d", path.name)[0]
    with contextlib.suppress(RequestError, KeyError, TypeError):
        return str(read_toml(path / "pyproject.toml", "")["project"]["name"])
    message = f"uv takes a path with a `#` in it only with the package's name: {path}"
    raise RequestError(message, f"Write it as `NAME @ {path.as_uri()}`.")
