"""The compatibility matrix. Each class mirrors a table of the TOML files."""

import datetime
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NewType

from xpusetup.model import names
from xpusetup.model.text import matches
from xpusetup.model.versions import Platform, System, minor, version

Framework = Literal["torch", "tensorflow"]
IndexName = Literal["pytorch", "intel"]
Confidence = Literal["verified", "reported", "inferred"]
Status = Literal[
    "validated", "experimental", "unlisted", "jit_partial", "dropped", "unsupported", "unknown"
]
VersionText = NewType("VersionText", str)
SpecifierText = NewType("SpecifierText", str)
RequirementText = NewType("RequirementText", str)
Versions = dict[str, VersionText | dict[Platform, VersionText]]
Ranges = tuple[tuple[VersionText, VersionText], ...]


@dataclass(frozen=True)
class Provenance:
    confidence: Confidence
    source: str


@dataclass(frozen=True, eq=False)
class Release:
    version: VersionText
    python: tuple[VersionText, ...]
    systems: tuple[System, ...]
    date: datetime.date | None = None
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


@dataclass(frozen=True, eq=False)
class Product:
    package: str
    title: str
    index: IndexName | None = None
    archived: str | None = None
    release: tuple[Release, ...] = ()

    def find(self, installed: str) -> Release | None:
        """The release of an installed version, whatever its label or post-release number."""
        wanted = version(installed).release
        return next((r for r in self.release if version(r.version).release == wanted), None)


@dataclass(frozen=True)
class Gpu:
    slug: str
    names: tuple[str, ...]
    pci_ids: tuple[str, ...]
    integrated: bool
    torch: str
    ipex: str
    confidence: Confidence
    sources: tuple[str, ...] = ()
    min_kernel: VersionText | None = None
    min_driver: VersionText | None = None


@dataclass(frozen=True)
class GpuTable:
    gpu: tuple[Gpu, ...]
    sources: dict[str, str]


@dataclass(frozen=True)
class SupportRow:
    releases: tuple[VersionText, ...]
    linux: Status
    windows: Status
    wsl: Status
    confidence: Confidence
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Support:
    torch: dict[str, tuple[SupportRow, ...]]
    ipex: dict[str, tuple[SupportRow, ...]]
    sources: dict[str, str]


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class InstallCommands:
    distributions: tuple[str, ...]
    driver: tuple[str, ...]
    compiler: tuple[str, ...]


@dataclass(frozen=True)
class Minimums:
    loader: VersionText
    loader_advised: VersionText
    visual_cpp: VersionText


@dataclass(frozen=True)
class Drivers:
    windows_download: str
    visual_cpp_download: str
    separate_package: tuple[str, ...]
    minimum: Minimums
    sources: dict[str, Provenance]
    bad: tuple[BadDriver, ...] = ()
    install: tuple[InstallCommands, ...] = ()


@dataclass(frozen=True)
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
        return next(
            (name for name, files in self.packages.items() if matches(library, files)), None
        )


@dataclass(frozen=True)
class HardwareResult:
    stack: str
    system: System
    gpu: str
    passed: bool
    date: datetime.date
    driver: str | None = None
    python: str | None = None
    detail: str | None = None


@dataclass(frozen=True)
class Results:
    result: tuple[HardwareResult, ...] = ()


@dataclass(frozen=True)
class Pythons:
    prefer: VersionText
    avoid: dict[VersionText, str]


@dataclass(frozen=True)
class Header:
    schema: int
    revision: str
    date: datetime.date
    lock_glibc: VersionText
    foreign_indexes: tuple[str, ...]
    cuda_only: tuple[str, ...]
    not_cuda_only: tuple[str, ...]
    other_runtime: tuple[str, ...]
    indexes: dict[IndexName, str]
    python: Pythons


@dataclass(frozen=True)
class Matrix:
    header: Header
    torch: Product
    ipex: Product
    ipex_llm: Product
    tensorflow: Product
    gpus: GpuTable
    support: Support
    drivers: Drivers
    libraries: Libraries
    results: Results

    @property
    def products(self) -> tuple[Product, ...]:
        return self.torch, self.ipex, self.ipex_llm, self.tensorflow

    @cached_property
    def runtime_names(self) -> frozenset[str]:
        pinned = (name for p in self.products for r in p.release for name in r.runtime)
        return frozenset([*pinned, *self.libraries.packages, *self.header.other_runtime])

    @cached_property
    def member_names(self) -> frozenset[str]:
        """Every package that some stack is made of, besides the runtime."""
        pinned = (name for p in self.products for r in p.release for name in r.packages)
        members = {*pinned, *(p.package for p in self.products), names.ITEX_LIBRARY}
        return frozenset(members - self.runtime_names)

    def in_stack(self, name: str) -> bool:
        return name in self.member_names or name in self.runtime_names

    def is_cuda_only(self, name: str) -> bool:
        header = self.header
        return matches(name, header.cuda_only) and not matches(name, header.not_cuda_only)

    def is_foreign_index(self, url: str) -> bool:
        return matches(url, self.header.foreign_indexes)

    def avoids_python(self, python: str) -> str | None:
        avoid = self.header.python.avoid
        return next((why for bad, why in avoid.items() if bad in (python, minor(python))), None)


def on_platform(table: Versions, platform: Platform) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else value[platform]
        for name, value in table.items()
        if isinstance(value, str) or platform in value
    }
