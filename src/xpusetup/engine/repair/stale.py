"""An add-on that would take a package down for everybody. Only the user may choose that."""

from collections.abc import Mapping, Sequence

from xpusetup.doctor.checks.disagreements import disagreement, stale_choice
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.downgrades import Downgrade
from xpusetup.engine.repair.goals import Goal
from xpusetup.engine.resolver import Resolved
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import asked_for
from xpusetup.model.text import abridged
from xpusetup.model.versions import is_valid, public, version
from xpusetup.stacks import dependencies


class StaleError(RequestError):
    def __init__(self, downgrades: Sequence[Downgrade], resolved: Resolved | None = None) -> None:
        steps = (f"{each.name} down from {each.better} to {each.taken}" for each in downgrades)
        super().__init__(abridged(steps), "")
        self.downgrades = downgrades
        # These packages, and the new ones that need them.
        needers = {each.name: each.via for each in resolved.resolution.packages} if resolved else {}
        names = [each.name for each in downgrades]
        for name in names:
            names += [
                each for each in needers.get(name, ()) if each in needers and each not in names
            ]
        self.mentioned = frozenset(names)

    def question(self, goal: Goal) -> str:
        return (
            f"The versions that {goal.title} asks for take {self.message}, for all that use it. "
            "It may well work without them. Go down all the same?"
        )


def floors_of(desired: DesiredState, matrix: Matrix) -> dict[str, str]:
    """The installed versions, less those of the packages that one add-on alone has a use for."""
    environment = desired.existing
    if not environment.application:
        return {}
    free = dependencies.of_one_add_on_alone(environment, matrix) - {
        *asked_for(desired.manifest.own_lines)
    }
    versions = environment.inventory.versions
    return {
        name: installed
        for name, installed in versions.items()
        if is_valid(installed) and not (name in free or matrix.in_stack(name))
    }


def drags_down(resolved: Resolved, floors: Mapping[str, str]) -> StaleError | None:
    downgrades = [
        Downgrade(name=each.name, taken=each.version, better=floor, installed=True)
        for each in resolved.resolution.packages
        if each.version
        and (floor := floors.get(each.name))
        and version(each.version) < version(public(floor))
    ]
    return StaleError(downgrades, resolved) if downgrades else None


def evidently_stale(
    goal: Goal,
    first: Sequence[Goal],
    floors: Mapping[str, str],
    desired: DesiredState,
    matrix: Matrix,
) -> StaleError | None:
    """By its own lines. One that contradicts another's is no matter of choice."""
    asked = {line.name for line in goal.ways[0] if line.specifier}
    moving = {each.name for other in first for each in other.unmet}
    too_old = [
        each
        for each in goal.unmet
        if each.name in (asked & floors.keys()) - moving and each.is_below(floors[each.name])
    ]
    if not too_old or disagreement(too_old, dependencies.of_all(desired.existing, matrix)):
        return None
    return StaleError(
        [
            Downgrade(name=each.name, taken=each.wanted, better=floors[each.name], installed=True)
            for each in too_old
        ]
    )


def stale_warning(goal: Goal, error: StaleError, desired: DesiredState) -> Finding:
    assert goal.add_on
    culprits = [line for line in goal.add_on.unmet if line.name in error.mentioned]
    kept = abridged(f"{each.name} {each.better}" for each in error.downgrades)
    fix = stale_choice(goal.add_on, error.mentioned, desired.existing.interpreter)
    return finding(
        "add-on-stale",
        "warning",
        f"Kept {kept}, which {goal.title} would take down for everybody",
        evidence=[f"It asks for {line}" for line in culprits],
        fix=fix,
        packages=[line.name for line in culprits],
    )
