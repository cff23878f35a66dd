"""Carry a plan out in a new folder. That has nothing to go back to, and needs neither a stage nor a journal."""

from dataclasses import dataclass
from pathlib import Path

from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.apply import Applied, manifest_file, overlaps
from xpusetup.engine.resolver import Resolved
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import locate, query
from xpusetup.model.environment import Environment
from xpusetup.model.plan import Plan
from xpusetup.model.tables import Checkout
from xpusetup.model.text import listing
from xpusetup.transaction import fresh
from xpusetup.transaction.managed.files import managed_files_for
from xpusetup.transaction.managed.hook import with_preloads
from xpusetup.transaction.staging import write_managed_files
from xpusetup.transaction.trash import remove
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Python


@dataclass(frozen=True, kw_only=True)
class NewFolder:
    path: Path
    python: Python
    checkout: Checkout | None = None
    request: str = ""  # With this, it is marked as unfinished until it has been completed too.


def fill_new_folder(
    folder: NewFolder,
    plan: Plan,
    resolved: Resolved,
    installer: Installer,
    doctor: Doctor,
    *,
    command: str,
) -> Applied:
    packages = {package.name: package.version for package in plan.install}
    reporter, python = doctor.reporter, folder.python.version
    building = fresh.building(
        folder.path, command, python=python, packages=packages, request=folder.request
    )
    with doctor.computer.observed_meanwhile(), building as later:
        if later:
            kept = listing(map(str, later))
            reporter.progress(f"Keeping what was installed since the last attempt: {kept}")
        environment = _fill(folder, plan, resolved, installer, doctor)
        if environment.damage:  # Another environment's edit reached uv's cache by a hard link.
            installer.forget(list(environment.damage))
            fresh.start_over(folder.path, packages)
            environment = _fill(folder, plan, resolved, installer, doctor)
    return Applied(environment=environment, plan=plan, findings=overlaps(plan, environment))


def _fill(
    folder: NewFolder, plan: Plan, resolved: Resolved, installer: Installer, doctor: Doctor
) -> Environment:
    host, desired = doctor.computer.host, resolved.desired
    installer.make_venv(folder.path, folder.python)
    interpreter = query(locate(folder.path))
    doctor.reporter.progress("Installing")
    installer.install(resolved.resolution.exactly(), interpreter)
    inventory, root = take_inventory(interpreter, host.variables), interpreter.root
    managed = managed_files_for(interpreter, inventory, host, doctor.matrix, guard=desired.guard)
    managed |= manifest_file(resolved, plan, inventory.own, root)
    for path in managed.remove:  # Of an attempt that was cut off.
        remove(path)
    write_managed_files(managed, root, root)
    if with_preloads(interpreter.hook, inventory.by_name) != interpreter.hook:
        interpreter = query(interpreter.executable)  # It now starts with a hook.
    return doctor.observe_result(interpreter, folder.checkout)
