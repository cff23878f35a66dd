"""What `add` and `remove` want: the manifest, with or without some requirements."""

import dataclasses
from collections.abc import Mapping, Sequence

from xpusetup import frameworks
from xpusetup.applications.lines import parse_argument
from xpusetup.applications.local import installed_from
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.remarks import any_stack
from xpusetup.engine.request import read_wishes
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
from xpusetup.environment.files import owned_files, shared_files
from xpusetup.installer.failures import ConflictError
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job, Resolution
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request, Wishes, asked_for
from xpusetup.model.terms import IndexName
from xpusetup.model.urls import Url
from xpusetup.planning.add import needs_another_core, require_a_clear_stack, stack_stays, to_replace
from xpusetup.planning.overlaps import leftover_warnings
from xpusetup.planning.recipes import installed_recipe
from xpusetup.planning.removal import removal
from xpusetup.selection.clash import ClashError
from xpusetup.selection.overrides import override_pins


def read_additions(
    request: Request, matrix: Matrix, mirrors: Mapping[IndexName, Url], *, no_build_isolation: bool
) -> Wishes:
    named = [parse_argument(text) for text in request.packages]
    wishes = read_wishes(dataclasses.replace(request, packages=()), matrix, mirrors, named)
    if not (wishes.stack or wishes.others or wishes.findings or request.files):
        raise RequestError("Nothing to add", "Name a package, or a file with `-r`.")
    sources = dataclasses.replace(wishes.sources, no_build_isolation=no_build_isolation)
    return dataclasses.replace(wishes, sources=sources)


def adding(
    asked: DesiredState,
    environment: Environment,
    chooser: Chooser,
    doctor: Doctor,
    *,
    upgrade: bool = False,
    guard: bool | None = None,
) -> DesiredState:
    """The requirements, in this environment."""
    require_changeable(environment, doctor.computer)
    known, inventory, matrix = doctor.diagnose(environment), environment.inventory, doctor.matrix
    require_a_clear_stack(known, environment.interpreter)
    wishes = chooser.within_limits(asked.wishes, but_for=inventory.by_name)
    if any(line.overrides for line in wishes.stack):
        wishes = override_pins(wishes, chooser.target(need_gpu=False), matrix)
    rebuilt = installed_from(wishes.others, inventory) if upgrade else ()
    desired = dataclasses.replace(
        asked,
        wishes=wishes,
        environment=environment,
        known=known,
        reinstall=dict.fromkeys([*rebuilt, *to_replace(wishes, known)], ""),
        upgrade=asked_for(wishes.others) if upgrade else (),
        may_break_dependents=True,
        guard=guard,
    )
    return desired.noting(*(stack_stays(wishes, environment, matrix) if upgrade else ()))


def resolve_beside_the_stack(
    desired: DesiredState, installer: Installer, chooser: Chooser
) -> Resolved:
    """The installed stack stays. Where another core would do, the refusal names it."""
    environment = desired.environment
    assert environment
    inventory, matrix = environment.inventory, installer.matrix
    try:
        stack = chooser.beside(desired.wishes, environment)
        return resolve(dataclasses.replace(desired, stack=stack), installer, chooser)
    except ConflictError as conflict:
        held = [
            *matrix.member_names,
            *matrix.packages.fits(installed_recipe(inventory, matrix).expected),
        ]
        if not (frameworks.with_xpu_core(inventory) and conflict.concerns(held)):
            raise
        failure: RequestError = conflict
    except ClashError as clash:
        if not frameworks.on_xpu(inventory):
            raise
        failure = clash
    try:
        refusal = needs_another_core(any_stack(desired, installer, chooser), environment)
    except (ConflictError, ClashError):  # No other core would do.
        refusal = None
    raise refusal or failure


def nothing_to_install(resolved: Resolved) -> Outcome:
    desired = resolved.desired
    assert desired.environment
    named = asked_for(desired.wishes.others)
    wrong = [each for each in desired.known if not set(each.packages).isdisjoint(named)]
    address = str(desired.environment.interpreter.address)
    outcome = dataclasses.replace(resolved.outcome, environment=address, changes=())
    return outcome.also_finding(wrong).closing_with("There is nothing to install.")


def removing(typed: Sequence[str], environment: Environment, doctor: Doctor) -> Resolved:
    """Nothing is installed, so there is nothing to resolve."""
    require_changeable(environment, doctor.computer)
    going, inventory = removal(typed, environment, doctor.matrix), environment.inventory
    for each in inventory.own:
        if each.name in going and not owned_files(each, environment.interpreter):
            hint = f"Delete {each.info} and the package's own folder by hand."
            raise RequestError(f"{each} has no record of its files", hint)
    desired = DesiredState(
        environment=environment,
        known=doctor.diagnose(environment),
        manifest=read_manifest(environment, doctor.matrix).without(going),
        protect=False,
    )
    resolution = Resolution(job=Job(), packages=(), remove=dict.fromkeys(going, ""))
    shared = shared_files(inventory.own, involving=going)
    outcome = Outcome().also_finding(leftover_warnings(shared, going))
    return Resolved(desired=desired, resolutions={inventory.platform: resolution}, outcome=outcome)
