"""Where this machine gets a lock's files, and the jobs that install or build them."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup.lock.document import render, share
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import (
    Entry,
    F,
    IndexFile,
    Lock,
    direct_of,
    filename,
    files_of,
    version_of,
    with_files_edited,
)
from xpusetup.model.plan import Package
from xpusetup.model.sources import Sources
from xpusetup.model.urls import Url
from xpusetup.model.variables import VARIABLE, logins_for, restored, with_login
from xpusetup.model.versions import Platform
from xpusetup.requirements.objections import objections, require_none
from xpusetup.stacks import frameworks
from xpusetup.uv.builds import BuildEnvironment
from xpusetup.uv.index import downloads
from xpusetup.uv.index.client import Client
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job


def located(
    installer: Installer, lock: Lock, entries: Sequence[Entry], *, hasty: bool = False
) -> list[Entry]:
    xpu_indexes = {url: name for name, url in lock.table.indexes.items()}
    default, mirrors = installer.search.sources().default, installer.mirrors
    client = (
        installer.search.client_for(Sources(), hasty=True) if hasty else installer.search.client
    )

    def locate_entry(entry: Entry) -> Entry:
        entry = _with_kept_files(entry)
        if entry.index in xpu_indexes:
            entry = _at_mirror(client, entry, mirrors.get(xpu_indexes[entry.index]), required=True)
        else:
            entry = _at_mirror(client, entry, default, required=False)
        entry = _with_variables(entry, lock.table.logins)
        return _with_absolute_paths(entry, lock.path.parent)

    with installer.reporter.working("Looking up the files"), ThreadPoolExecutor(8) as pool:
        return list(pool.map(locate_entry, entries))


def remote_files(entries: Sequence[Entry]) -> list[IndexFile]:
    remote = []
    for file in itertools.chain.from_iterable(map(files_of, entries)):
        if file.url:
            remote.append(IndexFile(filename(file), Url(file.url), sha256=file.hashes["sha256"]))
    return remote


def _with_kept_files(entry: Entry) -> Entry:
    """`lock` keeps the wheels that it had to download for their hashes."""

    def kept(file: F) -> F:
        path = downloads.kept_file(filename(file), file.hashes["sha256"]) if file.url else None
        return dataclasses.replace(file, url=None, path=str(path)) if path else file

    return entry if entry.archive else with_files_edited(entry, kept)


def _at_mirror(client: Client, entry: Entry, mirror: Url | None, *, required: bool) -> Entry:
    """The entry with the URLs that a mirror has for its files, by name."""
    files = files_of(entry)
    if not mirror or entry.archive or not any(file.url for file in files):
        return entry
    index = mirror.public
    if index.rstrip("/") == (entry.index or "").rstrip("/"):
        return entry
    locked = {filename(file): file.hashes["sha256"] for file in files}

    def is_a_copy(listed: IndexFile) -> bool:
        """A private or a patched file can have the name of a public one."""
        return listed.sha256 == locked.get(listed.name) if listed.sha256 else bool(entry.index)

    listed = client.files(mirror, entry.name)
    urls = {file.name: file.url.reveal() for file in listed if required or is_a_copy(file)}
    if urls.keys().isdisjoint(map(filename, files)):
        if not required:
            return entry
        message = f"The mirror {mirror} does not list {filename(files[0])}"
        raise OperationError(message, "Add the file to the mirror, or use the lock's own index.")

    def mirrored(file: F) -> F:
        return dataclasses.replace(file, url=file.url and urls.get(filename(file), file.url))

    return dataclasses.replace(with_files_edited(entry, mirrored), index=index)


def _with_variables(entry: Entry, logins: Sequence[str]) -> Entry:
    """With their values in place of the variables, and with the login for each host."""

    def address(stored: str) -> str:
        url = restored(stored, os.environ)
        if unset := VARIABLE.findall(url):
            message = f"The lock takes {entry.name} from {stored}, and {unset[0]} is not set"
            raise RequestError(message, "Set that variable, as it was set when the lock was made.")
        return with_login(url, [*logins, *logins_for([url], os.environ)], os.environ)

    def reachable(file: F) -> F:
        return dataclasses.replace(file, url=file.url and address(file.url))

    vcs = entry.vcs and dataclasses.replace(entry.vcs, url=entry.vcs.url and address(entry.vcs.url))
    index = entry.index and restored(entry.index, os.environ)  # It only helps uv to use its cache.
    index = None if index and VARIABLE.search(index) else index
    return dataclasses.replace(with_files_edited(entry, reachable), vcs=vcs, index=index)


def _with_absolute_paths(entry: Entry, folder: Path) -> Entry:
    def absolute(file: F) -> F:
        if file.url or not file.path:
            return file
        path = folder / file.path
        if not path.is_file():
            hint = "Copy the whole bundle, or run `xpusetup bundle` again to finish it."
            raise RequestError(f"{path} is missing, and the lock needs it", hint)
        return dataclasses.replace(file, path=path.absolute().as_posix())

    def existing(path: str) -> Path:
        if not (folder / path).is_dir():
            hint = "Put that folder where the lock expects it, or `xpusetup lock --without` it."
            raise RequestError(
                f"{folder / path} is missing, and the lock takes {entry.name} from it", hint
            )
        return (folder / path).resolve()

    vcs, directory = entry.vcs, entry.directory
    if vcs and vcs.path and not vcs.url:
        vcs = dataclasses.replace(vcs, path=None, url=existing(vcs.path).as_uri())
    if directory:
        directory = dataclasses.replace(directory, path=str(existing(directory.path)))
    return dataclasses.replace(with_files_edited(entry, absolute), vcs=vcs, directory=directory)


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
    return for_builds(
        job, lock, platform, installer, provider=interpreter if has_the_core else None
    )


def for_builds(
    job: Job,
    lock: Lock,
    platform: Platform,
    installer: Installer,
    *,
    provider: Interpreter | None = None,
) -> Job:
    """The job, with the lock's core for the packages that are built with it."""
    entries = share(lock, platform)
    build = BuildEnvironment.of({name: version_of(entry) for name, entry in entries.items()})
    if not build.version:
        return job
    if provider:
        return dataclasses.replace(job, build=build.provided_by(provider))
    placed = located(installer, lock, [entry for entry in entries.values() if entry.wheels])
    core_job = Job(sources=job.sources, pylock=render(lock.table, placed))
    return dataclasses.replace(job, build=build, core_job=core_job)
