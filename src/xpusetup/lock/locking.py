"""What `lock` wants: as `create` does, for a team's machines. It stores the resolution."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from pathlib import Path

from xpusetup.apps.checkouts import recognise
from xpusetup.apps.finder import LOCK, Finder
from xpusetup.apps.needs import project_requirements
from xpusetup.doctor.doctor import Doctor, Seen
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.request import read_requirements
from xpusetup.engine.resolve import resolve
from xpusetup.lock import requests
from xpusetup.lock.document import lock_changes, merge, read_lock, require_lock_name, write_lock
from xpusetup.lock.drift import signatures
from xpusetup.lock.entries import lock_entries
from xpusetup.lock.environments import from_their_origins, request_for
from xpusetup.lock.relock import (
    Kept,
    Recorded,
    differences,
    faults_of,
    files_stay,
    is_current,
    kept_of,
    logins_of,
    needs_resolving,
    same_channel,
    table_for,
)
from xpusetup.lock.warnings import lock_against_application
from xpusetup.model.lock import Lock
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.model.text import count, listing, unique
from xpusetup.requirements.pythons import project_python
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Choice
from xpusetup.stacks.target import for_a_team
from xpusetup.uv.installer import Installer
from xpusetup.uv.pythons import named_python


def update_lock(
    given: Request,
    path: Path | None,
    finder: Finder,
    installer: Installer,
    doctor: Doctor,
    *,
    without: Sequence[str],
    source: Path | None,
    upgrade: bool,
    upgrade_packages: Sequence[str],
    check: bool,
    dry_run: bool,
) -> Outcome:
    matrix = installer.matrix
    is_named, path = bool(path), path or finder.lock(to_write=True)
    if not (check or path.exists() or source or given.packages or given.files):
        project = finder.project()
        given, path = (
            _for_the_project(given, project, finder),
            path if is_named else project / LOCK,
        )
    require_lock_name(path)
    folder = path.absolute().parent
    old = read_lock(path) if check or path.exists() else None
    environment = doctor.observe(*finder.interpreter(source)) if source else None
    if environment:
        findings = doctor.examine(environment, seen=Seen()).findings or ()
        earlier = request_for(environment, findings, matrix)
    else:
        earlier = requests.from_here(old.table.request, folder) if old else Request()
    request = requests.extended(reduce(partial(requests.without, old=old), without, earlier), given)
    if environment:
        request = from_their_origins(request, given, environment, installer)
    requirements = read_requirements(request, installer.matrix, installer.mirrors)
    python = named_python(request.python).version if request.python else None
    recorded = requests.record(request, requirements, folder, python=python, old=old, matrix=matrix)

    upgrading = upgrade or upgrade_packages
    faults = list(faults_of(old, requirements, installer)) if old else []
    is_stale = bool(faults or not (old and is_current(old, recorded)))
    if old and check and (is_stale or not needs_resolving(installer)):
        return _compared(old, recorded, faults)
    lacks_a_login = old and logins_of(old.entries, old) != old.table.logins
    if old and not (is_stale or upgrading or lacks_a_login or needs_resolving(installer)):
        return _compared(old, recorded, ())
    chooser = Chooser(request, doctor.computer, installer)
    requirements = chooser.within_limits(requirements)
    afresh = upgrade or bool(source)
    kept = kept_of(old, matrix, upgrading=upgrade_packages, afresh=afresh)
    if old:
        requirements = requests.at_commits(requirements, kept.entries, old, folder)
    if old and kept.core and requirements.channel and same_channel(old, request):
        requirements = requirements.at_release(kept.core)
    target = chooser.target(python=python or kept.python)
    if not target.python:
        target = project_python(request.files, folder, requirements.pythons).applied_to(target)
    stacks = chooser.stacks(requirements, for_a_team(target))
    desired = DesiredState(
        stack=stacks, requirements=stacks.requirements, prefer=kept.pins, keep=kept.stack
    )
    resolved = resolve(desired, installer, chooser)
    choice, planned = resolved.choice, resolved.outcome
    assert choice and planned.stack

    keeps_its_files = old and not faults and files_stay(old.table, choice, recorded)
    known = kept if keeps_its_files else Kept()
    entries = merge(
        {
            platform: lock_entries(
                installer,
                resolution,
                platform,
                choice.python,
                known=known.shares.get(platform, {}),
                folder=folder,
            )
            for platform, resolution in resolved.resolutions.items()
        }
    )
    if old and check:
        moved = lock_changes(old.entries, entries)
        return _compared(
            old, recorded, [f"Your settings would change {each.name}" for each in moved]
        )
    recorded = dataclasses.replace(recorded, projects=signatures(entries, folder))
    indexes = [*(old.table.indexes.items() if old else ())]
    indexes += [(name, url.public) for name, url in installer.indexes.items()]
    table = table_for(choice, planned.stack, recorded, entries, matrix, indexes=indexes)
    table = dataclasses.replace(
        table,
        logins=logins_of(entries, old),
        build_settings={
            name: settings
            for each in resolved.resolutions.values()
            for name, settings in each.job.build_settings.items()
        },
        only_binary=tuple(sorted(requirements.sources.policy.only_binary)),
        no_binary=tuple(sorted(requirements.sources.policy.no_binary)),
    )
    new = Lock(path, table, entries)
    if not dry_run:
        write_lock(new)
    locked = [each.name for each in entries]
    planned = planned.also_finding(
        lock_against_application(path, locked, choice.python, finder.known, doctor)
    )
    changes = lock_changes(old.entries, entries) if old else None
    outcome = dataclasses.replace(planned, changes=changes, data={"lock": str(path)})
    return outcome.closing_with(*_closing(new, choice, dry_run=dry_run))


def _for_the_project(request: Request, folder: Path, finder: Finder) -> Request:
    """A first lock that names no requirement is for the project that it is made in."""
    checkout = recognise(folder, finder.known)
    packages, files = project_requirements(folder, checkout)
    if named := [*map(str, files), *packages]:
        finder.reporter.progress(f"Locking this project: {listing(named)}")
    else:
        finder.reporter.progress(
            "Found no requirements here, so only the stack is locked. `-r FILE` adds some."
        )
    return dataclasses.replace(request, packages=packages, files=files)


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
