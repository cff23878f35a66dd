"""Meet as many goals as can be met. All are resolved together, and separately only those that clash."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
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
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import BuildError, ConflictError


def meet(desired: DesiredState, goals: Sequence[Goal], pins: Pins, chooser: Chooser) -> Resolved:
    if not goals:
        return resolve_giving_way(desired, pins, chooser, may_overrule=True)
    search = _Search(desired, pins, chooser)
    resolved = _smallest(search.best(goals), goals, pins, chooser)
    outcome = resolved.outcome.also_finding(search.reasons())
    return dataclasses.replace(resolved, outcome=outcome)


class _Search:
    def __init__(self, desired: DesiredState, pins: Pins, chooser: Chooser) -> None:
        self.start = self.desired = desired  # The second grows by each goal that is met.
        self.pins, self.chooser, self.reporter = pins, chooser, chooser.installer.reporter
        self.floors = floors_of(desired, chooser.matrix)
        self.left_out: dict[object, tuple[Goal, Finding]] = {}  # By goal, for its first failure.

    def best(self, goals: Sequence[Goal]) -> Resolved:
        first = [goal for goal in goals if not goal.add_on]
        add_ons = [
            each for goal in goals if goal.add_on for each in self._unless_stale(goal, first)
        ]
        with contextlib.suppress(RequestError, OperationError):
            return self._with([*first, *add_ons], explains=True)
        self.reporter.progress("Not all of that fits together: looking for what does")
        self._accept(self._resolve(self.desired, may_overrule=True))
        for group in [*([goal] for goal in first), add_ons]:
            while group:
                group = self._take(group)
        return self._resolve(self.desired, explains=True)

    def reasons(self) -> Iterator[Finding]:
        """Each is about the packages that its goal has not got in the end."""
        met = {line.requirement for line in self.desired.requirements.others}
        for goal, found in self.left_out.values():
            lacking = {each.name for each in goal.unmet if each.requirement not in met}
            packages = tuple(name for name in found.packages if name in lacking)
            yield dataclasses.replace(found, packages=packages or found.packages)

    def _unless_stale(self, goal: Goal, first: Sequence[Goal]) -> list[Goal]:
        """Where nobody can be asked, a pin that is plainly too old takes no resolution."""
        while not self.reporter.can_ask and (
            error := evidently_stale(goal, first, self.floors, self.start, self.chooser.matrix)
        ):
            if not (lesser := self._giving_up(goal, error)):
                return []
            (goal,) = lesser
        return [goal]

    def _take(self, goals: list[Goal]) -> list[Goal]:
        """It gives those that have failed, each with the ways that it has left."""
        try:
            self._accept(self._with(goals))
            return []
        except (RequestError, OperationError) as error:
            failure = error
        suspects = [goal for goal in goals if _is_suspect(goal, failure)]
        if not (suspects or isinstance(failure, RequestError | BuildError)):
            raise failure  # It is the network's, and no goal's.
        if len(goals) > 1:
            return [each for group in _apart(goals, suspects) for each in self._take(group)]
        if isinstance(failure, StaleError) and self.reporter.allows(failure.question(goals[0])):
            assert failure.resolved
            self._accept(failure.resolved)
            return []
        return self._giving_up(goals[0], failure)

    def _giving_up(self, goal: Goal, error: XpusetupError) -> list[Goal]:
        key = goal.title, *(each.name for each in goal.unmet)
        if key not in self.left_out:
            self.left_out[key] = (
                goal,
                (
                    stale_warning(goal, error, self.start)
                    if isinstance(error, StaleError)
                    else not_met(goal, error, self.start, self.chooser)
                ),
            )
        if goal.is_required:
            message = f"The requirements of the new {goal.title} cannot be met here"
            hint = f"Nothing was changed. To update the rest, add `--except {quote(goal.title, 'cmd')}`."
            raise RequestError(message, hint, findings=[self.left_out[key][1]])
        ways = unique(filter(None, [self._without_the_culprits(goal, error), *goal.ways[1:]]))
        return [dataclasses.replace(goal, ways=ways)] if ways else []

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
    return error.mentioned if isinstance(error, BuildError | StaleError) else frozenset()


def _is_suspect(goal: Goal, error: XpusetupError) -> bool:
    if mentioned := _mentioned(error):
        asked = {line.name for line in goal.ways[0]}
        return any(each.name in mentioned and each.name in asked for each in goal.unmet)
    # A file may name an index or an address of its own, which is gone.
    has_a_url = not all(line.is_for_an_index for line in goal.ways[0])
    return bool(goal.sources.locations or has_a_url or goal.of == "application")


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
