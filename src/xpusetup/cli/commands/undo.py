"""`undo`"""

import dataclasses
from typing import Annotated

from xpusetup.apps.add_ons import in_the_store, where_files_stay
from xpusetup.cli import options
from xpusetup.cli.indexes import WithIndexes
from xpusetup.engine.opening import held, recover
from xpusetup.engine.undo import Undo
from xpusetup.model import fixes
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome, Reporter
from xpusetup.model.text import size
from xpusetup.transaction import journal, trash
from xpusetup.transaction.trash import stamps


def undo(
    path: options.Environment = None,
    *,
    to: Annotated[
        str | None,
        options.option(
            "--to",
            metavar="N|working",
            help="Go to a state of the history, or to the last in which the application started.",
        ),
    ] = None,
    app: options.App = None,
    discard: Annotated[
        bool, options.option("--discard", help="Delete the backup instead.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    general: WithIndexes,
) -> Outcome:
    """Take back the last change, or go to an earlier state."""
    reporter = general.console
    if to is not None and (discard or not to):
        raise RequestError(
            "`--to` takes a state, and does not go with `--discard`",
            "Give a number or `working`, or leave it out.",
        )
    interpreter, checkout = general.finder(app).interpreter(path, to_change=not dry_run)
    if interpreter.guessed:
        message = f"{interpreter.address} serves the whole machine, and was only guessed"
        raise RequestError(message, f"If you mean it: `{fixes.command('undo', interpreter)}`")
    with held(interpreter, dry_run=dry_run):
        outcome = Outcome(environment=str(interpreter.address), changes=())
        cut_off = journal.was_cut_off(interpreter.root)
        recovered = None if dry_run else recover(interpreter, reporter)
        if recovered and recovered.later and not (discard or to):
            message = f"That `{recovered.command}` cannot be taken back whole"
            hint = (
                "What has changed since stays. `xpusetup doctor` says how the environment is now."
            )
            raise RequestError(message, hint)
        if cut_off and not (discard or to):  # That was the last change. The one before it stays.
            if dry_run:
                return outcome.closing_with(
                    "A change was cut off. It would be taken back, but for what has changed since."
                )
            return outcome.closing_with(
                "Undone: the last command was cut off, and has left nothing."
            )
        if discard:
            return _discard(reporter, interpreter, outcome, dry_run=dry_run)
        with general.installer(interpreter.prefix) as installer:
            before = in_the_store(checkout) if checkout else []
            try:
                outcome = Undo(interpreter, checkout, installer, general.doctor(), dry_run).go(to)
            finally:
                if not dry_run:
                    journal.tidy(interpreter.root)
    stored = [each for each in (in_the_store(checkout) if checkout else ()) if each not in before]
    return outcome.closing_with(*outcome.closing, *where_files_stay(stored))


def _discard(
    reporter: Reporter, interpreter: Interpreter, outcome: Outcome, *, dry_run: bool
) -> Outcome:
    root = interpreter.root
    if not (folders := journal.done(root)):
        raise RequestError(f"{interpreter.address} has no backup", "Only the last change has one.")
    backup = sum(length for each in folders for _, (length, _) in stamps(each, "backup"))
    proposal = dataclasses.replace(outcome, steps=(f"Delete the backup of {size(backup)}",))
    if dry_run:
        return proposal.closing_with(NOTHING_CHANGED)
    reporter.confirm(proposal)
    with reporter.working("Deleting the backup"):
        for folder in folders:
            journal.discard(folder)
        trash.empty(root)  # The user wants the room now.
    journal.tidy(root)
    return proposal.closing_with("The backup is gone.")
