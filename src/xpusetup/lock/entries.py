"""Turn resolved packages into a lock's entries, with no secret and no path of this machine."""

import contextlib
import dataclasses
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup.files import file_sha256, path_of
from xpusetup.lock.document import narrow
from xpusetup.model.errors import OperationError, RequestError, XpusetupError
from xpusetup.model.lock import (
    Entry,
    F,
    IndexFile,
    LockedFile,
    direct_of,
    filename,
    files_of,
    version_of,
    with_files_edited,
)
from xpusetup.model.plan import Package
from xpusetup.model.sources import ALL, Policy, Sources
from xpusetup.model.urls import Url, storable
from xpusetup.model.variables import MASK, VARIABLE
from xpusetup.model.versions import SYSTEM_NAMES, Platform
from xpusetup.model.wheels import fits
from xpusetup.requirements.lines import local_place, place_of
from xpusetup.uv.failures import hash_mismatch, index_changed
from xpusetup.uv.index import downloads
from xpusetup.uv.index.client import Client
from xpusetup.uv.index.contents import path_on_disk
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Python, Resolution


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
    sources, routed = resolution.job.sources, resolution.job.pins.routed
    client = installer.search.client_for(sources)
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
            entries.append(portable(with_allowed_files(entry, package, platform, python), folder))

    def entries_of(packages: Iterable[Package], **changes: Any) -> list[Entry]:
        job = resolution.taking(list(packages))
        job = dataclasses.replace(job, sources=dataclasses.replace(job.sources, **changes))
        return [
            portable(with_allowed_files(entry, new[entry.name], platform, python), folder)
            for entry in installer.lock_entries(job, Python(python, platform=platform))
        ]

    def by_its_hashes(package: Package, link: Url) -> list[Entry]:
        """Where hashes are given, uv takes first a file for which an index states one of them."""
        with contextlib.suppress(XpusetupError):
            return entries_of([package], links=())
        return entries_of([package], no_index=True, links=(link,))

    for link, packages in _by_link(new.values(), sources).items():
        if not link:
            entries += (_with_its_index(each, new[each.name]) for each in entries_of(packages))
            continue
        if plain := [each for each in packages if not each.hashes]:
            # uv would also list an index's file of the same name.
            entries += entries_of(plain, no_index=True, links=(link,))
        for package in (each for each in packages if each.hashes):
            entries += by_its_hashes(package, link)

    by_name = {entry.name: entry for entry in entries}
    for_python = Python(python, platform=platform)
    for entry in published(installer, resolution, new.values(), for_python, folder):
        if has_the_files_of(entry, by_name[entry.name]):
            allowed = with_allowed_files(entry, new[entry.name], platform, python)
            by_name[entry.name] = portable(allowed, folder)
    return list(by_name.values())


def _by_link(packages: Iterable[Package], sources: Sources) -> dict[Url | None, list[Package]]:
    """By the page or the folder of links that uv has taken each from, if any."""
    links = {place_of(link): link for link in sources.links}
    grouped = defaultdict(list)
    for package in packages:
        grouped[links.get(place_of(package.index)) if package.index else None].append(package)
    return grouped


def _with_its_index(entry: Entry, package: Package) -> Entry:
    """With that, uv finds a wheel in its cache without asking for it again."""
    if not package.index or package.index.is_local:
        return entry
    return dataclasses.replace(entry, index=package.index.public)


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


def published(
    installer: Installer,
    resolution: Resolution,
    packages: Collection[Package],
    python: Python,
    folder: Path,
) -> list[Entry]:
    """What the indexes have of the packages that came from such a folder, outside the lock's."""
    settings, sources = installer.settings.sources, resolution.job.sources
    folders = [
        url
        for url in (*settings.extra, *settings.links)
        if url.is_local and not local_place(url).resolve().is_relative_to(folder.resolve())
    ]
    places = set(map(place_of, folders))
    copies = [each for each in packages if each.index and place_of(each.index) in places]
    elsewhere = dataclasses.replace(
        sources,
        extra=tuple(url for url in sources.extra if url not in folders),
        links=tuple(url for url in sources.links if url not in folders),
        policy=Policy(only_binary=frozenset({ALL}), options=sources.policy.options),
    )
    try:
        return installer.lookups.entries(copies, elsewhere, python)
    except XpusetupError:  # The folder may be all that this machine can reach.
        return []


def has_the_files_of(entry: Entry, local: Entry) -> bool:
    """A patched wheel has the public one's name, so only the hashes tell."""
    digests = {file.hashes.get("sha256") for file in files_of(entry)}
    return all(file.hashes["sha256"] in digests for file in files_of(local))


def with_allowed_files(entry: Entry, package: Package, platform: Platform, python: str) -> Entry:
    """Those of this platform that have one of the user's hashes, if there are any."""
    if not package.hashes:
        return narrow(entry, platform, python)
    if not any(each.startswith("sha256:") for each in package.hashes):
        message = (
            f"A lock holds SHA-256 hashes, and so cannot check the one given for {package.name}"
        )
        raise RequestError(message, "Give it a `sha256` hash.")

    def has_one(file: LockedFile | None) -> bool:
        path = file and path_on_disk(file)
        digest = file_sha256(path) if path else file and file.hashes.get("sha256")
        return f"sha256:{digest}" in package.hashes

    allowed = dataclasses.replace(
        entry,
        wheels=list(filter(has_one, entry.wheels or ())),
        sdist=entry.sdist if has_one(entry.sdist) else None,
        archive=entry.archive if has_one(entry.archive) else None,
    )
    if files_of(narrowed := narrow(allowed, platform, python)):
        return narrowed
    files = f"{package.name} {package.version} for {SYSTEM_NAMES[platform]} and Python {python}"
    raise hash_mismatch(f"No file of {files} has a hash that is given for it.")


def relative_to(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        message = f"{path} is on another drive than the lock, which holds no absolute path"
        raise RequestError(message, "Copy it beside the lock.") from None


def portable(entry: Entry, folder: Path) -> Entry:
    """Without credentials and absolute paths, and with a SHA-256 for every file."""

    def stored(file: F) -> F:
        if path := path_on_disk(file):
            hashes = {"sha256": file_sha256(path)}
            return dataclasses.replace(
                file, url=None, path=relative_to(path, folder), hashes=hashes
            )
        url = _public_url(file.url or "", entry)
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
    return dataclasses.replace(with_files_edited(entry, stored), vcs=vcs, directory=directory)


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
