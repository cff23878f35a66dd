"""A bundle's folder: wheels, a lock that names them, and a hashed requirements file."""

import dataclasses
import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path

from packaging import pylock

from xpusetup.files import children, file_sha256, peek, replace_file
from xpusetup.installer.installer import Installer
from xpusetup.lockfile.document import read_lock, write_lock
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import Entry, IndexFile, Lock, LockedFile, filename, files_of
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform
from xpusetup.permissions import created
from xpusetup.planning.bundles import wheel_of

PIP_COMMAND = "pip install --no-index --no-deps --find-links . -r requirements.txt"
_HEADER = f"# {PIP_COMMAND}"  # It also marks the folder as a bundle.
_REQUIREMENTS, _LOCK = "requirements.txt", "pylock.toml"


def require_bundle_folder(folder: Path, source: Lock) -> None:
    """It has to be new, an earlier bundle, or free of what a bundle would overwrite."""
    hint = "Name a new folder for the bundle."
    if folder.is_file():
        raise RequestError(f"{folder} is a file", hint)
    is_a_bundle = peek(folder / _REQUIREMENTS).startswith(_HEADER)
    taken = sorted({_REQUIREMENTS, _LOCK}.intersection(children(folder)))
    if (taken and not is_a_bundle) or (folder / _LOCK).resolve() == source.path.resolve():
        raise RequestError(f"{folder} holds {listing(taken)}, which a bundle would overwrite", hint)


def holds(folder: Path, wheel: LockedFile) -> bool:
    path = folder / filename(wheel)
    return path.is_file() and file_sha256(path) == wheel.hashes["sha256"]


def begin_bundle(folder: Path, entries: Sequence[Entry]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = [_HEADER]
    for entry in entries:
        lines.append(
            f"{entry.name}=={entry.version} --hash=sha256:{wheel_of(entry).hashes['sha256']}"
        )
    replace_file(folder / _REQUIREMENTS, "\n".join([*lines, ""]).encode())


def fetch_file(installer: Installer, file: LockedFile, folder: Path) -> None:
    name, digest = filename(file), file.hashes["sha256"]
    if file.url:
        installer.search.client.download(
            IndexFile(name, Url(file.url), sha256=digest), folder / name
        )
        return
    assert file.path
    if file_sha256(Path(file.path)) != digest:
        raise OperationError(f"{file.path} does not match its hash in the lock", "Lock again.")
    original, copy = Path(file.path), folder / name
    if copy.resolve() != original.resolve():
        with original.open("rb") as source, created(copy, like=original) as target:
            shutil.copyfileobj(source, target)


def finish_bundle(folder: Path, source: Lock, entries: Sequence[Entry], platform: Platform) -> None:
    """Delete what an earlier bundle here no longer needs, and write the lock."""
    if (folder / _LOCK).exists():
        needed = {filename(wheel_of(entry)) for entry in entries}
        for file in itertools.chain.from_iterable(map(files_of, read_lock(folder).entries)):
            if filename(file) not in needed:
                (folder / filename(file)).unlink(missing_ok=True)
    table = dataclasses.replace(
        source.table, platforms=(platform,), indexes={}, projects={}, logins=()
    )
    write_lock(
        Lock(folder / _LOCK, table, tuple(map(_in_the_folder, entries))), copy_of=source.path
    )


def _in_the_folder(entry: Entry) -> Entry:
    wheel = wheel_of(entry)
    if entry.archive:
        return dataclasses.replace(
            entry, archive=dataclasses.replace(entry.archive, path=filename(wheel))
        )
    local = pylock.PackageWheel(name=filename(wheel), path=filename(wheel), hashes=wheel.hashes)
    return Entry(name=entry.name, version=entry.version, wheels=[local])
