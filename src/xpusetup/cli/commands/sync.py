"""`sync`"""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Option

from xpusetup.apps.finder import Finder, also_here
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import completed, with_what_is_missing
from xpusetup.engine.apply import NewFolder
from xpusetup.engine.change import carry_out
from xpusetup.engine.create import build
from xpusetup.engine.opening import opened
from xpusetup.engine.plan import make_plan
from xpusetup.environment.interpreter import query
from xpusetup.environment.search import environments_in
from xpusetup.lock.document import read_lock, share
from xpusetup.lock.drift import require_locked_python
from xpusetup.lock.sync import differences, into_a_new_one, syncing
from xpusetup.lock.warnings import lock_against_application, machine_against_lock
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import Lock
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.versions import minor, platform_of
from xpusetup.transaction import fresh
from xpusetup.uv.installer import Installer
from xpusetup.uv.pythons import installed_pythons, named_python, pick


def sync(
    path: options.Folder = None,
    *,
    lock: options.LockFile = None,
    check: Annotated[
        bool, Option("--check", help="Only compare, and fail if they differ.")
    ] = False,
    dry_run: options.DryRun = False,
    guard: options.Guard = None,
    python: options.Python = None,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Create or update an environment to match a lock."""
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        mirrors = options.mirrors(matrix, indexes, pytorch=index_pytorch, intel=index_intel)
        finder, doctor = Finder(console, matrix_folder), Doctor(matrix, console, mirrors)
        stored = read_lock(lock or finder.lock())
        folder = path or finder.place_for_a_lock(stored.path, to_change=not (dry_run or check))
        if check:
            console.finish(_check(stored, folder, finder, doctor))
        entries = share(stored, platform_of(doctor.computer.host.system))
        warnings = (
            *machine_against_lock(doctor.computer.adapters, stored.table, matrix),
            *lock_against_application(
                stored.path, entries, stored.table.python, finder.known, doctor
            ),
        )
        planned = Outcome(environment=str(folder), stack=stored.table.summary, findings=warnings)
        if fresh.is_free(folder):
            console.finish(
                _create(
                    stored, folder, planned, doctor, python=python, dry_run=dry_run, guard=guard
                )
            )
        interpreter, _ = finder.interpreter(folder)
        console.finish(_update(stored, interpreter, planned, doctor, dry_run=dry_run, guard=guard))


def _check(lock: Lock, folder: Path, finder: Finder, doctor: Doctor) -> Outcome:
    platform = platform_of(doctor.computer.host.system)
    doctor.reporter.environment(str(folder))
    interpreter = None if fresh.is_free(folder) else query(finder.find(folder).executable)
    with Installer(
        doctor.matrix, doctor.reporter, mirrors=doctor.mirrors, prefix=folder
    ) as installer:
        return differences(lock, platform, folder, interpreter, installer)


def _create(
    lock: Lock,
    folder: Path,
    planned: Outcome,
    doctor: Doctor,
    *,
    python: str | None,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    matrix = doctor.matrix
    reporter = doctor.reporter
    platform = platform_of(doctor.computer.host.system)
    reporter.environment(str(folder), *also_here(environments_in(Path())))
    base = named_python(python or lock.table.python)
    if minor(base.version) != lock.table.python:
        message = f"{lock.path} is for Python {lock.table.python}, not {base.version}"
        raise RequestError(message, "Leave out `--python`.")
    with Installer(matrix, reporter, mirrors=doctor.mirrors) as installer:
        resolved = into_a_new_one(lock, platform, planned, installer, dry_run=dry_run, guard=guard)
        if dry_run:
            changes = make_plan(resolved, matrix).changes
            return dataclasses.replace(planned, changes=changes).closing_with(NOTHING_CHANGED)
        base = base if base.path else pick(base.version, installed_pythons(matrix, reporter))
        return build(
            resolved, NewFolder(path=folder, python=base), installer, doctor, command="sync"
        )


def _update(
    lock: Lock,
    interpreter: Interpreter,
    planned: Outcome,
    doctor: Doctor,
    *,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    with (
        opened(interpreter, doctor.reporter, dry_run=dry_run) as interpreter,
        Installer(
            doctor.matrix, doctor.reporter, mirrors=doctor.mirrors, prefix=interpreter.prefix
        ) as installer,
    ):
        require_locked_python(interpreter, lock)
        environment = doctor.observe(interpreter, None)
        resolved = syncing(
            lock, environment, planned, installer, doctor, dry_run=dry_run, guard=guard
        )
        changed = carry_out(resolved, installer, doctor, command="sync", dry_run=dry_run)
    unchanged = dataclasses.replace(resolved.outcome, changes=())
    if dry_run:
        return changed or unchanged.closing_with(NOTHING_CHANGED)
    outcome = changed or completed(unchanged, doctor.examine(environment)).closing_with(
        f"It matches {lock.path} already."
    )
    return with_what_is_missing(outcome)
