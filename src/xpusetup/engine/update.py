"""What `update` wants: the newest commits, and the manifest with no preference for what is installed."""

import bisect
import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from xpusetup.apps.add_ons import add_on_named
from xpusetup.apps.needs import previewed
from xpusetup.engine.apply import try_out
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.plan import make_plan
from xpusetup.engine.repair.command import Repair
from xpusetup.engine.repair.goals import to_update
from xpusetup.engine.repair.remaining import without_a_circle
from xpusetup.engine.repair.retries import Retries
from xpusetup.engine.verify import NoLongerLoadsError
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, RolledBackError
from xpusetup.model.findings import Finding
from xpusetup.model.loads import Load, failed
from xpusetup.model.matrix import Matrix
from xpusetup.model.moves import Move
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Change
from xpusetup.model.request import Request
from xpusetup.model.text import listing, quote_all
from xpusetup.model.versions import public, version
from xpusetup.stacks import dependencies, frameworks
from xpusetup.transaction.history import APPLICATION
from xpusetup.uv.failures import BuildError


def exceptions(typed: Sequence[str], environment: Environment) -> set[str]:
    """What `--except` names: the paths of checkouts, and packages."""
    checkout, packages, found = environment.checkout, environment.inventory.by_name, set[str]()
    for name in typed:
        path = add_on_named(name, checkout) if checkout else None
        if checkout and name.lower() in (checkout.application.slug, checkout.title.lower()):
            path = APPLICATION
        package = installed.name if (installed := packages.get(canonicalize_name(name))) else None
        if not (path or package):
            hint = "It takes the name of the application, of an add-on or of an installed package."
            raise RequestError(f"`--except {name}` names nothing that is here", hint)
        found.update(filter(None, [path, package]))
    return found


def upgradable(environment: Environment, moves: Sequence[Move], matrix: Matrix) -> set[str]:
    """What was asked for, and all that it needs. The stack moves only as a whole."""
    inventory = environment.inventory
    manifest = read_manifest(previewed(environment, moves, matrix), matrix)
    needed = dependencies.needed_by(to_update(manifest, inventory, matrix), inventory, matrix)
    own = (each for each in inventory.own if not (each.direct or each.conda))
    return {each.name for each in own if each.name in needed and not matrix.in_stack(each.name)}


def to_the_newest_stack(request: Request, environment: Environment, matrix: Matrix) -> Request:
    """A nightly goes to the newest nightly. One that is ahead of the matrix stays."""
    inventory, framework = environment.inventory, frameworks.DEFAULT
    installed = inventory.version(framework.name)
    if not installed or frameworks.main(inventory) is not framework:
        message = f"`{framework.release_option}` is for a {framework.title} stack, and this is none"
        raise RequestError(message, "Leave it out. `xpusetup create` builds the newest of another.")
    if frameworks.is_nightly(installed):
        return framework.with_release(request, "nightly")
    is_behind = version(installed) < version(public(matrix.latest(framework.name)))
    return framework.with_release(request, "latest") if is_behind else request


def update(
    repair: Repair, environment: Environment, *, excepted: Sequence[str]
) -> tuple[Outcome | None, Sequence[Finding]]:
    """As `Repair.carry_out`. `excepted` is what the user has typed, for the advice."""
    retries = Retries(environment, repair.doctor.reporter)
    try:
        outcome, remarks = repair.carry_out(environment, retries, (BuildError,))
    except RolledBackError as error:
        if not error.findings:  # Something else has been at work, and nothing can be tried.
            raise
        raise _with_the_part_at_fault(error, repair, environment, retries, excepted) from None
    if outcome and not repair.dry_run:
        outcome = without_a_circle(outcome, environment)
    return outcome, remarks


@dataclass(frozen=True)
class _Part:
    change: Change
    move: Move | None = None
    is_the_stack: bool = False

    def __str__(self) -> str:
        return str(self.change)


def _with_the_part_at_fault(
    error: RolledBackError,
    repair: Repair,
    environment: Environment,
    retries: Retries,
    excepted: Sequence[str],
) -> RolledBackError:
    """The first part with which it fails, in the order of the update. That is found by trying."""
    lost = error.lost if isinstance(error, NoLongerLoadsError) else ()
    parts = list(_parts(repair, environment, retries))
    if not parts:
        return error

    def fails_up_to(last: int) -> bool:
        repair.doctor.reporter.progress(
            f"Looking for the part at fault: trying it up to {parts[last]}"
        )
        return _fails(_only(parts[: last + 1], repair), environment, retries, lost)

    part = parts[bisect.bisect_left(range(len(parts) - 1), True, key=fails_up_to)]
    what = listing(each.package or each.name for each in lost)
    outcome = f"{what} no longer loaded" if lost else "there was a new error"
    message = f"After the update {outcome}, so all of it was taken back\nThe part at fault: {part}"
    interpreter = environment.interpreter
    names = [*excepted, *([] if part.is_the_stack else [part.change.name])]
    options = [word for name in names for word in ("--except", name)]
    if any(each.is_the_stack for each in parts) and not part.is_the_stack:
        options.append(frameworks.DEFAULT.release_option or "")
    command = fixes.command("update", interpreter, quote_all(options, interpreter.shell)).rstrip()
    hint = f"Nothing was changed. To update the rest: `{command}`"
    return RolledBackError(message, hint, findings=error.findings)


def _parts(repair: Repair, environment: Environment, retries: Retries) -> Iterator[_Part]:
    resolved, _ = repair.resolve(environment, retries)
    changes = make_plan(resolved, repair.doctor.matrix).changes
    yield from (_Part(move.change, move) for move in repair.moves)
    yield from (
        _Part(each) for each in changes if each.name in repair.upgrade and each.old != each.new
    )
    if frameworks.option_lines(repair.chooser.request):
        yield from (
            _Part(each, is_the_stack=True)
            for each in changes
            if each.name == frameworks.DEFAULT.name
        )


def _only(parts: Collection[_Part], repair: Repair) -> Repair:
    """The stack comes last, and so is in no trial."""
    request = Request(gpus=repair.chooser.request.gpus)
    return dataclasses.replace(
        repair,
        chooser=dataclasses.replace(repair.chooser, request=request),
        moves=[part.move for part in parts if part.move],
        upgrade=[part.change.name for part in parts if not part.move],
    )


def _fails(
    repair: Repair, environment: Environment, retries: Retries, lost: Sequence[Load]
) -> bool:
    doctor, keys = repair.doctor, {each.key for each in lost}
    resolved, _ = repair.resolve(environment, retries)
    plan, packages = make_plan(resolved, doctor.matrix), [each.package for each in lost]
    try:
        result = try_out(plan, resolved, repair.chooser.installer, doctor, also=packages)
    except RolledBackError:
        return True
    return any(each.key in keys for each in failed(result.loads))
