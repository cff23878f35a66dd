"""A lock's files that lie on this machine, held against what is there now."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.files import file_sha256
from xpusetup.installer.paths import local_place
from xpusetup.model.lock import Lock, filename, files_of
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
