"""Each thing that a stack has to satisfy, in one form, and resolvelib over those."""

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, Resolver

from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.request import PythonLimit, RequirementLine, Target, asked_for
from xpusetup.model.text import unique
from xpusetup.model.versions import (
    SYSTEM_NAMES,
    Platform,
    System,
    allows,
    markers,
    minor,
    platform_of,
)
from xpusetup.stacks import frameworks
from xpusetup.stacks.known import versions_of
from xpusetup.stacks.stack import Pin, Stack
from xpusetup.stacks.support import REFUSED, stack_status

Kind = Literal["package", "python", "system", "gpu", "glibc", "availability"]
_STACK = "stack"


@dataclass(frozen=True, eq=False, kw_only=True)
class Demand:
    kind: Kind
    subject: str  # Demands on one subject have to agree on its value.
    offer: Callable[[Stack], tuple[Hashable, ...]]
    allows: Callable[[Any], bool]
    text: str  # What was asked, or for a yes-or-no demand what is wrong.
    option: str = ""
    line: RequirementLine | None = None  # For a package.
    python: str = ""  # For Python.

    def met_by(self, stack: Stack) -> bool:
        return any(map(self.allows, self.offer(stack)))

    @property
    def package(self) -> str:
        return self.line.name if self.line else ""


def package_demands(
    lines: Iterable[RequirementLine], target: Target, python: str, matrix: Matrix
) -> Iterator[Demand]:
    for line in lines:
        for platform in unique(map(platform_of, target.systems)):
            if line.applies(markers(platform, python)):
                yield _package(line, platform, matrix)


def machine_demands(target: Target, matrix: Matrix) -> Iterator[Demand]:
    if target.python:
        yield _python(target.python, named=target.python_named, place=target.python_named_in)
    yield from map(_python_limit, target.python_limits)
    for system in target.systems:
        yield from _system(system, named=target.systems_named)
        if not target.allow_unsupported_gpu:
            yield from (_gpu(gpu, system, matrix) for gpu in target.gpus)
    if target.glibc:
        yield _glibc(target.glibc)


def packages_asked(demands: Iterable[Demand]) -> set[str]:
    return set(asked_for(demand.line for demand in demands if demand.line))


def any_version(demand: Demand) -> Demand:
    """The same package, in whichever version."""
    return dataclasses.replace(demand, allows=lambda pin: pin is not None)


def _package(line: RequirementLine, platform: Platform, matrix: Matrix) -> Demand:
    name = line.name
    extras = line.extras if frameworks.plays(name, "library") else set()

    def accepts(pin: Pin | None) -> bool:
        if pin is None:  # A stack with no opinion on a runtime package leaves it to uv.
            return line.constraint or name in matrix.runtime_names
        return allows(line.specifier, pin.version or "") and (not extras or pin.extras[0] in extras)

    def offer(stack: Stack) -> tuple[Pin | None, ...]:
        return versions_of(name, stack, platform, matrix) or (None,)

    return Demand(
        kind="package",
        subject=f"{name} on {platform}",
        offer=offer,
        allows=accepts,
        text=str(line),
        option=line.option,
        line=line,
    )


def _python(python: str, *, named: bool, place: str) -> Demand:
    def offer(stack: Stack) -> tuple[str, ...]:
        excluded = any(python in release.python_excluded for release in stack.releases)
        return tuple(each for each in stack.pythons if not (excluded and each == minor(python)))

    option = f"--python {python}" if named else ""
    return Demand(
        kind="python",
        subject="Python",
        offer=offer,
        allows=lambda offered: offered == minor(python),
        text=f"`{option}`" if named else f"Python {python} ({place})".removesuffix(" ()"),
        option=option,
        python=python,
    )


def _python_limit(limit: PythonLimit) -> Demand:
    return Demand(
        kind="python",
        subject="Python",
        offer=lambda stack: stack.pythons,
        allows=limit.allowed.__contains__,
        text=limit.text,
        python=limit.allowed[-1] if limit.allowed else "3",
    )


def _system(system: System, *, named: bool) -> Iterator[Demand]:
    name = "native Windows" if system == "windows" else SYSTEM_NAMES[system]
    option = f"--platform {system}" if named else ""
    yield _fact("system", f"run on {name}", lambda stack: system in stack.systems, option=option)
    yield _fact("availability", system, lambda stack: not stack.unavailable(system))


def _gpu(gpu: Gpu, system: System, matrix: Matrix) -> Demand:
    def supports(stack: Stack) -> bool:
        return stack_status(gpu, stack, system, matrix) not in REFUSED

    return _fact("gpu", f"support the {gpu.name} on {SYSTEM_NAMES[system]}", supports)


def _glibc(glibc: str) -> Demand:
    def works(stack: Stack) -> bool:
        return all(allows(release.glibc or "", glibc) for release in stack.releases)

    return _fact("glibc", f"work with this system's glibc {glibc}", works)


def _fact(kind: Kind, text: str, holds: Callable[[Stack], bool], *, option: str = "") -> Demand:
    return Demand(
        kind=kind,
        subject=text,
        offer=lambda stack: (holds(stack),),
        allows=bool,
        text=text,
        option=option,
    )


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
