"""What `repair`, `add`, `remove` and `sync` share: complete a plan, and carry it out."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import examine, observe_result, remember_doubts
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.layout import stale_guard
from xpusetup.diagnosis.verdict import completed, leaves_a_package_unusable, new_errors
from xpusetup.environment.files import conda_owners, shared_files
from xpusetup.environment.interpreter import query
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RolledBackError
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Hook
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Plan
from xpusetup.model.text import Command, size
from xpusetup.planning.changes import broken_warning, with_versions
from xpusetup.planning.conda import conda_overlap, with_conda_notes
from xpusetup.planning.overlaps import overlap_warnings
from xpusetup.protection.fittings import fittings_for
from xpusetup.transaction.apply import apply
from xpusetup.transaction.staging import leave_to_conda, stage_packages, staged_versions


def fitted(
    context: Context,
    environment: Environment,
    plan: Plan,
    *,
    guard: bool | None,
    hook: Hook | None = None,
) -> Plan:
    """The plan with the guard, the hook and the links that its result needs. `guard` is the option."""
    is_stale = any(stale_guard(environment, context.host, context.matrix))
    fittings = fittings_for(
        environment.interpreter,
        environment.inventory,
        context.host,
        context.matrix,
        changes=plan.changes,
        guard=guard,
        hook=hook,
        keep_guard=bool(environment.guard and guard is None and not plan.changes and not is_stale),
    )
    return dataclasses.replace(plan, fittings=plan.fittings | fittings)


def with_plan(context: Context, outcome: Outcome, plan: Plan, environment: Environment) -> Outcome:
    conda_packages = set(conda_owners(environment.interpreter).values())
    return dataclasses.replace(
        outcome,
        environment=str(environment.interpreter.address),
        changes=tuple(with_conda_notes(plan, conda_packages, context.matrix)),
        steps=plan.fittings.steps,
    ).also_finding(broken_warning(plan, environment.inventory))


def carry_out(
    context: Context,
    environment: Environment,
    plan: Plan,
    planned: Outcome,
    *,
    command: str,
    known: Sequence[Finding],
    install: Callable[[Path], None] = lambda _: None,
    fit: Callable[[Plan], Plan] = lambda plan: plan,
    asked: Collection[str] = (),
) -> Outcome:
    """`install` fills a stage, and `fit` adds the fittings once every version is known.

    `known` are the findings from before: no reason to roll back. `asked` are the user's packages.
    """
    interpreter, matrix = environment.interpreter, context.matrix
    result, final, verify_seconds = environment, plan, 0.0
    swapping = ExitStack()  # From the end of `fill`, whose steps speak for themselves.

    def fill(stage: Path) -> Plan:
        nonlocal final, verify_seconds
        if plan.install:
            context.reporter.progress("Fetching the new files")
            verify_seconds = stage_packages(
                stage,
                interpreter,
                install=install,
                forget=context.installer.forget,
                reporter=context.reporter,
            )
            leave_to_conda(stage, interpreter, matrix.libraries.interchangeable)
        final = fit(with_versions(plan, staged_versions(stage, interpreter)))
        swapping.enter_context(context.reporter.working("Making the change and checking it"))
        return final

    def check() -> None:
        nonlocal result
        result = observe_result(context, query(interpreter.executable), asked)
        if new := new_errors(diagnose(result, context.host, None, matrix), known=known):
            message = "The change brought a new error, so it was taken back"
            hint = "Nothing was changed. For a bug report, run `xpusetup doctor --report`."
            raise RolledBackError(message, hint, findings=(*new, *_overlaps(plan, result)))

    with swapping:
        applied = apply(environment, command=command, fill=fill, check=check)
    remember_doubts(result)
    planned = with_plan(context, planned, final, environment)
    planned = planned.also_finding(
        [*conda_overlap(applied.conda_packages), *_overlaps(plan, result)]
    )
    outcome = completed(planned, examine(context, result))
    figures = {"backup_bytes": applied.backup, "verify_seconds": round(verify_seconds, 3)}
    done = "Done."
    if outcome.status:
        done = "The change is made, but the error above remains."
    elif leaves_a_package_unusable(outcome):
        done = "The change is made, but a package may not work: see the warning above."
    return dataclasses.replace(outcome, data={**outcome.data, **figures}).closing_with(
        f"{done} The backup takes {size(applied.backup)}." if applied.backup else done,
        Command(f"  To go back:  {fixes.command('undo', interpreter)}"),
        Command(f"  To drop it:  {fixes.command('undo', interpreter, '--discard')}"),
    )


def _overlaps(plan: Plan, result: Environment) -> list[Finding]:
    new = {package.name for package in plan.install}
    return list(overlap_warnings(shared_files(result.inventory.own, involving=new)))
