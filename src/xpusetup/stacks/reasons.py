"""Why a stack was chosen, and what to beware of."""

from collections.abc import Iterator, Sequence

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import PythonLimit, Target
from xpusetup.model.text import listing, unique
from xpusetup.stacks.known import installable
from xpusetup.stacks.solver import Demand
from xpusetup.stacks.stack import Choice, Stack
from xpusetup.stacks.support import (
    not_validated,
    outdated_windows_driver,
    stack_status,
    support_findings,
    unmet_minimum,
    validator,
)

_MOST_PINS_SHOWN = 3


def reasons_for(
    stack: Stack, demands: Sequence[Demand], target: Target, matrix: Matrix
) -> Iterator[str]:
    newest = _newest_like(stack, matrix)
    unvalidated = not_validated(stack, target, matrix)
    if target.gpus and not unvalidated:
        gpus = listing(gpu.name for gpu in target.gpus)
        yield f"{validator(stack.versions)} has validated it for the {gpus}."
    if stack.releases == newest.releases:
        yield "It is the newest stack that xpusetup knows."
        return
    against = [demand for demand in demands if not demand.met_by(newest)]
    lacking = [each for each in not_validated(newest, target, matrix) if each not in unvalidated]
    if against:
        yield from _ruled_out(newest, against)
    elif lacking:
        who = validator(newest.versions)
        yield f"{who} has not validated the newest stack, {newest.title}, for {listing(lacking)}."
    elif minimum := unmet_minimum(target.driver, newest.core, target.gpus, matrix):
        yield f"Driver {target.driver} holds it back: {minimum} would allow {newest.title}."


def python_reasons(choice: Choice, target: Target) -> Iterator[str]:
    if target.python_named_in:
        yield f"Python {choice.python} is taken, as {target.python_named_in} asks for it."
    elif not target.python:
        said: list[PythonLimit] = []
        for limit in target.python_limits:  # One that is wider than an earlier one adds nothing.
            if not any(set(each.allowed) <= set(limit.allowed) for each in said):
                said.append(limit)
                yield f"Python {choice.python} is taken, as {limit.why}."


def warnings_for(
    stack: Stack, demands: Sequence[Demand], target: Target, matrix: Matrix
) -> Iterator[Finding]:
    for gpu in target.gpus:
        statuses = {system: stack_status(gpu, stack, system, matrix) for system in target.systems}
        yield from support_findings(gpu, stack.title, statuses, refusal="warning")
    if outdated := outdated_windows_driver(target.driver, stack.core, target.gpus, matrix):
        yield outdated
    elif minimum := _driver_for_a_newer(stack, demands, target, matrix):
        summary = f"Driver {target.driver} holds you at {stack.title}: {minimum} allows a newer one"
        yield finding("driver-too-old", "warning", summary, fix=fixes.DRIVER)
    product = stack.product
    if product.archived:
        yield finding("project-archived", "note", product.archived, packages=[product.package])


def _driver_for_a_newer(
    stack: Stack, demands: Sequence[Demand], target: Target, matrix: Matrix
) -> str | None:
    """The driver that the newest stack needs, if nothing but the driver spoke against that."""
    newest = _newest_like(stack, matrix)
    as_validated = len(not_validated(newest, target, matrix)) <= len(
        not_validated(stack, target, matrix)
    )
    if as_validated and all(demand.met_by(newest) for demand in demands):
        return unmet_minimum(target.driver, newest.core, target.gpus, matrix)
    return None


def _newest_like(stack: Stack, matrix: Matrix) -> Stack:
    return next(each for each in installable(matrix) if each.framework == stack.framework)


def _ruled_out(newest: Stack, against: Sequence[Demand]) -> Iterator[str]:
    asked = [demand for demand in against if demand.kind in ("package", "python")]
    shown = unique(demand.text for demand in asked)
    if len(shown) > _MOST_PINS_SHOWN:
        shown = (*shown[:2], f"{len(shown) - 2} more pins")
    if shown:
        yield f"The newest stack, {newest.title}, is ruled out by {listing(shown)}."
    for demand in against:
        if demand not in asked:
            yield f"The newest stack, {newest.title}, cannot {demand.text}."
