"""Go to an earlier state: by the last change's backup where that has it, and otherwise by installing it."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from xpusetup.apps.moves import Mover
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.apply import apply
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.plan import make_plan
from xpusetup.engine.restore import moves_to, restoring
from xpusetup.engine.states import contents_of
from xpusetup.environment.distributions import take_inventory
from xpusetup.model import fixes, names
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.findings import errors
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.moves import Move
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.plan import Change
from xpusetup.model.tables import Checkout
from xpusetup.model.text import Command
from xpusetup.transaction import history, journal, moves
from xpusetup.transaction.history import FOUND, OTHER_MEANS, UNDO, History, State
from xpusetup.transaction.locking import require_unused
from xpusetup.transaction.progress import Progress, require_reversible
from xpusetup.uv.failures import NoLongerListedError
from xpusetup.uv.installer import Installer

WORKING = "working"


@dataclasses.dataclass(frozen=True)
class Undo:
    interpreter: Interpreter
    checkout: Checkout | None
    installer: Installer
    doctor: Doctor
    dry_run: bool

    def go(self, to: str | None) -> Outcome:
        """With no `to` it steps back. A jump is a change like any other, which `undo` takes back."""
        interpreter, root = self.interpreter, self.interpreter.root
        stored, inventory = history.read(root), take_inventory(interpreter, os.environ)
        contents = contents_of(interpreter, inventory, self.checkout, self.doctor.matrix, stored)
        known = stored.noticing(contents)
        assert known.now
        target = self._named(to, known) if to else known.state(known.now.parent)
        if to and target and target.contents.is_same(contents):
            outcome = Outcome(environment=str(interpreter.address), changes=())
            return outcome.closing_with(f"It is as in state {target.number} already.")
        # A backup from before there was a history has no numbers, and is all that there is to go by.
        wanted = (target.number, known.current) if target else None
        backups = journal.done(root) if target or known.now.command == FOUND else []
        for backup in reversed(backups):
            if journal.read(root, backup / journal.DONE).states != wanted:
                continue
            try:
                progress = self._reversible(backup)
            except RequestError:  # A later step back may have installed its files anew.
                if backup == backups[-1]:
                    raise
            else:
                return self._from_the_backup(backup, progress, known, target, jumps=bool(to))
        if not target:
            hint = f"`{fixes.command('history', interpreter)}` lists the states that it has."
            raise RequestError(f"{interpreter.address} has no backup, and no earlier state", hint)
        return self._by_installing(known, target, jumps=bool(to))

    def _named(self, to: str, known: History) -> State:
        listed = f"`{fixes.command('history', self.interpreter)}` lists the states."
        if to.lower() == WORKING:
            message = "`xpusetup run` has not seen the application start in any state"
            number = known.last_working
        else:
            message = f"{self.interpreter.address} has no state `{to}`"
            number = int(to) if to.isdecimal() and len(to) < 20 else None
        if state := known.state(number):
            return state
        raise RequestError(message, f"{listed} `--to` takes the number of one, or `{WORKING}`.")

    def _reversible(self, backup: Path) -> Progress:
        root = self.interpreter.root
        with self.doctor.reporter.working("Checking that nothing has changed since"):
            progress = Progress(root, backup / journal.DONE)
            require_reversible(progress, take_inventory(self.interpreter, os.environ))
            if progress.journal.moves:
                moves.require_reversible(progress.journal.moves, root)
        return progress

    def _from_the_backup(
        self, backup: Path, progress: Progress, known: History, target: State | None, *, jumps: bool
    ) -> Outcome:
        interpreter, root, reporter = self.interpreter, self.interpreter.root, self.doctor.reporter
        done = progress.journal
        steps = [
            f"Go to state {target.number}"
            if jumps and target
            else f"Take back the last `{done.command}`"
        ]
        if names.MANIFEST in progress.expected and not progress.is_as_placed(names.MANIFEST):
            steps.append("Forget what was asked for after it, which needed no install")
        moved = done.moves.changes if done.moves else ()
        back = (dataclasses.replace(each, old=each.new, new=each.old) for each in moved)
        proposal = self._proposal((*back, *done.reversal), *steps)
        if self.dry_run:
            return proposal.closing_with(NOTHING_CHANGED)
        reporter.confirm(proposal)
        with reporter.working("Putting the old files back"):
            require_unused((root / name for name in done.files), interpreter)
            journal.reopen(root, backup)
        if not target:
            history.path_in(root).unlink(missing_ok=True)
            journal.tidy(root)
            return proposal.closing_with("Undone.")
        history.write(known.returned_to(target, steps_back=not jumps), history.path_in(root))
        return self._undone(proposal, known, target)

    def _by_installing(self, known: History, target: State, *, jumps: bool) -> Outcome:
        doctor, installer, root = self.doctor, self.installer, self.interpreter.root
        environment = doctor.observe(self.interpreter, self.checkout)
        require_changeable(environment, doctor.computer)
        assert known.now
        now = known.now.contents
        if target.contents.moves_from(now) and not self.checkout:
            hint = "Run it in that application's folder."
            raise RequestError(
                f"State {target.number} has other commits of {now.application}", hint
            )
        is_ours = known.now.command != OTHER_MEANS
        last = f"the last `{known.now.command}`" if is_ours else "what something else has changed"
        step = f"Go to state {target.number}" if jumps else f"Take back {last}"
        proposal = self._proposal(target.contents.changes_from(now), step)
        with ExitStack() as fetched:
            with _refusing(target):
                moving: list[Move] = []
                if self.checkout:
                    mover = Mover(self.checkout, installer.remotes, root, dry_run=self.dry_run)
                    moving += moves_to(target.contents, now, fetched.enter_context(mover))
                resolved = restoring(
                    target, now, environment, installer, doctor, moves=moving, steps_back=not jumps
                )
            if self.dry_run:
                return proposal.closing_with(NOTHING_CHANGED)
            doctor.reporter.confirm(proposal)
            with _refusing(target):
                plan = make_plan(resolved, doctor.matrix)
                applied = apply(plan, resolved, installer, doctor, command=UNDO)
        found = errors(doctor.examine(applied.environment).findings or (), scope="environment")
        return self._undone(proposal.also_finding(found), known, target)

    def _proposal(self, changes: tuple[Change, ...], *steps: str) -> Outcome:
        return Outcome(environment=str(self.interpreter.address), changes=changes, steps=steps)

    def _undone(self, outcome: Outcome, before: History, target: State) -> Outcome:
        again = fixes.command("undo", self.interpreter, "--to", str(before.current))
        but = ", with the error above" if outcome.findings else ""
        return outcome.closing_with(
            f"Undone. It is as in state {target.number}{but}.", Command(f"  To return:  {again}")
        )


@contextmanager
def _refusing(state: State) -> Iterator[None]:
    try:
        yield
    except (RequestError, OperationError) as error:
        cause, hint = error.plain_message, error.hint
        if isinstance(error, NoLongerListedError):
            cause = f"Neither uv's cache nor an index has all its packages.\n{error.detail}"
            hint = "Take another state, or name the index that has it."
        message = f"State {state.number} cannot be had, so nothing was changed\n{cause}"
        is_for_good = isinstance(error, RequestError | NoLongerListedError)
        raise (RequestError if is_for_good else OperationError)(message, hint) from None
