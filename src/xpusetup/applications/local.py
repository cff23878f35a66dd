"""Requirements that name a folder, a file or a URL, and so need not name their package."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from xpusetup.installer.paths import (
    EDITABLE,
    EXTRAS_OR_MARKER,
    SCHEME,
    local_path,
    names_the_source,
)
from xpusetup.model.inventory import Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import Line


def editable(argument: str) -> str:
    """The line for `-e ARGUMENT`. As a URL, a path may hold any character."""
    if SCHEME.match(argument):
        return f"-e {argument}"
    folder = EXTRAS_OR_MARKER.sub("", argument, count=1)
    return f"-e {Path(folder).absolute().as_uri()}{argument.removeprefix(folder)}"


def starting_from(folder: Path, line: Line) -> Line:
    """The same line, with its relative path taken from this folder."""
    path = None if line.requirement else local_path(line)
    if not path or path.is_absolute():
        return line
    return dataclasses.replace(line, text=with_path(line, (folder / path).resolve().as_uri()))


def with_plain_path(line: Line) -> Line:
    """Only as a URL does a path show that a `#` in it is no fragment."""
    path = local_path(line)
    if path and "#" in str(path.absolute()) and os.path.exists(path):  # noqa: PTH110
        return dataclasses.replace(line, text=with_path(line, path.resolve().as_uri()))
    return line


def with_path(line: Line, path: str) -> str:
    """A local line with this in place of its location, and with its `-e`, extras and marker."""
    if requirement := line.requirement:
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        return path + extras + (f" ; {requirement.marker}" if requirement.marker else "")
    rest = EXTRAS_OR_MARKER.search(line.text)
    return f"{'-e ' if EDITABLE.match(line.text) else ''}{path}{rest[0] if rest else ''}"


def installed_from(lines: Iterable[Line], inventory: Inventory) -> list[str]:
    """The packages that came from the paths which these lines name."""
    local = [line for line in lines if local_path(line)]
    return [
        each.name
        for each in inventory.own
        if each.direct and any(names_the_source(line, each.direct) for line in local)
    ]


def build_settings(
    lines: Iterable[Line], packages: Iterable[Package]
) -> dict[str, tuple[str, ...]]:
    """Those of the lines that have no name, now that uv has told which package each is."""
    unnamed = [line for line in lines if line.build_settings and not line.name]
    return {
        package.name: line.build_settings
        for package in packages
        for line in unnamed
        if package.direct and names_the_source(line, package.direct)
    }
