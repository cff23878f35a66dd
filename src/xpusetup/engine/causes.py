"""Ask uv why a package goes down, or stays behind its newest release."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from xpusetup.engine.downgrades import (
    FAR,
    Downgrade,
    downgrade_warning,
    far_behind,
    fit_note,
    held_back,
    held_back_warning,
    keeping_warning,
    limits_warning,
    no_older,
    sparing_warning,
)
from xpusetup.engine.trials import Result
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.text import listing
from xpusetup.model.versions import allows, minor, public, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Python, Resolution


class Causes:
    def __init__(self, result: Result, other_stack: Callable[[Downgrade], Sequence[str]]) -> None:
        """`other_stack` gives the fix, if another stack would avoid a downgrade."""
        self.result, self.other_stack = result, other_stack
        self.attempt, self.resolution = result.attempt, result.resolution
        self.job, self.desired = result.resolution.job, result.attempt.desired

    def of_sparing(self) -> tuple[Finding, ...]:
        resolution, inventory = self.resolution, self.attempt.inventory
        return sparing_warning(
            resolution.packages, resolution.wanted, self.desired.requirements, inventory
        )

    def of_downgrades(self) -> Iterator[Finding]:
        pins, going_down = self.job.pins, self.attempt.downgrades(self.resolution)
        down = {downgrade.name for downgrade in going_down}
        behind = [downgrade for downgrade in self._far_behind() if downgrade.name not in down]
        for downgrade in (*going_down, *behind):
            if any(pin.within for pin in pins.packages if pin.name == downgrade.name):
                yield fit_note(downgrade)
            elif downgrade.for_this_python:
                python = minor(self.attempt.python.version)
                cause = f"{downgrade.name} {downgrade.better} is not for Python {python}"
                yield downgrade_warning(downgrade, forced_by=[cause])
            elif proof := self._proof(downgrade, free=down):
                concerns_the_stack = proof.concerns([*pins.versions, *pins.runtime])
                fix = self.other_stack(downgrade) if concerns_the_stack else ()
                chain = proof.failure.requirements or [proof.failure.said]
                yield downgrade_warning(
                    downgrade, forced_by=[*chain, *self._last_link(downgrade, chain)], fix=fix
                )
            else:
                yield downgrade_warning(downgrade, forced_by=self._last_link(downgrade, ()))

    def of_holding_back(self) -> Iterator[Finding]:
        """It may be the stack that holds a package back, or uv's liking for what is installed."""
        older, environment = self.result.held_back, self.desired.existing
        ways_out = {each: self._without(each) for each in older}
        by_the_stack = [each for each in older if not ways_out[each]]
        named = [each for each in by_the_stack if each.name in self.job.asked]
        yield from held_back_warning(by_the_stack, self.other_stack(named[0]) if named else ())
        by_others = [each for each in older if ways_out[each]]
        changing = {new.name for way in ways_out.values() if way for new in way.packages}
        changing -= {each.name for each in older} | {each.name for each in self.resolution.packages}
        in_the_way = [each for each in self.job.installed if each.name in changing]
        yield from keeping_warning(by_others, in_the_way, environment.interpreter)

    def of_earlier_requests(self) -> tuple[Finding, ...]:
        limits, environment = self.attempt.limits, self.desired.environment
        if not (environment and limits and self.result.behind):
            return ()
        lifted = {line.text for line in limits}
        constraints = tuple(text for text in self.job.constraints if text not in lifted)
        try:
            free = self.attempt.resolve(dataclasses.replace(self.job, constraints=constraints))
        except XpusetupError:
            return ()
        versions = {each.name: each.version for each in free.packages if each.version}
        binding = {
            line: versions[line.name]
            for line in limits
            if line.name in versions and not allows(line.specifier, versions[line.name])
        }
        older = held_back(
            self.result.packages,
            without_stack=free.packages,
            pins=Pins(),
            requirements=self.desired.requirements,
        )
        return limits_warning(older, binding, environment.interpreter) if binding else ()

    def _without(self, downgrade: Downgrade) -> Resolution | None:
        """The resolution that avoids it beside this stack, if packages that nobody named may change."""
        floors = no_older(self.resolution.packages, self.job.asked)
        try:
            return self.attempt.resolve(self.job.asking(*floors, downgrade.floor))
        except XpusetupError:
            return None

    def _last_link(self, downgrade: Downgrade, chain: Sequence[str]) -> list[str]:
        """uv's proof may give it only as a table of versions."""
        (package,) = (each for each in self.resolution.packages if each.name == downgrade.name)
        needers = [each for each in self.resolution.packages if each.name in package.via]
        if not (downgrade.installed and needers) or any(downgrade.name in line for line in chain):
            return []
        return [
            f"{downgrade.name} has to suit {listing(f'{each.name} {each.version}' for each in needers)}"
        ]

    def _far_behind(self) -> list[Downgrade]:
        """Of the packages that were named, and that no lock keeps where they are."""
        packages, python, sources = self.resolution.packages, self.attempt.python, self.job.sources
        kept = {pin.partition("==")[0] for pin in self.attempt.prefer}
        may_be = {each.name for each in self.result.behind if each.gap >= FAR}
        named = may_be.intersection(self.job.asked, [each.name for each in packages]) - kept
        if not named or sources.policy.takes_the_lowest:
            return []
        lines = (*self.desired.requirements.others, *self.attempt.limits)
        texts = [line.text for line in lines if line.name in named]
        lookups = self.attempt.resolver.lookups
        here = lookups.newest(texts, sources, python)
        found = far_behind(packages, here)
        newest = max(
            self.attempt.matrix.products[frameworks.DEFAULT.name].newest.python, key=version
        )
        if here and version(newest) > version(python.version):
            others = [
                each
                for each in packages
                if each.name not in {downgrade.name for downgrade in found}
            ]
            newer = Python(newest, platform=python.platform)
            for downgrade in far_behind(
                others, lookups.newest(texts, sources, newer, wheels_only=True)
            ):
                found.append(dataclasses.replace(downgrade, for_this_python=True))
        return found

    def _proof(self, downgrade: Downgrade, *, free: set[str]) -> ConflictError | None:
        """Why uv cannot do better. The more that is held as it came out, the shorter its answer."""
        resolution = self.resolution
        others = [each for each in resolution.packages if each.name not in (*free, downgrade.name)]
        new = [each.line for each in others if not each.direct]
        kept = [each for each in self.job.installed if each.name in resolution.kept]
        staying = [f"{each.name}>={public(each.version)}" for each in kept]
        unchanged = [f"{each.name}=={public(each.version)}" for each in kept]
        for held in [new] if downgrade.installed else [[], staying, new, unchanged]:
            try:  # As constraints, uv would quote these as if they were the packages' own requirements.
                self.attempt.resolve(self.job.asking(*held, downgrade.floor))
            except ConflictError as conflict:
                return conflict
            except XpusetupError:
                break
        return None
