"""What the user asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Framework, Gpu
from xpusetup.model.versions import System


@dataclass(frozen=True)
class Request:
    """The options that choose a stack, as they were typed."""

    gpus: tuple[str, ...] = ()
    python: str | None = None
    torch: str | None = None
    ipex: bool = False
    framework: Framework | None = None
    packages: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    platforms: tuple[System, ...] = ()
    driver: str | None = None
    allow_unsupported_gpu: bool = False
    allow_untested: bool = False
    exact: bool = False  # Add neither torchvision nor pip unless they are asked for.


@dataclass(frozen=True)
class Line:
    """One requirement or constraint."""

    text: str
    option: str = ""  # As typed on the command line, or else:
    place: str = ""  # the file and line.
    requirement: Requirement | None = None  # None for a path, an editable or a bare URL.
    constraint: bool = False
    secret: bool = False  # A variable was filled into its URL's query.

    def applies(self, markers: Mapping[str, str]) -> bool:
        marker = self.requirement and self.requirement.marker
        return not marker or marker.evaluate({**markers, "extra": ""})

    def __str__(self) -> str:
        return f"`{self.text}` ({self.place})" if self.place else f"`{self.option or self.text}`"


@dataclass(frozen=True)
class Sources:
    """Where packages outside the stack come from."""

    default: str | None = None
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    insecure: tuple[str, ...] = ()
    prerelease: bool = False


@dataclass(frozen=True)
class Wishes:
    """The user's requirements, sorted by who deals with them."""

    stack: tuple[Line, ...] = ()  # For the resolver.
    others: tuple[Line, ...] = ()  # For uv.
    sources: Sources = Sources()
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Target:
    """The machines to choose for."""

    systems: tuple[System, ...]
    gpus: tuple[Gpu, ...] = ()
    python: str | None = None
    installed_pythons: tuple[str, ...] = ()
    glibc: str | None = None
    driver: str | None = None
    any_system: bool = False  # Keep those of `systems` that the stack supports.
