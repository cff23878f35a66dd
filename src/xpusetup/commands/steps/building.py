"""Make a new environment, for `create` and `sync`."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.checkouts import home
from xpusetup.commands.context import Context, meanwhile
from xpusetup.commands.steps.checking import examine, observe_result, remember_doubts
from xpusetup.diagnosis.verdict import completed, leaves_a_package_unusable, with_what_is_missing
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import shared_files
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.installer.jobs import Python
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import Command, listing, quote
from xpusetup.planning.hooks import with_preloads
from xpusetup.planning.overlaps import overlap_warnings
from xpusetup.protection.fittings import fittings_for
from xpusetup.transaction import fresh
from xpusetup.transaction.staging import write_fittings
from xpusetup.transaction.trees import remove


def build(
    context: Context,
    folder: Path,
    planned: Outcome,
    *,
    command: str,
    python: Python,
    packages: fresh.Versions,
    install: Callable[[Interpreter], None],
    guard: bool | None,
    asked: Collection[str] = (),
    complete: Callable[[Environment], tuple[Environment, Sequence[Finding]]] | None = None,
) -> Outcome:
    """Make the environment, fit it out, and check it and the packages that were `asked` for.

    `complete` adds what may fail without the environment being lost for it.
    """

    def fill() -> Environment:
        context.installer.make_venv(folder, python)
        interpreter = query(locate(folder))
        context.reporter.progress("Installing")
        install(interpreter)
        inventory = take_inventory(interpreter, context.host.variables)
        fittings = fittings_for(interpreter, inventory, context.host, context.matrix, guard=guard)
        for path in fittings.remove:  # Of an attempt that was cut off.
            remove(path)
        write_fittings(fittings, interpreter.root, interpreter.root)
        if with_preloads(interpreter.hook, inventory.by_name) != interpreter.hook:
            interpreter = query(interpreter.executable)  # It now starts with a hook.
        return observe_result(context, interpreter, asked)

    building = fresh.building(folder, command, python=python.version, packages=packages)
    with meanwhile(lambda: context.machine), building as later:
        if later:
            kept = listing(map(str, later))
            context.reporter.progress(f"Keeping what was installed since the last attempt: {kept}")
        environment = fill()
        if environment.damage:  # Another environment's edit reached uv's cache through a hard link.
            context.installer.forget(list(environment.damage))
            fresh.start_over(folder, packages)
            environment = fill()
    remember_doubts(environment)
    if complete:
        environment, remarks = complete(environment)
        planned = planned.also_finding(remarks)
    own = environment.inventory.own
    shared = shared_files(own, involving={each.name for each in own})
    planned = planned.also_finding(overlap_warnings(shared))
    outcome = completed(planned, examine(context, environment, run=bool(context.adapters)))
    if outcome.status:
        return outcome.closing_with(f"Created {folder}, but it has the error above.")
    return with_what_is_missing(
        outcome.closing_with(*_how_to_use(context, folder, environment, outcome))
    )


def _how_to_use(
    context: Context, folder: Path, environment: Environment, outcome: Outcome
) -> tuple[str, Command]:
    but = (
        ", but a package may not work: see the warning above"
        if leaves_a_package_unusable(outcome)
        else ""
    )
    created = f"Created {folder} with {frameworks.main(environment.inventory).name}{but}."
    run = f"  xpusetup run --env {quote(folder, context.host.shell)}"
    if not context.checkout:
        return f"{created} To use it:", Command(f"{run} -- python")
    if context.app:
        run += f" --app {context.checkout.application.slug}"
    elif folder == home(context.checkout) and context.checkout.folder == Path():
        run = "  xpusetup run"
    return f"{created} To start {context.checkout.title}:", Command(run)
