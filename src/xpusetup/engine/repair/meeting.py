"""Meet as many goals as can be met. All are resolved together, and separately only those that clash."""

import dataclasses
from collections.abc import Iterator, Sequence

from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.repair.contradictions import ContradictionError, Settled
from xpusetup.engine.repair.goals import Goal, Lines, not_met
from xpusetup.engine.repair.resolving import resolve_giving_way
from xpusetup.engine.repair.stale import (
    StaleError,
    drags_down,
    evidently_stale,
    floors_of,
    stale_warning,
)
from xpusetup.engine.resolver import Resolved
from xpusetup.model.errors import OperationError, RequestError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import quote, unique
from xpusetup.model.versions import public
from xpusetup.stacks.dependencies import Dependency
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import BuildError, ConflictError


def meet(desired: DesiredState, goals: Sequence[Goal], pins: Pins, chooser: Chooser) -> Resolved:
    if not goals:
        return resolve_giving_way(desired, pins, chooser, may_overrule=True)
    is_for_add_ons = any(goal.add_on for goal in goals) and not any(goal.upgrade for goal in goals)
    desired = dataclasses.replace(desired, minds_newer_releases=not is_for_add_ons)
    search = _Search(desired, pins, chooser)
    resolved = _smallest(search.best(goals), goals, pins, chooser)
    outcome = resolved.outcome.also_finding(search.reasons(resolved))
    return dataclasses.replace(resolved, outcome=outcome)


class _Search:
    def __init__(self, desired: DesiredState, pins: Pins, chooser: Chooser) -> None:
        self.start = self.desired = desired  # The second grows by each goal that is met.
        self.pins, self.chooser, self.reporter = pins, chooser, chooser.installer.reporter
        self.floors = floors_of(desired, chooser.matrix)
        self.left_out: dict[object, tuple[Goal, Finding]] = {}  # By goal, for its first failure.

    def best(self, goals: Sequence[Goal]) -> Resolved:
        first = [goal for goal in goals if not goal.add_on]
        add_ons = self._plausible([goal for goal in goals if goal.add_on], first)
        try:
            return self._with([*first, *add_ons], explains=True)
        except (RequestError, OperationError) as error:
            failure = error
        self.reporter.progress("Not all of that fits together: looking for what does")
        self._accept(self._resolve(self.desired, may_overrule=True))
        if not first:  # Then that failure was the add-ons' own.
            add_ons = self._after(add_ons, failure)
        for group in [*([goal] for goal in first), add_ons]:
            while group:
                group = self._take(group)
        return self._resolve(self.desired, explains=True)

    def reasons(self, resolved: Resolved) -> Iterator[Finding]:
        """Each is about the packages that its goal has not got in the end."""
        inventory, resolution = self.start.existing.inventory, resolved.resolution
        versions = inventory.versions | {each.name: each.version for each in resolution.packages}

        def lacks(needed: Dependency) -> bool:
            build = resolution.job.replaced.get(needed.name, needed.name)
            return inventory.fails(needed.requirement, versions.get(build))

        for goal, found in self.left_out.values():
            lacking = {each.name for each in goal.unmet if lacks(each)}
            is_checked = goal.add_on and all(
                line in goal.add_on.unmet and line.name for line in goal.ways[0]
            )
            if lacking or not is_checked:
                packages = tuple(name for name in found.packages if name in lacking)
                yield dataclasses.replace(found, packages=packages or found.packages)

    def _plausible(self, add_ons: Sequence[Goal], first: Sequence[Goal]) -> list[Goal]:
        """Less the versions that the files alone rule out, which takes no resolution."""
        settled, plausible = Settled(self.start, self.chooser.matrix), []
        for goal in add_ons:
            left = [goal]
            while left and (
                error := settled.contradiction(left[0]) or self._if_stale(left[0], first)
            ):
                left = self._giving_up(left[0], error)
            for each in left:
                settled.add(each)
            plausible += left
        return plausible

    def _if_stale(self, goal: Goal, first: Sequence[Goal]) -> StaleError | None:
        """Whoever can be asked is shown all that would go down, which only uv can tell."""
        if self.reporter.can_ask:
            return None
        return evidently_stale(goal, first, self.floors, self.start, self.chooser.matrix)

    def _take(self, goals: list[Goal]) -> list[Goal]:
        """It gives those that are still to be tried, each with the ways that it has left."""
        try:
            self._accept(self._with(goals))
        except (RequestError, OperationError) as error:
            failure = error
        else:
            return []
        return self._after(goals, failure)

    def _after(self, goals: list[Goal], failure: XpusetupError) -> list[Goal]:
        """Likewise, for goals that have failed together."""
        suspects = _suspects(goals, failure)
        if not (suspects or isinstance(failure, RequestError | BuildError)):
            raise failure  # It is the network's, and no goal's.
        is_certain = len(goals) == 1 or (len(suspects) == 1 and _mentioned(failure))
        if not is_certain:
            return [each for group in _apart(goals, suspects) for each in self._take(group)]
        culprit = (suspects or goals)[0]
        if isinstance(failure, StaleError) and self.reporter.allows(failure.question(culprit)):
            self.floors |= {each.name: each.taken for each in failure.downgrades}
            return goals
        return [
            each
            for goal in goals
            for each in (self._giving_up(goal, failure) if goal is culprit else [goal])
        ]

    def _giving_up(self, goal: Goal, error: XpusetupError) -> list[Goal]:
        key = goal.title, *(each.name for each in goal.unmet)
        if key not in self.left_out:
            self.left_out[key] = goal, self._warning(goal, error)
        if goal.is_required:
            message = f"The requirements of the new {goal.title} cannot be met here"
            hint = f"Nothing was changed. To update the rest, add `--except {quote(goal.title, 'cmd')}`."
            raise RequestError(message, hint, findings=[self.left_out[key][1]])
        ways = unique(filter(None, [self._without_the_culprits(goal, error), *goal.ways[1:]]))
        return [dataclasses.replace(goal, ways=ways)] if ways else []

    def _warning(self, goal: Goal, error: XpusetupError) -> Finding:
        if isinstance(error, StaleError):
            return stale_warning(goal, error, self.start)
        found = error.found if isinstance(error, ContradictionError) else None
        return not_met(goal, error, self.start, self.chooser, found=found)

    def _without_the_culprits(self, goal: Goal, error: XpusetupError) -> Lines:
        """An add-on's way, less the versions that the error is about. Empty if it names none."""
        missing = goal.add_on.missing if goal.add_on else ()
        culprits = [line for line in goal.ways[0] if goal.add_on and line.name in _mentioned(error)]
        if pinned := [line for line in culprits if line.specifier and not line.hashes]:
            kept = (line for line in goal.ways[0] if line in missing or line not in pinned)
            return tuple(line.in_any_version() if line in pinned else line for line in kept)
        if culprits and isinstance(error, StaleError):  # One of its packages is the stale one.
            return tuple(line for line in goal.ways[0] if line not in culprits)
        return ()

    def _with(self, goals: Sequence[Goal], *, explains: bool = False) -> Resolved:
        desired = self.desired
        for goal in goals:
            desired = goal.added_to(desired, self.chooser.installer)
        resolved = self._resolve(desired, explains=explains)
        if any(goal.add_on for goal in goals) and (error := drags_down(resolved, self.floors)):
            raise error
        return resolved

    def _accept(self, resolved: Resolved) -> None:
        self.desired = resolved.desired
        if error := drags_down(resolved, self.floors):
            self.floors |= {each.name: each.taken for each in error.downgrades}

    def _resolve(
        self, desired: DesiredState, *, may_overrule: bool = False, explains: bool = False
    ) -> Resolved:
        return resolve_giving_way(
            desired, self.pins, self.chooser, may_overrule=may_overrule, explains=explains
        )


def _mentioned(error: XpusetupError) -> frozenset[str]:
    if isinstance(error, ConflictError):
        return error.failure.mentioned
    return (
        error.mentioned
        if isinstance(error, BuildError | StaleError | ContradictionError)
        else frozenset()
    )


def _suspects(goals: Sequence[Goal], error: XpusetupError) -> list[Goal]:
    """A line with a version is a likelier cause than the many that ask for any."""
    mentioned = _mentioned(error)
    if not mentioned:  # A file may name an index or an address of its own, which is gone.
        return [
            goal
            for goal in goals
            if goal.sources.locations
            or goal.of == "application"
            or not all(line.is_for_an_index for line in goal.ways[0])
        ]
    named = [(goal, [line for line in goal.ways[0] if line.name in mentioned]) for goal in goals]
    limiting = [goal for goal, lines in named if any(line.specifier for line in lines)]
    is_a_conflict = isinstance(error, ConflictError) and error.failure.kind == "conflict"
    return limiting if limiting and is_a_conflict else [goal for goal, lines in named if lines]


def _apart(goals: list[Goal], suspects: list[Goal]) -> list[list[Goal]]:
    if not suspects:
        return [goals[: len(goals) // 2], goals[len(goals) // 2 :]]
    titles = {goal.title for goal in suspects}
    others = [goal for goal in goals if goal.title not in titles]
    if others:
        return [others, suspects]
    return _apart(goals, []) if len(goals) > 4 else [[goal] for goal in goals]


def _smallest(resolved: Resolved, goals: Sequence[Goal], pins: Pins, chooser: Chooser) -> Resolved:
    """uv may have moved a package to suit a wrong version, where moving that version changes no more."""
    desired, changing = resolved.desired, {each.name for each in resolved.resolution.packages}
    needers = {each.package for goal in goals for each in goal.unmet if each.package}
    unasked = changing.difference(desired.reinstall, desired.upgrade)
    moved = [each for each in needers if each.name in unasked]
    if not moved:
        return resolved
    held = [RequirementLine.of(f"{each.name}=={public(each.version)}") for each in moved]
    try:
        other = resolve_giving_way(desired.requiring(held), pins, chooser, may_overrule=False)
    except XpusetupError:
        return resolved
    return resolved if len(other.resolution.packages) > len(changing) else other
