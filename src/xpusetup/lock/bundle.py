"""A bundle's folder: the wheels that it takes, a lock that names them, and a hashed requirements file."""

import dataclasses
import itertools
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging import pylock
from packaging.utils import parse_wheel_filename

from xpusetup.files import children, created, file_sha256, peek, replace_file
from xpusetup.lock.document import read_lock, share, write_lock
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.lock import (
    Entry,
    IndexFile,
    Lock,
    LockedFile,
    LockTable,
    best_wheel,
    filename,
    files_of,
)
from xpusetup.model.machine import Host
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.model.versions import SYSTEM_NAMES, Platform, System, platform_of
from xpusetup.model.wheels import fits
from xpusetup.uv.installer import Installer

PIP_COMMAND = "pip install --no-index --no-deps --find-links . -r requirements.txt"
_HEADER = f"# {PIP_COMMAND}"  # It also marks the folder as a bundle.
_REQUIREMENTS, _LOCK = "requirements.txt", "pylock.toml"


def bundle_platform(table: LockTable, host: Host, named: System | None) -> Platform:
    only = table.platforms[0] if len(table.platforms) == 1 else None
    return platform_of(named or only or host.system)


def bundle_entries(lock: Lock, platform: Platform) -> tuple[list[Entry], list[Entry]]:
    """The packages that have a wheel, each with the one that suits most machines, and the others."""
    entries, unbuilt = [], []
    for entry in share(lock, platform).values():
        best = best_wheel(entry, platform, lock.table.python)
        if not best:
            unbuilt.append(entry)
            continue
        wheel = pylock.PackageWheel(
            name=filename(best), url=best.url, path=best.path, hashes=best.hashes
        )
        release = entry.version or parse_wheel_filename(wheel.filename)[1]
        entries.append(Entry(name=entry.name, version=release, index=entry.index, wheels=[wheel]))
    return entries, unbuilt


def require_suitable(built: Iterable[Entry], platform: Platform, python: str) -> None:
    """A wheel with compiled code suits only the system and the Python that it was built with."""
    compiled = [each.name for each in built if not fits(filename(wheel_of(each)), platform, python)]
    if compiled:
        target = f"{SYSTEM_NAMES[platform]} with Python {python}"
        message = f"No wheel for {target} can be built here, as a compiler is needed for {listing(compiled)}"
        hint = f"Run `xpusetup bundle` on {target}. Or build the wheel there, and lock it with `--with PATH`."
        raise RequestError(message, hint)


def wheel_of(entry: Entry) -> LockedFile:
    """Of one of a bundle's entries."""
    (wheel,) = files_of(entry)
    return wheel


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
