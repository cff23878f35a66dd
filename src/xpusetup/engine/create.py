"""What `create` wants, and how it and `sync` make a new environment."""

import dataclasses
from pathlib import Path

from xpusetup.apps.checkouts import home
from xpusetup.apps.needs import requirements_of
from xpusetup.doctor.checks.applications import advice
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import (
    leaves_a_package_unusable,
    what_may_not_work,
    with_what_is_missing,
)
from xpusetup.engine.add_ons import AddOns
from xpusetup.engine.apply import NewFolder, apply
from xpusetup.engine.change import NOT_VERIFIED, concluded
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.loading import load_asked
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.plan import make_plan
from xpusetup.engine.request import asking_for, read_requirements
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.summary import describe, for_application
from xpusetup.model.environment import Environment
from xpusetup.model.findings import with_id
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.request import asked_for
from xpusetup.model.tables import Checkout
from xpusetup.model.text import Command, quote
from xpusetup.requirements.files import Gathered
from xpusetup.requirements.pythons import ProjectPython, application_pythons, project_python
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.uv.installer import Installer
from xpusetup.uv.pythons import installed_pythons, named_python


def creating(
    chooser: Chooser, folder: Path, checkout: Checkout | None, *, dry_run: bool
) -> DesiredState:
    """The stacks for this GPU, and the requirements of the request and of the application."""
    request, installer, matrix = chooser.request, chooser.installer, chooser.matrix
    named = named_python(request.python) if request.python else None
    own = requirements_of(checkout, matrix) if checkout else Gathered()
    asked = asking_for(
        read_requirements(request, installer.matrix, installer.mirrors, after=own),
        request,
        Manifest(),
        matrix,
    )
    requirements = chooser.within_limits(asked.requirements)
    target = chooser.target(python=named.version if named else None)
    project = ProjectPython()
    if not named:
        stated = [*requirements.pythons, *application_pythons(checkout, target)]
        top = checkout.folder if checkout else folder.absolute().parent
        project = project_python(request.files, top, stated)
    target = project.applied_to(target)
    # A plan for another machine, or for a named Python, needs no search.
    if named and (named.path or dry_run):
        pythons = [named]
    else:
        pythons = [] if target.systems_named else installed_pythons(matrix, installer.reporter)
    pythons = [each for each in pythons if project.allows(each.version)]
    target = dataclasses.replace(target, installed_pythons=tuple(each.version for each in pythons))
    stacks = chooser.stacks(requirements, target)
    return dataclasses.replace(
        asked,
        stack=stacks,
        requirements=stacks.requirements,
        pythons=pythons,
        needed=asked_for(own.lines),
    )


def provisional(
    desired: DesiredState, folder: Path, checkout: Checkout | None, installer: Installer
) -> Outcome:
    """The best stack before uv has tried it, which takes no network."""
    stacks = desired.stack
    assert isinstance(stacks, Selection)
    planned = describe(
        stacks, stacks.best, installer.indexes, provisional=bool(stacks.requirements.others)
    )
    planned = for_application(planned, desired.needed)
    planned = planned.also_finding(advice(checkout.application) if checkout else ())
    return dataclasses.replace(planned, environment=str(folder)).closing_with(NOTHING_CHANGED)


def build(
    resolved: Resolved,
    folder: NewFolder,
    installer: Installer,
    doctor: Doctor,
    *,
    command: str,
    app: str | None = None,
    add_ons: AddOns | None = None,
) -> Outcome:
    """`add_ons` may fail without the environment being lost for it. `app` is `--app`."""
    doctor.reporter.warn(with_id(resolved.outcome.findings, "package-downgraded"))
    plan = make_plan(resolved, doctor.matrix)
    applied = apply(plan, resolved, installer, doctor, command=command, folder=folder)

    def load(environment: Environment) -> Environment:
        everything = [each.name for each in environment.inventory.own]
        return load_asked(
            environment, doctor, also=everything, checkout=resolved.desired.checkout, is_new=True
        )

    applied = add_ons.install(applied) if add_ons else applied
    if doctor.verifies:
        applied = dataclasses.replace(applied, environment=load(applied.environment))
        applied = add_ons.supply(applied, load) if add_ons else applied
    outcome = concluded(applied, resolved.outcome, doctor)
    path = folder.path
    checkout = folder.checkout
    if outcome.status:
        return outcome.closing_with(f"Created {path}, but it has the error above.")

    created = f"Created {path} with {frameworks.main(applied.environment.inventory).name}"
    if leaves_a_package_unusable(outcome):
        created += f", but {what_may_not_work(outcome)}"
    run = f"  xpusetup run --env {quote(path, doctor.computer.host.shell)}"
    if not checkout:
        run += " -- python"
    elif app:
        run += f" --app {checkout.application.slug}"
    elif path == home(checkout) and checkout.folder == Path():
        run = "  xpusetup run"
    purpose = f"start {checkout.title}" if checkout else "use it"
    unverified = [] if doctor.verifies else [NOT_VERIFIED]
    closing = [f"{created}. To {purpose}:", Command(run), *unverified]
    return with_what_is_missing(outcome.closing_with(*closing))
