"""Build the wheels that a bundle needs and that no index has."""

import dataclasses
import shutil
from pathlib import Path

from packaging import pylock
from packaging.utils import parse_wheel_filename

from xpusetup.files import file_sha256
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job, Python
from xpusetup.installer.repositories import check_out
from xpusetup.lockfile.bundle import fetch_file
from xpusetup.model.lock import Entry, filename, files_of
from xpusetup.model.urls import Url


def built(installer: Installer, entry: Entry, job: Job, python: Python, folder: Path) -> Entry:
    """The entry with a wheel in this empty folder in place of its source.

    It is an archive, which `sync` knows by its hash: the next build can have the same version.
    """
    installer.reporter.progress(f"Building {entry.name}")
    source = _source(installer, entry, folder)
    job = dataclasses.replace(job, asked=(entry.name,))
    wheel = installer.build_wheel(source, job, python, folder / "wheel")
    archive = pylock.PackageArchive(path=wheel.as_posix(), hashes={"sha256": file_sha256(wheel)})
    return Entry(name=entry.name, version=parse_wheel_filename(wheel.name)[1], archive=archive)


def _source(installer: Installer, entry: Entry, folder: Path) -> Path:
    if entry.directory:
        return Path(entry.directory.path)
    tree = folder / "source"
    if vcs := entry.vcs:
        assert vcs.url
        with installer.reporter.working(f"Fetching {entry.name}"):
            check_out(Url(vcs.url), vcs.commit_id, tree)
        return tree / (vcs.subdirectory or "")
    file = files_of(entry)[-1]
    fetch_file(installer, file, folder)
    if not (entry.archive and entry.archive.subdirectory):
        return folder / filename(file)
    shutil.unpack_archive(folder / filename(file), tree)
    tops = list(tree.iterdir())
    return (tops[0] if len(tops) == 1 else tree) / entry.archive.subdirectory
