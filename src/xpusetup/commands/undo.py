"""`undo`"""

import dataclasses
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import opened
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.model.environment import Interpreter
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Change
from xpusetup.model.text import size
from xpusetup.planning.changes import broken_by
from xpusetup.transaction import journal
from xpusetup.transaction.apply import changed_since
from xpusetup.transaction.journal import Journal, tree
from xpusetup.transaction.locking import require_unused

_HINT = (
    "Take that later change back first. Or keep things as they are, with `xpusetup undo --discard`."
)


def undo(context: Context, path: Path | None, discard: bool, dry_run: bool) -> Outcome:
    cut_off = _is_cut_off(path)
    with opened(context, path, dry_run) as python:
        root, outcome = python.root, Outcome(environment=str(python.address), changes=())
        if cut_off and not discard:  # That was the last change. The one before it stays.
            closing = "A change was cut off, and would be taken back." if dry_run else "Undone."
            return dataclasses.replace(outcome, closing=(closing,))
        folder = journal.last_done(root)
        if not folder:
            hint = "Only the last `repair`, `add` or `sync` can be undone, and only once."
            raise RequestError(f"{python.address} has no backup", hint)
        if discard:
            backup = sum(file.lstat().st_size for file in tree(folder / "backup"))
            plan = dataclasses.replace(outcome, steps=(f"Drop the backup of {size(backup)}",))
        else:
            done = journal.read(root, folder / journal.DONE)
            changes = tuple(Change(each.name, each.new, each.old) for each in done.changes)
            _require_harmless(context, python, done, changes)
            plan = dataclasses.replace(
                outcome, changes=changes, steps=(f"Take back the last `{done.command}`",)
            )
        if dry_run:
            return dataclasses.replace(plan, closing=("Nothing was changed.",))
        context.reporter.confirm(plan)
        if discard:
            journal.discard(folder)
            journal.recover(root)
            return dataclasses.replace(plan, closing=("The backup is gone.",))
        require_unused(root / name for name in done.files)
        journal.reopen(root, folder)
        return dataclasses.replace(plan, closing=("Undone.",))


def _is_cut_off(path: Path | None) -> bool:
    return bool(journal.unfinished(query(locate(path)).root))


def _require_harmless(
    context: Context, python: Interpreter, done: Journal, changes: tuple[Change, ...]
) -> None:
    if changed := list(changed_since(python.root, done)):
        files = "\n".join(map(str, changed[:5]))
        raise RequestError(f"Files have changed since that `{done.command}`:\n{files}", _HINT)
    for each, needed in broken_by(changes, take_inventory(python, context.host.variables)):
        if each.name not in done.present and not each.placeholder:
            raise RequestError(f"{each} was installed later, and needs {needed}", _HINT)
