"""What `sync` wants: the resolution that a lock has stored, so there is nothing to resolve."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path

from xpusetup.apps.finder import holds_xpusetup
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.resolver import Resolved
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import shared_files
from xpusetup.environment.modules import missing_modules, module_files
from xpusetup.lock.document import share
from xpusetup.lock.drift import (
    Projects,
    drift,
    installed_projects,
    reasons_to_change,
    require_locked_python,
    unmet_by_the_lock,
)
from xpusetup.lock.locating import job_for, require_allowed
from xpusetup.lock.same_files import Compared, compare_files, package_of
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.lock import Entry, Lock
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import RequirementLine
from xpusetup.model.versions import Platform
from xpusetup.requirements.lines import parse_line
from xpusetup.transaction import journal
from xpusetup.transaction.managed.files import runtime_links
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job, Resolution


def into_a_new_one(
    lock: Lock,
    platform: Platform,
    planned: Outcome,
    installer: Installer,
    *,
    dry_run: bool,
    guard: bool | None,
) -> Resolved:
    entries = list(share(lock, platform).values())
    require_allowed(lock, entries, platform, installer)
    job = Job() if dry_run else job_for(lock, entries, platform, installer)
    resolution = Resolution(job=job, packages=tuple(package_of(each, lock) for each in entries))
    desired = DesiredState(manifest=Manifest(lines=tuple(_requirements(lock))), guard=guard)
    return Resolved(desired=desired, resolutions={platform: resolution}, outcome=planned)


def syncing(
    lock: Lock,
    environment: Environment,
    planned: Outcome,
    installer: Installer,
    doctor: Doctor,
    *,
    dry_run: bool,
    guard: bool | None,
) -> Resolved:
    interpreter, inventory, matrix = environment.interpreter, environment.inventory, doctor.matrix
    require_changeable(environment, doctor.computer)
    if holds_xpusetup(interpreter.prefix):
        message = "xpusetup runs from this environment, and would remove itself"
        raise RequestError(message, "Install it elsewhere, with `uv tool install`.")
    platform, known = interpreter.platform, doctor.diagnose(environment)
    entries, manifest = share(lock, platform), read_manifest(environment, matrix)
    projects, compared = _looked_at(lock, entries, environment, manifest, installer)
    for name in sorted(projects.own):
        doctor.reporter.progress(f"Keeping {name}, which you have installed as an editable")
    unlocked = {each.name for each in inventory.own if not each.placeholder} - entries.keys()
    overlapping = shared_files(inventory.own, involving=unlocked)
    reasons = reasons_to_change(
        entries, inventory, known, matrix, projects=projects, overlapping=overlapping
    )

    wanted = [entries[name] for name in sorted(reasons.keys() & entries.keys())]
    if wanted:
        require_allowed(lock, wanted, platform, installer)
    job = (
        Job() if dry_run or not wanted else job_for(lock, wanted, platform, installer, interpreter)
    )
    resolution = Resolution(
        job=job,
        packages=tuple(package_of(entry, lock) for entry in wanted),
        remove={name: why for name, why in reasons.items() if name not in entries},
        reasons=reasons,
    )
    manifest = dataclasses.replace(
        manifest, lines=tuple(_requirements(lock)), origins={**manifest.origins, **compared.origins}
    )
    desired = DesiredState(environment=environment, known=known, manifest=manifest, guard=guard)
    outcome = planned.also_finding(
        [*unmet_by_the_lock(entries, inventory, projects), *compared.findings]
    )
    return Resolved(desired=desired, resolutions={platform: resolution}, outcome=outcome)


def differences(
    lock: Lock,
    platform: Platform,
    folder: Path,
    interpreter: Interpreter | None,
    installer: Installer,
) -> Outcome:
    """For `sync --check`. `interpreter` is None where the folder holds no environment."""
    entries, matrix = share(lock, platform), installer.matrix
    outcome, steps = Outcome(environment=str(folder)), ["The environment does not exist"]
    inventory, projects = Inventory(platform=platform, python=lock.table.python), Projects()
    if interpreter:
        require_locked_python(interpreter, lock)
        inventory = take_inventory(interpreter, {})
        environment = Environment(interpreter=interpreter, inventory=inventory)
        manifest = read_manifest(environment, matrix)
        projects, compared = _looked_at(lock, entries, environment, manifest, installer)
        gone = [
            each.name
            for each in inventory.own
            if each.info and any(missing_modules(each, module_files(each)))
        ]
        stale = dict.fromkeys(gone, "files-damaged") | dict(projects.stale)
        projects = dataclasses.replace(projects, stale=stale)
        outcome = outcome.also_finding(compared.findings) if compared.unknown else outcome
        steps = list(runtime_links(interpreter, entries).steps)
        steps += ["A change was cut off"] if journal.unfinished(interpreter.root) else []
    changes = drift(entries, inventory.own, projects, matrix)
    outcome = dataclasses.replace(outcome, changes=changes, steps=tuple(steps))
    if changes or steps:
        differs = f"It differs from {lock.path}. Run `xpusetup sync`."
        return dataclasses.replace(outcome, status=1).closing_with(differs)
    return outcome.closing_with(f"It matches {lock.path}.")


def _looked_at(
    lock: Lock,
    entries: Mapping[str, Entry],
    environment: Environment,
    manifest: Manifest,
    installer: Installer,
) -> tuple[Projects, Compared]:
    installed = environment.inventory.own
    projects = installed_projects(lock, entries, installed, environment.interpreter.prefix)
    compared = compare_files(lock, entries, installed, manifest, installer)
    return dataclasses.replace(projects, stale={**projects.stale, **compared.differing}), compared


def _requirements(lock: Lock) -> Iterator[RequirementLine]:
    """Those of its request that name a package of an index."""
    for text in lock.table.requirements:
        stated = text.removeprefix("-c ").partition(" -C ")[0]
        with contextlib.suppress(RequestError):  # Such as an option.
            line = parse_line(stated, place=str(lock.path), constraint=text.startswith("-c "))
            if line.is_for_an_index:
                settings = lock.table.build_settings.get(line.name, ())
                yield dataclasses.replace(line, build_settings=settings)
