"""The jobs that install a lock's packages, or build them."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.installer.jobs import Job
from xpusetup.installer.lending import Loan
from xpusetup.lockfile.document import render
from xpusetup.lockfile.locating import located, remote_files
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import Entry, Lock, direct_of, version_of
from xpusetup.model.plan import Package
from xpusetup.model.versions import Platform, platform_of
from xpusetup.planning.locks import share
from xpusetup.planning.objections import objections, require_none


def require_allowed(context: Context, lock: Lock, entries: Iterable[Entry]) -> None:
    """By the user's settings, on this machine."""
    settings, platform = context.installer.settings, platform_of(context.host.system)
    policy, hashed = settings.sources.policy, settings.hashed
    require_none(
        objections(entries, lock.table, platform, policy, context.matrix, hashed=hashed), lock.path
    )


def install_entries(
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
        sources=installer.search.sources(lock.table.sources),
        pylock=render(lock.table, placed),
        direct=direct,
        packages=tuple(Package(name=entry.name, version=version_of(entry)) for entry in placed),
        asked=tuple(entry.name for entry in placed),
        build_settings=lock.table.build_settings,
    )
    if not all(entry.wheels for entry in placed):
        has_the_core = frameworks.DEFAULT.name not in job.asked
        lender = interpreter if has_the_core else None
        job = for_builds(context, job, lock, interpreter.platform, lender=lender)
    installer.install(job, interpreter, prefix=stage, files=remote_files(placed))


def for_builds(
    context: Context, job: Job, lock: Lock, platform: Platform, *, lender: Interpreter | None = None
) -> Job:
    """The job, with the lock's core for the packages that are built with it."""
    entries = share(lock, platform)
    loan = Loan.of({name: version_of(entry) for name, entry in entries.items()})
    if not loan.version:
        return job
    if lender:
        return dataclasses.replace(job, loan=loan.from_lender(lender))
    wheels = [entry for entry in entries.values() if entry.wheels]
    placed = located(context.installer, lock, wheels, context.mirrors)
    core_job = Job(sources=job.sources, pylock=render(lock.table, placed))
    return dataclasses.replace(job, loan=loan, core_job=core_job)
