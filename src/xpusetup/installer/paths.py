"""The path or the URL in a requirement, and the forms in which uv takes any path."""

import contextlib
import re
from pathlib import Path

from xpusetup.files import path_of, read_toml
from xpusetup.model.direct import Direct
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Line
from xpusetup.model.urls import Url

EDITABLE = re.compile(r"^(--editable|-e)[\s=]*")
EXTRAS_OR_MARKER = re.compile(r"(\[[\w, .-]*\])?(\s*;\s.*|\s+;.*)?$")
SCHEME = re.compile(r"file:|[\w+]{2,}://")
_UNNAMED = re.compile(r"(?P<editable>-e )?(?P<url>file:\S*%23[^\s\[]*)(?P<extras>\[.*?\])?")


def local_path(line: Line) -> Path | None:
    location = location_of(line)
    if location.startswith("file:"):
        return path_of(location)
    return None if not location or SCHEME.match(location) else Path(location)


def names_the_source(line: Line, direct: Direct) -> bool:
    if path := local_path(line):
        return direct.url.is_local and path.resolve() == path_of(direct.url.reveal()).resolve()
    return direct.url.place in Url(location_of(line)).place


def location_of(line: Line) -> str:
    if line.requirement:
        return line.requirement.url or ""
    return EXTRAS_OR_MARKER.sub("", EDITABLE.sub("", line.text), count=1).strip("'\"")


def local_place(url: Url) -> Path:
    text = url.reveal()
    return path_of(text) if text.startswith("file:") else Path(text)


def place_of(url: Url) -> str:
    """The same for all the ways to write one index or one folder of links."""
    return str(local_place(url).resolve()) if url.is_local else url.place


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
