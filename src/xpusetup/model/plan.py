"""A change to an environment, before it is made."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.model.inventory import Direct, Distribution
from xpusetup.model.urls import Url

# In place of the version of a local folder, which is known only once it is built.
FROM_ITS_SOURCE = "from its source"


@dataclass(frozen=True, kw_only=True)
class Package:
    """One package of a resolution."""

    name: str
    version: str | None  # None for a local folder, and in a lookup of any release.
    direct: Direct | None = None  # None if it comes from an index.
    via: tuple[str, ...] = ()
    index: Url | None = None
    is_from_links: bool = False  # A lock has shown that the index is a folder of links.
    hashes: tuple[str, ...] = ()  # Those that the user allows its file, as a line has them.

    @property
    def line(self) -> str:
        """The requirement that installs exactly it. It holds a URL's secrets."""
        if self.direct:
            return self.direct.requirement(self.name)
        return f"{self.name}=={self.version}" if self.version else self.name


def with_hashes(requirement: str, hashes: Iterable[str]) -> str:
    return " ".join([requirement, *(f"--hash={each}" for each in hashes)])


@dataclass(frozen=True)
class Change:
    name: str
    _: dataclasses.KW_ONLY
    old: str | None = None
    new: str | None = None
    reason: str = ""

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.name} {self.old} -> {self.new}"
        return f"+{self.name}" if self.new else f"-{self.name}"


@dataclass(frozen=True, kw_only=True)
class ManagedFiles:
    """What xpusetup itself puts into an environment, or takes out: the guard, the hook, a link."""

    files: Mapping[Path, bytes] = field(default_factory=dict)
    links: Mapping[Path, str] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()
    remove: tuple[Path, ...] = ()
    steps: tuple[str, ...] = ()  # The same, in words.

    def __or__(self, other: "ManagedFiles") -> "ManagedFiles":
        return ManagedFiles(
            files={**self.files, **other.files},
            links={**self.links, **other.links},
            folders=self.folders + other.folders,
            remove=self.remove + other.remove,
            steps=self.steps + other.steps,
        )

    def __bool__(self) -> bool:
        return bool(self.files or self.links or self.folders or self.remove)


@dataclass(frozen=True, kw_only=True)
class Plan:
    install: tuple[Package, ...] = ()
    remove: tuple[Distribution, ...] = ()
    changes: tuple[Change, ...] = ()
    managed: ManagedFiles = field(default_factory=ManagedFiles)
    # Files of packages that stay, each with the whole copy that takes its place.
    patches: Mapping[Path, Path] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.install or self.remove or self.managed or self.patches)
