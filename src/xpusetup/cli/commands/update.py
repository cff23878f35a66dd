"""`update`"""

import dataclasses
from contextlib import ExitStack
from typing import Annotated

from xpusetup.apps.moves import Mover
from xpusetup.apps.updates import newer_checkouts
from xpusetup.cli import options
from xpusetup.cli.indexes import WithIndexes
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine import update as engine
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.opening import opened, require_changeable
from xpusetup.engine.repair.command import Repair
from xpusetup.engine.scripts import Scripts
from xpusetup.model import fixes
from xpusetup.model.findings import Finding, serious
from xpusetup.model.moves import Move
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.stacks.installed import newer_core


def update(
    path: options.Environment = None,
    *,
    app: options.App = None,
    check: Annotated[bool, options.option("--check", help="Only list what is newer.")] = False,
    torch: Annotated[
        bool,
        options.option("--torch", help="Move the stack too, to the newest that xpusetup knows."),
    ] = False,
    excepted: Annotated[
        list[str] | None,
        options.option(
            "--except",
            metavar="NAME",
            help="Leave the application, an add-on or a package as it is. Repeatable.",
        ),
    ] = None,
    run_scripts: options.RunScripts = False,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    guard: options.Guard = None,
    gpus: options.Gpus = None,
    yes: options.Yes = False,
    general: WithIndexes,
) -> Outcome:
    """Update the application, its add-ons and the packages, and go back if less loads."""
    doctor, matrix, dry_run = general.doctor(no_verify=no_verify), general.matrix, dry_run or check
    interpreter, checkout = general.finder(app).interpreter(path, to_change=not dry_run)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        general.installer(interpreter.prefix) as installer,
        ExitStack() as fetched,
    ):
        environment = doctor.observe(interpreter, checkout)
        require_changeable(environment, doctor.computer)
        staying = engine.exceptions(excepted or (), environment)
        request = Request(gpus=tuple(gpus or ()))
        request = engine.to_the_newest_stack(request, environment, matrix) if torch else request
        moves, left = list[Move](), list[Finding]()
        if checkout:
            mover = fetched.enter_context(
                Mover(checkout, installer.remotes, interpreter.root, dry_run=dry_run)
            )
            with general.console.working("Asking the repositories"):
                moves, left = newer_checkouts(mover, but_for=staying)
            general.console.warn(left)
        upgrade = engine.upgradable(environment, moves, matrix)
        repair = Repair(
            chooser=Chooser(request, doctor.computer, installer, interpreter),
            doctor=doctor,
            dry_run=dry_run,
            guard=guard,
            command="update",
            moves=moves,
            upgrade=upgrade - staying,
            scripts=Scripts(new=[move.path for move in moves], are_agreed=run_scripts),
        )
        outcome, remarks = engine.update(repair, environment, excepted=excepted or ())
    if not outcome:
        outcome = doctor.examine(environment).also_finding(remarks)
        outcome = dataclasses.replace(outcome, changes=(), areas=())
        closing = "There is nothing newer."
        if not (checkout or upgrade):
            closing = "xpusetup was asked for no package here. For those of other tools, use `xpusetup add --upgrade`."
        elif outcome.status:
            closing = "Nothing was updated, and the error above remains."
        elif serious([*left, *remarks]):
            closing = "Nothing was updated: see the warning above."
        outcome = outcome.closing_with(closing)
    closing_lines = list(outcome.closing)
    if serious(left) and outcome.changes:
        closing_lines.insert(
            1, "Not all of it moves: see the warning above for what is left as it is."
        )
    if not torch and (newer := newer_core(environment.inventory, matrix)):
        closing_lines.append(
            f"There is a newer stack, with {newer}: `{fixes.command('update', interpreter, '--torch')}`"
        )
    return brief_on_the_machine(outcome.also_finding(left).closing_with(*closing_lines))
