"""`sync`"""

import dataclasses
from pathlib import Path
from typing import Annotated

from xpusetup.apps.checkouts import owner
from xpusetup.apps.finder import also_here
from xpusetup.cli import options
from xpusetup.cli.indexes import WithIndexes
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import completed, with_what_is_missing
from xpusetup.engine.change import carry_out
from xpusetup.engine.create import build
from xpusetup.engine.new_folder import NewFolder
from xpusetup.engine.opening import opened
from xpusetup.engine.plan import make_plan
from xpusetup.engine.resolver import Resolved
from xpusetup.environment.interpreter import query
from xpusetup.environment.search import environments_in
from xpusetup.lock.document import read_lock, share
from xpusetup.lock.drift import require_locked_python
from xpusetup.lock.sync import differences, into_a_new_one, syncing
from xpusetup.lock.warnings import lock_against_application, machine_against_lock
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Lock
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.tables import Checkout
from xpusetup.model.versions import minor, platform_of
from xpusetup.transaction import fresh
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Python
from xpusetup.uv.pythons import installed_pythons, named_python, pick


def sync(
    path: options.Folder = None,
    *,
    lock: options.LockFile = None,
    check: Annotated[
        bool, options.option("--check", help="Only compare, and fail if they differ.")
    ] = False,
    app: options.App = None,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    guard: options.Guard = None,
    python: options.Python = None,
    general: WithIndexes,
) -> Outcome:
    """Create or update an environment to match a lock."""
    doctor, finder = general.doctor(no_verify=no_verify), general.finder(app)
    stored = read_lock(lock or finder.lock())
    folder = path or finder.place_for_a_lock(stored.path, to_change=not (dry_run or check))
    platform, is_new = platform_of(doctor.computer.host.system), fresh.is_free(folder)
    if check:
        general.console.environment(str(folder))
        existing = None if is_new else query(finder.find(folder).executable)
        with general.installer(folder) as installer:
            return differences(stored, platform, folder, existing, installer)
    entries = share(stored, platform)
    warnings = (
        *machine_against_lock(doctor.computer.adapters, stored.table, general.matrix),
        *lock_against_application(stored.path, entries, stored.table.python, finder, doctor),
    )
    checkout = owner(folder, finder.applications) or (
        finder.application_in(Path()) if app else None
    )
    planned = Outcome(environment=str(folder), stack=stored.table.summary, findings=warnings)
    if is_new:
        general.console.environment(str(folder), *also_here(environments_in(Path())))
        with general.installer() as installer:
            base = _base_python(stored, python)
            resolved = into_a_new_one(
                stored, platform, planned, installer, dry_run=dry_run, guard=guard
            )
            return _create(
                _loading(resolved, checkout), folder, base, installer, doctor, dry_run=dry_run
            )
    interpreter, _ = finder.interpreter(folder)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        general.installer(interpreter.prefix) as installer,
    ):
        require_locked_python(interpreter, stored)
        environment = doctor.observe(interpreter, None)
        resolved = syncing(
            stored, environment, planned, installer, doctor, dry_run=dry_run, guard=guard
        )
        changed = carry_out(
            _loading(resolved, checkout), installer, doctor, command="sync", dry_run=dry_run
        )
    unchanged = dataclasses.replace(resolved.outcome, changes=())
    if dry_run:
        return changed or unchanged.closing_with(NOTHING_CHANGED)
    matches = f"It matches {stored.path} already."
    outcome = changed or completed(
        unchanged, doctor.examine(environment, lenient=True)
    ).closing_with(matches)
    return with_what_is_missing(outcome)


def _loading(resolved: Resolved, checkout: Checkout | None) -> Resolved:
    return dataclasses.replace(
        resolved, desired=dataclasses.replace(resolved.desired, checkout=checkout)
    )


def _base_python(lock: Lock, named: str | None) -> Python:
    base = named_python(named or lock.table.python)
    if minor(base.version) != lock.table.python:
        message = f"{lock.path} is for Python {lock.table.python}, not {base.version}"
        raise RequestError(message, "Leave out `--python`.")
    return base


def _create(
    resolved: Resolved,
    folder: Path,
    base: Python,
    installer: Installer,
    doctor: Doctor,
    *,
    dry_run: bool,
) -> Outcome:
    if dry_run:
        changes = make_plan(resolved, doctor.matrix).changes
        return dataclasses.replace(resolved.outcome, changes=changes).closing_with(NOTHING_CHANGED)
    if not base.path:
        base = pick(base.version, installed_pythons(doctor.matrix, doctor.reporter))
    return build(resolved, NewFolder(path=folder, python=base), installer, doctor)
