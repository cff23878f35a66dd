"""A lock's entries: one platform's share of them, and how two locks differ."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from packaging import pylock
from packaging.markers import Marker

from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock, filename, version_of
from xpusetup.model.plan import FROM_ITS_SOURCE, Change
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, Platform, markers
from xpusetup.planning.wheels import fits

MARKERS: dict[Platform, str] = {
    "linux": "sys_platform == 'linux' and platform_machine == 'x86_64'",
    "windows": "sys_platform == 'win32' and platform_machine == 'AMD64'",
}


def share(lock: Lock, platform: Platform) -> dict[str, Entry]:
    """The entries for one platform, each with that platform's files alone."""
    table = lock.table
    if platform not in table.platforms:
        made_for = listing(SYSTEM_NAMES[each] for each in table.platforms)
        message = f"{lock.path} is for {made_for}, not for {SYSTEM_NAMES[platform]}"
        both = " ".join(f"--platform {each}" for each in (*table.platforms, platform))
        raise RequestError(message, f"Lock again with `xpusetup lock {both}`.")
    values = markers(platform, table.python)
    return {
        entry.name: narrow(entry, platform, table.python)
        for entry in lock.entries
        if not entry.marker or entry.marker.evaluate(values, "lock_file")
    }


def narrow(entry: Entry, platform: Platform, python: str) -> Entry:
    """A source archive is kept only where no wheel fits, so that nobody builds by accident."""
    wheels = [wheel for wheel in entry.wheels or () if fits(filename(wheel), platform, python)]
    if wheels:
        return dataclasses.replace(entry, marker=None, wheels=wheels, sdist=None)
    return dataclasses.replace(entry, marker=None, wheels=None)


def merge(shares: Mapping[Platform, Iterable[Entry]]) -> tuple[Entry, ...]:
    """One entry for each package and version, with a marker unless every platform has it."""
    alike: defaultdict[tuple[str, str], dict[Platform, Entry]] = defaultdict(dict)
    for platform, entries in shares.items():
        for entry in entries:
            source = [version_of(entry), entry.index, entry.vcs, entry.archive, entry.directory]
            alike[entry.name, repr(source)][platform] = entry
    merged = []
    for _, by_platform in sorted(alike.items()):
        entry = _with_all_files(list(by_platform.values()))
        if len(by_platform) < len(shares):
            (platform,) = by_platform
            entry = dataclasses.replace(entry, marker=Marker(MARKERS[platform]))
        merged.append(entry)
    return tuple(merged)


def fingerprint(entries: Iterable[Entry]) -> str:
    """It tells when a merge or an edit has changed which packages a lock holds."""
    pins = sorted(f"{entry.name} {entry.version}" for entry in entries)
    return hashlib.sha256("\n".join(pins).encode()).hexdigest()[:16]


def lock_changes(old: Iterable[Entry], new: Iterable[Entry]) -> tuple[Change, ...]:
    before, after = _versions(old), _versions(new)
    return tuple(
        Change(name, old=before.get(name), new=after.get(name))
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    )


def _with_all_files(entries: Sequence[Entry]) -> Entry:
    wheels: dict[str, pylock.PackageWheel] = {}
    sdist = None
    for entry in entries:
        for wheel in entry.wheels or ():  # Of two with one name, uv takes the first.
            wheels.setdefault(filename(wheel), wheel)
        sdist = entry.sdist or sdist
    in_order = [wheels[name] for name in sorted(wheels)]
    return dataclasses.replace(entries[-1], wheels=in_order or None, sdist=sdist)


def _versions(entries: Iterable[Entry]) -> dict[str, str]:
    """Each package's versions in words, with the start of the commit or the hash that pins one."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for entry in entries:
        described = version_of(entry) or ""
        if entry.vcs:
            described += f" ({entry.vcs.commit_id[:8]})"
        elif entry.archive:
            described += f" ({entry.archive.hashes['sha256'][:8]})"
        elif entry.directory:
            described = FROM_ITS_SOURCE
        found[entry.name].append(described.strip())
    return {name: " and ".join(each) for name, each in found.items()}
