"""`sync`"""

import dataclasses
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.applications import lock_against_application
from xpusetup.commands.steps.building import build
from xpusetup.commands.steps.changing import carry_out, fitted, with_plan
from xpusetup.commands.steps.checking import examine, observe_environment
from xpusetup.commands.steps.finding import also_here, find_for_a_lock, find_interpreter, find_lock
from xpusetup.commands.steps.from_a_lock import install_entries, require_allowed
from xpusetup.commands.steps.opening import opened, require_changeable
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.locks import machine_against_lock
from xpusetup.diagnosis.verdict import completed, with_what_is_missing
from xpusetup.environment.files import shared_files
from xpusetup.environment.search import environments_in
from xpusetup.installer.pythons import installed_pythons, named_python, pick
from xpusetup.lockfile.document import read_lock
from xpusetup.lockfile.projects import installed_projects
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock, version_of
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.versions import minor, platform_of
from xpusetup.planning.locks import share
from xpusetup.planning.sync import (
    Projects,
    drift,
    require_locked_python,
    sync_plan,
    unmet_by_the_lock,
)
from xpusetup.transaction import fresh


def sync(
    context: Context,
    path: Path | None,
    lock_path: Path | None,
    *,
    python: str | None,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    lock = read_lock(lock_path or find_lock(context))
    folder = path or find_for_a_lock(context, lock.path, to_change=not dry_run)
    entries = share(lock, platform_of(context.host.system))
    warnings = tuple(machine_against_lock(context.adapters, lock.table, context.matrix))
    warnings += tuple(lock_against_application(context, lock.path, entries, lock.table.python))
    planned = Outcome(environment=str(folder), stack=lock.table.summary, findings=warnings)
    if not fresh.is_free(folder):
        return _update(context, folder, lock, entries, planned, dry_run=dry_run, guard=guard)

    context.reporter.environment(str(folder), *also_here(environments_in(Path())))
    base = named_python(python or lock.table.python)
    if minor(base.version) != lock.table.python:
        message = f"{lock.path} is for Python {lock.table.python}, not {base.version}"
        raise RequestError(message, "Leave out `--python`.")
    require_allowed(context, lock, entries.values())
    if dry_run:
        changes = drift(entries, [], Projects(), context.matrix)
        return dataclasses.replace(planned, changes=changes).closing_with(NOTHING_CHANGED)
    if not base.path:
        base = pick(base.version, installed_pythons(context.matrix, context.reporter))
    install = partial(install_entries, context, lock, list(entries.values()))
    versions = {name: version_of(entry) for name, entry in entries.items()}
    return build(
        context,
        folder,
        planned,
        command="sync",
        python=base,
        packages=versions,
        install=install,
        guard=guard,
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
        projects = installed_projects(lock, entries, inventory.own, interpreter.prefix)
        for name in sorted(projects.own):
            context.reporter.progress(f"Keeping {name}, which you have installed as an editable")
        planned = planned.also_finding(unmet_by_the_lock(entries, inventory, projects))
        plan = sync_plan(
            entries, inventory, known, context.matrix, projects=projects, overlapping=overlapping
        )
        wanted = [entries[package.name] for package in plan.install]
        if wanted:
            require_allowed(context, lock, wanted)
        fit = partial(fitted, context, environment, guard=guard)
        proposal = with_plan(context, planned, fit(plan), environment)
        if dry_run:
            return proposal.closing_with(NOTHING_CHANGED)
        if not fit(plan):
            outcome = completed(proposal, examine(context, environment))
            return with_what_is_missing(outcome.closing_with(f"It matches {lock.path} already."))

        install = partial(install_entries, context, lock, wanted, interpreter)
        outcome = carry_out(
            context,
            environment,
            plan,
            planned,
            command="sync",
            install=install,
            fit=fit,
            known=known,
        )
        return with_what_is_missing(outcome)
