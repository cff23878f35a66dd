"""`run`"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.environment.shadows import shadows
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Machine
from xpusetup.planning.run import depends_on_the_driver, plan_launch
from xpusetup.transaction import journal
from xpusetup.transaction.locking import exclusive


def prepare(
    context: Context, path: Path | None, command: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The command to start, and its variables."""
    interpreter, host, matrix = query(locate(path)), context.host, context.matrix
    if journal.unfinished(interpreter.root):
        with exclusive(interpreter.root):
            cut_off = journal.recover(interpreter.root)
        context.reporter.progress(f"Took back a `{cut_off}` that was cut off")
    inventory = take_inventory(interpreter, host.variables)
    machine = context.machine if depends_on_the_driver(inventory, host, matrix) else Machine(host)
    in_the_way = shadows(interpreter, inventory, host.variables, matrix)

    launch = plan_launch(interpreter, inventory, machine, matrix, shadows=in_the_way)
    for change in launch.changes:
        context.reporter.progress(change)
    name, *arguments = command
    return [_program(name, interpreter, launch.variables["PATH"]), *arguments], launch.variables


def _program(name: str, interpreter: Interpreter, search_path: str) -> str:
    if name == "python":
        return str(interpreter.executable)
    if program := shutil.which(name, path=search_path):
        return program
    hint = "Check its name, or `xpusetup add` it."
    if name.endswith(".py"):
        hint = f"For a script, use `python {name}`."
    raise RequestError(f"`{name}` is not a program in {interpreter.address} or on PATH", hint)
