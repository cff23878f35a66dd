"""What `lock` wants: as `create` does, for a team's machines. It stores the resolution."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.apps.finder import LOCK, Finder
from xpusetup.apps.needs import project_requirements
from xpusetup.doctor.doctor import Doctor, Seen
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.request import read_requirements
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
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
from xpusetup.model.lock import Entry, Lock
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request, Requirements
from xpusetup.model.text import count, listing, unique
from xpusetup.requirements.pythons import project_python
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Choice
from xpusetup.stacks.target import for_a_team
from xpusetup.uv.installer import Installer
from xpusetup.uv.pythons import named_python


@dataclass(frozen=True, kw_only=True)
class LockOptions:
    without: Sequence[str] = ()
    source: Path | None = None  # The environment to lock.
    upgrade: bool = False
    upgrade_packages: Sequence[str] = ()
    check: bool = False
    dry_run: bool = False


def update_lock(
    given: Request,
    path: Path | None,
    options: LockOptions,
    finder: Finder,
    installer: Installer,
    doctor: Doctor,
) -> Outcome:
    matrix, check = installer.matrix, options.check
    is_named, path = bool(path), path or finder.lock(to_write=True)
    if not (check or path.exists() or options.source or given.packages or given.files):
        project = finder.project()
        given = _for_the_project(given, project, finder)
        path = path if is_named else project / LOCK
    require_lock_name(path)
    folder = path.absolute().parent
    old = read_lock(path) if check or path.exists() else None
    request = _whole_request(given, old, options, finder, installer, doctor)
    requirements = read_requirements(request, matrix, installer.mirrors)
    python = named_python(request.python).version if request.python else None
    recorded = requests.record(request, requirements, folder, python=python, old=old, matrix=matrix)

    faults = list(faults_of(old, requirements, installer)) if old else []
    if old and not _needs_a_resolution(old, recorded, faults, options, installer):
        return _compared(old, recorded, faults)
    afresh = options.upgrade or bool(options.source)
    kept = kept_of(old, matrix, upgrading=options.upgrade_packages, afresh=afresh)
    chooser = Chooser(request, doctor.computer, installer)
    desired = _desired(requirements, old, kept, chooser, folder, python=python)
    resolved = resolve(desired, installer, chooser)
    choice = resolved.choice
    assert choice
    keeps_its_files = old and not faults and files_stay(old.table, choice, recorded)
    entries = _entries(resolved, kept if keeps_its_files else Kept(), installer, folder)
    changes = lock_changes(old.entries, entries) if old else None
    if old and check:
        return _compared(
            old, recorded, [f"Your settings would change {each.name}" for each in changes or ()]
        )

    recorded = dataclasses.replace(recorded, projects=signatures(entries, folder))
    new = Lock(path, table_for(resolved, recorded, entries, old, installer), entries)
    if not options.dry_run:
        write_lock(new)
    locked = [each.name for each in entries]
    warnings = lock_against_application(path, locked, choice.python, finder, doctor)
    outcome = dataclasses.replace(resolved.outcome, changes=changes, data={"lock": str(path)})
    return outcome.also_finding(warnings).closing_with(
        *_closing(new, choice, dry_run=options.dry_run)
    )


def _whole_request(
    given: Request,
    old: Lock | None,
    options: LockOptions,
    finder: Finder,
    installer: Installer,
    doctor: Doctor,
) -> Request:
    """This run's options, on top of what the old lock records or the environment holds."""
    environment = (
        doctor.observe(finder.interpreter(options.source)[0], None) if options.source else None
    )
    request = Request()
    if environment:
        findings = doctor.examine(environment, seen=Seen()).findings or ()
        request = request_for(environment, findings, installer.matrix)
    elif old:
        request = requests.from_here(old.table.request, old.path.absolute().parent)
    for name in options.without:
        request = requests.without(request, name, old=old)
    request = requests.extended(request, given)
    return from_their_origins(request, given, environment, installer) if environment else request


def _needs_a_resolution(
    old: Lock, recorded: Recorded, faults: Sequence[str], options: LockOptions, installer: Installer
) -> bool:
    is_stale = bool(faults) or not is_current(old, recorded)
    if options.check:
        return not is_stale and needs_resolving(installer)
    upgrading = options.upgrade or bool(options.upgrade_packages)
    lacks_a_login = logins_of(old.entries, old) != old.table.logins
    return is_stale or upgrading or lacks_a_login or needs_resolving(installer)


def _desired(
    requirements: Requirements,
    old: Lock | None,
    kept: Kept,
    chooser: Chooser,
    folder: Path,
    *,
    python: str | None,
) -> DesiredState:
    request, requirements = chooser.request, chooser.within_limits(requirements)
    if old:
        requirements = requests.at_commits(requirements, kept.entries, old, folder)
    if old and kept.core and requirements.channel and same_channel(old, request):
        requirements = requirements.at_release(kept.core)
    target = chooser.target(python=python or kept.python)
    if not target.python:
        target = project_python(request.files, folder, requirements.pythons).applied_to(target)
    stacks = chooser.stacks(requirements, for_a_team(target))
    return DesiredState(
        stack=stacks, requirements=stacks.requirements, prefer=kept.pins, keep=kept.stack
    )


def _entries(
    resolved: Resolved, kept: Kept, installer: Installer, folder: Path
) -> tuple[Entry, ...]:
    assert resolved.choice
    shares, python = {}, resolved.choice.python
    for platform, resolution in resolved.resolutions.items():
        known = kept.shares.get(platform, {})
        shares[platform] = lock_entries(
            installer, resolution, platform, python, known=known, folder=folder
        )
    return merge(shares)


def _for_the_project(request: Request, folder: Path, finder: Finder) -> Request:
    """A first lock that names no requirement is for the project that it is made in."""
    checkout = finder.application_in(folder)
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
