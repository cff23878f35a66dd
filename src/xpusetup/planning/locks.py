"""A lock's entries: one platform's share of them, and how two locks differ."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker

from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, Lock
from xpusetup.model.plan import Change
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, Platform, markers
from xpusetup.planning.wheels import fits

MARKERS: dict[Platform, str] = {
    "linux": "sys_platform == 'linux' and platform_machine == 'x86_64'",
    "windows": "sys_platform == 'win32' and platform_machine == 'AMD64'",
}


def files_of(entry: Entry) -> list[dict[str, Any]]:
    return [*entry.get("wheels", ()), *(entry[key] for key in ("sdist", "archive") if key in entry)]


def filename(file: Mapping[str, Any]) -> str:
    location = unquote(urlsplit(file["url"]).path) if "url" in file else file.get("path", "")
    return str(file.get("name") or location.rpartition("/")[2])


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
        entry["name"]: narrow(entry, platform, table.python)
        for entry in lock.entries
        if "marker" not in entry or Marker(entry["marker"]).evaluate(values, "lock_file")
    }


def narrow(entry: Entry, platform: Platform, python: str) -> Entry:
    """A source archive is kept only where no wheel fits, so that nobody builds by accident."""
    wheels = [wheel for wheel in entry.get("wheels", ()) if fits(filename(wheel), platform, python)]
    dropped = ("marker", "wheels", *(["sdist"] if wheels else []))
    kept = {key: value for key, value in entry.items() if key not in dropped}
    return {**kept, "wheels": wheels} if wheels else kept


def merge(shares: Mapping[Platform, Iterable[Entry]]) -> tuple[Entry, ...]:
    """One entry for each package and version, with a marker unless every platform has it."""
    groups: dict[tuple[str, str], dict[Platform, Entry]] = {}
    for platform, entries in shares.items():
        for entry in entries:
            source = [entry.get(key) for key in ("version", "index", "vcs", "archive")]
            groups.setdefault((entry["name"], repr(source)), {})[platform] = entry
    merged = []
    for _, group in sorted(groups.items()):
        entry = {key: value for each in group.values() for key, value in each.items()}
        if wheels := {filename(w): w for each in group.values() for w in each.get("wheels", ())}:
            entry["wheels"] = [wheels[name] for name in sorted(wheels)]
        if len(group) < len(shares):
            entry["marker"] = MARKERS[next(iter(group))]
        merged.append(entry)
    return tuple(merged)


def fingerprint(entries: Iterable[Entry]) -> str:
    """It tells when a merge or an edit has changed which packages a lock holds."""
    pins = sorted(f"{entry['name']} {entry.get('version')}" for entry in entries)
    return hashlib.sha256("\n".join(pins).encode()).hexdigest()[:16]


def lock_changes(old: Iterable[Entry], new: Iterable[Entry]) -> tuple[Change, ...]:
    def versions(entries: Iterable[Entry]) -> dict[str, str]:
        found: dict[str, list[str]] = {}
        for entry in entries:
            archive = entry.get("archive", {}).get("hashes", {})
            source = entry.get("vcs", {}).get("commit-id") or archive.get("sha256")
            described = entry.get("version", "") + (f" ({source[:8]})" if source else "")
            found.setdefault(entry["name"], []).append(described.strip())
        return {name: " and ".join(each) for name, each in found.items()}

    before, after = versions(old), versions(new)
    return tuple(
        Change(name, old=before.get(name), new=after.get(name))
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    )
