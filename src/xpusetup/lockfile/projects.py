"""The source folders that a lock names, and the one that its user is working in."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from xpusetup.environment.direct_urls import source_changed
from xpusetup.files import path_of, read_text, read_toml, well_formed
from xpusetup.model.inventory import Distribution
from xpusetup.model.lock import Entry, Lock, direct_of
from xpusetup.planning.sync import Projects

_STATED = ("name", "requires-python", "dependencies", "optional-dependencies")
# Where a build finds requirements that pyproject.toml does not state.
_READ_BY_A_BUILD = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt")
_HINT = "Correct the file."


def signatures(entries: Iterable[Entry], folder: Path) -> dict[str, str]:
    """For each source folder of a lock in this folder, a hash of what it requires."""
    return {
        entry.name: _signature(folder / entry.directory.path)
        for entry in entries
        if entry.directory
    }


def _signature(project: Path) -> str:
    """The same on every system, and whatever else is edited where the requirements are stated."""
    path = project / "pyproject.toml"
    data = read_toml(path, _HINT) if path.is_file() else {}
    with well_formed(path):
        table = data.get("project", {})
        facts = [*map(table.get, _STATED), data.get("tool", {}).get("uv", {}).get("sources")]
        is_stated = table and set(_STATED).isdisjoint(table.get("dynamic", ()))
    for pattern in () if is_stated else _READ_BY_A_BUILD:
        files = sorted(project.glob(pattern), key=lambda file: file.name)
        facts += [read_text(file, _HINT).split() for file in files]
    text = json.dumps(facts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def installed_projects(
    lock: Lock, entries: Mapping[str, Entry], installed: Iterable[Distribution], environment: Path
) -> Projects:
    folder = lock.path.parent.resolve()
    own, stale = set(), {}
    for each in installed:
        entry = entries.get(each.name)
        if entry and entry.directory and (reason := _staleness(each, entry, folder)):
            stale[each.name] = reason
        if not (entry and entry.directory) and each.direct and each.direct.kind == "editable":
            source = path_of(each.direct.url.reveal()).resolve()
            is_around = any(
                inner.is_relative_to(source) for inner in (folder, environment.resolve())
            )
            if source.is_dir() and (is_around or (not entry and source.is_relative_to(folder))):
                own.add(each.name)
    return Projects(own=frozenset(own), stale=stale)


def _staleness(installed: Distribution, entry: Entry, folder: Path) -> str:
    has, locked = installed.direct, direct_of(entry, folder)
    assert locked and entry.directory
    source = path_of(locked.url.reveal()).resolve()
    if not has or has.kind != locked.kind or path_of(has.url.reveal()).resolve() != source:
        how = "as an editable " if entry.directory.editable else ""
        return f"the lock takes it {how}from {entry.directory.path}"
    return "its source has changed" if source_changed(installed) else ""
