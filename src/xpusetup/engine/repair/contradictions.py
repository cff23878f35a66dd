"""An add-on's version that another file rules out in so many words."""

from collections import defaultdict

from xpusetup.doctor.checks.disagreements import Disagreement, disagreement
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.repair.goals import Goal
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.stacks import dependencies
from xpusetup.stacks.dependencies import Dependency


class ContradictionError(RequestError):
    def __init__(self, found: Disagreement) -> None:
        super().__init__(f"{found.first}, and {found.second}", "")
        self.found, self.mentioned = found, frozenset([found.first.name])


class Settled:
    """The versions that hold: those of the application, and those of add-ons that have or will get them."""

    def __init__(self, desired: DesiredState, matrix: Matrix) -> None:
        inventory = desired.existing.inventory
        self._by_name: defaultdict[str, list[Dependency]] = defaultdict(list)
        for each in dependencies.of_all(desired.existing, matrix):
            if each.requirement.specifier and not each.package:
                is_met = not inventory.fails(each.requirement, inventory.version(each.name))
                self._by_name[each.name] += [each] if is_met or not each.add_on else []

    def add(self, goal: Goal) -> None:
        for each in _limits_of(goal):
            self._by_name[each.name].append(each)

    def contradiction(self, goal: Goal) -> ContradictionError | None:
        for each in _limits_of(goal):
            if found := disagreement([each], self._by_name[each.name]):
                return ContradictionError(found)
        return None


def _limits_of(goal: Goal) -> list[Dependency]:
    asked = [line.requirement for line in goal.ways[0] if line.specifier]
    return [each for each in goal.unmet if each.requirement in asked]
