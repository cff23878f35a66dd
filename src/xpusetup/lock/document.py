"""Read and write pylock.toml (PEP 751), and take one platform's share of it."""

import dataclasses
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from packaging import pylock
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from xpusetup.files import looking_at, read_toml, replace_file
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import LOCK_SCHEMA, Entry, Lock, LockTable, filename, name_in, version_of
from xpusetup.model.plan import FROM_ITS_SOURCE, Change
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, Platform, markers
from xpusetup.model.wheels import fits
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.decode import DecodeError, decode

_HINT = "Restore it from version control, or delete it and run `xpusetup lock` again."
MARKERS: dict[Platform, str] = {
    "linux": "sys_platform == 'linux' and platform_machine == 'x86_64'",
    "windows": "sys_platform == 'win32' and platform_machine == 'AMD64'",
}


def require_lock_name(path: Path) -> None:
    if not re.fullmatch(r"pylock\.([^.]+\.)?toml", path.name):
        hint = "Name it `pylock.toml` or `pylock.NAME.toml`."
        raise RequestError(f"uv and pip would not take {path.name} for a lock", hint)


def read_lock(path: Path) -> Lock:
    with looking_at(path):
        if path.is_dir():
            path /= "pylock.toml"
        if not path.exists():
            hint = "Check the path, or make the lock with `xpusetup lock`."
            raise RequestError(f"{path} does not exist", hint)
    data = read_toml(path, _HINT)
    tool = data.get("tool")
    table = tool.get("xpusetup") if isinstance(tool, dict) else None
    if not isinstance(table, dict):
        hint = "Another tool wrote or rewrote it. Install it with uv, or delete it and run `xpusetup lock`."
        raise RequestError(f"{path} has no [tool.xpusetup] table", hint)
    if isinstance(schema := table.get("schema"), int) and schema > LOCK_SCHEMA:
        message = f"{path} has schema {schema}, and this xpusetup reads {LOCK_SCHEMA}"
        raise RequestError(message, "Upgrade xpusetup.")
    if isinstance(packages := data.get("packages"), list):
        for package in packages:
            _require_plain_files(package, path)
    try:
        entries = tuple(pylock.Pylock.from_dict(data).packages)
        return Lock(path, _decode_table(table), entries)
    except (pylock.PylockValidationError, DecodeError) as error:
        raise RequestError(f"{path} is not a valid lock: {error}", _HINT) from None


def write_lock(lock: Lock, *, copy_of: Path | None = None) -> None:
    lock.path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(lock.path, render(lock.table, lock.entries).encode(), copy_of=copy_of)


def render(table: LockTable, entries: Sequence[Entry]) -> str:
    lock = pylock.Pylock(
        lock_version=Version("1.0"),
        environments=[Marker(MARKERS[platform]) for platform in table.platforms],
        requires_python=SpecifierSet(f"=={table.python}.*"),
        created_by="xpusetup",
        packages=list(entries),
        tool={"xpusetup": _encode_table(table)},
    )
    document = dict(lock.to_dict())
    document["packages"] = document.pop("packages")  # Last, so that the request is seen first.
    return tomli_w.dumps(document)


def _decode_table(data: object) -> LockTable:
    table = decode(LockTable, data, "tool.xpusetup")
    named = {"framework": table.framework, "request.framework": table.request.framework}
    for key, name in named.items():
        if name is not None and name not in frameworks.NAMES:
            problem = f"must be one of {', '.join(frameworks.NAMES)}"
            raise DecodeError(f"tool.xpusetup.{key}", problem)
    return table


def _encode_table(table: LockTable) -> dict[str, Any]:
    def without_defaults(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in fields if value}

    encoded = dataclasses.asdict(table, dict_factory=without_defaults)
    request = encoded.setdefault("request", {})
    if table.request.files:
        request["files"] = [path.as_posix() for path in table.request.files]
    return encoded


def _require_plain_files(package: Any, path: Path) -> None:
    """A bundle writes files under these names, so they are checked before anything else."""
    files = []
    try:
        sources = [package[key] for key in ("sdist", "archive") if key in package]
        for file in (*package.get("wheels", ()), *sources):
            located_name = name_in(url=file.get("url"), path=file.get("path"))
            files.append((str(file.get("name") or located_name), str(file["hashes"]["sha256"])))
    except (AttributeError, KeyError, TypeError):
        raise RequestError(f"{path} lists a file without a name or a SHA-256", _HINT) from None
    for name, digest in files:
        plain = re.fullmatch(r"\w[\w.+!-]*", name, re.ASCII)
        if not (plain and re.fullmatch(r"[0-9a-f]{64}", digest)):
            message = f"{path} lists a file with an unsafe name or a bad hash: {name}"
            raise RequestError(message, _HINT)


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
