"""`repair`"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from xpusetup.applications.requirements import parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import (
    carry_out,
    opened,
    plan_packages,
    require_changeable,
    with_plan,
)
from xpusetup.commands.steps.checking import examine
from xpusetup.commands.steps.choosing import find_target, read_wishes, select
from xpusetup.commands.steps.describing import describe
from xpusetup.commands.steps.fitting import fittings_for
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.diagnose import diagnose, wrong_build_as_error
from xpusetup.environment.observe import observe
from xpusetup.installer.installer import Resolution
from xpusetup.model import fixes, names
from xpusetup.model.environment import Environment, Hook
from xpusetup.model.errors import ConflictError, RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Fittings, Plan
from xpusetup.model.request import Request, Wishes
from xpusetup.model.stack import Recipe
from xpusetup.planning import repair as planning
from xpusetup.planning.recipes import held
from xpusetup.protection import guard
from xpusetup.protection.hook import hook_fittings

_WITHOUT_IPEX = (
    "In your code, remove `import intel_extension_for_pytorch` and each `ipex.optimize(...)`.",
    '`.to("xpu")` and `torch.xpu` stay as they are, and `torch.compile` does the optimising.',
)


def repair(
    context: Context,
    request: Request,
    path: Path | None,
    drop_ipex: bool,
    deep: bool,
    dry_run: bool,
    guarded: bool,
) -> Outcome:
    with opened(context, path, dry_run) as python:
        environment = observe(python, context.host, context.matrix, deep)
        findings = _diagnose(context, environment, request)
        found = planning.faults(findings, context.matrix)
        drop_ipex = drop_ipex and names.IPEX in environment.inventory.by_name
        moving = drop_ipex or bool(request.torch or request.ipex)
        if found or moving or (environment.guard and not guarded):
            require_changeable(context, environment)

        # Plan for the environment as it will be once the user's own packages are out of the way.
        view = environment
        if planning.user_site_in_the_way(found, environment.inventory, moving):
            view = observe(planning.behind(python), context.host, context.matrix, deep)
            findings += (later := _diagnose(context, view, request))
            found = planning.faults(later, context.matrix)
        plan, resolution, planned = _packages(
            context, request, environment, view, found, moving, drop_ipex
        )

        # A new stack brings its own runtime, so only an old one needs its libraries found for it.
        hook = (
            Hook(view.interpreter.hook.user_site_last)
            if planned.stack
            else planning.hook_for(view, found)
        )
        leftovers = environment.leftovers
        fittings = hook_fittings(python, hook) | Fittings(
            remove=leftovers,
            steps=tuple(f"Remove {each.name}, which pip left behind" for each in leftovers),
        )
        if plan or fittings or {"guard-stale", "library-off-path"} & {each.id for each in found}:
            fittings |= fittings_for(context, python, environment.inventory, plan.changes, guarded)
        elif not guarded:
            fittings |= guard.removal(python, environment.inventory)
        plan = dataclasses.replace(plan, fittings=fittings)
        if not plan:
            return _nothing_to_do(context, environment)

        planned = with_plan(context, planned, plan, environment)
        causes = root_causes(
            dataclasses.replace(f, fix="") for f in planning.faults(findings, context.matrix)
        )
        proposal = dataclasses.replace(planned, findings=(*causes, *(planned.findings or ())))
        if dry_run:
            return dataclasses.replace(proposal, closing=("Nothing was changed.",))
        context.reporter.confirm(proposal)

        def install(stage: Path) -> None:
            assert resolution
            context.installer.install(resolution.exactly(), python, stage)

        outcome = carry_out(context, environment, findings, plan, "repair", install, planned)
        return dataclasses.replace(
            outcome, closing=(*(_WITHOUT_IPEX if drop_ipex else ()), *outcome.closing)
        )


def _diagnose(context: Context, environment: Environment, request: Request) -> list[Finding]:
    findings = diagnose(environment, context.host, context.survey().result(), context.matrix)
    # Naming a GPU is the sign that a CPU or CUDA torch was not meant.
    return wrong_build_as_error(findings) if request.gpus else findings


def _packages(
    context: Context,
    request: Request,
    environment: Environment,
    view: Environment,
    found: Sequence[Finding],
    moving: bool,
    drop_ipex: bool,
) -> tuple[Plan, Resolution | None, Outcome]:
    inventory, faults = view.inventory, planning.package_faults(found)
    if moving or planning.needs_new_stack(found, inventory):
        has_own = inventory.torch and inventory.torch.origin == "environment"
        recipe, planned = _choose(
            context, request, view if has_own else environment, found, drop_ipex
        )
    elif faults:
        misfits = [
            name for each in found if each.id == "companion-mismatch" for name in each.packages
        ]
        recipe, planned = held(inventory, context.matrix, misfits), Outcome()
    else:
        return Plan(), None, Outcome()
    reasons = {name: each.id for each in reversed(faults) for name in each.packages}
    members = {pin.name for pin in recipe.pins} | context.matrix.runtime_names
    others = (each.name for each in inventory.own if each.name not in members)
    try:
        plan, resolution = plan_packages(
            context,
            view,
            context.installer.job(recipe, Wishes()),
            reinstall=planning.to_reinstall(found),
            remove=dict(planning.to_remove(recipe, inventory)),
            reasons={**dict.fromkeys(others, "the stack needs another version"), **reasons},
        )
    except ConflictError as error:
        raise planning.objection(recipe, view, context.matrix) or error from None
    return plan, resolution, planned


def _choose(
    context: Context,
    request: Request,
    environment: Environment,
    found: Sequence[Finding],
    drop_ipex: bool,
) -> tuple[Recipe, Outcome]:
    python, inventory = environment.interpreter, environment.inventory
    if python.unsuitable:
        raise RequestError(
            f"No stack has wheels for this Python: {python.unsuitable}", "Use `xpusetup create`."
        )
    kept = planning.members_to_keep(inventory, drop_ipex, context.matrix)
    wishes = read_wishes(context, request, [parse_line(name, place="installed") for name in kept])
    plain = inventory.torch and inventory.torch.build in ("CPU", "CUDA", "ROCm")
    unmeant = bool(plain) and not any(each.id == "torch-wrong-build" for each in found)
    target = find_target(context, request, python.version, need_gpu=unmeant)
    # A GPU that was merely detected is the machine's fault to report, and stops no repair.
    lenient = request.allow_unsupported_gpu or not (request.gpus or plain)
    request = dataclasses.replace(request, exact=True, allow_unsupported_gpu=lenient)
    try:
        selection = select(context, request, wishes, target)
    except RequestError as error:
        if names.IPEX in error.message:
            error.hint += f" To remove IPEX: `{fixes.command('repair', python, '--drop-ipex')}`"
        raise
    choice = max(
        selection.choices(),
        key=lambda each: planning.evidence_for(each, environment, context.matrix),
    )
    if choice.stack.releases != selection.best.stack.releases:
        choice = dataclasses.replace(
            choice, reasons=("It is the stack that this environment evidently had.",)
        )
    return choice.recipe(python.platform), describe(context, selection, choice)


def _nothing_to_do(context: Context, environment: Environment) -> Outcome:
    outcome = examine(context, environment)
    closing = (
        "`repair` has no remedy for this. The fix is given above."
        if outcome.status
        else "Nothing to repair."
    )
    return dataclasses.replace(outcome, changes=(), closing=(closing,))
