"""The best stack for a request, and the next best ones."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement

from xpusetup.model.catalog import finding
from xpusetup.model.matrix import Matrix, Release
from xpusetup.model.request import PythonLimit, RequirementLine, Requirements, Target
from xpusetup.model.text import unique
from xpusetup.model.versions import allows, exact_pin, minor, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.clash import explain_clash
from xpusetup.stacks.known import all_stacks, installable
from xpusetup.stacks.reasons import reasons_for, warnings_for
from xpusetup.stacks.solver import (
    Demand,
    Solution,
    candidates,
    machine_demands,
    package_demands,
    packages_asked,
    solutions,
    solve,
)
from xpusetup.stacks.stack import Choice, Pin, Stack
from xpusetup.stacks.support import not_validated, unmet_minimum


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The stacks that could meet some requirements, before uv has tried any."""

    requirements: Requirements
    target: Target
    matrix: Matrix
    untested: tuple[Release, ...]  # Those of its releases that were read from the index.
    best: Choice
    is_decided: bool = False  # No other than the best may be taken.

    def choices(self) -> Iterator[Choice]:
        if self.is_decided:
            return iter([self.best])
        return choose(self.requirements, self.target, self.matrix)

    def only(self, choice: Choice) -> "Selection":
        return dataclasses.replace(self, best=choice, is_decided=True)

    def also(self, line: RequirementLine) -> "Selection":
        requirements = self.requirements.also(line)
        best = next(choose(requirements, self.target, self.matrix))
        return dataclasses.replace(self, requirements=requirements, best=best)

    def within(self, limit: PythonLimit) -> "Selection":
        target = dataclasses.replace(self.target, python_limits=(*self.target.python_limits, limit))
        best = next(choose(self.requirements, target, self.matrix))
        return dataclasses.replace(self, target=target, best=best)


def select(
    requirements: Requirements, target: Target, matrix: Matrix, *, untested: Sequence[Release] = ()
) -> Selection:
    """`untested` are releases of the default framework's core, to be added to the matrix's."""
    if untested:
        matrix = matrix.including(frameworks.DEFAULT.name, untested)
    requirements = override_pins(requirements, target, matrix)
    best = next(choose(requirements, target, matrix))
    return Selection(
        requirements=requirements, target=target, matrix=matrix, untested=tuple(untested), best=best
    )


def beyond_the_matrix(requirements: Requirements, matrix: Matrix) -> str | None:
    """The releases of the default core that are asked for, if the matrix has none of them."""
    core = frameworks.DEFAULT.name
    specifiers = (line.specifier for line in requirements.stack if line.name == core)
    wanted = str(next(filter(None, specifiers), ""))
    known = any(allows(wanted, release.version) for release in matrix.releases(core))
    return None if known else wanted


def nightly_wanted(requirements: Requirements) -> str | None:
    """The nightlies of the default core that are asked for, as a specifier. An option decides."""
    lines = [line for line in requirements.stack if line.name == frameworks.DEFAULT.name]
    for line in [each for each in lines if each.overrides] or lines:
        pin = line.requirement and exact_pin(line.requirement)
        if line.channel == "nightly" or (pin and version(pin).is_devrelease):
            return str(line.specifier)
    return None


def pythons_by_preference(pythons: Iterable[str], target: Target, matrix: Matrix) -> list[str]:
    if target.python:
        return [target.python]
    suitable = target.within_limits(pythons)
    installed = {minor(each) for each in target.installed_pythons}
    prefer = matrix.header.python.prefer

    def merits(python: str) -> tuple[object, ...]:
        return (
            not matrix.avoids_python(python),
            python in installed,
            python == prefer,
            version(python),
        )

    return sorted(suitable or pythons, key=merits, reverse=True)


def choose(requirements: Requirements, target: Target, matrix: Matrix) -> Iterator[Choice]:
    """Every stack that meets the requirements, best first. Raises if there is none."""
    python = _python(all_stacks(matrix)[0], target, matrix)
    for narrowed in _narrowings(target):
        demands = _demands(requirements, narrowed, python, matrix)
        if best := _best(demands, narrowed, matrix):
            break
    else:
        demands = _demands(requirements, target, python, matrix)
        raise explain_clash(_by_preference(target, matrix), demands, matrix)

    # Markers in the user's lines can depend on the Python that the stack brings.
    brought = _python(best.stack, target, matrix)
    if brought != python:
        revised = _demands(requirements, narrowed, brought, matrix)
        if _best(revised, narrowed, matrix):
            demands = revised
    for solution in solutions(candidates(_by_preference(narrowed, matrix), demands), demands):
        yield _choice(solution, demands, narrowed, matrix, exact=requirements.exact)


def _narrowings(target: Target) -> Iterator[Target]:
    """The whole target and then, if that is allowed, each of its systems alone."""
    yield target
    if target.any_system:
        for system in target.systems:
            yield dataclasses.replace(target, systems=(system,))


def _demands(
    requirements: Requirements, target: Target, python: str, matrix: Matrix
) -> list[Demand]:
    return [
        *package_demands(requirements.stack, target, python, matrix),
        *machine_demands(target, matrix),
    ]


def _best(demands: list[Demand], target: Target, matrix: Matrix) -> Solution | None:
    return solve(candidates(_by_preference(target, matrix), demands), demands)


def _by_preference(target: Target, matrix: Matrix) -> list[Stack]:
    """Driver minimums are second-hand, so they order the stacks and exclude none."""

    def drawbacks(stack: Stack) -> tuple[int, bool]:
        needs_newer_driver = unmet_minimum(target.driver, stack.core, target.gpus, matrix)
        return len(not_validated(stack, target, matrix)), bool(needs_newer_driver)

    return sorted(all_stacks(matrix), key=drawbacks)


def _python(stack: Stack, target: Target, matrix: Matrix) -> str:
    return pythons_by_preference(stack.pythons, target, matrix)[0]


def _choice(
    solution: Solution, demands: list[Demand], target: Target, matrix: Matrix, *, exact: bool
) -> Choice:
    stack = solution.stack
    wanted = packages_asked(demands)
    if not exact:
        wanted |= {each.name for each in frameworks.MEMBERS if each.installed == "by default"}
    pins = [value for value in solution.values.values() if isinstance(value, Pin)]
    return Choice(
        stack=stack,
        python=_python(stack, target, matrix),
        systems=target.systems,
        gpus=target.gpus,
        wanted=frozenset(wanted),
        versions={pin.name: pin.version for pin in pins if pin.version},
        reasons=unique(reasons_for(stack, demands, target, matrix)),
        findings=tuple(warnings_for(stack, demands, target, matrix)),
    )


def override_pins(requirements: Requirements, target: Target, matrix: Matrix) -> Requirements:
    """Drop the pins of the core, its companions and its runtime that the option contradicts."""
    options = [line for line in requirements.stack if line.overrides]
    python, stacks = target.python or matrix.header.python.prefer, installable(matrix)

    def possible(*lines: RequirementLine) -> bool:
        demands = package_demands([*options, *lines], target, python, matrix)
        return bool(solve(stacks, list(demands)))

    if not options or not possible():
        return requirements
    pins = [
        line
        for line in requirements.stack
        if not frameworks.plays(line.name, "extension", "library")
    ]
    beaten = [line for line in pins if not possible(line)]
    if not beaten:
        return requirements
    stack = [line for line in requirements.stack if line not in beaten]
    for line in beaten:
        if frameworks.is_optional(line.name):  # It is still wanted, in the version that fits.
            stack.append(dataclasses.replace(line, requirement=Requirement(line.name)))
    summary = f"{options[0]} overrides {'this pin' if len(beaten) == 1 else 'these pins'}"
    note = finding("pin-overridden", "note", summary, evidence=map(str, beaten))
    return dataclasses.replace(
        requirements,
        stack=tuple(stack),
        others=tuple(line for line in requirements.others if line not in beaten),
        findings=(*requirements.findings, note),
    )
