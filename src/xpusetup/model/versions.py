"""Small questions about versions, requirements and markers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

System = Literal["linux", "wsl", "windows"]
Platform = Literal["linux", "windows"]
SYSTEM_NAMES: dict[str, str] = {"linux": "Linux", "wsl": "WSL2", "windows": "Windows"}


def platform_of(system: System) -> Platform:
    """Whose wheels a system installs."""
    return "windows" if system == "windows" else "linux"


@cache
def version(text: str) -> Version:
    """Parse a version; one that is not valid sorts before all others."""
    try:
        return Version(text)
    except InvalidVersion:
        return Version("0")


def is_valid(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def public(text: str) -> str:
    return text.partition("+")[0]


def label(text: str) -> str:
    return text.partition("+")[2]


def minor(text: str) -> str:
    return ".".join(text.split(".")[:2])


def numbers(text: str) -> tuple[int, ...]:
    """The leading numbers of a kernel's or a driver's version."""
    match = re.match(r"\d{1,12}(?:[.-]\d{1,12})*", text)
    return tuple(map(int, re.split("[.-]", match[0]))) if match else ()


def driver_build(text: str) -> tuple[int, ...]:
    """The part of a driver version that orders it: one driver prints under several prefixes."""
    fields = numbers(text)
    return fields[2:] or fields


def is_windows_driver(driver: str) -> bool:
    """Its build is a branch and a number, where Linux has a five-digit build first."""
    build = driver_build(driver)
    return len(build) == 2 and build[0] < 1000


def allows(specifier: str | SpecifierSet, text: str) -> bool:
    wanted = SpecifierSet(specifier) if isinstance(specifier, str) else specifier
    return wanted.contains(version(text), prereleases=True)


def allows_minor(specifier: str, python: str) -> bool:
    """Whether some patch release of this Python meets a `requires-python`."""
    return any(allows(specifier, f"{minor(python)}.{patch}") for patch in range(40))


def without_labels(specifier: SpecifierSet) -> str:
    """The same releases, in whichever build."""
    return ",".join(public(str(clause)) for clause in specifier)


def markers(platform: Platform, python: str) -> dict[str, str]:
    """The marker values of CPython on an x86-64 machine that need not be this one."""
    windows = platform == "windows"
    full = python if python.count(".") > 1 else f"{python}.0"
    return {
        "implementation_name": "cpython",
        "implementation_version": full,
        "os_name": "nt" if windows else "posix",
        "platform_machine": "AMD64" if windows else "x86_64",
        "platform_python_implementation": "CPython",
        "platform_system": SYSTEM_NAMES[platform],
        "python_full_version": full,
        "python_version": minor(python),
        "sys_platform": "win32" if windows else "linux",
    }


def applicable(
    texts: Iterable[str], values: Mapping[str, str]
) -> Iterator[tuple[str, Requirement]]:
    """The name and requirement of each valid line of metadata whose marker holds."""
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if not requirement.marker or requirement.marker.evaluate({"extra": "", **values}):
            yield canonicalize_name(requirement.name), requirement


def exact_pin(requirement: Requirement) -> str | None:
    for clause in requirement.specifier:
        if clause.operator == "==" and "*" not in clause.version:
            return clause.version
    return None
