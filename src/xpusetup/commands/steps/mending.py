"""Ask uv for the packages that a repair takes, once its stack is settled."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from xpusetup.applications.requirements import Gathered
from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes
from xpusetup.commands.steps.rebuilding import bringing_over
from xpusetup.commands.steps.resolving import Resolver
from xpusetup.commands.steps.settling import settle
from xpusetup.installer.failures import ConflictError
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.plan import Plan
from xpusetup.model.request import Line, Request, Wishes
from xpusetup.model.stack import Choice, Recipe
from xpusetup.model.text import Command, listing
from xpusetup.planning.add import command_to_move
from xpusetup.planning.applications import (
    lines_to_meet,
    members_for,
    other_lines,
)
from xpusetup.planning.faults import (
    to_reinstall,
)
from xpusetup.planning.neighbours import Mending, mending
from xpusetup.planning.recipes import displaced
from xpusetup.planning.repair import (
    objection,
    reasons_for_changes,
)
from xpusetup.selection.choose import Selection


def packages_to_mend(
    context: Context, environment: Environment, recipe: Recipe, faults: Sequence[Finding]
) -> tuple[Plan, Resolution, list[Finding]]:
    """With as much of what the application lacks as does not stand in the way of the repair."""
    around = bringing_over(context, environment) | mending(environment, recipe, context.matrix)
    packages = partial(_packages, context, environment, recipe, faults, around)
    left_out: list[Finding] = []
    for lines in lines_to_meet(environment, context.matrix):
        try:
            return *packages(_application_wishes(context, environment, lines)), left_out
        except XpusetupError as error:
            left_out = left_out or [_not_met(context, environment, error)]
    # Whatever else is installed anew has to come from where the application takes it.
    files = _application_wishes(context, environment, ())
    return *packages(Wishes(sources=files.sources, hashed=files.hashed)), left_out


def _application_wishes(
    context: Context, environment: Environment, lines: Sequence[Line]
) -> Wishes:
    """Some of the application's lines, under the constraints and the indexes of its files."""
    needs = environment.application
    files = Gathered(lines=needs.constraints, sources=needs.sources) if needs else None
    return read_wishes(context, Request(), lines, after=files)


def suiting_the_application(
    context: Context, selection: Selection, environment: Environment, *, keep: Choice | None = None
) -> Choice | None:
    """A stack that its other requirements accept: `keep` if they do. None if there is none."""
    wishes = _application_wishes(context, environment, other_lines(environment, context.matrix))
    wider = dataclasses.replace(
        selection.wishes, others=wishes.others, sources=wishes.sources, hashed=wishes.hashed
    )
    python, title = Python.of(environment.interpreter), keep.stack.title if keep else None
    try:
        selection = dataclasses.replace(selection, wishes=wider)
        choice = settle(context, selection, lambda *_: python, keep=title).choice
    except XpusetupError:
        return None
    return keep if choice.stack.title == title else choice


def _not_met(context: Context, environment: Environment, error: XpusetupError) -> Finding:
    assert environment.application
    summary = f"Not all the requirements of {environment.application.checkout.title} can be met"
    command = _move_that_helps(context, environment)
    fix = ["They fit another stack:", command] if command else [error.hint]
    evidence = error.message.splitlines()
    return finding("requirement-left-out", "warning", summary, evidence=evidence, fix=fix)


def _move_that_helps(context: Context, environment: Environment) -> Command | None:
    wishes = read_wishes(context, Request(exact=True), members_for(environment, context.matrix))
    try:
        target = find_target(
            context, Request(), python=environment.interpreter.version, need_gpu=False
        )
        selection = find_stacks(context, wishes, target)
    except RequestError:
        return None
    choice = suiting_the_application(context, selection, environment)
    return command_to_move(choice.stack, environment) if choice else None


def _packages(
    context: Context,
    environment: Environment,
    recipe: Recipe,
    faults: Sequence[Finding],
    around: Mending,
    wishes: Wishes,
) -> tuple[Plan, Resolution]:
    inventory, matrix = environment.inventory, context.matrix
    reinstall = {*to_reinstall(faults), *around.reinstall}
    resolver = Resolver(context, environment, reinstall=reinstall, upgrade=around.upgrade)
    try:
        plan, resolution = resolver.plan(
            context.installer.job(
                recipe, dataclasses.replace(wishes, others=(*wishes.others, *around.lines))
            ),
            remove={**displaced(recipe, inventory), **around.remove},
            reasons={**reasons_for_changes(faults, recipe, inventory, matrix), **around.reinstall},
        )
    except ConflictError as conflict:
        named = conflict.failure.mentioned.intersection(around.reinstall)
        stuck = {name for name in named if not matrix.in_stack(name)}
        if environment.stranded and (pinned := around.pinning(stuck)):  # They never did agree.
            return _packages(context, environment, recipe, faults, around.unpinned(pinned), wishes)
        if not stuck:
            raise objection(recipe, environment, matrix) or conflict from None
        # The rest is still worth mending, and the check afterwards reports these.
        context.reporter.progress(
            f"No release of {listing(sorted(stuck))} fits here: left as it is"
        )
        others = [each for each in faults if stuck.isdisjoint(each.packages)]
        return _packages(context, environment, recipe, others, around.without(stuck), wishes)
    return plan, resolution
