"""`history`"""

import os

from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.cli.machine_readable import change_json
from xpusetup.engine.states import contents_of
from xpusetup.environment.distributions import take_inventory
from xpusetup.model import fixes
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import abridged, count
from xpusetup.stacks import frameworks
from xpusetup.transaction import journal
from xpusetup.transaction.history import FOUND, OTHER_MEANS, State, read

_IN_WORDS = {FOUND: "(as it was found)", OTHER_MEANS: "(something else)"}


def history(
    path: options.Environment = None, *, app: options.App = None, general: General
) -> Outcome:
    """List the environment's states, newest first."""
    interpreter, checkout = general.finder(app).interpreter(path)
    stored, inventory = read(interpreter.root), take_inventory(interpreter, os.environ)
    known = stored.noticing(contents_of(interpreter, inventory, checkout, general.matrix, stored))
    if unfinished := journal.unfinished(interpreter.root):  # What is there now is no state.
        general.console.progress(f"`{unfinished.command}` is running, or was cut off")
        known = stored
    states = known.states[::-1]
    rows = [("State", "When", "Command", "Marks", "Changes")]
    for state in states:
        marks = ["now"] * (state.number == known.current) + ["working"] * state.working
        when = state.time.astimezone().strftime("%Y-%m-%d %H:%M")
        command = _IN_WORDS.get(state.command, state.command)
        rows.append((str(state.number), when, command, ", ".join(marks), _summary(state)))
    entries = [
        {
            "number": state.number,
            "time": state.time.isoformat(),
            "command": state.command,
            "changes": list(map(change_json, state.changes)),
            "working": state.working,
            "current": state.number == known.current,
        }
        for state in states
    ]
    outcome = Outcome(
        environment=str(interpreter.address), table=tuple(rows), data={"history": entries}
    )
    undo = fixes.command("undo", interpreter)
    return outcome.closing_with(
        *[f"`{undo}` steps back, and `{undo} --to N` goes to a state."] * (len(states) > 1)
    )


def _summary(state: State) -> str:
    """The application, its add-ons and the stack's core come first."""
    if state.parent is None:
        return count(len(state.contents.packages), "package")
    changes = sorted(
        state.changes, key=lambda each: not (each.reason or each.name in frameworks.NAMES)
    )
    return abridged(map(str, changes)) if changes else "no version changed"
