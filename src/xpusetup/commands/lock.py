"""`lock`"""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.commands.lock_requests import (
    as_recorded,
    at_locked_commits,
    from_environment,
    merged,
    snapshot,
)
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes
from xpusetup.commands.steps.settling import Settled, settle
from xpusetup.installer.jobs import Python
from xpusetup.installer.pythons import named_python
from xpusetup.lockfile.document import SCHEMA, read_lock, require_lock_name, write_lock
from xpusetup.lockfile.entries import lock_entries
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock, LockTable
from xpusetup.model.matrix import IndexName, VersionText
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request, Target
from xpusetup.model.stack import Choice
from xpusetup.model.text import count, without_credentials
from xpusetup.model.versions import Platform, driver_build
from xpusetup.planning.locks import fingerprint, lock_changes, merge, share
from xpusetup.planning.summary import describe
from xpusetup.selection.support import windows_minimum
from xpusetup.selection.target import for_a_team

Shares = dict[Platform, dict[str, Entry]]


def lock(
    context: Context,
    given: Request,
    path: Path,
    without: Sequence[str],
    source: Path | None,
    upgrade: bool,
    upgrade_packages: Sequence[str],
    check: bool,
    dry_run: bool,
) -> Outcome:
    require_lock_name(path)
    old, folder = read_lock(path) if path.exists() or check else None, path.absolute().parent
    base = from_environment(context, source) if source else old and old.table.request
    request = merged(base or Request(), given, without, folder if old and not source else Path())
    wishes = read_wishes(context, request)
    recorded, lines = as_recorded(request, folder), snapshot(wishes, folder)
    same = bool(
        old
        and (old.table.request, old.table.requirements, old.table.fingerprint)
        == (recorded, lines, fingerprint(old.entries))
    )
    if old and (check or (same and not upgrade and not upgrade_packages)):
        return _compare(old, same, lines)

    moving = set(map(canonicalize_name, upgrade_packages))
    _require_locked(moving, old)
    kept = _kept(old, moving) if old and not upgrade and not source else {}
    if old:
        wishes = at_locked_commits(wishes, kept, old.table.requirements, folder)
    selection = find_stacks(context, wishes, _target(context, request, old))
    stack_stays = kept and not any(map(context.matrix.in_stack, moving))
    settled = settle(
        context,
        selection,
        lambda choice, platform: Python(choice.python, platform=platform),
        prefer=_pins(kept),
        first=old.table.stack if old and stack_stays else None,
    )
    choice = settled.choice
    known = kept if old and _files_hold(old.table, choice, lines) else {}
    entries = _entries(context, settled, known, folder)

    outcome = describe(selection, choice, context.indexes)
    assert outcome.stack
    table = LockTable(
        SCHEMA,
        context.matrix.header.revision,
        choice.stack.title,
        choice.stack.framework,
        VersionText(choice.python),
        choice.platforms,
        dataclasses.replace(recorded, gpus=recorded.gpus or outcome.stack.gpus),
        gpus=outcome.stack.gpus,
        drivers=_drivers(context, choice),
        untested=outcome.stack.untested,
        requirements=lines,
        fingerprint=fingerprint(entries),
        indexes=_indexes(context, old, entries),
    )
    if not dry_run:
        write_lock(Lock(path, table, entries))
    written = (
        f"{'Would write' if dry_run else 'Wrote'} {path} with {count(len(entries), 'package')}."
    )
    return dataclasses.replace(
        outcome,
        changes=lock_changes(old.entries, entries) if old else None,
        findings=(*(outcome.findings or ()), *settled.findings),
        closing=(
            written,
            *(
                f"Install it with `xpusetup sync`: plain uv and pip leave out {each.title}'s runtime link."
                for each in frameworks.linked(choice.stack.versions)
            ),
        ),
        data={"lock": str(path)},
    )


def _compare(old: Lock, same: bool, lines: tuple[str, ...]) -> Outcome:
    data = {"lock": str(old.path)}
    if same:
        return Outcome(changes=(), closing=(f"{old.path} is up to date.",), data=data)
    before = old.table.requirements
    steps = [f"Now required: {line}" for line in lines if line not in before]
    steps += [f"No longer required: {line}" for line in before if line not in lines]
    closing = (f"{old.path} no longer matches its requirements. Run `xpusetup lock`.",)
    return Outcome(
        status=1,
        steps=tuple(steps or ["The options differ, or its packages were edited"]),
        closing=closing,
        data=data,
    )


def _require_locked(packages: Collection[str], old: Lock | None) -> None:
    for name in set(packages) - {entry["name"] for entry in old.entries} if old else ():
        raise RequestError(f"`{name}` is not in the lock", f"To add it, use `--with {name}`.")


def _target(context: Context, request: Request, old: Lock | None) -> Target:
    locked = old.table.python if old else None
    python = named_python(request.python).version if request.python else locked
    return for_a_team(find_target(context, request, python=python))


def _kept(old: Lock, moving: Collection[str]) -> Shares:
    return {
        platform: {
            name: entry for name, entry in share(old, platform).items() if name not in moving
        }
        for platform in old.table.platforms
    }


def _pins(kept: Shares) -> dict[Platform, list[str]]:
    return {
        platform: [f"{name}=={e['version']}" for name, e in entries.items() if "version" in e]
        for platform, entries in kept.items()
    }


def _files_hold(old: LockTable, choice: Choice, lines: Collection[str]) -> bool:
    """A package that keeps its version keeps its files too, unless Python or an index changed."""
    indexes_moved = any(line.startswith("--") for line in {*lines} ^ {*old.requirements})
    return old.python == choice.python and not indexes_moved


def _entries(context: Context, settled: Settled, known: Shares, folder: Path) -> tuple[Entry, ...]:
    choice, shares = settled.choice, {}
    for on, resolution in settled.resolutions.items():
        shares[on] = lock_entries(
            context.installer, resolution, known.get(on, {}), on, choice.python, folder
        )
    return merge(shares)


def _indexes(context: Context, old: Lock | None, entries: Sequence[Entry]) -> dict[IndexName, str]:
    used = {entry.get("index") for entry in entries}
    named = [*(old.table.indexes.items() if old else ()), *context.indexes.items()]
    return {name: plain for name, url in named if (plain := without_credentials(url)) in used}


def _drivers(context: Context, choice: Choice) -> dict[Platform, VersionText]:
    needs: dict[Platform, str | None] = {
        "linux": max(
            (gpu.min_driver for gpu in choice.gpus if gpu.min_driver),
            key=driver_build,
            default=None,
        ),
        "windows": windows_minimum(choice.stack.core, context.matrix, choice.gpus),
    }
    return {
        on: VersionText(driver) for on, driver in needs.items() if driver and on in choice.platforms
    }
