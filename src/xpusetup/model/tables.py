"""The further tables of the matrix: the packages around the stack, driver steps and applications."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NewType, Protocol, TypeVar

from xpusetup.model.text import any_of, as_regex
from xpusetup.model.versions import Platform, allows, version

IndexName = str  # A key of the matrix's `indexes`.
Confidence = Literal["verified", "reported", "inferred"]
VersionText = NewType("VersionText", str)
SpecifierText = NewType("SpecifierText", str)
CommandText = NewType("CommandText", str)  # Words, quoted as for a POSIX shell.
RequirementText = NewType("RequirementText", str)
Words = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SystemLibrary:
    """One that a package opens and that no wheel ships."""

    title: str
    files: tuple[str, ...]  # Patterns. Any one will do.
    install: dict[Platform, str]


@dataclass(frozen=True, kw_only=True)
class Undeclared:
    """A package that some releases of another need, and do not ask for."""

    package: str
    releases: SpecifierText
    purpose: str


@dataclass(frozen=True, kw_only=True)
class Neighbour:
    """A package around the stack, or a family of them."""

    names: tuple[str, ...]  # Patterns.
    confidence: Confidence
    source: str
    advice: str = ""
    cuda_only: bool = False
    replacement: str | None = None  # What is installed in its place.
    replaces: tuple[
        str, ...
    ] = ()  # The packages that write the same folder, and that it serves for.
    same_versions: bool = False  # As those packages, so that a limit on one holds for it.
    no_xpu_build: bool = False  # On the default index. The advice says how one is made.
    build_variables: dict[str, str] = field(default_factory=dict)
    libraries: tuple[str, ...] | None = None  # Those that its import opens. None if not known.
    imports: tuple[
        str, ...
    ] = ()  # Modules to import besides its own. The advice is for their failure.
    system_library: SystemLibrary | None = None
    undeclared: Undeclared | None = None
    # What some releases cannot be imported without, and their metadata on the index leaves out.
    requires: dict[SpecifierText, tuple[RequirementText, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The releases of a package that work beside some releases of the stack."""

    package: str
    beside: dict[str, SpecifierText]
    take: SpecifierText
    confidence: Confidence
    source: str
    index: dict[Platform, IndexName] = field(default_factory=dict)
    soft: bool = False  # Other releases work too, without the GPU. A requirement may ask for one.


@dataclass(frozen=True, kw_only=True)
class CondaNames:
    """conda.toml"""

    confidence: Confidence
    source: str
    not_python: tuple[str, ...]  # Patterns.
    renamed: dict[str, str]  # Each with its name on a package index.


@dataclass(frozen=True, kw_only=True)
class PackageTable:
    cuda_libraries: tuple[str, ...] = ()  # Patterns.
    providers: dict[str, RequirementText] = field(default_factory=dict)  # By module.
    package: tuple[Neighbour, ...] = ()
    fit: tuple[Fit, ...] = ()

    def row(self, name: str) -> Neighbour | None:
        """The first that names it."""
        found = self._names.match(name)
        return self.package[int(found.lastgroup[1:])] if found and found.lastgroup else None

    def fits(self, versions: Mapping[str, str]) -> dict[str, Fit]:
        """By package, for a stack and runtime of these versions. A later row wins."""
        return {
            fit.package: fit
            for fit in self.fit
            if all(
                name in versions and allows(releases, version(versions[name]).base_version)
                for name, releases in fit.beside.items()
            )
        }

    @cached_property
    def builds(self) -> dict[str, set[str]]:
        """Each package that replaces others, with all the names that it serves for."""
        rows = [row for row in self.package if row.replaces]
        return {name: {name, *row.replaces} for row in rows for name in row.names}

    def is_cuda_library(self, name: str) -> bool:
        return bool(self._cuda_libraries.match(name))

    @cached_property
    def _cuda_libraries(self) -> re.Pattern[str]:
        return any_of(self.cuda_libraries)

    @cached_property
    def _names(self) -> re.Pattern[str]:
        """One pattern, as it is tried on every installed package. Each row is a numbered group."""
        rows = (f"(?P<_{number}>{as_regex(row.names)})" for number, row in enumerate(self.package))
        return re.compile("|".join(rows), re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class SystemSteps:
    distributions: tuple[str, ...]
    confidence: Confidence
    source: str
    gpus: tuple[str, ...] = ()  # Patterns for the slugs of those that it is for, if not for all.
    origin: str = ""  # Where the packages come from, in words.
    prepare: tuple[CommandText, ...] = ()  # These add that origin.
    apt_source: tuple[str, ...] = ()  # The words by which apt's settings show that it is there.
    install: tuple[CommandText, ...] = ()
    by_hand: str = ""  # Where no command can do it.
    kernel: str = ""  # Where a newer kernel comes from.


@dataclass(frozen=True, kw_only=True)
class DriverSteps:
    system: tuple[SystemSteps, ...] = ()
    groups: tuple[str, ...] = ()
    hints: dict[CommandText, str] = field(default_factory=dict)

    def hint_for(self, command: Words) -> str:
        starts = {words_of(start): hint for start, hint in self.hints.items()}
        return next((hint for start, hint in starts.items() if command[: len(start)] == start), "")


@dataclass(frozen=True, kw_only=True)
class DriverPlan:
    commands: tuple[Words, ...] = ()  # Each has to be run as root.
    origin: str = ""
    by_hand: tuple[str, ...] = ()  # Prose, or a `Command`.


def words_of(command: str) -> Words:
    if words := tuple(shlex.split(command)):
        return words
    raise ValueError("It is empty")


class _ForDistributions(Protocol):
    @property
    def distributions(self) -> tuple[str, ...]: ...


Row = TypeVar("Row", bound=_ForDistributions)


def best_for(distributions: Iterable[str], rows: Sequence[Row]) -> Row | None:
    """The row for the first of a system's names that has one."""
    return next((row for name in distributions for row in rows if name in row.distributions), None)


@dataclass(frozen=True, kw_only=True)
class LoadCheck:
    """How an application loads all its code and then ends, and what it logs of each add-on."""

    command: tuple[str, ...]  # A Python script and its arguments. `{scratch}` is an empty folder.
    # Regular expressions with the group `path`. The last has `error` too.
    add_on_loads: str = ""
    add_on_fails: str = ""
    add_on_error: str = ""
    started: str = ""  # A regular expression for what it logs once it is ready for the user.


@dataclass(frozen=True, kw_only=True)
class Application:
    """Its paths start from its own folder. One that comes in two layouts has a row for each."""

    slug: str
    title: str
    marks: tuple[str, ...]  # A folder that has all of these holds it.
    start: tuple[str, ...]
    environments: tuple[str, ...] = (".venv",)  # Where it looks for one. The first is made.
    portable: str = ""  # The name of its folder inside a portable build.
    # Its folders inside other programs that manage it, each with the marks of that program's.
    layouts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    repository: str = ""
    branch: str = ""  # Where it is not the repository's default one.
    releases: str = ""  # A regular expression for their tags.
    python: SpecifierText | dict[Platform, SpecifierText] | None = None
    requirements: tuple[str, ...] = ()  # Files.
    packages: tuple[str, ...] = ()  # What it needs besides, each as a line of such a file.
    needs: dict[str, str] = field(default_factory=dict)  # Files, each with how to get it.
    add_ons: tuple[str, ...] = ()  # Patterns for the requirements files of what users add to it.
    add_ons_off: tuple[str, ...] = ()  # Patterns for the folders of those that are switched off.
    add_on_script: str = ""  # The file with which one installs what its requirements cannot say.
    # For that script. `{folder}` is the application's.
    add_on_variables: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)  # For its start.
    check: LoadCheck | None = None
    does_without: tuple[str, ...] = ()  # Packages that others need only for what it never uses.
    intel: Literal["supported", "outdated", "none"] = "supported"
    advice: str = ""
    confidence: Confidence = "inferred"
    source: str = ""

    def python_on(self, platform: Platform) -> str:
        if isinstance(self.python, dict):
            return self.python.get(platform, "")
        return self.python or ""

    @property
    def add_on_folder(self) -> str:
        """Where each add-on has a folder of its own. Empty if it takes none."""
        return next((each.partition("/*/")[0] for each in self.add_ons if "/*/" in each), "")

    def add_on_around(self, file: str) -> str | None:
        """The path of the add-on that a file lies in, on this machine or another."""
        for pattern in self.add_ons:
            folder, is_for_many, _ = pattern.partition("/*/")
            start = r"[\\/]".join(map(re.escape, folder.split("/")))
            if is_for_many and (found := re.match(rf"(?:.*?[\\/])?{start}[\\/][^\\/]+", file)):
                return found[0]
        return None


@dataclass(frozen=True, kw_only=True)
class ApplicationTable:
    application: tuple[Application, ...] = ()


@dataclass(frozen=True)
class Checkout:
    application: Application
    folder: Path

    @property
    def title(self) -> str:
        return self.application.title

    def is_add_on_file(self, file: Path) -> bool:
        """Whether an add-on's requirements lie there, or once did."""
        patterns = self.application.add_ons
        return any(map(file.match, patterns))
