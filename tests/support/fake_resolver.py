"""A `Resolver` over an index in memory, so that a test of the engine starts no uv."""

import contextlib
import dataclasses
import itertools

from packaging.requirements import Requirement
from packaging.version import Version

from xpusetup.model.plan import Package
from xpusetup.model.sources import Sources
from xpusetup.model.urls import Url
from xpusetup.stacks.matrix.indexes import with_mirrors
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Job, Resolution
from xpusetup.uv.output import Failure

INDEX = Url("https://index.invalid/simple")


class FakeResolver:
    """Each release is `NAME VERSION REQUIREMENT...`. It also stands in for its own helpers."""

    def __init__(self, matrix, *releases):
        self.matrix, self.indexes = matrix, with_mirrors(matrix.header.indexes, {})
        self.reporter = self.search = self.lookups = self
        self.jobs = []  # One for each resolution.
        self.releases = {}
        for name, version, *needs in map(str.split, releases):
            self.releases.setdefault(name, {})[version] = needs

    def job(self, pins, requirements):
        asked = [line for line in requirements.others if not line.constraint]
        return Job(
            pins=pins,
            asked=tuple(line.name for line in asked),
            lines=tuple(line.text for line in asked),
            constraints=tuple(line.text for line in requirements.others if line.constraint),
            sources=requirements.sources,
            hashed=requirements.hashed,
        )

    def first_job(self, pins, requirements, python):
        return self.job(pins, requirements)

    def resolve(self, job, python, *, prefer, upgrade, is_installed):
        self.jobs.append(job)
        offered = {name: dict(versions) for name, versions in self.releases.items()}
        preferred = dict(pin.split("==") for pin in prefer)
        for each in job.installed:
            offered.setdefault(each.name, {})[each.version] = each.requires
            preferred[each.name] = each.version
        for pin in job.pins.packages:
            offered[pin.name] = {pin.version or "1": ()}
        preferred = {name: preferred[name] for name in preferred.keys() - set(upgrade)}
        wanted = [*map(str, job.pins.packages), *job.lines]
        chosen = next(_solutions(wanted, {}, offered, preferred, job), None)
        if chosen is None:
            mentioned = frozenset(offered)
            failure = Failure(kind="conflict", said="No solution", mentioned=mentioned)
            raise ConflictError("The requirements cannot be met", "", failure=failure)
        needed = [Package(name=name, version=chosen[name], index=INDEX) for name in sorted(chosen)]
        new = tuple(itertools.filterfalse(is_installed, needed))
        kept = frozenset(each.name for each in needed if each not in new)
        return Resolution(job=job, packages=new, kept=kept)

    def newest(self, lines, sources, python, *, wheels_only=False):
        found = self.newest_anywhere(lines, sources, python)
        return [Package(name=name, version=version) for name, version in found.items()]

    def newest_anywhere(self, lines, sources, python):
        allowed = {}
        for needed in map(Requirement, lines):
            versions = allowed.get(needed.name, self.releases.get(needed.name, ()))
            allowed[needed.name] = list(needed.specifier.filter(versions))
        return {name: max(versions, key=Version) for name, versions in allowed.items() if versions}

    def available(self, packages, sources, python):
        found = (each for each in packages if each.version in self.releases.get(each.name, ()))
        return [dataclasses.replace(each, index=INDEX) for each in found]

    def with_the_same_files(self, installed, sources, python):
        return list(installed)

    def without_wheel(self, lines, sources, python):
        return None

    def sources(self, asked):
        return asked | Sources(default=INDEX)

    def left_out(self, asked):
        return []

    def progress(self, text):
        pass

    def working(self, step):
        return contextlib.nullcontext()


def _solutions(wanted, chosen, offered, preferred, job):
    """As uv: what is named first gets its preferred release, or else its newest, first."""
    if not wanted:
        yield chosen
        return
    needed, *rest = wanted
    needed = Requirement(needed)
    name, versions = needed.name, offered.get(needed.name, {})
    if name in job.excludes or (name in chosen and chosen[name] in needed.specifier):
        yield from _solutions(rest, chosen, offered, preferred, job)
    elif name not in chosen:
        limits = [
            needed,
            *(each for each in map(Requirement, job.constraints) if each.name == name),
        ]
        in_order = sorted(versions, key=lambda each: (each == preferred.get(name), Version(each)))
        for version in reversed(in_order):
            if all(version in each.specifier for each in limits):
                more, taken = [*rest, *versions[version]], {**chosen, name: version}
                yield from _solutions(more, taken, offered, preferred, job)
