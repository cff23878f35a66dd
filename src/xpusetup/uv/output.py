"""uv's files and words, turned into values. Nothing else reads them."""

import dataclasses
import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import tomli
from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup.model.lock import Entry, name_in
from xpusetup.model.plan import Package
from xpusetup.model.text import size, unique
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.uv.builds import LABEL
from xpusetup.uv.installed import as_installed, with_label_explained

FailureKind = Literal[
    "disk-full",
    "file-refused",
    "hash-mismatch",
    "hash-lacking",
    "build-forbidden",
    "index-refused",
    "unreachable",
    "offline",
    "stack-package-absent",
    "package-unknown",
    "conflict",
    "bad-requirement",
    "build-failed",
    "unknown",
]
PROJECT = "xpusetup-request"  # The name of the private project that we hand to uv.

_LINE = re.compile(r"(?m)^([^\s#].*?)(?:\s+# via (.*))?$(?:\n\s+# from (\S+))?")
_NAMED = re.compile(r"[\w.-]+ @ ")
_PIN = re.compile(r"([\w.-]+)==(\S+)(?: ; .*)?")
_DOWNLOADING = re.compile(r"Downloading (\S+) \(([\d.]+)([KMG])iB\)")
_DOWNLOADED = re.compile(r"Download(?:ed|ing) (\S+)")
_BUILDING = re.compile(r"Building ([\w.-]+)(?:==| @ )")
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30}
_WORTH_A_LINE = 20_000_000  # Bytes.

# uv reports a failure as one `error:` line, `cause:` lines and `hint:` lines. Each pattern is tied
# to the start of one, as the rest holds package names, paths and the output of builds.
_ERROR = "error: "
_NO_SPACE = 112 if sys.platform == "win32" else errno.ENOSPC
_DISK_FULL = re.compile(rf"(?m)^  cause: .*\(os error {_NO_SPACE}\)$")
_HASH_MISMATCH = re.compile(r"(?m)^  cause: Hash mismatch for ")
_HASH_LACKING = re.compile(
    r"(?m)^(error|  cause): (In `--require-hashes` mode|Hash-checking is required)"
)
_BUILD_FORBIDDEN = re.compile(r"(?m)^(error|  cause): Building source distributions .*is disabled")
_FILE_REFUSED = re.compile(
    r"(?m)^  cause: HTTP status client error \((40[134]) .*?\) for url \((\S+[^/])\)$"
)
_UNREACHABLE = re.compile(
    r"(?m)^  cause: (error sending request|error reading a body|HTTP status server error)"
)
_INDEX_REFUSED = re.compile(r"(?m)^hint: An index .*(could not be queried|returned a 403)")
_OFFLINE = re.compile(r"(?m)^hint: Packages were unavailable because the network was disabled")
_BUILD_FAILED = re.compile(
    r"(?m)^(error: Failed to build `|(error|  cause): The build backend returned an error"
    r"|(error|  cause): Failed to resolve requirements from `)"
)
_BAD_REQUIREMENT = re.compile(
    r"(?m)^error: (Couldn't parse requirement|Distribution not found|The wheel filename"
    r"|`.*` does not appear to be a Python project)"
    r"|^  cause: (Failed to read from zip file|A path .*dependency is incompatible)"
    r"|^  cause: A \w+ dependency points to a wheel which conflicts with `--no-binary`"
)
_UNSOLVED = re.compile(r"error: No solution found")
_TWO_SOURCES = re.compile(r"(?m)^(error|  cause): Requirements contain conflicting ")
_TWO_INDEXES = re.compile(
    r"(?m)^(?:error|  cause): Requirements contain conflicting indexes .*?`(.+?)`"
)
_UNKNOWN_PACKAGE = re.compile(r"(\S+) was not found in the package registry")
_NO_VERSIONS = re.compile(r"was not found in the package registry|there are no versions of ")
_FORM_FORBIDDEN = re.compile(r"(?m)^hint: (Wheels are|A source distribution is) required for ")
_VERSION_LACKING = re.compile(r"there is no version of |only \S+ is available")
_OTHER_BUILD = re.compile(r"(\S+) depends? on ((\w+)==[\d.]+\+(?:cu|rocm)[\w.]+)")
_DEPENDS = re.compile(r"(\S+) depends? on ((?!one of)\S+)")
_OTHER_PREMISE = re.compile(
    r"(?m)has no (usable )?wheels|was yanked|Python|depends? on one of|^hint: "
)
_MARKER = re.compile(r"\{[^{}]*\}")  # uv puts it between a name and its range.
_OTHER_ABIS = re.compile(r"(?m)^hint: .* only found wheels for `(.+?)` .* Python \w+ tags?: (.*)")
_NO_MODULE = re.compile(r"(?m)^\s*ModuleNotFoundError: No module named '(\w+)")
_FIRST_LINES, _LAST_LINES = 5, 30


@dataclass(frozen=True, kw_only=True)
class Failure:
    kind: FailureKind
    said: str  # uv's own explanation, to be shown.
    mentioned: frozenset[str]  # Each word that could be a package's name.
    lacking: bool = False  # The indexes lack a package or a version that is asked for.
    # The file that was refused, or the package that is unknown or that two indexes are named for.
    subject: str = ""
    status: int = 0  # Of that refusal.
    # A package that pins a member's CUDA or ROCm build, and that pin.
    other_build: tuple[str, str] | None = None
    refuses_the_core: bool = False  # A build requires a core that the stack does not have.
    # A package with wheels only for other Pythons, and those.
    wheels_for: tuple[str, tuple[str, ...]] | None = None
    missing_modules: tuple[str, ...] = ()  # Those that a build could not import.
    requirements: tuple[str, ...] = ()  # Those that uv's proof of a conflict rests on, in words.
    rests_on_requirements: bool = False  # And not on what an index lacks, or on the Python.


def read_pins(text: str) -> tuple[list[Package], list[str]]:
    """Compiled requirements: the packages from an index, and the lines of all the others."""
    packages, direct = [], []
    for line, via, index in _LINE.findall(text):
        if not (pin := _PIN.fullmatch(line)):
            direct.append(line)
            continue
        package = Package(
            name=canonicalize_name(pin[1]),
            version=as_installed(pin[2]),
            via=tuple(needer.partition(" ")[0] for needer in via.split(", ")),
            index=Url(index) if index else None,
        )
        packages.append(package)
    return packages, direct


def names_in(lines: Iterable[str]) -> list[str]:
    """An editable's line has none."""
    return [line.partition(" @ ")[0] for line in lines if _NAMED.match(line)]


def read_entries(text: str, folder: Path) -> list[Entry]:
    """The lock that uv wrote into this folder. It is not yet valid: a file can lack its hash."""

    def absolute(path: str) -> str:
        return os.path.normpath(folder / path)

    def place(file: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "url": file.get("url"),
            "path": absolute(file["path"]) if "path" in file else None,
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
            directory = pylock.PackageDirectory(
                path=absolute(directory["path"]), editable=directory.get("editable")
            )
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


class Downloads:
    """uv names each large file as it begins and as it ends, and each build as it begins."""

    def __init__(self) -> None:
        self._sizes: dict[str, float] = {}
        self._done: set[str] = set()

    def after(self, line: str) -> str:
        """How far it has got, if this line of its progress changes that."""
        if begun := _DOWNLOADING.fullmatch(line.strip()):
            self._sizes[begun[1]] = float(begun[2]) * _UNITS[begun[3]]
        elif building := _BUILDING.match(line.strip()):
            return f"Building {building[1]} from its source"
        elif (ended := _DOWNLOADED.fullmatch(line.strip())) and ended[1] in self._sizes:
            self._done.add(ended[1])
            done, whole = sum(self._sizes[name] for name in self._done), sum(self._sizes.values())
            if self._sizes[ended[1]] >= _WORTH_A_LINE or done == whole:
                return f"Downloaded {size(round(done))} of {size(round(whole))}"
        return ""


def begins_report(line: str) -> bool:
    """Whether uv's progress ends here, and its report of a failure begins."""
    return line.startswith(_ERROR)


def read_failure(output: str, routed: Iterable[str] = ()) -> Failure:
    """`routed` names the packages that were to come from an XPU index."""
    report = output[max(0, f"\n{output}".find(f"\n{_ERROR}")) :]
    said = _shortened(report)
    mentioned = frozenset(re.findall(r"[\w.-]+", said))
    failure = Failure(
        kind="unknown",
        said=with_label_explained(said),
        mentioned=mentioned,
        refuses_the_core=LABEL in report,
        missing_modules=unique(_NO_MODULE.findall(report)),
        requirements=unique(_requirements_in(report)),
        rests_on_requirements=not _OTHER_PREMISE.search(report),
    )
    refused = _FILE_REFUSED.search(report)
    if refused and (file := name_in(url=refused[2], path=None)):
        return dataclasses.replace(
            failure, kind="file-refused", subject=file, status=int(refused[1])
        )
    if two_indexes := _TWO_INDEXES.search(report):
        return dataclasses.replace(failure, kind="conflict", subject=two_indexes[1])
    kinds: dict[FailureKind, re.Pattern[str]] = {
        "disk-full": _DISK_FULL,
        "hash-mismatch": _HASH_MISMATCH,
        "unreachable": _UNREACHABLE,
        "hash-lacking": _HASH_LACKING,
        "build-forbidden": _BUILD_FORBIDDEN,
        "offline": _OFFLINE,
        "build-failed": _BUILD_FAILED,
        "bad-requirement": _BAD_REQUIREMENT,
        "conflict": _TWO_SOURCES,
    }
    for kind, pattern in kinds.items():
        if pattern.search(report):
            return dataclasses.replace(failure, kind=kind)
    return _unsolved(failure, report, routed) if _UNSOLVED.match(report) else failure


def _unsolved(failure: Failure, report: str, routed: Iterable[str]) -> Failure:
    of_kind = partial(dataclasses.replace, failure)
    # uv's hint names any index that refused a request, whether or not the proof rests on that.
    if _INDEX_REFUSED.search(report) and _NO_VERSIONS.search(report):
        return of_kind(kind="index-refused")
    other_build = _other_build(report)
    if not other_build and any(_is_absent(name, report) for name in routed):
        return of_kind(kind="stack-package-absent")
    if unknown := _UNKNOWN_PACKAGE.search(report):
        name = unknown[1]
        return of_kind(
            kind="package-unknown", lacking=True, subject=name, mentioned=frozenset([name])
        )
    lacking = bool(_VERSION_LACKING.search(report)) and not _FORM_FORBIDDEN.search(report)
    return of_kind(
        kind="conflict", lacking=lacking, other_build=other_build, wheels_for=_wheels_for(report)
    )


def _requirements_in(report: str) -> Iterator[str]:
    """uv's conclusions have the same form as its premises, and only follow from them."""
    for sentence in re.findall(r"(?i)because (.*?), we can conclude", report):
        for needer, needed in _DEPENDS.findall(_MARKER.sub("", sentence)):
            if PROJECT not in needer:
                yield f"{_as_a_release(needer)} needs {needed}"


def _as_a_release(needer: str) -> str:
    """uv writes the newest release as an open range."""
    return re.sub(r"[=>]=(?=[^,]+$)", " ", as_installed(needer))


def _wheels_for(report: str) -> tuple[str, tuple[str, ...]] | None:
    hint = _OTHER_ABIS.search(report)
    minors = re.findall(r"`cp3(\d+)m?`", hint[2]) if hint else []
    return (hint[1], tuple(f"3.{each}" for each in minors)) if hint and minors else None


def _is_absent(name: str, report: str) -> bool:
    return bool(re.search(rf"no version of {name}==| {name} was not found", report))


def _other_build(report: str) -> tuple[str, str] | None:
    for needer, pin, name in _OTHER_BUILD.findall(report):
        if name.startswith(frameworks.NAMES):
            return needer, pin
    return None


def _shortened(report: str) -> str:
    lines = [line.rstrip() for line in report.splitlines() if line.strip()]
    if len(lines) > _FIRST_LINES + _LAST_LINES:
        lines[_FIRST_LINES:-_LAST_LINES] = ["..."]
    return "\n".join(lines).replace(PROJECT, "the request").removeprefix(_ERROR)
