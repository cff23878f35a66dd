"""`add`"""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from xpusetup.applications.requirements import local_path, parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import (
    carry_out,
    opened,
    plan_packages,
    require_changeable,
    with_plan,
)
from xpusetup.commands.steps.choosing import Selection, find_target, read_wishes, select
from xpusetup.commands.steps.describing import describe
from xpusetup.commands.steps.fitting import fittings_for
from xpusetup.commands.steps.settling import Settled, held_by, resolve_without_stack, settle
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.packages import runs_on_xpu
from xpusetup.environment.observe import observe
from xpusetup.files import path_of
from xpusetup.installer.installer import Resolution
from xpusetup.model import fixes, names
from xpusetup.model.environment import Environment
from xpusetup.model.errors import ConflictError, RequestError
from xpusetup.model.findings import errors
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Package, Plan
from xpusetup.model.request import Line, Request, Wishes
from xpusetup.model.stack import Recipe
from xpusetup.model.versions import allows, public
from xpusetup.planning.held_back import held_back_warning
from xpusetup.planning.recipes import held
from xpusetup.planning.repair import to_remove
from xpusetup.selection.triage import left_out_note, name_of

# With one of these there is no telling which stack to hold.
_REPAIR_FIRST = ("torch-wrong-build", "duplicate-install", "user-site-leak", "triton-conflict")


def add(
    context: Context,
    request: Request,
    path: Path | None,
    upgrade: bool,
    dry_run: bool,
    guarded: bool,
) -> Outcome:
    lines = [parse_line(text.strip()) for text in request.packages]
    wishes = read_wishes(context, dataclasses.replace(request, packages=()), lines)
    if not (wishes.stack or wishes.others or wishes.findings or request.files):
        raise RequestError("Nothing to add", "Name a package, or a file with `-r`.")
    with opened(context, path, dry_run) as python:
        environment = observe(python, context.host, context.matrix)
        require_changeable(context, environment)
        known = diagnose(environment, context.host, None, context.matrix)
        if blocking := [each for each in errors(known) if each.id in _REPAIR_FIRST]:
            hint = f"Run `{fixes.command('repair', python)}` first."
            raise RequestError(f"The stack is broken: {blocking[0].summary}", hint)
        plan, resolution, planned = _plan(context, request, wishes, environment, upgrade)
        fittings = fittings_for(context, python, environment.inventory, plan.changes, guarded)
        plan = dataclasses.replace(plan, fittings=fittings)
        planned = with_plan(context, planned, plan, environment)
        if dry_run or not plan:
            closing = "Nothing was changed." if plan else "There is nothing to install."
            return dataclasses.replace(planned, closing=(closing,))

        def install(stage: Path) -> None:
            packages = tuple(_as_asked(each, wishes) for each in resolution.packages)
            job = dataclasses.replace(resolution, packages=packages).exactly()
            context.installer.install(job, python, stage)

        return carry_out(context, environment, known, plan, "add", install, planned)


def _plan(
    context: Context, request: Request, wishes: Wishes, environment: Environment, upgrade: bool
) -> tuple[Plan, Resolution, Outcome]:
    inventory = environment.inventory
    has_stack = runs_on_xpu(inventory) or names.ITEX in inventory.by_name
    recipe, planned = _recipe(context, request, wishes, environment, has_stack)
    job = context.installer.job(recipe, wishes)
    asked = [name for line in wishes.others if not line.constraint and (name := name_of(line))]
    remove = dict(to_remove(recipe, inventory)) if planned.stack else {}
    local = _folders(wishes.others) if upgrade else set()
    rebuilt = [
        d.name
        for d in inventory.own
        if (d.url or "").startswith("file:") and path_of(d.url or "") in local
    ]
    try:
        plan, resolution = plan_packages(
            context, environment, job, rebuilt, asked if upgrade else (), remove
        )
    except ConflictError as error:
        if not runs_on_xpu(inventory):
            raise
        _refuse(context, request, wishes, environment, error)
    # A package that brings torch or IPEX has to get the XPU one.
    pinned = {pin.name for pin in resolution.job.recipe.pins}
    for name in (names.TORCH, names.IPEX):
        if name not in pinned and any(each.name == name for each in plan.install):
            line = parse_line(name, place="needed by what you add")
            wishes = dataclasses.replace(wishes, stack=(*wishes.stack, line))
            return _plan(context, request, wishes, environment, upgrade)
    findings = [*(planned.findings or wishes.findings), *left_out_note(list(resolution.left_out))]
    if has_stack and asked and plan.install:
        keep = (
            []
            if upgrade
            else [f"{d.name}=={d.version}" for d in inventory.own if not d.url and not d.lacks]
        )
        target = ["--python", str(environment.interpreter.executable)]
        free = resolve_without_stack(context, resolution.job, target, keep)
        findings += held_back_warning(held_by(resolution, free, wishes))
    return plan, resolution, dataclasses.replace(planned, findings=tuple(findings))


def _recipe(
    context: Context, request: Request, wishes: Wishes, environment: Environment, has_stack: bool
) -> tuple[Recipe, Outcome]:
    inventory = environment.inventory
    recipe = held(inventory, context.matrix)
    lines = [line for line in wishes.stack if line.applies(inventory.markers)]
    if not has_stack:
        if not any(
            not line.constraint and name_of(line) in context.matrix.member_names for line in lines
        ):
            return recipe, Outcome()
        selection, settled = _settle(context, request, wishes, environment, need_gpu=True)
        return settled.choice.recipe(inventory.platform), describe(
            context, selection, settled.choice
        )

    spares = tuple(
        pin
        for pin in recipe.spares
        if any(name_of(ln) == pin.name and not ln.constraint for ln in lines)
    )
    recipe = recipe.pinning(spares)
    versions = {pin.name: pin.version for pin in recipe.pins}

    def met(line: Line) -> bool:
        have = versions.get(name_of(line)) or inventory.version(name_of(line))
        if not have or name_of(line) == names.IPEX_LLM:
            return line.constraint or name_of(line) in {
                *context.matrix.runtime_names,
                *names.COMPANIONS,
            }
        return bool(line.requirement and allows(line.requirement.specifier, have))

    if all(map(met, lines)):
        return recipe, Outcome()
    base = names.ITEX if names.ITEX in versions else names.TORCH
    kept = [
        f"{base}=={public(versions.get(base) or '0')}",
        *(n for n in (*names.OPTIONAL, names.IPEX) if n in versions),
    ]
    holding = dataclasses.replace(
        wishes, stack=(*wishes.stack, *(parse_line(each, place="installed") for each in kept))
    )
    target = find_target(context, request, environment.interpreter.version, need_gpu=False)
    try:
        selection = select(
            context, dataclasses.replace(request, torch=None, exact=True), _plain(holding), target
        )
    except RequestError as error:
        _refuse(context, request, wishes, environment, error)
    return selection.best.recipe(inventory.platform), describe(context, selection, selection.best)


def _plain(wishes: Wishes) -> Wishes:
    """Here `--torch` is one more requirement, and may not override what is installed."""
    return dataclasses.replace(
        wishes, stack=tuple(dataclasses.replace(ln, option="") for ln in wishes.stack)
    )


def _settle(
    context: Context, request: Request, wishes: Wishes, environment: Environment, need_gpu: bool
) -> tuple[Selection, Settled]:
    python = environment.interpreter
    selection = select(
        context, request, wishes, find_target(context, request, python.version, need_gpu)
    )
    return selection, settle(context, selection, lambda *_: ["--python", str(python.executable)])


def _refuse(
    context: Context,
    request: Request,
    wishes: Wishes,
    environment: Environment,
    error: RequestError,
) -> NoReturn:
    """Say which torch the request needs, if another one would do."""
    inventory = environment.inventory
    stack = _settle(context, request, wishes, environment, need_gpu=False)[1].choice.stack
    torch, have = stack.version(names.TORCH), inventory.version(names.TORCH)
    if not torch or not have or torch == have:
        raise error
    ipex = names.IPEX in inventory.by_name and not stack.version(names.IPEX)
    command = fixes.command(
        "repair", environment.interpreter, "--torch", public(torch), *["--drop-ipex"] * ipex
    )
    message = f"That needs torch {public(torch)}, and this environment has torch {have}"
    raise RequestError(message, f"Move the stack first: `{command}`")


def _folders(lines: Iterable[Line]) -> set[Path]:
    return {path.resolve() for line in lines if (path := local_path(line))}


def _as_asked(package: Package, wishes: Wishes) -> Package:
    """uv's plan does not say which local folders are editable."""
    url = package.line.partition(" @ ")[2]
    editable = _folders(line for line in wishes.others if line.text.startswith("-"))
    if url.startswith("file:") and path_of(url).resolve() in editable:
        return dataclasses.replace(package, line=f"-e {url}")
    return package
