"""`create`"""

import dataclasses
from functools import partial
from pathlib import Path

from xpusetup.applications.local import build_settings
from xpusetup.applications.needs import requirements_of
from xpusetup.applications.pythons import ProjectPython, application_pythons, project_python
from xpusetup.applications.requirements import Gathered
from xpusetup.commands.context import Context
from xpusetup.commands.steps.add_ons import install_add_ons
from xpusetup.commands.steps.building import build
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes, within_limits
from xpusetup.commands.steps.finding import find_place
from xpusetup.commands.steps.settling import settle
from xpusetup.commands.steps.wheels import on_a_python_that_resolves, with_wheels
from xpusetup.diagnosis.applications import advice
from xpusetup.installer.jobs import Python
from xpusetup.installer.pythons import installed_pythons, named_python, pick
from xpusetup.model.findings import with_id
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.request import Request, Target, asked_for
from xpusetup.planning.applications import for_application
from xpusetup.planning.summary import describe
from xpusetup.selection.target import for_this_machine
from xpusetup.transaction import fresh


def create(
    context: Context, request: Request, path: Path | None, *, dry_run: bool, guard: bool | None
) -> Outcome:
    folder = find_place(context, path)
    checkout = context.checkout
    if not dry_run:
        request = for_this_machine(request, context.host)
        fresh.require_free(folder)
    named = named_python(request.python) if request.python else None
    own = requirements_of(checkout, context.matrix) if checkout else Gathered()
    wishes = within_limits(context, read_wishes(context, request, after=own))
    target = find_target(context, request, python=named.version if named else None)
    project = ProjectPython()
    if not named:
        stated = [*wishes.pythons, *application_pythons(checkout, target)]
        top = checkout.folder if checkout else folder.absolute().parent
        project = project_python(request.files, top, stated)
    target = project.applied_to(target)
    pythons = [
        each
        for each in _pythons(context, named, target, dry_run=dry_run)
        if project.allows(each.version)
    ]
    target = dataclasses.replace(target, installed_pythons=tuple(each.version for each in pythons))

    selection = find_stacks(context, wishes, target)
    if dry_run:
        provisional = bool(selection.wishes.others)
        planned = describe(selection, selection.best, context.indexes, provisional=provisional)
        planned = for_application(planned, asked_for(own.lines))
        planned = planned.also_finding(advice(checkout.application) if checkout else ())
        return dataclasses.replace(planned, environment=str(folder)).closing_with(NOTHING_CHANGED)
    selection = with_wheels(context, selection)
    settling = partial(settle, context, python_for=lambda choice, _: pick(choice.python, pythons))
    selection, settled = on_a_python_that_resolves(selection, settling)
    (resolution,) = settled.resolutions.values()
    planned = describe(selection, settled.choice, context.indexes).also_finding(settled.findings)
    planned = for_application(planned, asked_for(own.lines))
    context.reporter.warn(with_id(planned.findings, "package-downgraded"))

    job = resolution.exactly(build_settings(wishes.others, resolution.packages))
    return build(
        context,
        folder,
        planned,
        command="create",
        python=pick(settled.choice.python, pythons),
        packages={package.name: package.version for package in resolution.packages},
        install=partial(context.installer.install, job),
        guard=guard,
        asked=asked_for(wishes.others),
        complete=partial(install_add_ons, context, request) if checkout else None,
    )


def _pythons(
    context: Context, named: Python | None, target: Target, *, dry_run: bool
) -> list[Python]:
    """Those to choose from. A plan for another machine, or for a named Python, needs no search."""
    if named and (named.path or dry_run):
        return [named]
    return [] if target.systems_named else installed_pythons(context.matrix, context.reporter)
