"""Turn resolved packages into a lock's entries."""

import dataclasses
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup.files import file_sha256, path_of
from xpusetup.installer import downloads
from xpusetup.installer.failures import index_changed
from xpusetup.installer.index import Client
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import (
    Entry,
    F,
    IndexFile,
    direct_of,
    filename,
    version_of,
    with_files_edited,
)
from xpusetup.model.plan import Package
from xpusetup.model.request import Sources
from xpusetup.model.urls import Url, without_credentials
from xpusetup.model.versions import Platform
from xpusetup.planning.locks import narrow
from xpusetup.planning.wheels import fits


def lock_entries(
    installer: Installer,
    resolution: Resolution,
    platform: Platform,
    python: str,
    *,
    known: Mapping[str, Entry],
    folder: Path,
) -> list[Entry]:
    """For a lock in this folder. An entry that is already known is kept, and costs no request."""
    downloads.drop_old_files()
    sources, routed = resolution.job.sources, resolution.job.recipe.routed
    client = installer.client_for(sources)
    entries, new = [], {}
    for package in resolution.packages:
        if package.name in known and _is_same(known[package.name], package, folder):
            entries.append(known[package.name])
        else:
            new[package.name] = package

    def listed(package: Package) -> tuple[Url, list[IndexFile]] | None:
        if package.name in routed:
            index = installer.indexes[routed[package.name]]
            return index, _wheels(client, index, package, platform, python)
        return _lacking_hashes(client, sources, package, platform, python)

    # uv would download every file that lacks a hash, on every run, so we read those pages.
    with installer.reporter.working("Looking up the files"), ThreadPoolExecutor(8) as pool:
        pages = dict(zip(new, pool.map(listed, new.values()), strict=True))
    for name, page in pages.items():
        if page:
            entries.append(_portable(_listed_entry(client, new.pop(name), *page), folder))
    if not new:
        return entries
    job = resolution.taking(new.values())
    for entry in installer.lock_entries(job, Python(python, platform=platform)):
        entry = _portable(narrow(entry, platform, python), folder)
        # With its index named, uv finds a wheel in its cache without asking for it again.
        index = new[entry.name].index if entry.name in new else None
        if index and not index.is_local and not sources.links:
            entry = dataclasses.replace(entry, index=index.public)
        entries.append(entry)
    return entries


def relative_to(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        message = f"{path} is on another drive than the lock, which holds no absolute path"
        raise RequestError(message, "Copy it beside the lock.") from None


def _is_same(old: Entry, package: Package, folder: Path) -> bool:
    locked, resolved = direct_of(old, folder), package.direct
    if not (locked and resolved):
        return not locked and not resolved and version_of(old) == package.version
    if not (locked.url.is_local and resolved.url.is_local):
        return locked.url.place == resolved.url.place and locked.commit == resolved.commit
    places = {path_of(each.url.reveal()).resolve() for each in (locked, resolved)}
    # A local file or folder is looked at anew.
    return bool(locked.commit) and len(places) == 1 and locked.is_same(resolved)


def _wheels(
    client: Client, index: Url, package: Package, platform: Platform, python: str
) -> list[IndexFile]:
    files = client.files(index, package.name)
    return [file for file in files if fits(file.name, platform, python, release=package.version)]


def _lacking_hashes(
    client: Client, sources: Sources, package: Package, platform: Platform, python: str
) -> tuple[Url, list[IndexFile]] | None:
    """A package's index and wheels, if that is one of the user's and leaves out a hash."""
    place = package.index and package.index.place
    named = [url for url in (sources.default, *sources.extra) if url and not url.is_local]
    index = next((url for url in named if url.place == place), None)
    if not index:
        return None
    try:
        wheels = _wheels(client, index, package, platform, python)
    except OperationError:  # uv has ways to log in that we lack.
        return None
    return None if all(wheel.sha256 for wheel in wheels) else (index, wheels)


def _listed_entry(client: Client, package: Package, index: Url, files: list[IndexFile]) -> Entry:
    assert package.version
    if not files:
        raise index_changed(f"{index} has no wheel of {package.name} {package.version}.")
    wheels = [
        pylock.PackageWheel(
            name=file.name,
            url=file.url.reveal(),
            hashes={"sha256": file.sha256 or client.sha256(file)},
        )
        for file in files
    ]
    return Entry(
        name=canonicalize_name(package.name),
        version=Version(package.version),
        index=index.public,
        wheels=wheels,
    )


def _portable(entry: Entry, folder: Path) -> Entry:
    """Without credentials and absolute paths, and with a SHA-256 for every file."""

    def portable(file: F) -> F:
        url = _public_url(file.url or "", entry)
        if not url or url.startswith("file:"):
            path = path_of(url) if url else Path(file.path or "")
            hashes = {"sha256": file_sha256(path)}
            return dataclasses.replace(
                file, url=None, path=relative_to(path, folder), hashes=hashes
            )
        if "sha256" not in file.hashes:
            message = f"The index gives no SHA-256 for {filename(file)}"
            raise RequestError(message, "Take it from another index, or by its URL.")
        return dataclasses.replace(file, url=url)

    vcs, directory = entry.vcs, entry.directory
    if vcs and vcs.url and vcs.url.startswith("file:"):
        vcs = dataclasses.replace(vcs, url=None, path=relative_to(path_of(vcs.url), folder))
    elif vcs and vcs.url:
        vcs = dataclasses.replace(vcs, url=_public_url(vcs.url, entry))
    if directory:
        directory = dataclasses.replace(directory, path=relative_to(Path(directory.path), folder))
    return dataclasses.replace(with_files_edited(entry, portable), vcs=vcs, directory=directory)


def _public_url(url: str, entry: Entry) -> str:
    """The queries of the request's own URLs were checked when it was recorded."""
    if Url(url).has_secret_query and not entry.archive:
        hint = "A lock cannot hold a signed link. Take the package from another index."
        raise RequestError(f"The URL of {entry.name} holds a secret", hint)
    return without_credentials(url)
