"""What `add` wants: the manifest, with more requirements."""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Iterator, Mapping

from xpusetup.apps.needs import read_add_on
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.faults import faults_among, packages_with
from xpusetup.doctor.verdict import as_loading_shows, root_causes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.installed import same_source
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.remarks import any_stack
from xpusetup.engine.request import read_requirements
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
from xpusetup.files import absolute
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Channel, Request, Requirements, asked_for
from xpusetup.model.sources import Sources
from xpusetup.model.tables import Checkout, IndexName
from xpusetup.model.text import listing, unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import public, version
from xpusetup.requirements.files import Gathered
from xpusetup.requirements.lines import installed_from, parse_argument
from xpusetup.stacks import frameworks
from xpusetup.stacks.builds import serving
from xpusetup.stacks.choose import override_pins
from xpusetup.stacks.clash import ClashError
from xpusetup.stacks.installed import command_to_move, installed_pins
from xpusetup.stacks.stack import Stack
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.installer import Installer

# With one of these there is no telling which stack to hold.
_REPAIR_FIRST = ("torch-wrong-build", "duplicate-install", "user-site-leak", "triton-conflict")


def read_additions(
    request: Request,
    matrix: Matrix,
    mirrors: Mapping[IndexName, Url],
    *,
    no_build_isolation: bool,
    checkout: Checkout | None = None,
) -> Requirements:
    """The file of one of the application's add-ons has no say in the stack."""
    named = [parse_argument(text) for text in request.packages]
    of_add_ons = [
        file for file in request.files if checkout and checkout.is_add_on_file(absolute(file))
    ]
    read = [read_add_on([file], matrix) for file in of_add_ons]
    gathered = Gathered(
        lines=[line for each in read for line in each.lines],
        sources=functools.reduce(operator.or_, (each.sources for each in read), Sources()),
        remarks=[remark for each in read for remark in each.remarks],
    )
    others = tuple(file for file in request.files if file not in of_add_ons)
    requirements = read_requirements(
        dataclasses.replace(request, packages=(), files=others),
        matrix,
        mirrors,
        named,
        after=gathered,
    )
    if not (requirements.stack or requirements.others or requirements.findings or request.files):
        raise RequestError("Nothing to add", "Name a package, or a file with `-r`.")
    sources = dataclasses.replace(requirements.sources, no_build_isolation=no_build_isolation)
    return dataclasses.replace(requirements, sources=sources)


def adding(
    asked: DesiredState,
    environment: Environment,
    chooser: Chooser,
    doctor: Doctor,
    *,
    upgrade: bool = False,
    reinstall: bool = False,
    guard: bool | None = None,
) -> DesiredState:
    """The requirements, in this environment."""
    require_changeable(environment, doctor.computer)
    known, inventory, matrix = doctor.diagnose(environment), environment.inventory, doctor.matrix
    require_a_clear_stack(known, environment.interpreter)
    requirements = chooser.within_limits(asked.requirements, but_for=inventory.by_name)
    if any(line.overrides for line in requirements.stack):
        requirements = override_pins(requirements, chooser.target(need_gpu=False), matrix)
    rebuilt = installed_from(requirements.others, inventory) if upgrade else ()
    builds = (serving(name, inventory, matrix) for name in asked_for(asked.asked))
    named = {
        *(each.name for each in builds if each),
        *installed_from(requirements.others, inventory),
    }
    again = named if reinstall else named & to_replace(known)
    desired = dataclasses.replace(
        asked,
        requirements=requirements,
        environment=environment,
        known=known,
        reinstall=dict.fromkeys([*rebuilt, *sorted(again)], ""),
        upgrade=asked_for(requirements.others) if upgrade else (),
        may_break_dependents=True,
        guard=guard,
    )
    # A bare name means the package that is there, and not an index's of that name.
    bare = [
        line.name for line in requirements.others if line.is_for_an_index and not line.specifier
    ]
    installed = [inventory.by_name[name] for name in again.intersection(bare)]
    desired = desired.requiring(same_source(each) for each in installed if each.direct)
    return desired.noting(*(stack_stays(requirements, environment, matrix) if upgrade else ()))


def resolve_beside_the_stack(
    desired: DesiredState, installer: Installer, chooser: Chooser
) -> Resolved:
    """The installed stack stays. Where another core would do, the refusal names it."""
    environment = desired.existing
    inventory, matrix = environment.inventory, installer.matrix
    try:
        stack = chooser.beside(desired.requirements, environment)
        return resolve(dataclasses.replace(desired, stack=stack), installer, chooser)
    except ConflictError as conflict:
        held = [
            *matrix.member_names,
            *matrix.packages.fits(installed_pins(inventory, matrix).expected),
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
    """It names what is wrong with these packages, and any error of the environment."""
    desired = resolved.desired
    named = asked_for(desired.requirements.others)
    known = as_loading_shows(desired.known, desired.existing.loads, lenient=True)
    remaining = errors(known, scope="environment")
    wrong = [
        each
        for each in known
        if each in remaining
        or each.id == "import-failed"
        or not set(each.packages).isdisjoint(named)
    ]
    address = str(desired.existing.interpreter.address)
    outcome = dataclasses.replace(
        resolved.outcome, environment=address, changes=(), status=1 if remaining else 0
    )
    but = ", but the error above remains" if remaining else ""
    return outcome.also_finding(root_causes(wrong)).closing_with(
        f"There is nothing to install{but}."
    )


def require_a_clear_stack(findings: Iterable[Finding], interpreter: Interpreter) -> None:
    for found in errors(findings):
        if found.id in _REPAIR_FIRST:
            hint = f"Run `{fixes.command('repair', interpreter)}` first."
            raise RequestError(f"The stack is broken: {found.summary}", hint)


def needs_another_core(stack: Stack, environment: Environment) -> RequestError | None:
    command = command_to_move(stack, environment)
    if not command:
        return None
    name, needed = stack.framework, public(stack.core.version or "")
    installed = environment.inventory.version(name)
    message = f"That needs {name} {needed}, and this environment has {name} {installed}"
    return RequestError(message, f"Move the stack first: `{command}`")


def stack_stays(
    requirements: Requirements, environment: Environment, matrix: Matrix
) -> Iterator[Finding]:
    """`--upgrade` leaves the stack's packages as they are, as they only work together."""
    inventory = environment.inventory
    framework = frameworks.main(inventory)
    named = [name for name in unique(asked_for(requirements.stack)) if name in inventory.by_name]
    if not (named and framework.release_option and frameworks.on_xpu(inventory)):
        return
    installed = inventory.version(framework.name) or ""
    channel: Channel = "nightly" if version(installed).is_devrelease else "latest"
    is_newest = channel == "latest" and version(installed) >= version(matrix.latest(framework.name))
    summary = f"`add` does not upgrade {listing(named)}: the whole stack moves together"
    if is_newest:
        summary += ", and this one is the newest that xpusetup knows"
    fix = fixes.command("repair", environment.interpreter, framework.release_option, channel)
    yield finding("package-held-back", "note" if is_newest else "warning", summary, fix=fix)


def to_replace(findings: Iterable[Finding]) -> set[str]:
    """Asking for a package that is there in the wrong build, or with files gone, is asking for the right one."""
    ids = ["package-wrong-build", "runtime-mismatch", "files-damaged"]
    return set(packages_with(faults_among(findings), ids))
