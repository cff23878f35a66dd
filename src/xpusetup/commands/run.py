"""`run`"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.diagnosis.variables import MASK, SELECTOR, lists_igpu
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.environment.shadows import shadows
from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Machine
from xpusetup.planning.run import plan_launch
from xpusetup.transaction import journal
from xpusetup.transaction.locking import exclusive


def prepare(
    context: Context, path: Path | None, command: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The command to start, and its variables."""
    python, host = query(locate(path)), context.host
    if journal.unfinished(python.root):
        with exclusive(python.root):
            context.reporter.progress(
                f"Took back a `{journal.recover(python.root)}` that was cut off"
            )
    inventory = take_inventory(python, host.variables)
    # Asking the driver takes time, so ask only when its answer can change something.
    suspects = {MASK, SELECTOR, "OCL_ICD_VENDORS"} & host.variables.keys()
    ask = suspects or lists_igpu(inventory, context.matrix)
    machine = context.survey().result() if ask else Machine(host)
    found = shadows(python, inventory, host.variables, context.matrix)
    launch = plan_launch(python, inventory, machine, found, context.matrix)
    for change in launch.changes:
        context.reporter.progress(change)
    name, *arguments = command
    program = (
        str(python.executable)
        if name == "python"
        else shutil.which(name, path=launch.variables["PATH"])
    )
    if not program:
        hint = (
            f"For a script, use `python {name}`."
            if name.endswith(".py")
            else "Check its name, or `xpusetup add` it."
        )
        raise RequestError(f"`{name}` is not a program in {python.address} or on PATH", hint)
    return [program, *arguments], launch.variables
