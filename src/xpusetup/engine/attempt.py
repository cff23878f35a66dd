"""Resolve one stack for one Python, so that what is installed comes to as little harm as it can."""

import dataclasses
from collections.abc import Collection, Iterator
from functools import cached_property

from xpusetup.engine import installed
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.downgrades import Downgrade, downgrades, far_behind, is_worth_avoiding
from xpusetup.engine.resolver import Resolver
from xpusetup.environment.changes import broken_by, dependents_at_risk, package_changes
from xpusetup.environment.distributions import source_changed
from xpusetup.model.errors import XpusetupError
from xpusetup.model.inventory import Distribution
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import package_in
from xpusetup.model.versions import Platform, allows
from xpusetup.requirements.lines import build_settings, local_path
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.installed import displaced, needing_index
from xpusetup.stacks.stack import Pins, as_requirements
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.installed import offered
from xpusetup.uv.jobs import Job, Python, Resolution


class Attempt:
    """With nothing installed, it is one plain resolution."""

    def __init__(
        self, desired: DesiredState, resolver: Resolver, python: Python, platform: Platform
    ) -> None:
        self.desired, self.resolver, self.python = desired, resolver, python
        self.inventory, self.matrix = desired.installed, resolver.matrix
        self.limits = desired.limits(resolver.matrix)
        self.prefer = desired.prefer.get(platform, ())

    def job_for(self, pins: Pins) -> Job:
        desired = self.desired
        hashed = [
            line for line in self.limits if line.hashes and line.name in self.inventory.by_name
        ]
        requirements = dataclasses.replace(
            desired.requirements,
            sources=desired.sources,
            hashed=(*desired.requirements.hashed, *hashed),
        )
        if desired.environment and not desired.afresh:
            job = self.resolver.job(pins, requirements)
        else:
            job = self.resolver.first_job(pins, requirements, self.python)
        remembered = {each.name: each.build_settings for each in desired.manifest.lines}
        job = dataclasses.replace(
            job,
            pins=needing_index(job.pins, self.inventory, reinstall=desired.reinstall),
            constraints=(*job.constraints, *(line.text for line in self.limits)),
            build_settings={name: each for name, each in remembered.items() if each}
            | dict(job.build_settings),
            installed=tuple(self._staying.values()),
        )
        # A build gets the environment's own core, unless that is about to be replaced.
        core = self._staying.get(frameworks.DEFAULT.name)
        if desired.environment and core and core.version == job.build.version:
            provided = job.build.provided_by(desired.environment.interpreter)
            job = dataclasses.replace(job, build=provided)
        job = job.asking(*(index.package for index in desired.own_indexes))
        damaged = desired.left_alone.keys() - self._staying.keys()  # uv would install these anew.
        return job.excluding([*self._leaving(pins), *desired.leave, *sorted(damaged)])

    def best(self, job: Job) -> Resolution:
        """uv would sooner take an installed package down than an older release of a new one."""
        best = first = self._sparing_dependents(job)
        tried = set(best.job.pins.versions)
        while downgrade := next(
            (each for each in self.downgrades(best) if each.name not in tried), None
        ):
            tried.add(downgrade.name)
            for candidate in _ways_around(downgrade, job):
                try:
                    other = self._sparing_dependents(candidate)
                except XpusetupError:  # It may have led uv to a release that cannot even be built.
                    continue
                if self._is_better(other, best, avoiding=downgrade):
                    job, best = candidate, other
                    break
        settings = build_settings(self.desired.requirements.others, best.packages)
        job = dataclasses.replace(best.job, build_settings={**best.job.build_settings, **settings})
        return dataclasses.replace(best, job=job, wanted=first.wanted)

    def resolve(self, job: Job) -> Resolution:
        """As uv does it, with the installed versions preferred."""
        versions = installed.versions_to_restore(self.inventory, staying=self._staying)
        return self.resolver.resolve(
            job,
            self.python,
            prefer=(*self.prefer, *as_requirements(versions)),
            upgrade=self.desired.upgrade,
            is_installed=self._is_installed,
        )

    def downgrades(self, resolution: Resolution) -> list[Downgrade]:
        packages, pins = resolution.packages, resolution.job.pins
        if self.desired.is_a_repair:
            stack = {pin.name for pin in pins.packages if not pin.within}
            stack |= {*self.matrix.runtime_names, *map(package_in, pins.requires)}
            at_fault = {name for fault in self.desired.faults for name in fault.packages}
            packages = tuple(each for each in packages if each.name not in stack | at_fault)
        return downgrades(packages, self.inventory, self.desired.requirements)

    @cached_property
    def _staying(self) -> dict[str, Distribution]:
        if not self.desired.environment:
            return {}
        interpreter, reinstall = self.desired.environment.interpreter, self.desired.reinstall
        return installed.staying(self.inventory, interpreter, reinstall=reinstall)

    def _leaving(self, pins: Pins) -> dict[str, str]:
        is_chosen = isinstance(self.desired.stack, Selection)
        return {**(displaced(pins, self.inventory) if is_chosen else {}), **self.desired.remove}

    def _is_installed(self, package: Package) -> bool:
        present = self._staying.get(package.name)
        edited = bool(present and package.direct and source_changed(present))
        return installed.is_installed(package, present, edited=edited)

    def _sparing_dependents(self, job: Job) -> Resolution:
        """The fewest changes that meet the job and break no installed package."""
        remove, reasons = self._leaving(job.pins), dict[str, str]()
        first = resolution = self._without_an_index(job) or self.resolve(job)
        for name, replacement in first.job.replaced.items():
            if name in self._staying or name in self.desired.reinstall:
                remove[name] = f"{replacement} replaces it"
        while True:
            changes = package_changes(resolution.packages, remove, self.inventory)
            seen = {*resolution.kept, *resolution.job.lines, *resolution.job.pins.versions}
            at_risk = dependents_at_risk(changes, self.inventory, resolved=seen)
            runtime = self.matrix.runtime_names
            users = {name: why for name, why in at_risk.items() if name not in runtime}
            if not at_risk:
                break
            # Had the stack still needed that part of the runtime, uv would have moved it.
            if not users:
                remove |= dict.fromkeys(at_risk, "it belongs to the old runtime")
                continue
            try:
                resolution = self.resolve(self._with_dependents(users, resolution.job, first))
            except ConflictError:
                if not self.desired.may_break_dependents:
                    raise
                resolution = first
                break
            reasons |= users
        return dataclasses.replace(
            resolution, wanted=first.packages, remove=remove, reasons=reasons
        )

    def _without_an_index(self, job: Job) -> Resolution | None:
        """Like uv, need no network for what is installed already or lies on this machine."""
        desired = self.desired
        may_do = self._staying and not (desired.upgrade or desired.reinstall or job.pins.routed)
        if desired.own_indexes or not (
            may_do and all(map(self._is_here, desired.requirements.others))
        ):
            return None
        local = dataclasses.replace(job.sources, no_index=True, links=())
        try:
            found = self.resolve(dataclasses.replace(job, sources=local))
        except XpusetupError:  # It proves nothing: a build, too, can need an index.
            return None
        return dataclasses.replace(found, job=dataclasses.replace(found.job, sources=job.sources))

    def _is_here(self, line: RequirementLine) -> bool:
        if line.constraint or not line.applies(self.inventory.markers):
            return True
        if not line.is_for_an_index:
            return bool(local_path(line)) or "file:" in line.text
        present = self._staying.get(line.name)
        is_replaced = self.matrix.is_cuda_only(line.name)
        return is_replaced or bool(present and allows(line.specifier, present.version))

    def _with_dependents(self, users: Collection[str], job: Job, first: Resolution) -> Job:
        """The job, and what these installed packages need. `first` resolves the job alone."""
        changing = {package.name for package in first.packages}
        needed = first.kept | changing
        staying = [
            each if each.name in needed else installed.as_it_works(each, self.inventory)
            for each in self._staying.values()
        ]
        held = [
            # The job itself may name its source, which has the plain version.
            f"{each.name}=={each.version if each.name in first.kept else offered(each)}"
            for each in staying
            if installed.is_from_no_index(each) and each.name not in changing
        ]
        return dataclasses.replace(
            job.asking(*users), constraints=(*job.constraints, *held), installed=tuple(staying)
        )

    def _is_better(self, other: Resolution, best: Resolution, *, avoiding: Downgrade) -> bool:
        found = self.downgrades(other)
        new = [each for each in found if each not in self.downgrades(best)]
        set_back = [
            each
            for each in far_behind(other.packages, best.packages)
            if each.name not in {down.name for down in new}
        ]
        if avoiding in found or self._breaks(other) > self._breaks(best):
            return False
        if not is_worth_avoiding(avoiding, new_downgrades=new, set_back=set_back):
            return False
        # Between two equal steps, one that also skips much of the older series is the longer.
        ties = [each.series for each in set_back if each.gap == avoiding.gap]
        newest = self.resolver.lookups.newest(ties, other.job.sources, self.python) if ties else []
        return not far_behind(other.packages, newest)

    def _breaks(self, resolution: Resolution) -> int:
        changes = package_changes(resolution.packages, resolution.remove, self.inventory)
        return len(list(broken_by(changes, self.inventory)))


def _ways_around(downgrade: Downgrade, job: Job) -> Iterator[Job]:
    yield job.asking(downgrade.floor)
    # Or else it falls as little as it can: uv gives way last on what is named first.
    yield dataclasses.replace(job, lines=(downgrade.name, *job.lines))
