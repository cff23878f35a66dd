"""`repair`"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import carry_out, fitted, with_plan
from xpusetup.commands.steps.checking import examine, observe_environment
from xpusetup.commands.steps.choosing import (
    NoNightlyError,
    find_stacks,
    find_target,
    read_wishes,
    within_limits,
)
from xpusetup.commands.steps.finding import find_interpreter
from xpusetup.commands.steps.mending import packages_to_mend, suiting_the_application
from xpusetup.commands.steps.opening import opened, require_changeable
from xpusetup.commands.steps.patching import patched
from xpusetup.commands.steps.remarks import exemptions
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.verdict import with_what_is_missing
from xpusetup.installer.jobs import Job, Resolution
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, ids_of, serious, with_id, without_fixes
from xpusetup.model.interpreter import Hook, Interpreter
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.plan import Plan
from xpusetup.model.request import Line, Request, Target
from xpusetup.model.stack import Recipe
from xpusetup.planning.applications import (
    for_application,
    has_a_chosen_stack,
    members_for,
    require_a_suitable_python,
    require_droppable,
)
from xpusetup.planning.faults import (
    faults_among,
    leftovers_removal,
    misfits,
    needs_fittings,
    needs_new_stack,
    package_faults,
    user_site_in_the_way,
)
from xpusetup.planning.hooks import hook_for, with_user_site_last
from xpusetup.planning.patches import patch_steps, patchable
from xpusetup.planning.rebuild import has_lost_its_stack, left_behind, replacing, settings_update
from xpusetup.planning.recipes import installed_recipe
from xpusetup.planning.repair import (
    as_meant,
    as_repair,
    evident_choice,
    evident_nightly,
    has_own_core,
    lacks_sign_of_a_gpu,
    members_to_keep,
)
from xpusetup.planning.summary import describe
from xpusetup.selection.choose import Selection
from xpusetup.selection.clash import ClashError


def repair(
    context: Context,
    request: Request,
    path: Path | None,
    *,
    drop_extension: bool,
    deep: bool,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    look_at = partial(_look_at, context, request, deep=deep)
    interpreter = find_interpreter(context, path, to_change=not dry_run)
    with opened(context, interpreter, dry_run=dry_run) as interpreter:
        now = look_at(interpreter)
        environment, inventory = now.environment, now.environment.inventory
        installed = environment.stranded.inventory if environment.stranded else inventory
        dropped = frameworks.extension_to_drop(installed) if drop_extension else None
        if dropped:
            require_droppable(dropped, environment)
        moving = bool(dropped or frameworks.option_lines(request))
        if now.faults or moving or (environment.guard and guard is False):
            require_changeable(context, environment)
        if not inventory.core:
            require_a_suitable_python(now.findings)
        # Plan for the environment as it will be once the per-user packages are out of the way.
        later, known = now, now.findings
        if user_site_in_the_way(now.faults, inventory, moving=moving):
            later = look_at(with_user_site_last(interpreter))
            known = now.findings + later.findings

        recipe, planned = _stack(
            context, request, now, later, moving=moving, drop_extension=bool(dropped)
        )
        plan, resolution = Plan(), Resolution(job=Job(), packages=())
        left_out: list[Finding] = []
        if recipe:
            context.reporter.progress("Resolving")
            plan, resolution, left_out = packages_to_mend(
                context, later.environment, recipe, later.faults
            )
        left_out += exemptions(resolution)
        if environment.stranded:
            left_out += left_behind(environment.stranded, plan, context.matrix)
            plan = replacing(plan, environment.stranded, context.matrix)
        hook = hook_for(later.environment, later.faults, new_stack=bool(planned.stack))
        fit = partial(_with_fittings, context, environment, hook, later.faults, guard=guard)
        if not fit(plan):
            return _nothing_to_do(context, environment, left_out)

        planned = planned.also_finding(left_out)
        require_changeable(context, environment)
        proposal = with_plan(context, planned, fit(plan), environment)
        causes = root_causes(without_fixes(faults_among(known)))
        causes += tuple(with_id(now.findings, "application-python"))
        proposal = dataclasses.replace(proposal, findings=(*causes, *(proposal.findings or ())))
        by_single_files = patchable(plan, later.environment, later.faults)
        proposal = dataclasses.replace(
            proposal, steps=(*proposal.steps, *patch_steps(by_single_files))
        )
        whole = {package.name for package in plan.install}.difference(by_single_files)
        context.installer.announce(resolution.only(whole).exactly(), interpreter)
        if dry_run:
            return proposal.closing_with(NOTHING_CHANGED)
        context.reporter.confirm(proposal)
        plan = patched(context, later.environment, plan, resolution, by_single_files)
        job = resolution.only([package.name for package in plan.install]).exactly()

        def install(stage: Path) -> None:
            context.installer.install(job, interpreter, prefix=stage)

        outcome = carry_out(
            context,
            environment,
            plan,
            planned,
            command="repair",
            install=install,
            fit=fit,
            known=known,
        )
        after_drop = dropped.after_drop if dropped else ()
        return with_what_is_missing(outcome.closing_with(*after_drop, *outcome.closing))


@dataclass(frozen=True, kw_only=True)
class _Look:
    environment: Environment
    findings: list[Finding]
    faults: list[Finding]


def _look_at(context: Context, request: Request, interpreter: Interpreter, *, deep: bool) -> _Look:
    environment = observe_environment(context, interpreter, deep=deep)
    findings = diagnose(environment, context.host, context.machine, context.matrix)
    findings = as_meant(findings, request)
    faults = faults_among(findings)
    return _Look(environment=environment, findings=findings, faults=faults)


def _stack(
    context: Context,
    request: Request,
    now: _Look,
    later: _Look,
    *,
    moving: bool,
    drop_extension: bool,
) -> tuple[Recipe | None, Outcome]:
    """The stack to hold: a new one, the installed one, or none if no package has to change."""
    inventory, faults = later.environment.inventory, later.faults
    stranded = later.environment.stranded
    if stranded and has_lost_its_stack(stranded):
        as_it_was = dataclasses.replace(later.environment, inventory=stranded.inventory)
        return _new_stack(context, request, as_it_was, faults, drop_extension=drop_extension)
    if moving or needs_new_stack(faults, inventory):
        # With no core of its own, the per-user one shows which stack the environment had.
        evidence = later if has_own_core(inventory) else now
        return _new_stack(
            context, request, evidence.environment, faults, drop_extension=drop_extension
        )
    if stranded or package_faults(faults) or "metadata-damaged" in ids_of(faults):
        return installed_recipe(inventory, context.matrix, misfits=misfits(faults)), Outcome()
    return None, Outcome()


def _new_stack(
    context: Context,
    request: Request,
    environment: Environment,
    faults: Sequence[Finding],
    *,
    drop_extension: bool,
) -> tuple[Recipe, Outcome]:
    interpreter, inventory = environment.interpreter, environment.inventory
    if interpreter.unsuitable:
        message = f"No stack has wheels for this Python: {interpreter.unsuitable}"
        raise RequestError(message, "Use `xpusetup create`.")
    request = as_repair(request, inventory)
    members = members_to_keep(inventory, drop_extension=drop_extension)
    members += members_for(environment, context.matrix)
    need_gpu = lacks_sign_of_a_gpu(inventory, faults)
    target = find_target(context, request, python=interpreter.version, need_gpu=need_gpu)
    try:
        selection = _stacks(context, request, members, target, nightly=evident_nightly(environment))
    except ClashError as clash:
        extension = frameworks.extension_to_drop(inventory)
        can_go = extension and extension.name not in environment.needed and not drop_extension
        if extension and can_go and extension.name in clash.packages:
            command = fixes.command("repair", interpreter, extension.drop_option)
            clash.hint += f" To remove {extension.title}: `{command}`"
        raise
    choice = evident_choice(selection, environment)
    if environment.application and not has_a_chosen_stack(environment):
        choice = suiting_the_application(context, selection, environment, keep=choice) or choice
    planned = describe(selection, choice, context.indexes)
    return choice.recipe(interpreter.platform), for_application(planned, environment.needed)


def _stacks(
    context: Context,
    request: Request,
    members: Sequence[Line],
    target: Target,
    *,
    nightly: str | None,
) -> Selection:
    """An environment that was on a nightly stays on it or, if that is gone, on the newest."""

    def stacks_for(request: Request) -> Selection:
        wishes = within_limits(context, read_wishes(context, request, members))
        return find_stacks(context, wishes, target)

    if not nightly or frameworks.option_lines(request):
        return stacks_for(request)
    try:
        return stacks_for(frameworks.DEFAULT.with_release(request, nightly))
    except NoNightlyError:
        return stacks_for(frameworks.DEFAULT.with_release(request, "nightly"))


def _with_fittings(
    context: Context,
    environment: Environment,
    hook: Hook,
    faults: Sequence[Finding],
    plan: Plan,
    *,
    guard: bool | None,
) -> Plan:
    """An environment that needs no repair gets no guard unasked."""
    plan = dataclasses.replace(
        plan, fittings=leftovers_removal(environment) | settings_update(environment)
    )
    if plan or hook != environment.interpreter.hook or needs_fittings(faults) or guard is not None:
        return fitted(context, environment, plan, guard=guard, hook=hook)
    return plan


def _nothing_to_do(
    context: Context, environment: Environment, left_out: Sequence[Finding]
) -> Outcome:
    outcome = dataclasses.replace(examine(context, environment), changes=()).also_finding(left_out)
    findings = outcome.findings or ()
    if any(each.scope == "environment" for each in serious(findings)):
        return outcome.closing_with("`repair` has no remedy for this. The fix is given above.")
    if serious(findings):
        lies = (
            "The environment is whole. What is wrong lies outside it, and the fix is given above."
        )
        return with_what_is_missing(outcome.closing_with(lies))
    if any(each.fix for each in findings):
        return outcome.closing_with("Nothing was changed. What you could still do is given above.")
    return outcome.closing_with("Nothing to repair.")
