"""Which wheels a bundle holds."""

from packaging import pylock
from packaging.utils import parse_wheel_filename

from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock, LockedFile, LockTable, filename, files_of
from xpusetup.model.machine import Host
from xpusetup.model.text import listing
from xpusetup.model.versions import Platform, System, platform_of
from xpusetup.planning.locks import share
from xpusetup.planning.wheels import rank


def bundle_platform(table: LockTable, host: Host, named: System | None) -> Platform:
    only = table.platforms[0] if len(table.platforms) == 1 else None
    return platform_of(named or only or host.system)


def bundle_entries(lock: Lock, platform: Platform) -> list[Entry]:
    """One entry for each package, with the one wheel that suits most machines."""
    entries, unbuilt = [], []
    for entry in share(lock, platform).values():
        best = _best_wheel(entry, platform, lock.table.python)
        if not best:
            unbuilt.append(entry.name)
            continue
        wheel = pylock.PackageWheel(
            name=filename(best), url=best.url, path=best.path, hashes=best.hashes
        )
        release = entry.version or parse_wheel_filename(wheel.filename)[1]
        entries.append(Entry(name=entry.name, version=release, index=entry.index, wheels=[wheel]))
    if unbuilt:
        message = f"A bundle holds wheels only, and the lock has none for {listing(unbuilt)}"
        hint = "Build a wheel of it with `uv build`, and lock that with `--with PATH`."
        raise RequestError(message, hint)
    return entries


def wheel_of(entry: Entry) -> LockedFile:
    """Of one of a bundle's entries."""
    (wheel,) = files_of(entry)
    return wheel


def _best_wheel(entry: Entry, platform: Platform, python: str) -> LockedFile | None:
    ranked = []
    for file in files_of(entry):
        if (place := rank(filename(file), platform, python)) is not None:
            ranked.append((place, file))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
