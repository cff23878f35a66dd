"""A lock's files that lie on this machine, held against what is there now."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.environment.files import record_rows, recorded
from xpusetup.files import file_sha256
from xpusetup.installer.members import own_file
from xpusetup.installer.paths import local_place
from xpusetup.model.inventory import Distribution
from xpusetup.model.lock import Entry, Lock, filename, files_of
from xpusetup.model.sources import Sources


def replaced_files(lock: Lock, sources: Sources, *, hashed: Iterable[str]) -> Iterator[str]:
    """In words, each that has other content now, or that a folder of links has another file for."""
    folders = [local_place(url) for url in sources.links if url.is_local]
    tied_to_a_source = {*hashed, *(each.package for each in sources.by_package)}
    for entry in lock.entries:
        is_routed = entry.index in lock.table.indexes.values()
        takes_links = not (entry.archive or is_routed or entry.name in tied_to_a_source)
        for file in files_of(entry):
            places = [lock.path.parent / file.path] if file.path else []
            places += [folder / filename(file) for folder in folders if takes_links]
            path = next(filter(Path.is_file, places), None)
            if path and file_sha256(path) != file.hashes["sha256"]:
                yield f"{path} is not the file that is locked"


def is_another_build(installed: Distribution, entry: Entry, folder: Path) -> bool:
    """A patched wheel has the name and the version of the public one, and only its RECORD differs."""
    wheels = [folder / wheel.path for wheel in entry.wheels or () if wheel.path]
    if not (wheels and installed.info) or len(wheels) < len(entry.wheels or ()):
        return False
    has = {row.digest for row in recorded(installed.info)}
    return not any(has.issuperset(_digests(wheel)) for wheel in wheels)


def _digests(wheel: Path) -> Iterable[str]:
    """Less those of its scripts, which an installer rewrites. `sync` itself reports a bad file."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            rows = record_rows(own_file(archive, "RECORD"))
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return ()
    return [digest for path, digest, _ in rows if ".data/scripts/" not in path]
