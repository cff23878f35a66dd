"""`sync --check`"""

import dataclasses
from pathlib import Path

from xpusetup.commands.context import Context, meanwhile
from xpusetup.commands.steps.finding import find, find_for_a_lock, find_lock
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import query
from xpusetup.lockfile.document import read_lock
from xpusetup.lockfile.projects import installed_projects
from xpusetup.model.outcome import Outcome
from xpusetup.model.versions import platform_of
from xpusetup.planning.locks import share
from xpusetup.planning.sync import drift, require_locked_python
from xpusetup.protection.fittings import runtime_links
from xpusetup.transaction import fresh, journal


def check_sync(context: Context, path: Path | None, lock_path: Path | None) -> Outcome:
    lock = read_lock(lock_path or find_lock(context))
    folder = path or find_for_a_lock(context, lock.path, to_change=False)
    entries = share(lock, platform_of(context.host.system))
    context.reporter.environment(str(folder))
    if fresh.is_free(folder):
        installed, steps = [], ["The environment does not exist"]
    else:
        with meanwhile(lambda: context.matrix):
            interpreter = query(find(context, folder).executable)
        require_locked_python(interpreter, lock)
        installed = take_inventory(interpreter, context.host.variables).own
        steps = list(runtime_links(interpreter, entries).steps)
        if journal.unfinished(interpreter.root):
            steps.append("A change was cut off")

    projects = installed_projects(lock, entries, installed, folder)
    changes = drift(entries, installed, projects, context.matrix)
    outcome = Outcome(environment=str(folder), changes=changes, steps=tuple(steps))
    if changes or steps:
        differs = f"It differs from {lock.path}. Run `xpusetup sync`."
        return dataclasses.replace(outcome, status=1).closing_with(differs)
    return outcome.closing_with(f"It matches {lock.path}.")
