"""A stack: releases of the matrix that work together, and the pins that follow from them."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Gpu, Product, Release, on_platform
from xpusetup.model.tables import IndexName
from xpusetup.model.text import unique
from xpusetup.model.versions import Platform, System, platform_of, public

T = TypeVar("T")


@dataclass(frozen=True)
class Pin:
    name: str
    version: str | None  # None leaves the version to uv, and only names the index.
    _: dataclasses.KW_ONLY
    index: IndexName | None = None
    extras: tuple[str, ...] = ()
    within: str = ""  # The range that is left to uv.

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        exactly = f"=={self.version}" if self.version else self.within
        return f"{self.name}{extras}{exactly}"


@dataclass(frozen=True, kw_only=True)
class Pins:
    """What uv is told to hold while it resolves everything else."""

    packages: tuple[Pin, ...] = ()
    requires: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    # Members and neighbours that are pinned only if some package turns out to need them.
    constraints: tuple[Pin, ...] = ()
    platform: Platform = "linux"
    runtime: Mapping[str, str] = field(default_factory=dict)  # What the pins are expected to bring.

    @property
    def versions(self) -> dict[str, str | None]:
        return {pin.name: pin.version for pin in self.packages}

    @property
    def expected(self) -> dict[str, str]:
        """The versions that the stack and its runtime will have."""
        return {**self.runtime, **{pin.name: pin.version for pin in self.packages if pin.version}}

    @property
    def routed(self) -> dict[str, IndexName]:
        """The index of each pin that does not come from the default one."""
        return {pin.name: pin.index for pin in self.packages if pin.index}

    def pinning(self, needed: Collection[str]) -> "Pins":
        """The same, with the constraints of these names pinned."""
        taken = tuple(pin for pin in self.constraints if pin.name in needed)
        left = tuple(pin for pin in self.constraints if pin.name not in needed)
        return dataclasses.replace(self, packages=self.packages + taken, constraints=left)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack:
    framework: str  # Its name, which is also that of its core.
    parts: tuple[tuple[Product, Release], ...]  # Each comes before the release that it sits on.
    optional: frozenset[str]  # The members that are installed only when something asks for them.
    by_extra: bool = False  # An extra tells its top release from others of the same version.

    @property
    def product(self) -> Product:
        return self.parts[0][0]

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(release for _, release in self.parts)

    @property
    def core(self) -> Pin:
        return Pin(self.framework, self.versions.get(self.framework))

    @cached_property
    def versions(self) -> dict[str, str]:
        """Each member's version, as on Linux."""
        return {name: pin.version for name, pin in self.pins("linux").items() if pin.version}

    @property
    def pythons(self) -> tuple[str, ...]:
        return _in_all([release.python for release in self.releases])

    @property
    def systems(self) -> tuple[System, ...]:
        return _in_all([release.systems for release in self.releases])

    @property
    def available_systems(self) -> tuple[System, ...]:
        return tuple(system for system in self.systems if not self.unavailable(system))

    @property
    def overrides(self) -> dict[str, str]:
        overrides: dict[str, str] = {}
        for release in self.releases:
            overrides |= release.overrides
        return overrides

    @property
    def title(self) -> str:
        product, release = self.parts[0]
        extra = f"[{release.extras[0]}]" if self.by_extra else ""
        title = f"{product.title}{extra} {public(release.version)}"
        if product.package == self.framework:
            return title
        return f"{title} on {self.framework} {public(self.core.version or '')}"

    def release_of(self, package: str) -> Release | None:
        return next((release for each, release in self.parts if each.package == package), None)

    def unavailable(self, *systems: System) -> str | None:
        """Why it cannot be installed on one of these systems."""
        for system in systems:
            for release in self.releases:
                if reason := release.unavailable or release.unavailable_on.get(system):
                    return reason
        return None

    def pins(self, platform: Platform) -> dict[str, Pin]:
        pins = {}
        for product, release in self.parts:
            name, index = product.package, release.index or product.index
            pins[name] = Pin(name, release.version, index=index, extras=release.extras[:1])
            for member, pinned in on_platform(release.packages, platform).items():
                pins[member] = Pin(member, pinned, index=index)
        return pins

    def runtime(self, platform: Platform) -> dict[str, str]:
        """What the wheels' own metadata is expected to choose."""
        runtime: dict[str, str] = {}
        for release in self.releases:
            runtime |= on_platform(release.runtime, platform)
        return runtime | self.overrides


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A stack, chosen for some machines and one Python."""

    stack: Stack
    python: str
    systems: tuple[System, ...]
    gpus: tuple[Gpu, ...]
    wanted: frozenset[str] = frozenset()
    versions: dict[str, str] = field(default_factory=dict)  # Where the user's pin replaces ours.
    reasons: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def platforms(self) -> tuple[Platform, ...]:
        return unique(map(platform_of, self.systems))

    def pins(self, platform: Platform) -> Pins:
        stack = self.stack
        requires: tuple[str, ...] = ()
        for release in stack.releases:
            requires += release.requires
        unasked = stack.optional - {*self.wanted, *requires}
        members = [
            dataclasses.replace(pin, version=self.versions.get(name, pin.version))
            for name, pin in stack.pins(platform).items()
        ]
        return Pins(
            packages=tuple(pin for pin in members if pin.name not in unasked),
            requires=requires,
            overrides=as_requirements(stack.overrides),
            constraints=tuple(pin for pin in members if pin.name in unasked),
            platform=platform,
            runtime=stack.runtime(platform),
        )


def as_requirements(versions: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}=={pinned}" for name, pinned in versions.items())


def _in_all(groups: Sequence[Sequence[T]]) -> tuple[T, ...]:
    first, *others = groups
    return tuple(item for item in first if all(item in group for group in others))
