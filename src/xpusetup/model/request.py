"""What the user asked for."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Gpu
from xpusetup.model.sources import Sources
from xpusetup.model.urls import redact
from xpusetup.model.versions import System, allows_minor, exact_pin, public

Channel = Literal["latest", "nightly"]
_MINORS = [f"3.{number}" for number in range(40)]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that choose a stack, as they were typed. A lock stores these names."""

    gpus: tuple[str, ...] = ()
    python: str | None = None
    torch: str | None = None
    ipex: bool = False
    framework: str | None = None
    packages: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    platforms: tuple[System, ...] = ()
    driver: str | None = None
    allow_unsupported_gpu: bool = False
    allow_untested: bool = False
    exact: bool = False  # Add neither a companion nor pip unless they are asked for.


@dataclass(frozen=True)
class RequirementLine:
    """One requirement or constraint."""

    text: str  # With any secret that its URL holds.
    _: dataclasses.KW_ONLY
    option: str = ""  # As typed on the command line, or else:
    place: str = ""  # the file and line.
    file: Path | None = None  # The file that was named, which has it or includes it.
    requirement: Requirement | None = None  # None for a path, an editable or a bare URL.
    constraint: bool = False
    overrides: bool = False  # It wins over the pins that contradict it.
    channel: Channel | None = None  # It stands for a release that has yet to be looked up.
    build_settings: tuple[str, ...] = ()  # Each as KEY=VALUE, from `--config-settings`.
    hashes: tuple[str, ...] = ()  # Each as ALGORITHM:DIGEST. Its file has to have one of them.

    @classmethod
    def of(cls, text: str, *, option: str = "", place: str = "") -> "RequirementLine":
        """A requirement that xpusetup itself adds to the user's."""
        return cls(text, option=option, place=place, requirement=Requirement(text))

    @cached_property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name) if self.requirement else ""

    @property
    def is_for_an_index(self) -> bool:
        return bool(self.requirement and not self.requirement.url)

    @property
    def specifier(self) -> SpecifierSet:
        return self.requirement.specifier if self.requirement else SpecifierSet()

    @property
    def is_pinned(self) -> bool:
        return bool(self.requirement and exact_pin(self.requirement))

    @property
    def extras(self) -> set[str]:
        return set(map(canonicalize_name, self.requirement.extras if self.requirement else ()))

    def in_any_version(self) -> "RequirementLine":
        requirement = Requirement(self.name)
        requirement.marker = self.requirement.marker if self.requirement else None
        return dataclasses.replace(self, text=str(requirement), requirement=requirement, hashes=())

    def applies(self, markers: Mapping[str, str]) -> bool:
        marker = self.requirement and self.requirement.marker
        return not marker or marker.evaluate({**markers, "extra": ""})

    def __str__(self) -> str:
        shown = f"`{redact(self.text if self.place else self.option or self.text)}`"
        return f"{shown} ({self.place})" if self.place else shown

    def __repr__(self) -> str:
        return f"RequirementLine({self})"


def asked_for(lines: Iterable[RequirementLine]) -> list[str]:
    """The packages that these lines install. A constraint only limits a package."""
    return [line.name for line in lines if line.name and not line.constraint]


@dataclass(frozen=True, kw_only=True)
class PythonRange:
    specifier: str
    stated: str  # As the file has it.
    file: str

    @property
    def limit(self) -> "PythonLimit":
        return PythonLimit(
            allowed=tuple(each for each in _MINORS if allows_minor(self.specifier, each)),
            text=f"`{self.stated}` ({self.file})",
            why=f"{self.file} has `{self.stated}`",
        )


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """The user's requirements, sorted by who deals with them."""

    stack: tuple[RequirementLine, ...] = ()  # These steer the choice of a stack.
    others: tuple[RequirementLine, ...] = ()  # These are for uv.
    sources: Sources = field(default_factory=Sources)
    hashed: tuple[RequirementLine, ...] = ()  # All those whose hashes can hold, for the stack too.
    exact: bool = False  # As in the request.
    allow_untested: bool = False
    findings: tuple[Finding, ...] = ()
    pythons: tuple[PythonRange, ...] = ()  # Those that the files ask for.

    def at_release(self, release: str) -> "Requirements":
        """The same, with this release in place of a channel."""

        def pinned(line: RequirementLine) -> RequirementLine:
            requirement = Requirement(f"{line.name}=={public(release)}")
            return dataclasses.replace(line, requirement=requirement, channel=None)

        stack = tuple(pinned(line) if line.channel else line for line in self.stack)
        return dataclasses.replace(self, stack=stack)

    @property
    def channel(self) -> Channel | None:
        return next((line.channel for line in self.stack if line.channel), None)

    def also(self, *lines: RequirementLine) -> "Requirements":
        """The same, with more that the stack has to meet."""
        return dataclasses.replace(self, stack=(*self.stack, *lines))


@dataclass(frozen=True, kw_only=True)
class PythonLimit:
    """Something that only some Pythons suit."""

    allowed: tuple[str, ...]  # Each as MAJOR.MINOR.
    text: str
    why: str  # Completes "Python X is taken, as ...".


@dataclass(frozen=True, kw_only=True)
class Target:
    """The machines to choose for."""

    systems: tuple[System, ...]
    gpus: tuple[Gpu, ...] = ()
    python: str | None = None
    python_named_in: str = ""  # The file that asks for it, if one does.
    python_limits: tuple[PythonLimit, ...] = ()
    installed_pythons: tuple[str, ...] = ()
    glibc: str | None = None
    driver: str | None = None
    any_system: bool = False  # Keep those of `systems` that the stack supports.
    allow_unsupported_gpu: bool = False
    # Which facts came from an option, and were not found on this machine.
    systems_named: bool = False
    python_named: bool = False
    driver_named: bool = False

    def within_limits(self, pythons: Iterable[str]) -> list[str]:
        limits = self.python_limits
        return [each for each in pythons if all(each in limit.allowed for limit in limits)]
