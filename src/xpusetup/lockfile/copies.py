"""A folder of wheels in one machine's settings is no place for a team's lock to take them from."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.installer.paths import local_place, place_of
from xpusetup.model.errors import XpusetupError
from xpusetup.model.lock import Entry, files_of
from xpusetup.model.plan import Package
from xpusetup.model.sources import ALL, Policy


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
