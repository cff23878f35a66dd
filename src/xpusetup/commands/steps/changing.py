"""What `repair`, `add` and `sync` share: plan a change of packages, and carry it out."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import examine, observe_result
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.verdict import completed, new_errors
from xpusetup.environment.files import conda_owners
from xpusetup.environment.interpreter import query
from xpusetup.installer.jobs import Job, Resolution
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RolledBackError
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Fittings, Plan
from xpusetup.model.text import Command, size
from xpusetup.planning.changes import bystanders_broken, package_plan
from xpusetup.planning.conda import conda_overlap, with_conda_notes
from xpusetup.planning.recipes import needing_index
from xpusetup.protection.fittings import fittings_for
from xpusetup.transaction.apply import apply
from xpusetup.transaction.staging import leave_to_conda, stage_packages


def plan_packages(
    context: Context,
    environment: Environment,
    job: Job,
    *,
    reinstall: Collection[str] = (),
    upgrade: Collection[str] = (),
    remove: Mapping[str, str],
    reasons: Mapping[str, str] | None = None,
) -> tuple[Plan, Resolution]:
    """The fewest changes that meet the job and break no other package. `remove` gives reasons too."""
    inventory = environment.inventory
    remove, reasons = dict(remove), dict(reasons or {})
    resolve = partial(
        context.installer.resolve_change,
        interpreter=environment.interpreter,
        reinstall=reinstall,
        upgrade=upgrade,
    )
    recipe = needing_index(job.recipe, inventory, reinstall=reinstall)
    context.reporter.progress("Resolving")
    resolution = resolve(dataclasses.replace(job, recipe=recipe).excluding(remove))
    while True:
        job = resolution.job
        plan = package_plan(resolution.packages, remove, inventory, reasons | remove)
        broken = bystanders_broken(plan, inventory, resolved={*job.lines, *job.recipe.versions})
        if not broken:
            return plan, resolution
        users = {
            name: why for name, why in broken.items() if name not in context.matrix.runtime_names
        }
        if users:
            reasons |= users
            resolution = resolve(dataclasses.replace(job, lines=(*job.lines, *users)))
        else:  # Had the stack still needed that part of the runtime, uv would have moved it.
            remove |= dict.fromkeys(broken, "it belongs to the old runtime")


def fittings_after(
    context: Context, environment: Environment, plan: Plan, *, guarded: bool
) -> Fittings:
    return fittings_for(
        environment.interpreter,
        environment.inventory,
        context.host,
        context.matrix,
        changes=plan.changes,
        guarded=guarded,
    )


def with_plan(context: Context, outcome: Outcome, plan: Plan, interpreter: Interpreter) -> Outcome:
    conda_packages = set(conda_owners(interpreter).values())
    return dataclasses.replace(
        outcome,
        environment=str(interpreter.address),
        changes=tuple(with_conda_notes(plan, conda_packages, context.matrix)),
        steps=plan.fittings.steps,
    )


def carry_out(
    context: Context,
    environment: Environment,
    plan: Plan,
    planned: Outcome,
    *,
    command: str,
    install: Callable[[Path], None],
    known: Sequence[Finding],
) -> Outcome:
    """`install` fills a stage. `known` are the findings from before: no reason to roll back."""
    interpreter, matrix = environment.interpreter, context.matrix
    result, verify_seconds = environment, 0.0

    def fill(stage: Path) -> None:
        nonlocal verify_seconds
        context.reporter.progress("Staging the new files")
        verify_seconds = stage_packages(
            stage, interpreter, install=install, forget=context.installer.forget
        )
        leave_to_conda(stage, interpreter, matrix.libraries.interchangeable)

    def check() -> None:
        nonlocal result
        result = observe_result(context, query(interpreter.executable))
        if new := new_errors(diagnose(result, context.host, None, matrix), known=known):
            message = "The change brought a new error, so it was taken back"
            hint = "Nothing was changed. For a bug report, run `xpusetup doctor --report`."
            raise RolledBackError(message, hint, findings=new)

    applied = apply(environment, plan, command=command, fill=fill, check=check)
    planned = planned.also_finding(conda_overlap(applied.conda_packages))
    outcome = completed(planned, examine(context, result))
    figures = {"backup_bytes": applied.backup, "verify_seconds": round(verify_seconds, 3)}
    return dataclasses.replace(outcome, data={**outcome.data, **figures}).closing_with(
        f"Done. The backup takes {size(applied.backup)}." if applied.backup else "Done.",
        Command(f"  To go back:  {fixes.command('undo', interpreter)}"),
        Command(f"  To drop it:  {fixes.command('undo', interpreter, '--discard')}"),
    )
