"""Facts about a Python environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from xpusetup.model import names
from xpusetup.model.native import LinkProblem
from xpusetup.model.versions import Platform, label, markers

Kind = Literal["venv", "conda", "embedded", "store", "system"]
Build = Literal["XPU", "CPU", "CUDA", "ROCm", "unknown"]
Origin = Literal["environment", "user-site", "pythonpath", "working-folder", "elsewhere"]


def is_store(path: Path) -> bool:
    """Whether a path lies in the Microsoft Store's Python."""
    return "windowsapps" in str(path).lower()


@dataclass(frozen=True)
class Hook:
    """The settings of the start-up hook that `repair` can leave in an environment."""

    user_site_last: bool = False
    folders: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    address: Path  # The PATH that names it in a command, from the working folder.
    version: str
    platform: Platform
    kind: Kind
    prefix: Path
    base_prefix: Path
    root: Path  # Where a wheel's data files go. The prefix, except on some system Pythons.
    sites: tuple[Path, ...]  # purelib, and platlib where it differs.
    scripts: Path
    path: tuple[Path, ...]
    user_base: Path | None = None
    user_site: Path | None = None  # None when it is switched off.
    externally_managed: bool = False
    unsuitable: str | None = None  # Why no stack has wheels for it.
    hook: Hook = Hook()

    @property
    def windows(self) -> bool:
        return self.platform == "windows"

    @property
    def state(self) -> Path:
        return self.root / names.STATE_FOLDER


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    info: Path | None = None  # None when it is known only from pasted text.
    origin: Origin = "environment"
    lacks: str | None = None  # METADATA or RECORD, if it is half removed.
    conda: bool = False
    url: str | None = None  # Where a direct or editable install came from.

    @property
    def placeholder(self) -> bool:
        return label(self.version) == names.PLACEHOLDER_LABEL

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class TorchCopy:
    """A `torch` on the import path, as its own files describe it."""

    version: str
    build: Build
    location: Path | None = None
    origin: Origin = "environment"
    runtime_year: str | None = None

    @staticmethod
    def build_of(version: str) -> Build:
        """What a version's label tells. Intel's own older builds and source builds are unknown."""
        builds: dict[str, Build] = {"xpu": "XPU", "cpu": "CPU", "cu": "CUDA", "rocm": "ROCm"}
        return next(
            (b for start, b in builds.items() if label(version).startswith(start)), "unknown"
        )


@dataclass(frozen=True)
class Inventory:
    """The packages of an environment, or those that a pasted text lists, in import order."""

    platform: Platform
    python: str
    distributions: tuple[Distribution, ...] = ()
    torches: tuple[TorchCopy, ...] = ()
    complete: bool = True  # A pasted list may be filtered, so what it lacks proves nothing.

    @cached_property
    def by_name(self) -> dict[str, Distribution]:
        """The distribution that wins for each name, leaving aside what the shell put in front."""
        usable = [d for d in self.distributions if d.origin != "pythonpath" and not d.placeholder]
        found: dict[str, Distribution] = {}
        for distribution in sorted(usable, key=lambda d: d.lacks == "METADATA"):
            found.setdefault(distribution.name, distribution)
        return found

    @property
    def own(self) -> list[Distribution]:
        return [d for d in self.distributions if d.origin == "environment"]

    @property
    def torch(self) -> TorchCopy | None:
        """The torch that this Python imports when the shell does not interfere."""
        shell = ("pythonpath", "working-folder")
        return next((copy for copy in self.torches if copy.origin not in shell), None)

    @property
    def markers(self) -> dict[str, str]:
        return markers(self.platform, self.python)

    def version(self, name: str) -> str | None:
        return self.by_name[name].version if name in self.by_name else None


@dataclass(frozen=True)
class Guard:
    """The pip guard, as it is found."""

    constraints: Path
    pins: Mapping[str, str]
    missing: tuple[Path, ...] = ()  # Constraint files that it names and that do not exist.
    masked: tuple[str, ...] = ()  # The user's own, which were set later and which it hides.


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    inventory: Inventory
    damage: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    leftovers: tuple[Path, ...] = ()  # Folders that an interrupted pip left behind.
    link_problems: tuple[LinkProblem, ...] = ()
    libraries_read: int = 0
    visual_cpp: tuple[tuple[Path, str], ...] = ()
    guard: Guard | None = None
    project: Mapping[str, Any] = field(default_factory=dict)  # A pyproject.toml beside it.
    unfinished: str | None = None  # The command that was cut off.
    failures: tuple[str, ...] = ()  # Observations that crashed.


@dataclass(frozen=True)
class LiveResult:
    """How far the framework got when it was really run."""

    outcome: Literal["passed", "no-device", "wrong-result", "failed", "crashed", "hung"]
    step: str = ""
    devices: tuple[str, ...] = ()
    output: str = ""
