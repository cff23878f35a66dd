"""`sync`"""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.building import build
from xpusetup.commands.steps.changing import carry_out, opened, require_changeable, with_plan
from xpusetup.commands.steps.checking import after, examine
from xpusetup.commands.steps.fitting import fittings_for
from xpusetup.commands.sync_check import suited
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.diagnosis.locks import machine_against_lock
from xpusetup.environment.observe import observe
from xpusetup.installer.pythons import look_for_pythons, named_python, pick
from xpusetup.installer.uv import Job
from xpusetup.lockfile.document import read_lock, render
from xpusetup.lockfile.entries import located, remote_files
from xpusetup.model.environment import Interpreter, Inventory
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock
from xpusetup.model.outcome import Outcome, StackSummary
from xpusetup.model.plan import Package
from xpusetup.model.versions import minor, platform_of
from xpusetup.planning.changes import package_plan
from xpusetup.planning.locks import drift, share
from xpusetup.transaction import fresh

_REINSTALL = ("files-damaged", "duplicate-install", "triton-conflict")


def sync(
    context: Context,
    folder: Path,
    lock_path: Path,
    python: str | None,
    dry_run: bool,
    guarded: bool,
) -> Outcome:
    lock = read_lock(lock_path)
    table, platform = lock.table, platform_of(context.host.system)
    entries = share(lock, platform)
    summary = StackSummary(
        table.stack,
        table.framework,
        table.python,
        table.platforms,
        table.gpus,
        table.matrix,
        untested=table.untested,
    )
    warnings = tuple(machine_against_lock(context.adapters, table, context.matrix))
    planned = Outcome(environment=str(folder), stack=summary, findings=warnings)
    if fresh.is_free(folder):
        return _build(context, folder, lock, entries, python, dry_run, guarded, planned)
    return _update(context, folder, lock, entries, dry_run, guarded, planned)


def _build(
    context: Context,
    folder: Path,
    lock: Lock,
    entries: dict[str, Entry],
    python: str | None,
    dry_run: bool,
    guarded: bool,
    planned: Outcome,
) -> Outcome:

    context.reporter.environment(str(folder))
    base = named_python(python or lock.table.python)
    if minor(base.version) != lock.table.python:
        raise RequestError(
            f"{lock.path} is for Python {lock.table.python}, not {base.version}",
            "Leave out `--python`.",
        )
    if dry_run:
        changes = drift(entries, Inventory("linux", lock.table.python), context.matrix)
        return dataclasses.replace(planned, changes=changes, closing=("Nothing was changed.",))
    base = (
        base
        if base.path
        else pick(base.version, look_for_pythons(context.reporter)(context.matrix))
    )
    return build(
        context,
        folder,
        "sync",
        base,
        lambda new: _install(context, lock, [*entries.values()], new),
        guarded,
        planned,
    )


def _update(
    context: Context,
    folder: Path,
    lock: Lock,
    entries: dict[str, Entry],
    dry_run: bool,
    guarded: bool,
    planned: Outcome,
) -> Outcome:

    with opened(context, folder, dry_run) as python:
        environment = observe(suited(python, lock), context.host, context.matrix)
        require_changeable(context, environment)
        if python.prefix.resolve() == Path(sys.prefix).resolve():
            raise RequestError(
                "xpusetup runs from this environment, and would remove itself",
                "Install it elsewhere, with `uv tool install`.",
            )
        inventory = environment.inventory
        known = diagnose(environment, context.host, None, context.matrix)
        broken = {n: f.id for f in known if f.id in _REINSTALL for n in f.packages if n in entries}
        differing = {
            change.name for change in drift(entries, inventory, context.matrix)
        } | broken.keys()
        wanted = [entries[name] for name in sorted(differing) if name in entries]
        packages = [Package(entry["name"], entry.get("version"), entry["name"]) for entry in wanted]
        plan = package_plan(packages, differing - entries.keys(), inventory, broken)
        plan = dataclasses.replace(
            plan, fittings=fittings_for(context, python, inventory, plan.changes, guarded)
        )
        planned = with_plan(context, planned, plan, environment)
        if dry_run:
            return dataclasses.replace(planned, closing=("Nothing was changed.",))
        if not plan:
            outcome = after(planned, examine(context, environment))
            return dataclasses.replace(outcome, closing=(f"It matches {lock.path} already.",))
        return carry_out(
            context,
            environment,
            known,
            plan,
            "sync",
            lambda stage: _install(context, lock, wanted, python, stage),
            planned,
        )


def _install(
    context: Context,
    lock: Lock,
    entries: Sequence[Entry],
    python: Interpreter,
    stage: Path | None = None,
) -> None:

    installer = context.installer
    placed = located(installer, lock, entries, context.mirrors)

    installer.install(
        Job(sources=installer.sources(), pylock=render(lock.table, placed)),
        python,
        stage,
        remote_files(placed),
    )
