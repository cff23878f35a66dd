"""resolvelib, over stacks and the values that they offer."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, Resolver

from xpusetup import frameworks
from xpusetup.model.stack import Stack
from xpusetup.model.text import unique
from xpusetup.selection.demands import Demand, packages_asked

_STACK = "stack"


class Need(NamedTuple):
    subject: str
    values: tuple[Hashable, ...]  # Best first.


class Candidate(NamedTuple):
    subject: str
    value: Any


class Solution(NamedTuple):
    stack: Stack
    values: dict[str, Any]


class _Provider(AbstractProvider[Need, Candidate, str]):
    def __init__(self, demands: Sequence[Demand]) -> None:
        self.offers = {demand.subject: demand.offer for demand in demands}

    def identify(self, requirement_or_candidate: Need | Candidate) -> str:
        return requirement_or_candidate.subject

    def get_preference(self, identifier: str, *_: Any, **__: Any) -> bool:
        return identifier != _STACK

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Need]],
        incompatibilities: Mapping[str, Iterator[Candidate]],
    ) -> list[Candidate]:
        # Once a stack is pinned its own need comes last, and gives the order of preference.
        *others, last = requirements[identifier]
        barred = {candidate.value for candidate in incompatibilities[identifier]}
        return [
            Candidate(identifier, value)
            for value in last.values
            if value not in barred and all(value in need.values for need in others)
        ]

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return candidate.value in requirement.values

    def get_dependencies(self, candidate: Candidate) -> list[Need]:
        if candidate.subject != _STACK:
            return []
        return [Need(subject, offer(candidate.value)) for subject, offer in self.offers.items()]


def solve(stacks: Sequence[Stack], demands: Sequence[Demand]) -> Solution | None:
    """The first of the stacks that meets every demand."""
    needs = [Need(_STACK, tuple(stacks))]
    for demand in demands:
        values = unique(itertools.chain.from_iterable(map(demand.offer, stacks)))
        needs.append(Need(demand.subject, tuple(filter(demand.allows, values))))
    try:
        result = Resolver(_Provider(demands), BaseReporter()).resolve(needs, 1 + 2 * len(needs))
    except ResolutionImpossible:
        return None
    chosen = {subject: candidate.value for subject, candidate in result.mapping.items()}
    return Solution(chosen.pop(_STACK), chosen)


def solutions(stacks: Sequence[Stack], demands: Sequence[Demand]) -> Iterator[Solution]:
    while solution := solve(stacks, demands):
        yield solution
        stacks = stacks[stacks.index(solution.stack) + 1 :]


def candidates(stacks: Iterable[Stack], demands: Sequence[Demand]) -> list[Stack]:
    """An extension is never installed unasked."""
    asked = {frameworks.DEFAULT.name, *packages_asked(demands)}
    return [stack for stack in stacks if stack.product.package in asked]
