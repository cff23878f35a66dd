"""What is installed, and where that came from when it is no index (PEP 610)."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from xpusetup.model import names
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform, allows, applicable, label, markers

Build = Literal["XPU", "CPU", "CUDA", "ROCm", "unknown"]
Origin = Literal["environment", "user-site", "pythonpath", "working-folder", "elsewhere"]


@dataclass(frozen=True, kw_only=True)
class Direct:
    kind: Literal["archive", "folder", "editable", "repository"]
    url: Url
    vcs: str | None = None
    commit: str | None = None
    subdirectory: str | None = None
    sha256: str | None = None  # Of an archive, where it is known.

    @property
    def is_a_wheel(self) -> bool:
        return self.kind == "archive" and urlsplit(self.url.reveal()).path.endswith(".whl")

    def requirement(self, name: str) -> str:
        """The line that installs exactly this. It holds the URL's secrets."""
        url = self.url.reveal()
        if self.kind == "editable":
            return f"-e {url}"
        if self.kind == "repository":
            url = f"{self.vcs}+{url}@{self.commit}"
        if self.subdirectory and "subdirectory=" not in url:
            url += f"{'&' if '#' in url else '#'}subdirectory={self.subdirectory}"
        return f"{name} @ {url}"

    def is_same(self, other: "Direct") -> bool:
        """As far as the records tell. What lies at a local path can have changed since."""
        if (self.kind, self.subdirectory) != (other.kind, other.subdirectory):
            return False
        if self.kind == "repository":
            return self.commit == other.commit
        if self.sha256 and other.sha256:
            return self.sha256 == other.sha256
        return self.url.place == other.url.place


@dataclass(frozen=True, kw_only=True)
class Distribution:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    info: Path | None = None  # Its dist-info. None when it is known only from pasted text.
    origin: Origin = "environment"
    lacks: tuple[str, ...] = ()  # METADATA, RECORD or both, if it is half removed.
    conda: bool = False
    direct: Direct | None = None  # None if it came from an index.

    @property
    def placeholder(self) -> bool:
        return label(self.version) == names.PLACEHOLDER_LABEL

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True, kw_only=True)
class CoreCopy:
    """A framework's core on the import path, as its own files describe it."""

    name: str
    version: str
    build: Build
    location: Path | None = None
    origin: Origin = "environment"
    runtime_year: str | None = None

    @property
    def for_other_hardware(self) -> bool:
        return self.build not in ("XPU", "unknown")


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """The packages of an environment, or those that a pasted text lists, in import order."""

    platform: Platform
    python: str
    distributions: tuple[Distribution, ...] = ()
    cores: tuple[CoreCopy, ...] = ()
    complete: bool = True  # A pasted list may be filtered, so what it lacks proves nothing.

    @cached_property
    def by_name(self) -> dict[str, Distribution]:
        """The distribution that wins for each name, leaving aside what the shell put in front."""
        whole_first = sorted(self.distributions, key=lambda each: "METADATA" in each.lacks)
        found: dict[str, Distribution] = {}
        for distribution in whole_first:
            if distribution.origin != "pythonpath" and not distribution.placeholder:
                found.setdefault(distribution.name, distribution)
        return found

    @property
    def own(self) -> list[Distribution]:
        return [each for each in self.distributions if each.origin == "environment"]

    @property
    def core(self) -> CoreCopy | None:
        """The core that this Python imports when the shell does not interfere."""
        from_shell = ("pythonpath", "working-folder")
        return next((copy for copy in self.cores if copy.origin not in from_shell), None)

    @property
    def versions(self) -> dict[str, str]:
        return {name: each.version for name, each in self.by_name.items()}

    @cached_property
    def markers(self) -> dict[str, str]:
        return markers(self.platform, self.python)

    def version(self, name: str) -> str | None:
        return self.by_name[name].version if name in self.by_name else None

    def requirements(self, distribution: Distribution, extra: str = "") -> dict[str, Requirement]:
        """What a distribution needs here, by name."""
        return dict(applicable(distribution.requires, {**self.markers, "extra": extra}))

    def fails(self, needed: Requirement, installed: str | None) -> bool:
        """Whether an installed version, or the lack of one, is known to break a requirement."""
        if installed:
            return not allows(needed.specifier, installed)
        return self.complete
