"""uv's words, turned into values. Nothing else reads them."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import tomli
from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup import frameworks
from xpusetup.model.lock import Entry
from xpusetup.model.plan import Package

FailureKind = Literal[
    "file-refused",
    "hash-mismatch",
    "index-refused",
    "unreachable",
    "stack-package-absent",
    "package-unknown",
    "conflict",
    "bad-requirement",
    "build-failed",
    "unknown",
]
PROJECT = "xpusetup-request"  # The name of the private project that we hand to uv.

_PIN = re.compile(r"(?m)^([^\s#].*?)(?:\s+# via (.*))?$(?:\n\s+# from (\S+))?")
_NAMED = re.compile(r"([\w.-]+)(?:==(\S+)| @ )")
_REFUSED = re.compile(r"\b(40[13]) (?:Forbidden|Unauthorized)")
_WHEEL = re.compile(r"[^/\s`]+\.whl")
_UNREACHABLE = re.compile(r"Failed to fetch|error sending request|[Nn]etwork|Failed to download `")
_UNKNOWN_PACKAGE = re.compile(r"(\S+) was not found in the package registry")
_BAD_REQUIREMENT = re.compile(
    r"parse|Distribution not found|does not appear to be a Python project"
)
_OTHER_BUILD = re.compile(r"(\S+) depends on ((\w+)==[\d.]+\+(?:cu|rocm)[\w.]+)")
_NOISE = ("Using ", "warning: ", "Resolved ")
_MOST_LINES = 30


@dataclass(frozen=True, kw_only=True)
class Failure:
    kind: FailureKind
    said: str  # uv's own explanation, to be shown.
    unsolved: bool  # The resolver gave up, for whichever reason.
    absent: tuple[str, ...]  # Those of the routed packages that it did not find.
    mentioned: frozenset[str]  # Each word that could be a package's name.
    subject: str = ""  # The file that was refused, or the package that is unknown.
    status: int = 0  # Of that refusal.
    # A package that pins a member's CUDA or ROCm build, and that pin.
    other_build: tuple[str, str] | None = None


def read_pins(text: str) -> list[Package]:
    """The output of `uv pip compile`, annotated by line and with indexes."""
    packages = []
    for line, via, index in _PIN.findall(text):
        named = _NAMED.match(line)
        package = Package(
            name=canonicalize_name(named[1]) if named else line,
            version=named[2] if named else None,
            line=line,
            via=tuple(needer.partition(" ")[0] for needer in via.split(", ")),
            index=index or None,
        )
        packages.append(package)
    return packages


def read_dry_run(text: str) -> list[Package]:
    """What `uv pip install --dry-run` would install."""
    return read_pins("\n".join(re.findall(r"(?m)^ \+ (.+)", text)))


def read_entries(text: str, folder: Path) -> list[Entry]:
    """The lock that uv wrote into this folder. It is not yet valid: a file can lack its hash."""

    def place(file: Mapping[str, Any]) -> dict[str, Any]:
        path = os.path.normpath(folder / file["path"]) if "path" in file else None
        return {
            "url": file.get("url"),
            "path": path,
            "size": file.get("size"),
            "hashes": file.get("hashes", {}),
        }

    def entry(table: Mapping[str, Any]) -> Entry:
        wheels = [
            pylock.PackageWheel(name=wheel.get("name"), **place(wheel))
            for wheel in table.get("wheels", ())
        ]
        if sdist := table.get("sdist"):
            sdist = pylock.PackageSdist(name=sdist.get("name"), **place(sdist))
        if archive := table.get("archive"):
            archive = pylock.PackageArchive(
                subdirectory=archive.get("subdirectory"), **place(archive)
            )
        if vcs := table.get("vcs"):
            vcs = pylock.PackageVcs(**{key.replace("-", "_"): vcs[key] for key in vcs})
        if directory := table.get("directory"):
            directory = pylock.PackageDirectory(path=directory["path"])
        return Entry(
            name=table["name"],
            version=Version(table["version"]) if "version" in table else None,
            wheels=wheels,
            sdist=sdist,
            archive=archive,
            vcs=vcs,
            directory=directory,
        )

    return [entry(table) for table in tomli.loads(text).get("packages", [])]


def read_failure(output: str, routed: Iterable[str] = ()) -> Failure:
    """`routed` names the packages that were to come from an XPU index."""
    said = _tidy(output)
    failure = Failure(
        kind="unknown",
        said=said,
        unsolved="No solution found" in output,
        absent=tuple(name for name in routed if _is_absent(name, output)),
        mentioned=frozenset(re.findall(r"[\w.-]+", said)),
    )
    of_kind = partial(dataclasses.replace, failure)
    refused, wheel = _REFUSED.search(output), _WHEEL.search(output)
    if refused and wheel:
        file = wheel[0].replace("%2B", "+")
        return of_kind(kind="file-refused", subject=file, status=int(refused[1]))
    if "Hash mismatch" in output:
        return of_kind(kind="hash-mismatch")
    if refused or "could not be queried" in output:
        return of_kind(kind="index-refused")
    if _UNREACHABLE.search(output):
        return of_kind(kind="unreachable")
    if failure.absent:
        return of_kind(kind="stack-package-absent")
    if unknown := _UNKNOWN_PACKAGE.search(output):
        return of_kind(
            kind="package-unknown", subject=unknown[1], mentioned=frozenset([unknown[1]])
        )
    if failure.unsolved or "conflicting" in output:
        return of_kind(kind="conflict", other_build=_other_build(said))
    if _BAD_REQUIREMENT.search(output):
        return of_kind(kind="bad-requirement")
    if "Failed to build" in output:
        return of_kind(kind="build-failed")
    return failure


def _is_absent(name: str, output: str) -> bool:
    return bool(re.search(rf"no version of {name}==| {name} was not found", output))


def _other_build(said: str) -> tuple[str, str] | None:
    for needer, pin, name in _OTHER_BUILD.findall(said):
        if name.startswith(frameworks.NAMES):
            return needer, pin
    return None


def _tidy(output: str) -> str:
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    kept = [line for line in lines if not line.startswith(_NOISE)]
    said = "\n".join(kept[-_MOST_LINES:])
    return said.replace(PROJECT, "the request").removeprefix("error: ")
