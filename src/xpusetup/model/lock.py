"""A lock: a standard pylock.toml, and our own table in it."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar
from urllib.parse import unquote, urlsplit

from packaging import pylock

from xpusetup.model.inventory import Direct
from xpusetup.model.outcome import StackSummary
from xpusetup.model.request import Request
from xpusetup.model.sources import Policy, Sources
from xpusetup.model.tables import IndexName, VersionText
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform
from xpusetup.model.wheels import rank

LOCK_SCHEMA = 1
_HERE = Path()
Entry = pylock.Package  # One [[packages]] table of PEP 751.
LockedFile = pylock.PackageWheel | pylock.PackageSdist | pylock.PackageArchive
F = TypeVar("F", pylock.PackageWheel, pylock.PackageSdist, pylock.PackageArchive)


class FileEdit(Protocol):
    def __call__(self, file: F, /) -> F: ...


def files_of(entry: Entry) -> list[LockedFile]:
    return [file for file in (*(entry.wheels or ()), entry.sdist, entry.archive) if file]


def with_files_edited(entry: Entry, edit: FileEdit) -> Entry:
    return dataclasses.replace(
        entry,
        wheels=entry.wheels and [edit(wheel) for wheel in entry.wheels],
        sdist=entry.sdist and edit(entry.sdist),
        archive=entry.archive and edit(entry.archive),
    )


def filename(file: LockedFile) -> str:
    name = None if isinstance(file, pylock.PackageArchive) else file.name
    return name or name_in(url=file.url, path=file.path)


def name_in(*, url: str | None, path: str | None) -> str:
    location = unquote(urlsplit(url).path) if url else path or ""
    return location.rpartition("/")[2]


def best_wheel(entry: Entry, platform: Platform, python: str) -> LockedFile | None:
    """The one that suits most such machines."""
    ranked = []
    for file in files_of(entry):
        if (place := rank(filename(file), platform, python)) is not None:
            ranked.append((place, file))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def version_of(entry: Entry) -> str | None:
    return str(entry.version) if entry.version else None


def direct_of(entry: Entry, start: Path = _HERE) -> Direct | None:
    """None if the entry comes from an index. A relative path is taken from `start`."""

    def located(url: str | None, path: str | None) -> Url:
        return Url(url or (start / (path or "")).absolute().as_uri())

    if vcs := entry.vcs:
        return Direct(
            kind="repository",
            url=located(vcs.url, vcs.path),
            vcs=vcs.type,
            commit=vcs.commit_id,
            subdirectory=vcs.subdirectory,
        )
    if archive := entry.archive:
        return Direct(
            kind="archive",
            url=located(archive.url, archive.path),
            subdirectory=archive.subdirectory,
            sha256=archive.hashes.get("sha256"),
        )
    if folder := entry.directory:
        return Direct(
            kind="editable" if folder.editable else "folder", url=located(None, folder.path)
        )
    return None


@dataclass(frozen=True, kw_only=True)
class LockTable:
    """[tool.xpusetup]"""

    schema: int
    matrix: str
    stack: str
    framework: str
    python: VersionText
    platforms: tuple[Platform, ...]
    request: Request
    gpus: tuple[str, ...] = ()
    drivers: dict[Platform, VersionText] = field(default_factory=dict)
    untested: bool = False
    requirements: tuple[str, ...] = ()  # The request's lines, with its files read.
    fingerprint: str = ""
    indexes: dict[IndexName, str] = field(default_factory=dict)
    projects: dict[str, str] = field(default_factory=dict)  # A hash of what each folder requires.
    logins: tuple[str, ...] = ()  # Each as SCHEME://USER:PASSWORD@HOST, with variables for secrets.
    build_settings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By package.
    # The request's own, which hold for the tools of a build too.
    only_binary: tuple[str, ...] = ()
    no_binary: tuple[str, ...] = ()

    @property
    def sources(self) -> Sources:
        policy = Policy(
            only_binary=frozenset(self.only_binary), no_binary=frozenset(self.no_binary)
        )
        return Sources(policy=policy)

    @property
    def summary(self) -> StackSummary:
        return StackSummary(
            title=self.stack,
            framework=self.framework,
            python=self.python,
            platforms=self.platforms,
            gpus=self.gpus,
            matrix=self.matrix,
            untested=self.untested,
        )


@dataclass(frozen=True)
class Lock:
    path: Path
    table: LockTable
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class IndexFile:
    """A link on a project page."""

    name: str
    url: Url
    _: dataclasses.KW_ONLY
    sha256: str | None = None
    has_metadata: bool = False
