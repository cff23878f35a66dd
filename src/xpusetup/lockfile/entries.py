"""Turn resolved packages into a lock's entries."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup.files import file_sha256, path_of
from xpusetup.installer import downloads
from xpusetup.installer.failures import hash_mismatch, index_changed
from xpusetup.installer.index import Client
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.installer.paths import place_of
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import (
    Entry,
    F,
    IndexFile,
    direct_of,
    filename,
    files_of,
    version_of,
    with_files_edited,
)
from xpusetup.model.plan import Package
from xpusetup.model.sources import Sources
from xpusetup.model.urls import Url, storable
from xpusetup.model.variables import MASK, VARIABLE
from xpusetup.model.versions import SYSTEM_NAMES, Platform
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
            package = new.pop(name)
            entry = _listed_entry(client, package, *page)
            entries.append(_portable(_with_allowed_files(entry, package, platform, python), folder))
    for link, packages in _by_link(new.values(), sources).items():
        job = resolution.taking(packages)
        if link:  # uv would also list an index's file of the same name.
            alone = dataclasses.replace(job.sources, no_index=True, links=(link,))
            job = dataclasses.replace(job, sources=alone)
        for entry in installer.lock_entries(job, Python(python, platform=platform)):
            package = new[entry.name]
            entry = _portable(_with_allowed_files(entry, package, platform, python), folder)
            # With its index named, uv finds a wheel in its cache without asking for it again.
            if package.index and not (link or package.index.is_local):
                entry = dataclasses.replace(entry, index=package.index.public)
            entries.append(entry)
    return entries


def _by_link(packages: Iterable[Package], sources: Sources) -> dict[Url | None, list[Package]]:
    """By the page or the folder of links that uv has taken each from, if any."""
    links = {place_of(link): link for link in sources.links}
    grouped = defaultdict(list)
    for package in packages:
        grouped[links.get(place_of(package.index)) if package.index else None].append(package)
    return grouped


def _with_allowed_files(entry: Entry, package: Package, platform: Platform, python: str) -> Entry:
    """Those of this platform that have one of the user's hashes, if there are any."""
    if not package.hashes:
        return narrow(entry, platform, python)
    if not any(each.startswith("sha256:") for each in package.hashes):
        message = (
            f"A lock holds SHA-256 hashes, and so cannot check the one given for {package.name}"
        )
        raise RequestError(message, "Give it a `sha256` hash.")

    def allowed(file: F | None) -> F | None:
        digest = file and (
            file.hashes.get("sha256") or (file.path and file_sha256(Path(file.path)))
        )
        return file if f"sha256:{digest}" in package.hashes else None

    entry = dataclasses.replace(
        entry,
        wheels=list(filter(allowed, entry.wheels or ())),
        sdist=allowed(entry.sdist),
        archive=allowed(entry.archive),
    )
    if not files_of(narrowed := narrow(entry, platform, python)):
        files = f"{package.name} {package.version} for {SYSTEM_NAMES[platform]} and Python {python}"
        raise hash_mismatch(f"No file of {files} has a hash that is given for it.")
    return narrowed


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
    own = [each.url for each in sources.by_package if each.format == "simple"]
    named = [url for url in (sources.default, *sources.extra, *own) if url and not url.is_local]
    index = next((url for url in named if url.place == place), None)
    if not index or sources.policy.forbids_a_wheel(package.name):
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
        if VARIABLE.fullmatch(url):  # A lock has to show the file's name.
            url += f"/../{quote(filename(file))}"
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
    if MASK in storable(url):
        hint = (
            "Write the URL out, with a variable for the secret alone, as in https://HOST/${TOKEN}/."
        )
        raise RequestError(f"The URL of {entry.name} holds a part of a variable's value", hint)
    return storable(url)
