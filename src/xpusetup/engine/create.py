"""What `create` wants, and how it and `sync` make a new environment."""

import dataclasses
import hashlib
from functools import partial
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
from xpusetup.engine.add_ons.complete import Completion
from xpusetup.engine.apply import Applied
from xpusetup.engine.change import NOT_VERIFIED, concluded
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.loading import load_asked
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.new_folder import NewFolder, fill_new_folder
from xpusetup.engine.opening import held, opened
from xpusetup.engine.plan import make_plan
from xpusetup.engine.repair.remaining import without_a_circle
from xpusetup.engine.request import asking_for, read_requirements
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.scripts import Scripts
from xpusetup.engine.states import record
from xpusetup.engine.summary import describe, for_application
from xpusetup.environment.interpreter import locate, query
from xpusetup.files import peek
from xpusetup.model.environment import Environment
from xpusetup.model.findings import with_id
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.plan import Plan
from xpusetup.model.request import Request, asked_for
from xpusetup.model.tables import Checkout
from xpusetup.model.text import Command, quote
from xpusetup.requirements.files import Gathered
from xpusetup.requirements.pythons import ProjectPython, application_pythons, project_python
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.transaction import fresh
from xpusetup.transaction.history import History
from xpusetup.uv.installer import Installer
from xpusetup.uv.pythons import installed_pythons, named_python, pick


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


def create_environment(
    folder: Path,
    checkout: Checkout | None,
    chooser: Chooser,
    doctor: Doctor,
    *,
    command: str,
    guard: bool | None,
    app: str | None,
) -> Outcome:
    """One that was cut off after its stack was installed goes on from there. `app` is `--app`."""
    installer, request = chooser.installer, digest_of(chooser.request)
    planned = Outcome()
    if is_to_be_completed(folder, chooser.request):
        doctor.reporter.progress("Going on where the last attempt stopped")
        with opened(query(locate(folder)), doctor.reporter, dry_run=False) as interpreter:
            applied = Applied(environment=doctor.observe_result(interpreter, checkout), plan=Plan())
    else:
        desired = creating(chooser, folder, checkout, dry_run=False)
        resolved = resolve(dataclasses.replace(desired, guard=guard), installer, chooser)
        assert resolved.choice
        base = pick(resolved.choice.python, desired.pythons or ())
        new = NewFolder(path=folder, python=base, checkout=checkout, request=request)
        planned, applied = resolved.outcome, _installed(resolved, new, installer, doctor, command)

    completion, load = Completion(chooser, doctor), partial(_loaded, doctor=doctor, checkout=None)
    applied = completion.with_add_ons(applied)
    if doctor.verifies:
        applied = dataclasses.replace(applied, environment=load(applied.environment))
        applied = completion.with_imports(applied, load)
    record(applied.environment, command, doctor.matrix, History())
    with held(applied.environment.interpreter, dry_run=False):
        environment, found = Scripts(of_failing=True).run(applied.environment, installer, doctor)
    applied = dataclasses.replace(
        applied, environment=environment, findings=[*applied.findings, *found]
    )
    outcome = without_a_circle(concluded(applied, planned, doctor), environment)
    (folder / fresh.COMPLETING).unlink(missing_ok=True)
    return _closed(outcome, environment, folder, checkout, doctor, app=app)


def is_to_be_completed(folder: Path, request: Request) -> bool:
    """A request with no options, as the guide's is, goes on with any."""
    begun, is_plain = (
        peek(folder / fresh.COMPLETING),
        dataclasses.replace(request, platforms=()) == Request(),
    )
    is_for_it = bool(begun) and (is_plain or begun == digest_of(request))
    return is_for_it and not (folder / fresh.CREATING).exists()


def digest_of(request: Request) -> str:
    """A requirement's URL may hold a secret."""
    return hashlib.sha256(ascii(request).encode()).hexdigest()


def build(resolved: Resolved, folder: NewFolder, installer: Installer, doctor: Doctor) -> Outcome:
    """For `sync`, which adds nothing to what is resolved."""
    applied = _installed(resolved, folder, installer, doctor, "sync")
    if doctor.verifies:
        loaded = _loaded(applied.environment, doctor=doctor, checkout=resolved.desired.checkout)
        applied = dataclasses.replace(applied, environment=loaded)
    record(applied.environment, "sync", doctor.matrix, History())
    outcome = concluded(applied, resolved.outcome, doctor)
    return _closed(outcome, applied.environment, folder.path, None, doctor, app=None)


def _installed(
    resolved: Resolved, folder: NewFolder, installer: Installer, doctor: Doctor, command: str
) -> Applied:
    doctor.reporter.warn(with_id(resolved.outcome.findings, "package-downgraded"))
    plan = make_plan(resolved, doctor.matrix)
    return fill_new_folder(folder, plan, resolved, installer, doctor, command=command)


def _loaded(environment: Environment, *, doctor: Doctor, checkout: Checkout | None) -> Environment:
    everything = [each.name for each in environment.inventory.own]
    return load_asked(environment, doctor, also=everything, checkout=checkout, is_new=True)


def _closed(
    outcome: Outcome,
    environment: Environment,
    path: Path,
    checkout: Checkout | None,
    doctor: Doctor,
    *,
    app: str | None,
) -> Outcome:
    if outcome.status:
        return outcome.closing_with(f"Created {path}, but it has the error above.")

    created = f"Created {path} with {frameworks.main(environment.inventory).name}"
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
