"""Which wheels a bundle holds."""

from collections.abc import Iterable

from packaging import pylock
from packaging.utils import parse_wheel_filename

from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock, LockedFile, LockTable, filename, files_of
from xpusetup.model.machine import Host
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, Platform, System, platform_of
from xpusetup.planning.locks import share
from xpusetup.planning.wheels import fits, rank


def bundle_platform(table: LockTable, host: Host, named: System | None) -> Platform:
    only = table.platforms[0] if len(table.platforms) == 1 else None
    return platform_of(named or only or host.system)


def bundle_entries(lock: Lock, platform: Platform) -> tuple[list[Entry], list[Entry]]:
    """The packages that have a wheel, each with the one that suits most machines, and the others."""
    entries, unbuilt = [], []
    for entry in share(lock, platform).values():
        best = _best_wheel(entry, platform, lock.table.python)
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


def _best_wheel(entry: Entry, platform: Platform, python: str) -> LockedFile | None:
    ranked = []
    for file in files_of(entry):
        if (place := rank(filename(file), platform, python)) is not None:
            ranked.append((place, file))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
