"""Fill a folder with the wheels of a lock, for one platform."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from xpusetup import frameworks
from xpusetup.diagnosis.locks import driver_against_lock
from xpusetup.installer.forecast import forecast, total
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job
from xpusetup.installer.pythons import installed_pythons, pick
from xpusetup.lockfile.building import built
from xpusetup.lockfile.bundle import (
    PIP_COMMAND,
    begin_bundle,
    fetch_file,
    finish_bundle,
    holds,
    require_bundle_folder,
)
from xpusetup.lockfile.jobs import for_builds
from xpusetup.lockfile.locating import located, remote_files
from xpusetup.model.lock import Entry, Lock, filename
from xpusetup.model.machine import Host
from xpusetup.model.outcome import Outcome
from xpusetup.model.sources import Sources
from xpusetup.model.text import Command, Shell, count, listing, quote, size
from xpusetup.model.versions import SYSTEM_NAMES, Platform, System, platform_of
from xpusetup.planning.bundles import bundle_entries, bundle_platform, require_suitable, wheel_of
from xpusetup.planning.objections import require_buildable


def fill_bundle(
    lock: Lock,
    folder: Path,
    host: Host,
    installer: Installer,
    *,
    system: System | None,
    driver: str | None,
    dry_run: bool,
) -> Outcome:
    platform = bundle_platform(lock.table, host, system)
    entries, unbuilt = bundle_entries(lock, platform)
    require_bundle_folder(folder, lock)
    if unbuilt:
        require_buildable(unbuilt, installer.settings.sources.policy, lock.path)
    with installer.reporter.working(f"Checking what {folder} holds"):
        missing = [entry for entry in entries if not holds(folder, wheel_of(entry))]
    warnings = driver_against_lock(driver, lock.table, installer.matrix) if driver else None
    outcome = Outcome(findings=None if warnings is None else tuple(warnings))
    if dry_run:
        building = f", and build {listing(each.name for each in unbuilt)}" if unbuilt else ""
        would = f"Would fetch {count(len(missing), 'wheel')} into {folder}{building}."
        return dataclasses.replace(outcome, data=_data(folder, entries)).closing_with(would)

    own_wheels = _built(lock, unbuilt, platform_of(host.system), installer)
    require_suitable(own_wheels, platform, lock.table.python)
    entries = sorted([*entries, *own_wheels], key=lambda entry: entry.name)
    begin_bundle(folder, entries)
    _fetch(lock, [*missing, *own_wheels], folder, installer)
    finish_bundle(folder, lock, entries, platform)

    outcome = dataclasses.replace(outcome, data=_data(folder, entries))
    files = [filename(wheel_of(entry)) for entry in entries]
    held = sum((folder / name).stat().st_size for name in files)
    wheels = f"{count(len(files), 'wheel')} ({size(held)})"
    shell: Shell = "powershell" if platform == "windows" else "posix"
    bundled_lock = quote(f"{folder.name}/pylock.toml", shell)
    closing = [
        f"{folder} holds {wheels} for {SYSTEM_NAMES[platform]} and Python {lock.table.python}.",
        "Copy it to the other machine, and run there:",
        Command(f"  xpusetup sync --lock {bundled_lock}"),
        "Or, inside the folder, with only Python:",
        Command(f"  python -m {PIP_COMMAND}"),
    ]
    if copies := [entry.name for entry in unbuilt if entry.directory]:
        closing.append(f"It holds {listing(copies)} as of now. After an edit, run this again.")
    for framework in frameworks.linked([entry.name for entry in entries]):
        closing.append(
            f"pip leaves out {framework.title}'s runtime link, which `xpusetup sync` makes."
        )
    return outcome.closing_with(*closing)


def _data(folder: Path, entries: Sequence[Entry]) -> dict[str, object]:
    return {"bundle": str(folder), "files": [filename(wheel_of(entry)) for entry in entries]}


def _built(
    lock: Lock, entries: Sequence[Entry], here: Platform, installer: Installer
) -> list[Entry]:
    """With the lock's Python, if it is installed. Pure Python comes out the same with any."""
    if not entries:
        return []
    python = pick(lock.table.python, installed_pythons(installer.matrix, installer.reporter))
    job = Job(
        sources=installer.search.sources(lock.table.sources),
        build_settings=lock.table.build_settings,
    )
    if here in lock.table.platforms and python.path:
        job = for_builds(job, lock, here, installer)
    return [
        built(installer, entry, job, python, installer.scratch_folder())
        for entry in located(installer, lock, entries)
    ]


def _fetch(lock: Lock, entries: Sequence[Entry], folder: Path, installer: Installer) -> None:
    placed = located(installer, lock, entries)
    length = total(installer.search.client_for(Sources(), hasty=True).length, remote_files(placed))
    forecast(installer.reporter, [folder], length, unpacks=False)
    for entry in placed:
        fetch_file(installer, wheel_of(entry), folder)
