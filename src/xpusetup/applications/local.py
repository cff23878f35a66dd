"""Requirements that name a folder or a file on this machine."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

from xpusetup.files import path_of
from xpusetup.model.inventory import Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import Line

_EDITABLE_OR_EXTRAS = re.compile(r"^(--editable|-e)[\s=]*|\[[\w, -]*\]$")
_SCHEME = re.compile(r"[\w+]{2,}:")  # One letter would be a drive.


def local_path(line: Line) -> Path | None:
    location = line.requirement.url if line.requirement else _EDITABLE_OR_EXTRAS.sub("", line.text)
    if not location:
        return None
    if location.startswith("file:"):
        return path_of(location)
    return None if _SCHEME.match(location) else Path(location)


def installed_from(lines: Iterable[Line], inventory: Inventory) -> list[str]:
    """The packages that came from the paths which these lines name."""
    paths = _paths(lines)
    local = {
        each.name: each.url for each in inventory.own if each.url and each.url.startswith("file:")
    }
    return [name for name, url in local.items() if path_of(url) in paths]


def as_asked(package: Package, lines: Iterable[Line]) -> Package:
    """uv's plan does not say which local folders are editable."""
    url = package.line.partition(" @ ")[2]
    editables = [line for line in lines if line.text.startswith("-")]
    if url.startswith("file:") and path_of(url).resolve() in _paths(editables):
        return dataclasses.replace(package, line=f"-e {url}")
    return package


def _paths(lines: Iterable[Line]) -> set[Path]:
    return {path.resolve() for path in map(local_path, lines) if path}
