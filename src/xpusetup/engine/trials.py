"""Let uv try the possible stacks, until the user's own packages accept one."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from xpusetup.engine.attempt import Attempt
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.downgrades import Cost, Downgrade, cost, explained, held_back, watched
from xpusetup.engine.resolver import Resolver
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import listing
from xpusetup.model.versions import Platform, version
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.installed import from_the_wrong_index
from xpusetup.stacks.stack import Choice, Pins
from xpusetup.uv.failures import ConflictError, no_xpu_build
from xpusetup.uv.jobs import Job, Python, Resolution
from xpusetup.uv.pythons import pick

_FAR_AHEAD = "99999"  # For the newest release where uv cannot name it, so that each is looked into.


@dataclass(frozen=True, kw_only=True)
class Result:
    """Of one stack on one platform."""

    attempt: Attempt
    resolution: Resolution
    packages: Sequence[Package]  # The resolution's, and those that an upgrade left as they are.
    behind: Sequence[Downgrade]  # The user's packages that have a newer release somewhere.
    held_back: Sequence[Downgrade]  # Those that would be newer without the stack.


@dataclass(frozen=True, kw_only=True)
class Trial:
    choice: Choice | None  # None for the stack that is installed.
    results: Mapping[Platform, Result]

    @property
    def held_back(self) -> list[Downgrade]:
        return [each for result in self.results.values() for each in result.held_back]

    @property
    def cost(self) -> Cost:
        return cost(self.held_back)

    @property
    def unpinned_member(self) -> RequirementLine | None:
        """A core or an extension that the user's packages brought in, and that the stack lacks."""
        for result in self.results.values():
            resolution = result.resolution
            for package in from_the_wrong_index(resolution.packages, resolution.job.pins):
                return RequirementLine.of(package.name, place=f"needed by {listing(package.via)}")
        return None


class Trials:
    def __init__(self, desired: DesiredState, resolver: Resolver, *, explains: bool = True) -> None:
        self.desired, self.resolver, self.explains = desired, resolver, explains
        self._conflicts: list[ConflictError] = []
        self._objectors: list[str] = []  # The first of the user's packages to object to a stack.
        self._without_stack: dict[tuple[Python, Platform], Sequence[Package]] = {}
        self._newest: dict[tuple[str, tuple[str, ...]], dict[str, str]] = {}

    def best(self) -> Trial:
        """The first stack that holds back none of the user's packages, or else the one that does least."""
        stack, keep = self.desired.stack, self.desired.keep
        if not isinstance(stack, Selection):
            if self.explains:
                self.resolver.reporter.progress("Resolving")
            return Trial(choice=None, results={stack.platform: self._result(stack, None)})
        choices: Iterable[Choice] = stack.choices()
        if keep:
            choices = sorted(choices, key=lambda choice: choice.stack.title != keep)
        tried, best = [], None
        for choice in choices:
            tried.append(choice)
            if not (trial := self._try(choice)):
                continue
            if trial.unpinned_member:  # It has to take part in the choice first.
                return trial
            if best and trial.cost > best.cost:  # Still older stacks would only do worse.
                break
            if not best or trial.cost < best.cost:
                best = trial
            if not trial.held_back or choice.stack.title == keep:
                break
        if not (best and best.choice):
            raise self._conflicts[0]
        choice = explained(best.choice, preferred=tried[0], objectors=self._objectors)
        return dataclasses.replace(best, choice=choice)

    def _try(self, choice: Choice) -> Trial | None:
        """None if the user's packages do not accept this stack, and another might do."""
        if self.explains:
            self.resolver.reporter.progress(f"Resolving {choice.stack.title}")
        results = {}
        for platform in choice.platforms:
            pins = choice.pins(platform)
            try:
                results[platform] = self._result(pins, choice)
            except ConflictError as conflict:
                self._blame_the_stack(conflict, pins, choice)
                return None
        trial = Trial(choice=choice, results=results)
        self._objectors = self._objectors or [each.name for each in trial.held_back]
        return trial

    def _blame_the_stack(self, conflict: ConflictError, pins: Pins, choice: Choice) -> None:
        """It raises where no other stack would help."""
        stack, others = self.desired.stack, self.desired.requirements.others
        attempt = self._attempt(pins.platform, choice)
        job = attempt.job_for(pins)
        is_the_only_one = isinstance(stack, Selection) and stack.is_decided
        if is_the_only_one or not (others or job.sources.policy.limits_versions):
            raise conflict
        self._alone(attempt, job)
        if conflict.failure.other_build:
            raise no_xpu_build(conflict.failure) from None
        self._conflicts.append(conflict)
        named = [line.name for line in others if line.name in conflict.failure.mentioned]
        self._objectors = self._objectors or named

    def _attempt(self, platform: Platform, choice: Choice | None) -> Attempt:
        desired = self.desired
        if desired.environment:
            python = Python.of(desired.environment.interpreter)
        elif choice and desired.pythons is not None:
            python = pick(choice.python, desired.pythons)
        else:
            assert choice
            python = Python(choice.python, platform=platform)
        return Attempt(desired, self.resolver, python, platform)

    def _result(self, pins: Pins, choice: Choice | None) -> Result:
        attempt = self._attempt(pins.platform, choice)
        resolution = attempt.best(attempt.job_for(pins))
        job, inventory = resolution.job, attempt.inventory
        not_upgraded = sorted(resolution.kept.intersection(job.asked, self.desired.upgrade))
        packages = [
            *resolution.packages,
            *(Package(name=name, version=inventory.version(name)) for name in not_upgraded),
        ]
        requirements, held = self.desired.requirements, []
        around_the_stack = watched(packages, job.pins, requirements)
        of_interest = (
            {*around_the_stack, *job.asked}
            if self.explains and self.desired.minds_newer_releases
            else set()
        )
        behind = self._behind(packages, of_interest, job, attempt.python)
        if pins.packages and any(each.name in around_the_stack for each in behind):
            alone = self._alone(attempt, job)
            held = held_back(
                packages, without_stack=alone, pins=job.pins, requirements=requirements
            )
        return Result(
            attempt=attempt, resolution=resolution, packages=packages, behind=behind, held_back=held
        )

    def _behind(
        self, packages: Sequence[Package], names: set[str], job: Job, python: Python
    ) -> list[Downgrade]:
        """One cheap look, which mostly shows that there is nothing to explain."""
        requirements = self.desired.requirements
        taken = {each.name: each.version or "" for each in packages if not each.direct}
        # One that is only installed again is no further behind than it was.
        staying = {
            each.name for each in self.desired.installed.own if taken.get(each.name) == each.version
        }
        names = names - staying.difference(self.desired.upgrade)
        taken = {name: release for name, release in taken.items() if name in names}
        own = [line for line in requirements.others if line.is_for_an_index and line.name in taken]
        open_to_choice = taken.keys() - {line.name for line in own if line.is_pinned}
        if not open_to_choice:
            return []
        lines = (
            *sorted(open_to_choice),
            *(each.text for each in own if each.name in open_to_choice),
        )
        key = python.version, lines
        if key not in self._newest:
            self._newest[key] = self.resolver.lookups.newest_anywhere(lines, job.sources, python)
        newest = self._newest[key] or dict.fromkeys(open_to_choice, _FAR_AHEAD)
        return [
            Downgrade(name=name, taken=taken[name], better=newest[name], installed=False)
            for name in sorted(open_to_choice & newest.keys())
            if version(taken[name]) < version(newest[name])
        ]

    def _alone(self, attempt: Attempt, job: Job) -> Sequence[Package]:
        """What the job's lines would bring if there were no stack."""
        key = attempt.python, job.pins.platform
        if key not in self._without_stack:
            alone = job.without_stack(self.resolver.matrix)
            self._without_stack[key] = attempt.resolve(alone).packages
        return self._without_stack[key]
