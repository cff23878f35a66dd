"""The Python that a project asks for."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from xpusetup.files import parse_toml, read_text, read_utf8, shortened, well_formed
from xpusetup.model.errors import RequestError
from xpusetup.model.request import PythonRange, Target
from xpusetup.model.tables import Checkout
from xpusetup.model.text import unique
from xpusetup.model.versions import allows, minor, platform_of

# As uv and pyenv write it. pyenv's other names, such as that of a virtualenv, tell no version.
_VERSION = re.compile(
    r"(?i)(?:c?python[-@]?)?(3)\.?(\d{1,2}(?:\.\d{1,3})?)(?:(?:a|b|rc)\d+)?t?(?:-\w+-\w+-\w+)?"
)
_RANGE = re.compile(r"(?i)(?:c?python@?)?([<>=~!].*)")
_HINT = "Correct the file, or name a Python with `--python`."


@dataclass(frozen=True, kw_only=True)
class ProjectPython:
    version: str | None = None
    version_file: str = ""
    ranges: tuple[PythonRange, ...] = ()

    def allows(self, python: str) -> bool:
        return all(allows(each.specifier, python) for each in self.ranges)

    def applied_to(self, target: Target) -> Target:
        limits = tuple(each.limit for each in self.ranges)
        if not self.version:
            return dataclasses.replace(target, python_limits=limits)
        for limit in limits:
            if minor(self.version) not in limit.allowed:
                message = f"{self.version_file} asks for Python {self.version}, which {limit.text} rules out"
                raise RequestError(
                    message, "Correct one of the two, or name a Python with `--python`."
                )
        return dataclasses.replace(target, python=self.version, python_named_in=self.version_file)


def project_python(
    requirements: Iterable[Path], folder: Path, stated: Iterable[PythonRange] = ()
) -> ProjectPython:
    """`stated` is what the requirements files themselves, or an application, ask for."""
    found = _around(requirements, folder)
    return dataclasses.replace(found, ranges=(*stated, *found.ranges))


def application_pythons(checkout: Checkout | None, target: Target) -> Iterator[PythonRange]:
    for platform in unique(map(platform_of, target.systems)):
        if checkout and (text := checkout.application.python_on(platform)):
            yield PythonRange(specifier=text, stated=f"python{text}", file=checkout.title)


def python_range(text: str, file: Path) -> PythonRange:
    return _range(text, stated=f"python{text}", path=file)


def _around(requirements: Iterable[Path], folder: Path) -> ProjectPython:
    """Of the project that holds a requirements file, or else this folder, or else the working one."""
    for start in (*(file.parent for file in requirements), folder, Path()):
        folders = list(_up_to_the_project(Path(os.path.normpath(start.absolute()))))
        pinning, project = _nearest(".python-version", folders), _nearest("pyproject.toml", folders)
        found = read_python_version(pinning) if pinning else ProjectPython()
        if project and (required := _required(project)):
            found = dataclasses.replace(found, ranges=(*found.ranges, required))
        if found != ProjectPython():
            return found
    return ProjectPython()


def _up_to_the_project(start: Path) -> Iterator[Path]:
    """A folder that lies in no project stands for itself."""
    folders = [start, *start.parents]
    for height, folder in enumerate(folders):
        if any(os.path.lexists(folder / mark) for mark in ("pyproject.toml", ".git")):
            yield from folders[: height + 1]
            return
    yield start


def _nearest(name: str, folders: Iterable[Path]) -> Path | None:
    return next((each / name for each in folders if os.path.isfile(each / name)), None)  # noqa: PTH113


def read_python_version(path: Path) -> ProjectPython:
    for line in read_text(path, _HINT).splitlines():
        text = line.partition("#")[0].strip().strip("\"'")
        if exact := _VERSION.fullmatch(text):
            return ProjectPython(
                version=f"{exact[1]}.{exact[2]}", version_file=str(shortened(path))
            )
        if ranged := _RANGE.fullmatch(text):
            return ProjectPython(ranges=(_range(ranged[1], stated=text, path=path),))
    return ProjectPython()


def _required(path: Path) -> PythonRange | None:
    data = parse_toml(read_utf8(path, _HINT), path, _HINT)
    with well_formed(path):
        text = str(data.get("project", {}).get("requires-python", "")).strip()
    return _range(text, stated=f'requires-python = "{text}"', path=path) if text else None


def _range(text: str, *, stated: str, path: Path) -> PythonRange:
    specifier = re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", text)  # Old projects write >=3.8.*
    try:
        SpecifierSet(specifier)
    except InvalidSpecifier:
        raise RequestError(
            f"`{stated}` ({shortened(path)}) is not a range of versions", _HINT
        ) from None
    return PythonRange(specifier=specifier, stated=stated, file=str(shortened(path)))
