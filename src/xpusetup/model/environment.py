"""Everything about an environment that the checks judge."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.loads import Load
from xpusetup.model.request import RequirementLine, asked_for
from xpusetup.model.sources import Sources
from xpusetup.model.tables import Checkout
from xpusetup.model.urls import Url

# Whose library an entry point is. A backend is one that the SYCL runtime opens by itself.
Owner = Literal["core", "extension", "companion", "backend", "addon", "driver", "package"]
# How a library was found, or where an unreachable copy lies.
Place = Literal["environment", "variable", "base", "user", "toolkit", "system"]


@dataclass(frozen=True)
class EntryPoint:
    """A library that Python or the runtime opens directly."""

    path: Path
    owner: Owner
    package: str | None = None


@dataclass(frozen=True)
class LibraryCopy:
    path: Path
    place: Place


@dataclass(frozen=True)
class LinkProblem:
    kind: Literal["missing", "off-path", "symbol", "shadowed", "invalid", "execstack"]
    entry_point: EntryPoint
    chain: tuple[str, ...]  # From the entry point to the library at fault.
    _: dataclasses.KW_ONLY
    found: LibraryCopy | None = None  # The copy at fault, or the one that is out of reach.
    symbols: tuple[str, ...] = ()
    own: Path | None = None  # The environment's copy, when another was taken.
    identical: bool = False  # The two are the same release.
    other_version: str | None = None  # The same library under another major version.

    @property
    def library(self) -> str:
        return self.chain[-1]


@dataclass(frozen=True, kw_only=True)
class ForeignBuild:
    """A package outside the stack whose native code was built for something that is not here."""

    package: str
    made_for: Literal["cuda", "core", "runtime"]
    chain: tuple[str, ...]  # From its library to the one at fault.
    symbol: str = ""  # One that is lacking there.
    can_load: bool = False  # It needs CUDA, and CUDA is installed.
    on_import: bool = False  # The table says that importing the package opens that library.
    is_all: bool = False  # The package has no library that could work instead.


def chain_in_words(chain: tuple[str, ...]) -> str:
    start = " needs ".join(chain[:2])
    return ", which needs ".join([start, *chain[2:]])


@dataclass(frozen=True, kw_only=True)
class Guard:
    """The guard, as it is found."""

    constraints: Path
    pins: Mapping[str, str]
    missing: tuple[Path, ...] = ()  # Constraint files that it names and that do not exist.
    masked: tuple[Url, ...] = ()  # The user's own, which were set later and which it hides.
    holds_a_secret: bool = False  # In the URL of one of the user's own.
    holds_uv: bool = True  # An earlier release's holds pip alone.


@dataclass(frozen=True, kw_only=True)
class DamagedFile:
    path: str
    problem: str  # In words.
    missing: bool = False
    may_be_meant: bool = False  # It has only been changed, as by an edit.

    def __str__(self) -> str:
        return f"{self.path} {self.problem}"


@dataclass(frozen=True, kw_only=True)
class Unfinished:
    """A command that was cut off, or is still running."""

    command: str
    fresh: bool = False  # It was making a new environment, so there is nothing to go back to.


@dataclass(frozen=True, kw_only=True)
class AddOn:
    """One that has a requirements file, and which of its lines the environment does not meet."""

    file: Path
    folder: Path | None  # None if the file lies in the application's own.
    lines: tuple[RequirementLine, ...]
    sources: Sources = field(default_factory=Sources)
    missing: tuple[RequirementLine, ...] = ()
    in_another_version: tuple[RequirementLine, ...] = ()
    unchecked: tuple[RequirementLine, ...] = ()  # Bare URLs from which nothing is installed.
    remarks: tuple[str, ...] = ()  # What its files have that is not taken.

    @property
    def unmet(self) -> tuple[RequirementLine, ...]:
        return *self.missing, *self.in_another_version

    @property
    def title(self) -> str:
        return f"the add-on {self.folder.name}" if self.folder else self.file.name


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What an application requires, and which of that its environment lacks."""

    checkout: Checkout
    lines: tuple[RequirementLine, ...]
    constraints: tuple[RequirementLine, ...] = ()
    sources: Sources = field(default_factory=Sources)
    missing: tuple[RequirementLine, ...] = ()
    in_another_version: tuple[RequirementLine, ...] = ()
    add_ons: tuple[AddOn, ...] = ()
    scripts: tuple[Path, ...] = ()  # Those with which add-ons install more.
    unreadable: tuple[str, ...] = ()  # What is wrong with some of the files, in words.

    @property
    def of_add_ons(self) -> list[RequirementLine]:
        return [line for add_on in self.add_ons for line in add_on.lines]


@dataclass(frozen=True, kw_only=True)
class Stranded:
    """The packages that were installed for another minor version of Python."""

    python: str
    inventory: Inventory  # As that Python had it.
    packages: tuple[Distribution, ...]  # Those that this one lacks, or cannot load.
    compiled: frozenset[str]
    loose: tuple[Path, ...] = ()  # The files beside them that belong to no package.
    settings: str | None = None  # What pyvenv.cfg has to become, if it still names that Python.


@dataclass(frozen=True, kw_only=True)
class Environment:
    interpreter: Interpreter
    inventory: Inventory
    damage: Mapping[str, tuple[DamagedFile, ...]] = field(default_factory=dict)
    leftovers: tuple[Path, ...] = ()  # Folders that an interrupted pip left behind.
    link_problems: tuple[LinkProblem, ...] = ()
    foreign_builds: tuple[ForeignBuild, ...] = ()
    lack_a_system_library: tuple[str, ...] = ()  # Packages.
    # By package, its top modules. The first is the one to import.
    modules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    loads: tuple[Load, ...] = ()
    loads_are_remembered: bool = (
        False  # They are of an earlier command, and nothing has changed since.
    )
    libraries_read: int = 0
    leads_to_no_runtime: bool = False  # Nothing that the stack loads asks for SYCL.
    stranded: Stranded | None = None
    # Each copy and its version, the loaded one first.
    visual_cpp: tuple[tuple[Path, str], ...] = ()
    guard: Guard | None = None
    project: Mapping[str, Any] = field(default_factory=dict)  # A pyproject.toml beside it.
    unfinished: Unfinished | None = None
    application: Needs | None = None
    failures: tuple[str, ...] = ()  # Observations that crashed.

    @property
    def checkout(self) -> Checkout | None:
        return self.application.checkout if self.application else None

    def package_with(self, module: str) -> str | None:
        """The installed package that a module belongs to, be it one that is not there."""
        for package, tops in self.modules.items():
            if any(f"{module}.".startswith(f"{top}.") for top in tops):
                return package
        return None

    @property
    def needed(self) -> list[str]:
        """The packages that the application asks for."""
        return asked_for(self.application.lines) if self.application else []
