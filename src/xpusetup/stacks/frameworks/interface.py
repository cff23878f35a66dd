"""What the rest of xpusetup knows of a framework."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from xpusetup.model import names
from xpusetup.model.environment import Environment, Owner, Place
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import CoreCopy, Distribution, Inventory
from xpusetup.model.machine import Host, Machine
from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.tables import IndexName
from xpusetup.model.versions import Platform, System

Role = Literal[
    "core",  # What programs import.
    "extension",  # Intel's addition to the core.
    "base",  # The core's native part, where that is a package of its own.
    "companion",  # Built for one release of the core.
    "compiler",  # What the core compiles kernels with. The core's metadata names it.
    "helper",  # Of use only beside the extension.
    "plugin",  # The extension's native part. The extension's metadata names it.
    "library",  # Built on the stack. Each of its GPU extras asks for a stack of its own.
]


@dataclass(frozen=True, kw_only=True)
class Habit:
    """One way of insisting."""

    effect: str  # Completes "Code that ...".
    portable: tuple[str, ...]  # How to write it instead.


@dataclass(frozen=True, kw_only=True)
class Source:
    """A file, or a cell of a notebook."""

    file: str
    text: str
    cell: int | None = None

    def place(self, line: int) -> str:
        return (
            f"{self.file}:{line}" if self.cell is None else f"{self.file}:cell {self.cell}:{line}"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Member:
    """A package that a stack can hold besides the runtime. Its versions are in the matrix."""

    name: str  # A pattern, where it has gone by several names.
    role: Role
    title: str = ""
    alias: str = ""  # What people and reports also call it.
    folder: str = ""  # In site-packages, where its name does not tell.
    index: IndexName | None = None  # Where its XPU build is, if not on the default index.
    extras: tuple[str, ...] = ()
    installed: Literal["always", "by default", "on request"] = "always"
    product: str = ""  # The file of the matrix that lists its releases.
    sits_on: tuple[str, ...] = ()  # Each of those releases names one of these packages.
    mismatch: str = ""  # The finding for when it was built for another core.
    # The packages that write the same folder, each with the platforms where others ask for it.
    rivals: Mapping[str, tuple[Platform, ...]] = field(default_factory=dict)

    @property
    def module(self) -> str:
        return self.folder or names.module_of(self.name)

    @property
    def labelled(self) -> bool:
        """Whether a label alone tells its XPU build from the default index's."""
        return self.role in ("core", "companion") and bool(self.index)


@dataclass(frozen=True, eq=False, kw_only=True)
class Extension(Member):
    role: Role = "extension"
    option: str  # The option that asks for it.
    required: bool = False  # The core alone cannot use an Intel GPU, and is an ordinary package.
    declares_runtime: bool = True  # Its metadata, or the core's, names the runtime.
    runtime_link: str = ""  # A path in site-packages that must lead to the runtime's libraries.
    preload: tuple[str, ...] = ()  # Those of them that must be open before the core is imported.
    drop_option: str = ""  # The option of `repair` that removes it.
    after_drop: tuple[str, ...] = ()  # What the user then has to change.
    withdrawn_files: tuple[str, ...] = ()  # Patterns of the files that its index may now refuse.
    withdrawn_hint: str = ""


@dataclass(frozen=True, kw_only=True)
class Checks:
    """By what they need. Those of the packages also judge the versions in a pasted text."""

    packages: Sequence[Callable[[Inventory, Matrix], Iterable[Finding]]] = ()
    environment: Sequence[Callable[[Environment, Host, Matrix], Iterable[Finding]]] = ()
    machine: Sequence[Callable[[Environment, Machine, Matrix], Iterable[Finding]]] = ()

    def __add__(self, other: "Checks") -> "Checks":
        return Checks(
            packages=[*self.packages, *other.packages],
            environment=[*self.environment, *other.environment],
            machine=[*self.machine, *other.machine],
        )


@dataclass(frozen=True, kw_only=True)
class EntryPoints:
    """The native libraries that importing one package opens."""

    folder: Path
    patterns: tuple[str, ...]
    owner: Owner
    package: str


@dataclass(frozen=True, kw_only=True)
class Loading:
    """How importing a framework loads native code."""

    entry_points: Sequence[EntryPoints] = ()  # In the order in which they are opened.
    dll_folders: Sequence[tuple[Path, Place]] = ()  # Given to os.add_dll_directory, in order.
    already_open: tuple[str, ...] = ()  # The starts of names that are loaded before those.


class Framework(ABC):
    """One that can reach the GPU through either of two extensions is listed once for each."""

    title: str
    makers = "Intel"  # Who says which GPUs its core supports.
    core: Member
    extension: Extension
    others: tuple[Member, ...]
    checks: Checks
    stack_faults: frozenset[str]  # The findings that only a new choice of stack can fix.
    release_option = ""  # The option that picks a release of the core.
    nightly_index: IndexName | None = None
    cpu_index: IndexName | None = None  # For where another framework has the GPU.
    symbols = ""  # A pattern for the native symbols that differ between releases of the core.
    libraries: tuple[str, ...] = ()  # Patterns for those of the core that other packages link.

    @property
    def name(self) -> str:
        """As `--framework` takes it."""
        return self.core.name

    @property
    def members(self) -> tuple[Member, ...]:
        return self.core, self.extension, *self.others

    @property
    def anchor(self) -> Member:
        """The member that every stack of this framework has, and no other environment needs."""
        return self.extension if self.extension.required else self.core

    def in_role(self, *roles: Role) -> list[Member]:
        return [member for member in self.members if member.role in roles]

    @abstractmethod
    def option_lines(
        self, request: Request, given: Sequence[RequirementLine]
    ) -> Iterator[RequirementLine]:
        """The requirements that its options stand for, or that the user's own imply."""

    @abstractmethod
    def gpu_status(
        self, gpu: Gpu, versions: Mapping[str, str], system: System, matrix: Matrix
    ) -> Status:
        """What its makers say of a GPU, for these versions of its members."""

    @abstractmethod
    def runs_on_xpu(self, inventory: Inventory) -> bool: ...

    @abstractmethod
    def signs(self, inventory: Inventory, matrix: Matrix) -> list[Distribution]:
        """The packages, other than the core, which show that an Intel GPU is meant."""

    @abstractmethod
    def loading(
        self, interpreter: Interpreter, inventory: Inventory, matrix: Matrix
    ) -> Loading: ...

    @abstractmethod
    def complete_listing(self, listed: Inventory, matrix: Matrix) -> Inventory:
        """Add from the matrix what a pasted list of versions does not show."""

    def identify(
        self, version_module: str, libraries: Collection[str], stated: str
    ) -> CoreCopy | None:
        """Tell a core's build from `version.py`, `lib` and the version stated in its metadata."""
        return None

    def cuda_uses(self, tree: ast.AST, lines: Sequence[int]) -> Iterable[tuple[int, Habit]]:
        """Each of these lines of a program that insists on CUDA, and how."""
        return ()

    def with_release(self, request: Request, release: str) -> Request:
        """The request, with its `release_option` given."""
        return request

    def without(self, request: Request, package: str) -> Request:
        """The request, less the option that asks for this package."""
        return request
