"""`lock`"""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.checkouts import recognise
from xpusetup.applications.local import build_settings
from xpusetup.applications.needs import project_requirements
from xpusetup.applications.pythons import project_python
from xpusetup.commands.context import Context
from xpusetup.commands.steps.applications import lock_against_application
from xpusetup.commands.steps.checking import Seen, examine, observe_environment
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes, within_limits
from xpusetup.commands.steps.finding import (
    LOCK,
    find_interpreter,
    find_lock,
    find_project,
    follow_pip_settings,
)
from xpusetup.commands.steps.relocking import faults_of, logins_of, needs_resolving
from xpusetup.commands.steps.settling import Settled, settle
from xpusetup.commands.steps.wheels import on_a_python_that_resolves, with_wheels
from xpusetup.installer.jobs import Python
from xpusetup.installer.pythons import named_python
from xpusetup.lockfile import requests
from xpusetup.lockfile.document import read_lock, require_lock_name, write_lock
from xpusetup.lockfile.entries import lock_entries
from xpusetup.lockfile.projects import signatures
from xpusetup.model.lock import Entry, Lock
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request, Wishes
from xpusetup.model.stack import Choice
from xpusetup.model.text import count, listing, unique
from xpusetup.model.versions import Platform
from xpusetup.planning.locks import lock_changes, merge
from xpusetup.planning.relock import (
    Kept,
    Recorded,
    differences,
    files_stay,
    is_current,
    kept_of,
    request_for,
    same_channel,
    table_for,
)
from xpusetup.planning.summary import describe
from xpusetup.selection.target import for_a_team


def lock(
    context: Context,
    given: Request,
    path: Path | None,
    *,
    without: Sequence[str],
    source: Path | None,
    upgrade: bool,
    upgrade_packages: Sequence[str],
    check: bool,
    dry_run: bool,
) -> Outcome:
    follow_pip_settings(context, source)
    is_named, path = bool(path), path or find_lock(context, to_write=True)
    if not (check or path.exists() or source or given.packages or given.files):
        project = find_project(context)
        given, path = (
            _for_the_project(context, given, project),
            path if is_named else project / LOCK,
        )
    require_lock_name(path)
    folder = path.absolute().parent
    old = read_lock(path) if check or path.exists() else None
    earlier = _earlier_request(context, old, source, folder)
    request = requests.extended(reduce(partial(requests.without, old=old), without, earlier), given)
    wishes = read_wishes(context, request)
    python = named_python(request.python).version if request.python else None
    recorded = requests.record(
        request, wishes, folder, python=python, old=old, matrix=context.matrix
    )

    upgrading = upgrade or upgrade_packages
    faults = list(faults_of(context, old, wishes)) if old else []
    is_stale = bool(faults or not (old and is_current(old, recorded)))
    if old and check and (is_stale or not needs_resolving(context)):
        return _compared(old, recorded, faults)
    lacks_a_login = old and logins_of(old.entries, old) != old.table.logins
    if old and not (is_stale or upgrading or lacks_a_login or needs_resolving(context)):
        return _compared(old, recorded, ())
    wishes = within_limits(context, wishes)
    afresh = upgrade or bool(source)
    kept = kept_of(old, context.matrix, upgrading=upgrade_packages, afresh=afresh)
    if old:
        wishes = requests.at_commits(wishes, kept.entries, old, folder)
    if old and kept.core and wishes.channel and same_channel(old, request):
        wishes = wishes.at_release(kept.core)
    target = find_target(context, request, python=python or kept.python)
    if not target.python:
        target = project_python(request.files, folder, wishes.pythons).applied_to(target)
    selection = find_stacks(context, wishes, for_a_team(target))
    selection = with_wheels(context, selection, for_a_lock=True)
    settling = partial(settle, context, python_for=_python_for, prefer=kept.pins, keep=kept.stack)
    selection, settled = on_a_python_that_resolves(selection, settling)
    planned = describe(selection, settled.choice, context.indexes)
    planned = planned.also_finding(settled.findings)

    keeps_its_files = old and not faults and files_stay(old.table, settled.choice, recorded)
    known = kept if keeps_its_files else Kept()
    entries = _entries(context, settled, known, folder)
    if old and check:
        moved = lock_changes(old.entries, entries)
        return _compared(
            old, recorded, [f"Your settings would change {each.name}" for each in moved]
        )
    recorded = dataclasses.replace(recorded, projects=signatures(entries, folder))
    indexes = [*(old.table.indexes.items() if old else ())]
    indexes += [(name, url.public) for name, url in context.indexes.items()]
    assert planned.stack
    table = table_for(
        settled.choice, planned.stack, recorded, entries, context.matrix, indexes=indexes
    )
    table = dataclasses.replace(
        table,
        logins=logins_of(entries, old),
        build_settings=_build_settings(settled, wishes),
        only_binary=tuple(sorted(wishes.sources.policy.only_binary)),
        no_binary=tuple(sorted(wishes.sources.policy.no_binary)),
    )
    new = Lock(path, table, entries)
    if not dry_run:
        write_lock(new)
    locked = [each.name for each in entries]
    planned = planned.also_finding(
        lock_against_application(context, path, locked, settled.choice.python)
    )
    changes = lock_changes(old.entries, entries) if old else None
    outcome = dataclasses.replace(planned, changes=changes, data={"lock": str(path)})
    return outcome.closing_with(*_closing(new, settled.choice, dry_run=dry_run))


def _earlier_request(
    context: Context, old: Lock | None, source: Path | None, folder: Path
) -> Request:
    """What this run's options add to: an environment's packages, or the old lock's request."""
    if not source:
        return requests.from_here(old.table.request, folder) if old else Request()
    environment = observe_environment(context, find_interpreter(context, source))
    findings = examine(context, environment, seen=Seen()).findings or ()
    return request_for(environment, findings, context.matrix)


def _for_the_project(context: Context, request: Request, folder: Path) -> Request:
    """A first lock that names no requirement is for the project that it is made in."""
    checkout = recognise(folder, context.known_applications)
    packages, files = project_requirements(folder, checkout)
    if named := [*map(str, files), *packages]:
        context.reporter.progress(f"Locking this project: {listing(named)}")
    else:
        context.reporter.progress(
            "Found no requirements here, so only the stack is locked. `-r FILE` adds some."
        )
    return dataclasses.replace(request, packages=packages, files=files)


def _build_settings(settled: Settled, wishes: Wishes) -> dict[str, tuple[str, ...]]:
    settings: dict[str, tuple[str, ...]] = {}
    for resolution in settled.resolutions.values():
        settings |= resolution.job.build_settings
        settings |= build_settings(wishes.others, resolution.packages)
    return settings


def _compared(old: Lock, recorded: Recorded, faults: Sequence[str]) -> Outcome:
    data = {"lock": str(old.path)}
    if is_current(old, recorded) and not faults:
        return Outcome(changes=(), data=data).closing_with(f"{old.path} is up to date.")
    outcome = Outcome(status=1, steps=differences(old, recorded, unique(faults)), data=data)
    return outcome.closing_with(
        f"{old.path} no longer matches its requirements. Run `xpusetup lock`."
    )


def _closing(new: Lock, choice: Choice, *, dry_run: bool) -> Iterator[str]:
    verb = "Would write" if dry_run else "Wrote"
    yield f"{verb} {new.path} with {count(len(new.entries), 'package')}."
    if unhashed := unique(each.name for each in new.entries if each.directory or each.vcs):
        yield f"Plain pip installs it only with `--no-require-hashes`, because of {listing(unhashed)}."
    wheels = [(each.name, wheel.path or "") for each in new.entries for wheel in each.wheels or ()]
    if outside := unique(name for name, path in wheels if path.startswith("../")):
        yield f"It takes {listing(outside)} from outside its folder, where other machines need the same files."
    for framework in frameworks.linked(choice.stack.versions):
        left_out = f"plain uv and pip leave out {framework.title}'s runtime link"
        yield f"Install it with `xpusetup sync`: {left_out}."


def _python_for(choice: Choice, platform: Platform) -> Python:
    return Python(choice.python, platform=platform)


def _entries(context: Context, settled: Settled, kept: Kept, folder: Path) -> tuple[Entry, ...]:
    shares = {}
    for platform, resolution in settled.resolutions.items():
        shares[platform] = lock_entries(
            context.installer,
            resolution,
            platform,
            settled.choice.python,
            known=kept.shares.get(platform, {}),
            folder=folder,
        )
    return merge(shares)
