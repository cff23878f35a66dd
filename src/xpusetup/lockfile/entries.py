"""Turn resolved packages into a lock's entries."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from packaging import pylock
from packaging.utils import canonicalize_name
from packaging.version import Version

from xpusetup.files import path_of
from xpusetup.installer import downloads
from xpusetup.installer.failures import index_changed
from xpusetup.installer.index import Client
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.installer.paths import place_of
from xpusetup.lockfile.copies import has_the_files_of, published
from xpusetup.lockfile.portable import portable, with_allowed_files
from xpusetup.model.errors import OperationError, XpusetupError
from xpusetup.model.lock import (
    Entry,
    IndexFile,
    direct_of,
    version_of,
)
from xpusetup.model.plan import Package
from xpusetup.model.sources import Sources
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform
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
