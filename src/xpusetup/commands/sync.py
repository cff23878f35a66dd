"""`sync`"""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.commands.steps.applications import lock_against_application
from xpusetup.commands.steps.building import build
from xpusetup.commands.steps.changing import carry_out, fitted, with_plan
from xpusetup.commands.steps.checking import examine, observe_environment
from xpusetup.commands.steps.finding import also_here, find_interpreter
from xpusetup.commands.steps.opening import opened, require_changeable
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.locks import machine_against_lock
from xpusetup.diagnosis.verdict import completed
from xpusetup.environment.files import shared_files
from xpusetup.environment.search import environments_in
from xpusetup.installer.jobs import Job
from xpusetup.installer.lending import Loan
from xpusetup.installer.pythons import installed_pythons, named_python, pick
from xpusetup.lockfile.document import read_lock, render
from xpusetup.lockfile.locating import located, remote_files
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import Entry, Lock, direct_of, version_of
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.plan import Package
from xpusetup.model.versions import minor, platform_of
from xpusetup.planning.locks import share
from xpusetup.planning.sync import drift, require_locked_python, sync_plan
from xpusetup.transaction import fresh


def sync(
    context: Context,
    folder: Path,
    lock_path: Path,
    *,
    python: str | None,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    lock = read_lock(lock_path)
    entries = share(lock, platform_of(context.host.system))
    warnings = tuple(machine_against_lock(context.adapters, lock.table, context.matrix))
    warnings += tuple(lock_against_application(context, entries, lock.table.python))
    planned = Outcome(environment=str(folder), stack=lock.table.summary, findings=warnings)
    if not fresh.is_free(folder):
        return _update(context, folder, lock, entries, planned, dry_run=dry_run, guard=guard)

    context.reporter.environment(str(folder), *also_here(environments_in(Path())))
    base = named_python(python or lock.table.python)
    if minor(base.version) != lock.table.python:
        message = f"{lock.path} is for Python {lock.table.python}, not {base.version}"
        raise RequestError(message, "Leave out `--python`.")
    if dry_run:
        changes = drift(entries, [], context.matrix)
        return dataclasses.replace(planned, changes=changes).closing_with(NOTHING_CHANGED)
    if not base.path:
        base = pick(base.version, installed_pythons(context.matrix, context.reporter))
    install = partial(_install, context, lock, list(entries.values()))
    return build(
        context, folder, planned, command="sync", python=base, install=install, guard=guard
    )


def _update(
    context: Context,
    folder: Path,
    lock: Lock,
    entries: Mapping[str, Entry],
    planned: Outcome,
    *,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    with opened(context, find_interpreter(context, folder), dry_run=dry_run) as interpreter:
        require_locked_python(interpreter, lock)
        environment = observe_environment(context, interpreter)
        require_changeable(context, environment)
        if interpreter.prefix.resolve() == Path(sys.prefix).resolve():
            message = "xpusetup runs from this environment, and would remove itself"
            raise RequestError(message, "Install it elsewhere, with `uv tool install`.")
        known = diagnose(environment, context.host, None, context.matrix)

        inventory = environment.inventory
        unlocked = {each.name for each in inventory.own if not each.placeholder} - entries.keys()
        overlapping = shared_files(inventory.own, involving=unlocked)
        plan = sync_plan(entries, inventory, known, context.matrix, overlapping=overlapping)
        fit = partial(fitted, context, environment, guard=guard)
        proposal = with_plan(context, planned, fit(plan), environment)
        if dry_run:
            return proposal.closing_with(NOTHING_CHANGED)
        if not fit(plan):
            outcome = completed(proposal, examine(context, environment))
            return outcome.closing_with(f"It matches {lock.path} already.")

        wanted = [entries[package.name] for package in plan.install]
        install = partial(_install, context, lock, wanted, interpreter)
        return carry_out(
            context,
            environment,
            plan,
            planned,
            command="sync",
            install=install,
            fit=fit,
            known=known,
        )


def _install(
    context: Context,
    lock: Lock,
    entries: Sequence[Entry],
    interpreter: Interpreter,
    stage: Path | None = None,
) -> None:
    installer = context.installer
    placed = located(installer, lock, entries, context.mirrors)
    direct = {str(entry.name): source for entry in placed if (source := direct_of(entry))}
    job = Job(
        sources=installer.sources(),
        pylock=render(lock.table, placed),
        direct=direct,
        packages=tuple(Package(name=entry.name, version=version_of(entry)) for entry in placed),
        asked=tuple(entry.name for entry in placed),
    )
    if not all(entry.wheels for entry in placed):
        job = _for_builds(context, job, lock, interpreter)
    installer.install(job, interpreter, prefix=stage, files=remote_files(placed))


def _for_builds(context: Context, job: Job, lock: Lock, interpreter: Interpreter) -> Job:
    """The job, with the lock's core for the packages that are built with it."""
    entries = share(lock, interpreter.platform)
    loan = Loan.of({name: version_of(entry) for name, entry in entries.items()})
    if not loan.version:
        return job
    if frameworks.DEFAULT.name not in job.asked:
        return dataclasses.replace(job, loan=loan.from_lender(interpreter))
    wheels = [entry for entry in entries.values() if entry.wheels]
    placed = located(context.installer, lock, wheels, context.mirrors)
    core_job = Job(sources=job.sources, pylock=render(lock.table, placed))
    return dataclasses.replace(job, loan=loan, core_job=core_job)
