"""The jobs that install a lock's packages, or build them."""

import dataclasses
from collections.abc import Iterable, Sequence

from xpusetup import frameworks
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job
from xpusetup.installer.lending import Loan
from xpusetup.lockfile.document import render
from xpusetup.lockfile.locating import located, remote_files
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import Entry, Lock, direct_of, version_of
from xpusetup.model.plan import Package
from xpusetup.model.versions import Platform
from xpusetup.planning.locks import share
from xpusetup.planning.objections import objections, require_none


def require_allowed(
    lock: Lock, entries: Iterable[Entry], platform: Platform, installer: Installer
) -> None:
    """By the user's settings, on this machine."""
    policy, hashed = installer.settings.sources.policy, installer.settings.hashed
    found = objections(entries, lock.table, platform, policy, installer.matrix, hashed=hashed)
    require_none(found, lock.path)


def job_for(
    lock: Lock,
    entries: Sequence[Entry],
    platform: Platform,
    installer: Installer,
    interpreter: Interpreter | None = None,
) -> Job:
    placed = located(installer, lock, entries)
    job = Job(
        sources=installer.search.sources(lock.table.sources),
        pylock=render(lock.table, placed),
        files=remote_files(placed),
        direct={str(entry.name): source for entry in placed if (source := direct_of(entry))},
        packages=tuple(Package(name=entry.name, version=version_of(entry)) for entry in placed),
        asked=tuple(entry.name for entry in placed),
        build_settings=lock.table.build_settings,
    )
    if all(entry.wheels for entry in placed):
        return job
    has_the_core = frameworks.DEFAULT.name not in job.asked
    return for_builds(job, lock, platform, installer, lender=interpreter if has_the_core else None)


def for_builds(
    job: Job,
    lock: Lock,
    platform: Platform,
    installer: Installer,
    *,
    lender: Interpreter | None = None,
) -> Job:
    """The job, with the lock's core for the packages that are built with it."""
    entries = share(lock, platform)
    loan = Loan.of({name: version_of(entry) for name, entry in entries.items()})
    if not loan.version:
        return job
    if lender:
        return dataclasses.replace(job, loan=loan.from_lender(lender))
    placed = located(installer, lock, [entry for entry in entries.values() if entry.wheels])
    core_job = Job(sources=job.sources, pylock=render(lock.table, placed))
    return dataclasses.replace(job, loan=loan, core_job=core_job)
