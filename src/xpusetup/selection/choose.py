"""The best stack for a request, the next best ones, and why."""

import dataclasses
from collections.abc import Iterator

from packaging.requirements import Requirement

from xpusetup.diagnosis.drivers import outdated_windows_driver, too_old_for
from xpusetup.diagnosis.gpus import support_findings
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request, Target, Wishes
from xpusetup.model.stack import Choice, Pin, Stack
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, minor, version
from xpusetup.selection.clash import explain_clash
from xpusetup.selection.demands import Demand, machine_demands, package_demands
from xpusetup.selection.gpus import stack_status
from xpusetup.selection.solver import Solution, candidates, solutions, solve
from xpusetup.selection.stacks import all_stacks, installable
from xpusetup.selection.triage import TORCH_OPTION, name_of


def choose(request: Request, wishes: Wishes, target: Target, matrix: Matrix) -> Iterator[Choice]:
    """Every stack that meets the request, best first. Raises if there is none."""
    python = target.python or _python(all_stacks(matrix)[0], target, matrix)
    fallbacks = [(each,) for each in target.systems] if target.any_system else []
    for systems in (target.systems, *fallbacks):
        attempt = dataclasses.replace(target, systems=systems)
        stacks, demands = _problem(request, wishes, attempt, python, matrix)
        if best := solve(candidates(stacks, demands), demands):
            break
    else:
        raise explain_clash(*_problem(request, wishes, target, python, matrix), matrix)
    # Markers in the user's lines can depend on the Python that the stack brings.
    if (brought := _python(best.stack, target, matrix)) != python:
        again = _problem(request, wishes, attempt, brought, matrix)
        stacks, demands = again if solve(candidates(*again), again[1]) else (stacks, demands)
    for solution in solutions(candidates(stacks, demands), demands):
        yield _choice(solution, demands, request, attempt, matrix)


def override_pins(wishes: Wishes, target: Target, matrix: Matrix) -> Wishes:
    """`--torch` wins over the lines that pin another torch, its companions or its runtime."""
    option = [line for line in wishes.stack if line.option.startswith(TORCH_OPTION)]
    python, stacks = target.python or matrix.header.python.prefer, installable(matrix)

    def possible(*lines: object) -> bool:
        chosen = tuple(line for line in wishes.stack if line in (*option, *lines))
        return bool(solve(stacks, list(package_demands(chosen, target, python, matrix))))

    if not option or not possible():
        return wishes
    extensions = {product.package for product in matrix.products} - {names.TORCH}
    beaten = [ln for ln in wishes.stack if name_of(ln) not in extensions and not possible(ln)]
    if not beaten:
        return wishes
    unpinned = [
        dataclasses.replace(line, requirement=Requirement(name_of(line)))
        for line in beaten
        if name_of(line) in names.OPTIONAL
    ]
    summary = f"{option[0]} overrides {'this pin' if len(beaten) == 1 else 'these pins'}"
    return dataclasses.replace(
        wishes,
        stack=(*(line for line in wishes.stack if line not in beaten), *unpinned),
        others=tuple(line for line in wishes.others if line not in beaten),
        findings=(*wishes.findings, finding("pin-overridden", "note", summary, map(str, beaten))),
    )


def _problem(
    request: Request, wishes: Wishes, target: Target, python: str, matrix: Matrix
) -> tuple[list[Stack], list[Demand]]:
    demands = [
        *package_demands(wishes.stack, target, python, matrix),
        *machine_demands(request, target, matrix),
    ]
    # Driver minimums are second-hand, so they order the stacks and exclude none.
    stacks = sorted(
        all_stacks(matrix),
        key=lambda s: (
            len(_not_validated(s, target, matrix)),
            _needs_newer_driver(s, target, matrix),
        ),
    )
    return stacks, demands


def _not_validated(stack: Stack, target: Target, matrix: Matrix) -> list[str]:
    return [
        f"the {gpu.names[0]} on {SYSTEM_NAMES[system]}"
        for gpu in target.gpus
        for system in target.systems
        if stack_status(gpu, stack, system, matrix) != "validated"
    ]


def _needs_newer_driver(stack: Stack, target: Target, matrix: Matrix) -> bool:
    return bool(too_old_for(target.driver, stack.version(names.TORCH), target.gpus, matrix))


def _python(stack: Stack, target: Target, matrix: Matrix) -> str:
    if target.python:
        return target.python
    usable = [each for each in stack.pythons if not matrix.avoids_python(each)] or stack.pythons
    installed = {minor(each) for each in target.installed_pythons}
    prefer = matrix.header.python.prefer
    return max(usable, key=lambda each: (each in installed, each == prefer, version(each)))


def _choice(
    solution: Solution, demands: list[Demand], request: Request, target: Target, matrix: Matrix
) -> Choice:
    stack = solution.stack
    pins = [value for value in solution.values.values() if isinstance(value, Pin)]
    asked = {d.package for d in demands if d.line and not d.line.constraint}
    return Choice(
        stack,
        _python(stack, target, matrix),
        target.systems,
        target.gpus,
        wanted=frozenset(asked if request.exact else {names.TORCHVISION, *asked}),
        versions={pin.name: pin.version for pin in pins if pin.version},
        reasons=tuple(dict.fromkeys(_reasons(stack, demands, target, matrix))),
        findings=tuple(_findings(stack, target, matrix)),
    )


def _newest(stack: Stack, matrix: Matrix) -> Stack:
    return next(each for each in installable(matrix) if each.framework == stack.framework)


def _reasons(stack: Stack, demands: list[Demand], target: Target, matrix: Matrix) -> Iterator[str]:
    newest = _newest(stack, matrix)
    unvalidated = _not_validated(stack, target, matrix)
    if target.gpus and not unvalidated:
        yield f"It is validated for the {listing(gpu.names[0] for gpu in target.gpus)}."
    if stack.releases == newest.releases:
        yield "It is the newest stack in the matrix."
        return
    against = [demand for demand in demands if not demand.met_by(newest)]
    asked = list(dict.fromkeys(d.text for d in against if d.kind in ("package", "python")))
    if asked:
        shown = asked if len(asked) < 4 else [*asked[:2], f"{len(asked) - 2} more pins"]
        yield f"The newest stack, {newest.title}, is ruled out by {listing(shown)}."
    for demand in (each for each in against if each.text not in asked):
        yield f"The newest stack, {newest.title}, cannot {demand.text}."
    if against:
        return
    if missing := [
        each for each in _not_validated(newest, target, matrix) if each not in unvalidated
    ]:
        yield f"The newest stack, {newest.title}, is not validated for {listing(missing)}."
    elif minimum := too_old_for(target.driver, newest.version(names.TORCH), target.gpus, matrix):
        yield f"Driver {target.driver} holds it back: {minimum} would allow {newest.title}."


def _findings(stack: Stack, target: Target, matrix: Matrix) -> Iterator[Finding]:
    for gpu in target.gpus:
        statuses = {system: stack_status(gpu, stack, system, matrix) for system in target.systems}
        yield from support_findings(gpu, stack.title, statuses, "warning")
    for each in (stack, _newest(stack, matrix)):
        torch = each.version(names.TORCH)
        if outdated := outdated_windows_driver(target.driver, torch, target.gpus, matrix):
            yield outdated
            break
    if stack.product.archived:
        yield finding("project-archived", "note", stack.product.archived)
