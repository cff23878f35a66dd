"""A stack: releases that work together, and the pins that follow from them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from xpusetup.model import names
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Framework, Gpu, IndexName, Product, Release, on_platform
from xpusetup.model.versions import Platform, System, platform_of, public


@dataclass(frozen=True)
class Pin:
    name: str
    version: str | None  # None leaves the version to uv, and only names the index.
    index: IndexName | None = None
    extras: tuple[str, ...] = ()

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras}" + (f"=={self.version}" if self.version else "")


@dataclass(frozen=True)
class Recipe:
    """What uv is told to hold while it resolves everything else."""

    pins: tuple[Pin, ...] = ()
    requires: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    # Members of the stack that are pinned only if some package turns out to need them.
    spares: tuple[Pin, ...] = ()

    def pinning(self, needed: tuple[Pin, ...]) -> "Recipe":
        """The same, with these spares pinned."""
        spares = tuple(pin for pin in self.spares if pin not in needed)
        return Recipe(self.pins + needed, self.requires, self.overrides, spares)


@dataclass(frozen=True, eq=False)
class Stack:
    """An extension comes before the release that it sits on."""

    parts: tuple[tuple[Product, Release], ...]

    @property
    def product(self) -> Product:
        return self.parts[0][0]

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(release for _, release in self.parts)

    @property
    def framework(self) -> Framework:
        return "tensorflow" if self.product.package == names.ITEX else "torch"

    @property
    def pythons(self) -> tuple[str, ...]:
        return tuple(
            p for p in self.releases[0].python if all(p in r.python for r in self.releases)
        )

    @property
    def systems(self) -> tuple[System, ...]:
        first = self.releases[0]
        return tuple(s for s in first.systems if all(s in r.systems for r in self.releases))

    @property
    def overrides(self) -> dict[str, str]:
        return {name: pin for release in self.releases for name, pin in release.overrides.items()}

    @property
    def title(self) -> str:
        product, release = self.parts[0]
        extra = f"[{release.extras[0]}]" if product.package == names.IPEX_LLM else ""
        title = f"{product.title}{extra} {public(release.version)}"
        base = names.TENSORFLOW if self.framework == "tensorflow" else names.TORCH
        if product.package == base:
            return title
        return f"{title} on {base} {public(self.version(base) or '')}"

    def release_of(self, package: str) -> Release | None:
        return next((r for product, r in self.parts if product.package == package), None)

    def version(self, package: str) -> str | None:
        pin = self.pins("linux").get(package)
        return pin.version if pin else None

    def unavailable(self, system: System) -> str | None:
        reasons = (r.unavailable or r.unavailable_on.get(system) for r in self.releases)
        return next(filter(None, reasons), None)

    def pins(self, platform: Platform) -> dict[str, Pin]:
        pins = {}
        for product, release in self.parts:
            own = Pin(product.package, release.version, product.index, release.extras[:1])
            pins[own.name] = own
            for name, pinned in on_platform(release.packages, platform).items():
                pins[name] = Pin(name, pinned, product.index)
        return pins

    def runtime(self, platform: Platform) -> dict[str, str]:
        """What the wheels' own metadata is expected to choose."""
        tables = (on_platform(release.runtime, platform) for release in self.releases)
        return {name: pin for table in tables for name, pin in table.items()} | self.overrides

    def recipe(
        self, platform: Platform, wanted: Collection[str], versions: dict[str, str]
    ) -> Recipe:
        requires = [text for release in self.releases for text in release.requires]
        pins = [
            Pin(pin.name, versions.get(pin.name, pin.version), pin.index, pin.extras)
            for pin in self.pins(platform).values()
        ]
        spares = [
            p for p in pins if p.name in names.OPTIONAL and p.name not in {*wanted, *requires}
        ]
        return Recipe(
            tuple(pin for pin in pins if pin not in spares),
            tuple(requires),
            tuple(f"{name}=={pinned}" for name, pinned in self.overrides.items()),
            tuple(spares),
        )


@dataclass(frozen=True)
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
        return tuple(dict.fromkeys(map(platform_of, self.systems)))

    def recipe(self, platform: Platform) -> Recipe:
        return self.stack.recipe(platform, self.wanted, self.versions)
