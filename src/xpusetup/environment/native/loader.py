"""Follow libraries from an entry point, as a loader would, without loading any."""

import glob
import mmap
import os
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from xpusetup.environment.native.binary import Binary, BinaryError
from xpusetup.files import children
from xpusetup.model.environment import EntryPoint, LibraryCopy, LinkProblem, Place
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Libraries
from xpusetup.stacks.frameworks.interface import Loading

B = TypeVar("B", bound=Binary)
Folders = Sequence[tuple[Path, Place]]


@dataclass(eq=False)
class Loaded(Generic[B]):
    copy: LibraryCopy
    binary: B
    parent: "Loaded[B] | None"

    @property
    def chain(self) -> tuple[str, ...]:
        return (*(self.parent.chain if self.parent else ()), self.copy.path.name)


class Loader(ABC, Generic[B]):
    """One process: a library that is already loaded serves whoever asks for its name next."""

    ignores_case: ClassVar[bool]

    def __init__(
        self,
        interpreter: Interpreter,
        host: Host,
        libraries: Libraries,
        *,
        own: Sequence[Path],
        elsewhere: Folders,
    ) -> None:
        self.interpreter, self.host, self.libraries = interpreter, host, libraries
        self.own = own  # Where this environment's runtime wheels put their files.
        self.elsewhere: Folders = [*((folder, "environment") for folder in own), *elsewhere]
        self.loaded: dict[str, Loaded[B] | None] = {}
        self.problems: list[LinkProblem] = []
        self.dll_folders: list[tuple[Path, Place]] = []
        self.already_open: tuple[str, ...] = ()
        self.files = ExitStack()
        self._listings: dict[Path, dict[str, str]] = {}

    @abstractmethod
    def parse(self, data: mmap.mmap) -> B: ...

    @abstractmethod
    def search_path(self, needer: Loaded[B] | None, entry_point: EntryPoint) -> Folders: ...

    @abstractmethod
    def needs(self, library: Loaded[B]) -> Iterable[str]: ...

    @abstractmethod
    def check(
        self, library: Loaded[B], entry_point: EntryPoint, *, whole: bool
    ) -> Iterator[LinkProblem]:
        """What is wrong with a library once its dependencies (all of them, if `whole`) are in."""

    def prepare(self, loading: Loading) -> None:
        """Do what a framework does before it opens its entry points."""
        self.dll_folders += loading.dll_folders
        self.already_open += loading.already_open

    def key(self, name: str) -> str:
        return name.lower() if self.ignores_case else name

    def listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {self.key(name): name for name in children(folder)}
        return self._listings[folder]

    def copies(self, name: str, folders: Iterable[tuple[Path, Place]]) -> Iterator[LibraryCopy]:
        for folder, place in folders:
            if (actual := self.listing(folder).get(self.key(name))) and (folder / actual).exists():
                yield LibraryCopy(folder / actual, place)

    def read(self, path: Path) -> B:
        try:
            with path.open("rb") as stream:
                data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError) as error:
            raise BinaryError(str(error)) from None
        return self.parse(self.files.enter_context(data))

    def open(self, entry_point: EntryPoint, parent: Loaded[B] | None = None) -> None:
        """Open an entry point by its path or, if it is a bare name, through the search path."""
        name = entry_point.path.name
        if entry_point.path.is_absolute():
            first = self._take_by_path(entry_point, parent)
        elif self.key(name) in self.loaded:
            return
        else:
            first = self._take(
                self.copies(name, self.search_path(None, entry_point)), parent, entry_point
            )
        queue, opened, whole = deque([first] if first else []), [], True
        while queue:
            opened.append(library := queue.popleft())
            for needed in self.needs(library):
                if self.key(needed) not in self.loaded:
                    found = self._find(needed, library, entry_point)
                    self.loaded[self.key(needed)] = found
                    queue.extend([found] if found else [])
                whole = whole and self.loaded[self.key(needed)] is not None
        for library in opened:
            try:
                self.problems += self.check(library, entry_point, whole=whole)
            except BinaryError:
                self.problems.append(
                    LinkProblem("invalid", entry_point, library.chain, found=library.copy)
                )

    def trial(self, entry_point: EntryPoint) -> list[LinkProblem]:
        """What opening one more library would run into. It does not stay loaded."""
        loaded, problems = self.loaded, self.problems
        own_name = self.key(entry_point.path.name)
        self.loaded = {name: each for name, each in loaded.items() if each and name != own_name}
        self.problems = []
        try:
            self.open(entry_point)
            return self.problems
        finally:
            self.loaded, self.problems = loaded, problems

    def reachable(self) -> Iterator[str]:
        """The name of each file that a library with no search path of its own could be given."""
        folders = [folder for folder, _ in self.search_path(None, EntryPoint(Path(), "core"))]
        for folder in (*self.own, *folders):
            yield from self.listing(folder)

    def needed_by(self, path: Path) -> list[str]:
        """The names in one library's table. An environment has more than can stay mapped."""
        try:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                return self.parse(data).needed
        except (OSError, ValueError):
            return []

    def own_copy(self, library: Loaded[B]) -> Path | None:
        """The environment's own copy of a runtime library that was taken from somewhere else."""
        name = library.copy.path.name
        if library.copy.place == "environment" or not self.libraries.package_of(name):
            return None
        own = next(self.copies(name, [(folder, "environment") for folder in self.own]), None)
        return own.path if own else None

    def _take_by_path(self, entry_point: EntryPoint, parent: Loaded[B] | None) -> Loaded[B] | None:
        """A file is loaded even if another has its name, as many packages' `_C.so` have."""
        path, name = entry_point.path, self.key(entry_point.path.name)
        copy = LibraryCopy(path, "environment")
        if name not in self.loaded:
            return self._take([copy], parent, entry_point)
        seen = [each.copy for each in self.loaded.values() if each]
        seen += [each.found for each in self.problems if each.kind == "invalid" and each.found]
        if any(each.path == path for each in seen):
            return None
        namesake = self.loaded[name]
        self.loaded[str(path)] = library = self._take([copy], parent, entry_point)
        self.loaded[name] = namesake  # The first still serves whoever asks for the name.
        return library

    def _take(
        self, copies: Iterable[LibraryCopy], parent: Loaded[B] | None, entry_point: EntryPoint
    ) -> Loaded[B] | None:
        for copy in copies:
            name = copy.path.name
            try:
                library = Loaded(copy, self.read(copy.path), parent)
            except BinaryError:
                if copy.place != "environment":  # Such as a 32-bit twin, which loaders pass over.
                    continue
                chain = (*(parent.chain if parent else ()), name)
                self.problems.append(LinkProblem("invalid", entry_point, chain, found=copy))
                self.loaded[self.key(name)] = None
                return None
            self.loaded[self.key(name)] = library
            if own := self.own_copy(library):
                same = own.stat().st_size == copy.path.stat().st_size
                self.problems.append(
                    LinkProblem(
                        "shadowed", entry_point, library.chain, found=copy, own=own, identical=same
                    )
                )
            return library
        return None

    def _find(self, name: str, needer: Loaded[B], entry_point: EntryPoint) -> Loaded[B] | None:
        searched = self.search_path(needer, entry_point)
        found = self._take(self.copies(name, searched), needer, entry_point)
        if self.key(name) in self.loaded:
            return found
        # Carry on through a copy that is out of reach, to learn all that a remedy must cover.
        chain = (*needer.chain, name)
        if found := self._take(self.copies(name, self.elsewhere), needer, entry_point):
            self.problems.append(LinkProblem("off-path", entry_point, chain, found=found.copy))
        elif self.key(name) not in self.loaded:
            folders = [folder for folder, _ in [*self.elsewhere, *searched]]
            twin = self._other_version(name, folders)
            self.problems.append(LinkProblem("missing", entry_point, chain, other_version=twin))
        return found

    def _other_version(self, name: str, folders: Iterable[Path]) -> str | None:
        pattern = re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", self.key(name)))))
        for folder in folders:
            for other in self.listing(folder):
                if other != self.key(name) and pattern.fullmatch(other):
                    return other
        return None


def runtime_folders(interpreter: Interpreter, inventory: Inventory) -> list[Path]:
    """Where the runtime wheels that belong with this stack put their libraries."""
    per_user = inventory.core and inventory.core.origin == "user-site"
    return library_folders(interpreter.user_base if per_user else interpreter.root, interpreter)


def library_folders(root: Path | None, interpreter: Interpreter) -> list[Path]:
    folders = ("Library/bin", "bin") if interpreter.windows else ("lib",)
    return [root / folder for folder in folders] if root else []


def other_folders(interpreter: Interpreter, host: Host, libraries: Libraries) -> Folders:
    roots: list[tuple[Path | None, Place]] = [
        (interpreter.root, "environment"),
        (interpreter.user_base if interpreter.user_site else None, "user"),
        (interpreter.base_prefix if _sees_base(interpreter) else None, "base"),
    ]
    found: list[tuple[Path, Place]] = []
    for base, place in roots:
        found += [(folder, place) for folder in library_folders(base, interpreter)]
    for toolkit in filter(None, [host.variables.get("ONEAPI_ROOT"), *libraries.toolkit_roots]):
        root = glob.escape(os.path.expanduser(toolkit))  # noqa: PTH111
        for pattern in libraries.toolkit_folders:
            folders = glob.glob(f"{root}/{pattern}")  # noqa: PTH207
            found += [(Path(folder), "toolkit") for folder in sorted(folders)]
    return found


def _sees_base(interpreter: Interpreter) -> bool:
    """Whether this is a venv that also imports its base interpreter's packages."""
    sites = [entry for entry in interpreter.path if entry.name.endswith("-packages")]
    return any(site.is_relative_to(interpreter.base_prefix) for site in sites)
