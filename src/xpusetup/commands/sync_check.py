"""`sync --check`"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.lockfile.document import read_lock
from xpusetup.model import names
from xpusetup.model.environment import Interpreter, Inventory
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Lock
from xpusetup.model.outcome import Outcome
from xpusetup.model.versions import minor, platform_of
from xpusetup.planning.locks import drift, share
from xpusetup.protection.hook import tensorflow_link
from xpusetup.transaction import fresh, journal


def check(context: Context, folder: Path, lock_path: Path) -> Outcome:
    lock = read_lock(lock_path)
    entries = share(lock, platform_of(context.host.system))
    context.reporter.environment(str(folder))
    steps, inventory = ["The environment does not exist"], Inventory("linux", lock.table.python)
    asked = None if fresh.is_free(folder) else ThreadPoolExecutor(1).submit(query, locate(folder))
    matrix = context.matrix  # The interpreter answers while this loads.
    if asked:
        python = suited(asked.result(), lock)
        inventory = take_inventory(python, context.host.variables)
        steps = list(tensorflow_link(python).steps) if names.ITEX in entries else []
        steps += ["A change was cut off"] if journal.unfinished(python.root) else []
    changes = drift(entries, inventory, matrix)
    differs = bool(changes or steps)
    closing = (
        f"It differs from {lock.path}. Run `xpusetup sync`."
        if differs
        else f"It matches {lock.path}."
    )
    return Outcome(
        int(differs), str(folder), changes=changes, steps=tuple(steps), closing=(closing,)
    )


def suited(python: Interpreter, lock: Lock) -> Interpreter:
    if minor(python.version) != lock.table.python:
        message = f"{lock.path} is for Python {lock.table.python}, and {python.address} has {python.version}"
        raise RequestError(message, "Sync to a new folder, or lock again with `--python`.")
    return python
