"""What uv is asked, and what it answers."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Direct, Distribution
from xpusetup.model.lock import IndexFile
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package, with_hashes
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.versions import Platform
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pin, Pins
from xpusetup.uv.builds import BuildEnvironment


@dataclass(frozen=True, kw_only=True)
class Job:
    pins: Pins = field(default_factory=Pins)
    lines: tuple[str, ...] = field(default=(), repr=False)
    constraints: tuple[str, ...] = field(default=(), repr=False)
    excludes: tuple[str, ...] = ()
    sources: Sources = field(default_factory=Sources)
    build_settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # By package.
    installed: tuple[Distribution, ...] = ()  # These can stay, whether an index has them or not.
    # Install this lock, in place of the pins and the lines.
    pylock: str | None = field(default=None, repr=False)
    files: Sequence[IndexFile] = ()  # Those that the lock will fetch.
    direct: Mapping[str, Direct] = field(default_factory=dict)  # Of the packages to install.
    packages: tuple[Package, ...] = ()  # All that it installs, once that is resolved.
    # Those with hashes or, where hashes are required, all the user's.
    hashed: tuple[RequirementLine, ...] = ()
    # Give uv the stack's pages as links, since a project names another index for the stack.
    stack_by_links: bool = False
    asked: tuple[str, ...] = ()  # The packages that the lines want from an index.
    replaced: Mapping[str, str] = field(default_factory=dict)  # Each with what takes its place.
    cuda_left_out: tuple[str, ...] = ()
    build: BuildEnvironment = field(default_factory=BuildEnvironment)
    prefers_the_cache: bool = False  # No index is asked if uv's cache has it all.
    core_job: "Job | None" = None  # It installs the core, should a build need one and find none.

    def asking(self, *lines: str) -> "Job":
        return dataclasses.replace(self, lines=(*self.lines, *lines))

    def excluding(self, packages: Iterable[str]) -> "Job":
        return dataclasses.replace(self, excludes=(*self.excludes, *packages))

    def replacing(self, replaced: Mapping[str, str]) -> "Job":
        job = dataclasses.replace(self, replaced={**self.replaced, **replaced})
        return job.excluding(replaced)

    def without_stack(self, matrix: Matrix) -> "Job":
        """The same lines on their own, which shows what the stack holds back."""
        left_out = []
        for name in sorted(matrix.member_names | matrix.runtime_names):
            is_ordinary = frameworks.is_ordinary(name) and name not in self.pins.versions
            if not is_ordinary and not frameworks.plays(name, "library"):
                left_out.append(name)
        # A library pins packages that are no part of the stack, and its pins are meant.
        libraries = tuple(
            pin for pin in self.pins.packages if frameworks.plays(pin.name, "library")
        )
        pins = Pins(packages=libraries, requires=self.pins.requires, platform=self.pins.platform)
        return dataclasses.replace(self, pins=pins).excluding(left_out)


@dataclass(frozen=True, kw_only=True)
class Resolution:
    job: Job
    packages: tuple[Package, ...]  # Those to install.
    kept: frozenset[str] = frozenset()  # Those that are needed too, and are installed already.
    wanted: tuple[Package, ...] = ()  # What uv would install if other packages could be broken.
    left_out: tuple[str, ...] = ()  # In words, each with its reason.
    own_indexes: tuple[PackageIndex, ...] = ()  # Of single packages, besides those of the job.
    remove: Mapping[str, str] = field(default_factory=dict)  # The packages that go, and why.
    reasons: Mapping[str, str] = field(default_factory=dict)  # Why some of the others change.

    @property
    def sources(self) -> Sources:
        return self.job.sources | Sources(by_package=self.own_indexes)

    def only(self, names: Collection[str]) -> "Resolution":
        packages = tuple(each for each in self.packages if each.name in names)
        return dataclasses.replace(self, packages=packages)

    def taking(self, packages: Collection[Package]) -> Job:
        """The job for just these of its packages, each from where it was found."""
        return Job(
            lines=tuple(with_hashes(package.line, package.hashes) for package in packages),
            sources=self.sources,
            asked=tuple(package.name for package in packages),
            build=self.job.build,
            core_job=self.job.core_job,
        )

    def exactly(self) -> Job:
        """The job that installs these packages, and looks no further."""
        if self.job.pylock:
            return self.job
        chosen = {package.name: package for package in self.packages}
        pins = []
        for pin in self.job.pins.packages:
            if pin.index and pin.name in chosen:
                pins.append(Pin(pin.name, chosen[pin.name].version, index=pin.index))
                if not chosen[pin.name].hashes:  # Only a line can carry those.
                    del chosen[pin.name]
        return dataclasses.replace(
            self.taking(chosen.values()),
            pins=Pins(packages=tuple(pins)),
            packages=self.packages,
            build_settings=self.job.build_settings,
            prefers_the_cache=self.job.prefers_the_cache,
            direct={name: each.direct for name, each in chosen.items() if each.direct},
        )


@dataclass(frozen=True)
class Python:
    """A Python to build on or to resolve for, which need not be installed."""

    version: str
    _: dataclasses.KW_ONLY
    path: Path | None = None  # None if uv has to find or fetch it.
    platform: Platform | None = None  # Given only for a lock, which is for any such machine.

    @classmethod
    def of(cls, interpreter: Interpreter) -> "Python":
        return cls(interpreter.version, path=interpreter.executable)
