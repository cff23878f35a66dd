"""The compatibility matrix. Each class mirrors a table of the TOML files."""

import dataclasses
import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from xpusetup.model.tables import (
    CondaNames,
    Confidence,
    IndexName,
    PackageTable,
    RequirementText,
    SpecifierText,
    VersionText,
    best_for,
)
from xpusetup.model.text import matches
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform, System, minor, version

Status = Literal[
    "validated", "experimental", "unlisted", "jit_partial", "dropped", "unsupported", "unknown"
]
Versions = dict[str, VersionText | dict[Platform, VersionText]]
Ranges = tuple[tuple[VersionText, VersionText], ...]


@dataclass(frozen=True)
class Provenance:
    confidence: Confidence
    source: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Release:
    version: VersionText
    python: tuple[VersionText, ...]
    systems: tuple[System, ...]
    date: datetime.date | None = None
    index: IndexName | None = None  # In place of its product's.
    extras: tuple[str, ...] = ()
    python_excluded: tuple[VersionText, ...] = ()
    glibc: SpecifierText | None = None
    sycl: int | None = None
    toolkit: str | None = None
    lists_igpu: bool = False
    windows_driver: VersionText | None = None
    unavailable: str | None = None
    unavailable_on: dict[System, str] = field(default_factory=dict)
    requires: tuple[RequirementText, ...] = ()
    accepts: dict[str, SpecifierText] = field(default_factory=dict)
    also: dict[str, tuple[VersionText, ...]] = field(default_factory=dict)
    packages: Versions = field(default_factory=dict)
    runtime: Versions = field(default_factory=dict)
    overrides: dict[str, VersionText] = field(default_factory=dict)
    sources: dict[str, Provenance] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Product:
    package: str
    title: str
    index: IndexName | None = None
    archived: str | None = None
    release: tuple[Release, ...] = ()

    @property
    def newest(self) -> Release:
        return self.release[-1]

    def find(self, installed: str | None) -> Release | None:
        """The release of an installed version, whatever its label or post-release number."""
        if not installed:
            return None
        wanted = version(installed).release
        return next(
            (each for each in self.release if version(each.version).release == wanted), None
        )

    def including(self, more: Iterable[Release] = ()) -> "Product":
        """The same product with these releases too, oldest first."""
        releases = sorted([*self.release, *more], key=lambda each: version(each.version))
        return dataclasses.replace(self, release=tuple(releases))


@dataclass(frozen=True, kw_only=True)
class Gpu:
    slug: str
    names: tuple[str, ...]
    pci_ids: tuple[str, ...]
    integrated: bool
    torch: str
    ipex: str
    confidence: Confidence
    sources: tuple[str, ...] = ()
    processors: tuple[str, ...] = ()  # Patterns for the numbers of those that have it built in.
    min_kernel: VersionText | None = None
    min_driver: VersionText | None = None

    @classmethod
    def unknown(cls, pci_id: str) -> "Gpu":
        return cls(
            slug=f"0x{pci_id}",
            names=(f"Intel GPU 0x{pci_id}",),
            pci_ids=(pci_id,),
            integrated=False,
            torch="",
            ipex="",
            confidence="inferred",
        )

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def family(self) -> str:
        """What drivers and locks group it by. Empty for a GPU that the matrix does not know."""
        return self.torch


@dataclass(frozen=True, kw_only=True)
class GpuTable:
    gpu: tuple[Gpu, ...]
    sources: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class SupportRow:
    releases: tuple[VersionText, ...]
    linux: Status
    windows: Status
    wsl: Status
    confidence: Confidence
    sources: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Support:
    torch: dict[str, tuple[SupportRow, ...]]
    ipex: dict[str, tuple[SupportRow, ...]]
    sources: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class BadDriver:
    systems: tuple[System, ...]
    symptom: str
    fix: str
    confidence: Confidence
    source: str
    finding: Literal["driver-known-bad", "driver-too-old", "rebar-disabled"] = "driver-known-bad"
    drivers: Ranges = ()
    kernels: Ranges = ()
    loaders: Ranges = ()
    families: tuple[str, ...] = ()
    kernel_driver: str | None = None
    small_bar: bool = False
    torch: SpecifierText | None = None

    @property
    def releases(self) -> dict[str, SpecifierText]:
        """The releases that it is limited to, by package."""
        return {"torch": self.torch} if self.torch else {}

    @property
    def ends_with_an_update(self) -> bool:
        """Whether a newer driver is the way out, and not a kernel or the firmware."""
        return bool(self.drivers or self.loaders) and not self.small_bar


@dataclass(frozen=True, kw_only=True)
class InstallCommands:
    distributions: tuple[str, ...]
    compiler: tuple[str, ...]
    driver: tuple[str, ...] = ()  # A team's own lines, which are shown and never run.


@dataclass(frozen=True, kw_only=True)
class Minimums:
    loader: VersionText
    loader_advised: VersionText
    visual_cpp: VersionText


@dataclass(frozen=True, kw_only=True)
class Drivers:
    windows_download: str
    visual_cpp_download: str
    separate_package: tuple[str, ...]
    minimum: Minimums
    sources: dict[str, Provenance]
    separate_download: str | None = None
    bad: tuple[BadDriver, ...] = ()
    install: tuple[InstallCommands, ...] = ()

    def is_separate_for(self, gpus: Sequence[Gpu]) -> bool:
        """Whether these take the Windows package that is numbered on its own."""
        return bool(gpus) and all(gpu.family in self.separate_package for gpu in gpus)

    def install_on(self, distributions: Iterable[str]) -> InstallCommands | None:
        return best_for(distributions, self.install)


@dataclass(frozen=True, kw_only=True)
class Libraries:
    adapters: tuple[str, ...]
    toolkit_roots: tuple[str, ...]
    toolkit_folders: tuple[str, ...]
    interchangeable: tuple[str, ...]
    execstack_refused: SpecifierText
    torch_searches_user_base: SpecifierText
    torch_searches_prefix_bin: SpecifierText
    addons: dict[str, tuple[str, ...]]
    conda_twins: dict[str, tuple[str, ...]]
    packages: dict[str, tuple[str, ...]]
    sources: dict[str, Provenance]

    def must_match(self, library: str) -> bool:
        return bool(self.package_of(library)) and not matches(library, self.interchangeable)

    def package_of(self, library: str) -> str | None:
        """The runtime package that ships a library."""
        for name, files in self.packages.items():
            if matches(library, files):
                return name
        return None


@dataclass(frozen=True, kw_only=True)
class HardwareResult:
    stack: str
    system: System
    gpu: str
    passed: bool
    date: datetime.date
    driver: str | None = None
    python: str | None = None
    detail: str | None = None


@dataclass(frozen=True, kw_only=True)
class Results:
    result: tuple[HardwareResult, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Pythons:
    prefer: VersionText
    avoid: dict[VersionText, str]


@dataclass(frozen=True, kw_only=True)
class Header:
    schema: int
    revision: str
    date: datetime.date
    lock_glibc: VersionText
    foreign_indexes: tuple[str, ...]
    other_runtime: tuple[str, ...]
    indexes: dict[IndexName, str]
    python: Pythons
    # A matrix that lists these here, as those without a packages.toml do, overrules that table.
    cuda_only: tuple[str, ...] | None = None
    not_cuda_only: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Matrix:
    header: Header
    age: datetime.timedelta  # When it was loaded.
    products: Mapping[str, Product]  # By package, in the order in which stacks are preferred.
    plugins: frozenset[str]  # Members that no release pins, as their extension's metadata does.
    gpus: GpuTable
    support: Support
    drivers: Drivers
    libraries: Libraries
    packages: PackageTable
    conda: CondaNames
    results: Results

    @cached_property
    def runtime_names(self) -> frozenset[str]:
        found = {*self.libraries.packages, *self.header.other_runtime}
        for product in self.products.values():
            for release in product.release:
                found.update(release.runtime)
        return frozenset(found)

    @cached_property
    def member_names(self) -> frozenset[str]:
        """Every package that some stack is made of, besides the runtime."""
        found = {*self.products, *self.plugins}
        for product in self.products.values():
            for release in product.release:
                found.update(release.packages)
        return frozenset(found - self.runtime_names)

    def releases(self, package: str) -> tuple[Release, ...]:
        """Oldest first. A package that is no product has none."""
        return self.products[package].release if package in self.products else ()

    def including(self, package: str, releases: Iterable[Release]) -> "Matrix":
        products = {**self.products, package: self.products[package].including(releases)}
        return dataclasses.replace(self, products=products)

    def latest(self, package: str) -> str:
        return [each for each in self.releases(package) if not each.unavailable][-1].version

    def in_stack(self, name: str) -> bool:
        return name in self.member_names or name in self.runtime_names

    def is_cuda_only(self, name: str) -> bool:
        if matches(name, self.header.not_cuda_only):
            return False
        if self.header.cuda_only is not None:
            return matches(name, self.header.cuda_only)
        row = self.packages.row(name)
        return bool(row and row.cuda_only)

    def is_left_out(self, name: str) -> bool:
        """It works only with CUDA, and nothing is installed in its place."""
        row = self.packages.row(name)
        return self.is_cuda_only(name) and not (row and row.replacement)

    def is_foreign_index(self, url: Url) -> bool:
        """Whether it is on a host that is known to serve a framework of its own."""
        return matches(url.address, self.foreign_hosts)

    @property
    def foreign_hosts(self) -> list[str]:
        return [each for each in self.header.foreign_indexes if not each.startswith("*/")]

    def looks_foreign(self, url: Url) -> bool:
        """Whether it is such an index, or has the path of one, as mirrors and others do."""
        return matches(url.address, self.header.foreign_indexes)

    def avoids_python(self, python: str) -> bool:
        return any(avoided in (python, minor(python)) for avoided in self.header.python.avoid)


def on_platform(table: Versions, platform: Platform) -> dict[str, str]:
    versions: dict[str, str] = {}
    for name, value in table.items():
        if isinstance(value, str):
            versions[name] = value
        elif platform in value:
            versions[name] = value[platform]
    return versions
