"""`undo`"""

import dataclasses
import os
from pathlib import Path
from typing import Annotated

from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.engine.opening import held, recover
from xpusetup.environment.distributions import take_inventory
from xpusetup.model import fixes, names
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome, Reporter
from xpusetup.model.text import size
from xpusetup.transaction import journal, trash
from xpusetup.transaction.locking import require_unused
from xpusetup.transaction.progress import Progress, require_reversible
from xpusetup.transaction.trash import stamps


def undo(
    path: options.Environment = None,
    *,
    discard: Annotated[
        bool, options.option("--discard", help="Delete the backup instead.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    general: General,
) -> Outcome:
    """Take back the last repair, add, remove or sync."""
    reporter = general.console
    interpreter, _ = general.finder(None).interpreter(path, to_change=not dry_run)
    if interpreter.guessed:
        message = f"{interpreter.address} serves the whole machine, and was only guessed"
        raise RequestError(message, f"If you mean it: `{fixes.command('undo', interpreter)}`")
    with held(interpreter, dry_run=dry_run):
        outcome = Outcome(environment=str(interpreter.address), changes=())
        cut_off = journal.was_cut_off(interpreter.root)
        recovered = None if dry_run else recover(interpreter, reporter)
        if recovered and recovered.later and not discard:
            message = f"That `{recovered.command}` cannot be taken back whole"
            hint = (
                "What has changed since stays. `xpusetup doctor` says how the environment is now."
            )
            raise RequestError(message, hint)
        if cut_off and not discard:  # That was the last change. The one before it stays.
            if dry_run:
                return outcome.closing_with(
                    "A change was cut off. It would be taken back, but for what has changed since."
                )
            return outcome.closing_with(
                "Undone: the last command was cut off, and has left nothing."
            )
        folder = journal.last_done(interpreter.root)
        if not folder:
            hint = "Only the last `repair`, `add`, `remove` or `sync` can be undone, and only once."
            raise RequestError(f"{interpreter.address} has no backup", hint)
        if discard:
            return _discard(reporter, interpreter.root, folder, outcome, dry_run=dry_run)

        with reporter.working("Checking that nothing has changed since"):
            progress = Progress(interpreter.root, folder / journal.DONE)
            require_reversible(progress, take_inventory(interpreter, os.environ))
        done = progress.journal
        steps = [f"Take back the last `{done.command}`"]
        if names.MANIFEST in progress.expected and not progress.is_as_placed(names.MANIFEST):
            steps.append("Forget what was asked for after it, which needed no install")
        proposal = dataclasses.replace(outcome, changes=done.reversal, steps=tuple(steps))
        if dry_run:
            return proposal.closing_with(NOTHING_CHANGED)
        reporter.confirm(proposal)
        with reporter.working("Putting the old files back"):
            require_unused((interpreter.root / name for name in done.files), interpreter)
            journal.reopen(interpreter.root, folder)
        return proposal.closing_with("Undone.")


def _discard(
    reporter: Reporter, root: Path, folder: Path, outcome: Outcome, *, dry_run: bool
) -> Outcome:
    backup = sum(length for _, (length, _) in stamps(folder, "backup"))
    proposal = dataclasses.replace(outcome, steps=(f"Delete the backup of {size(backup)}",))
    if dry_run:
        return proposal.closing_with(NOTHING_CHANGED)
    reporter.confirm(proposal)
    with reporter.working("Deleting the backup"):
        journal.discard(folder)
        trash.empty(root)  # The user wants the room now.
    journal.tidy(root)
    return proposal.closing_with("The backup is gone.")
