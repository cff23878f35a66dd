"""How an environment and the source folders in it differ from a lock."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.doctor.faults import packages_with
from xpusetup.environment.distributions import source_changed
from xpusetup.files import path_of, read_text, read_toml, well_formed
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.lock import Entry, Lock, direct_of, files_of, version_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import FROM_ITS_SOURCE, Change
from xpusetup.model.text import listing
from xpusetup.model.versions import allows, applicable, minor, version

_REINSTALL = ("files-damaged", "duplicate-install", "triton-conflict")
_STATED = ("name", "requires-python", "dependencies", "optional-dependencies")
# Where a build finds requirements that pyproject.toml does not state.
_READ_BY_A_BUILD = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt")
_HINT = "Correct the file."


@dataclass(frozen=True, kw_only=True)
class Projects:
    """What the disk tells of the packages that come from source folders and local wheels."""

    own: frozenset[str] = frozenset()  # Editables that the user is working on. They stay.
    stale: Mapping[str, str] = field(default_factory=dict)  # Locked ones to install again, and why.


def require_locked_python(interpreter: Interpreter, lock: Lock) -> None:
    if minor(interpreter.version) != lock.table.python:
        has = f"{interpreter.address} has {interpreter.version}"
        hint = "Sync to a new folder, or lock again with `--python`."
        raise RequestError(f"{lock.path} is for Python {lock.table.python}, and {has}", hint)


def drift(
    entries: Mapping[str, Entry],
    installed: Iterable[Distribution],
    projects: Projects,
    matrix: Matrix,
) -> tuple[Change, ...]:
    """pip, the user's own projects, and what conda owns outside the locked stack, may differ."""
    present: defaultdict[str, list[Distribution]] = defaultdict(list)
    exempt = set()
    for each in installed:
        in_locked_stack = matrix.in_stack(each.name) and each.name in entries
        is_own = each.name in projects.own and not in_locked_stack
        if each.name == "pip" or is_own or (each.conda and not in_locked_stack):
            exempt.add(each.name)
        elif not each.placeholder:
            present[each.name].append(each)
    changes = []
    for name in sorted((present.keys() | entries.keys()) - exempt):
        copies, entry = present[name], entries.get(name)
        versions = [each.version for each in copies]
        locked = _locked_version(entry, versions) if entry else None
        same_version = locked and list(map(version, versions)) == [version(locked)]
        reason = _other_source(copies[0], entry, projects) if entry and same_version else ""
        if reason or not same_version:
            old = " and ".join(versions) or None
            changes.append(Change(name, old=old, new=locked, reason=reason))
    return tuple(changes)


def reasons_to_change(
    entries: Mapping[str, Entry],
    inventory: Inventory,
    findings: Iterable[Finding],
    matrix: Matrix,
    *,
    projects: Projects,
    overlapping: Iterable[Collection[str]],
) -> dict[str, str]:
    """By package. `overlapping` are the sets of installed packages that have written over one another."""
    faulty = packages_with(findings, _REINSTALL)
    broken = {name: cause for name, cause in faulty.items() if name in entries}
    reasons = {
        change.name: change.reason for change in drift(entries, inventory.own, projects, matrix)
    }
    reasons |= broken
    for packages in overlapping:
        going = [name for name in packages if name not in entries and name in reasons]
        for name in entries.keys() & packages if going else ():
            reasons.setdefault(name, f"it shares files with {listing(going)}")
    return reasons


def unmet_by_the_lock(
    entries: Mapping[str, Entry], inventory: Inventory, projects: Projects
) -> Iterator[Finding]:
    """A project that stays may need what `sync` takes out, or never brings."""
    for name in sorted(projects.own):
        project = inventory.by_name[name]
        unmet = []
        for other, needed in applicable(project.requires, inventory.markers):
            locked = version_of(entries[other]) if other in entries else None
            is_there = other in entries or other in projects.own or other == "pip"
            if not is_there or (locked and not allows(needed.specifier, locked)):
                unmet.append(f"{project} needs {needed}")
        if unmet:
            summary = f"{name} stays, but the lock does not give it all that it needs"
            fix = "Lock it too, with `xpusetup lock -e FOLDER`."
            yield finding("package-broken", "warning", summary, evidence=unmet, fix=fix)


def _other_source(installed: Distribution, entry: Entry, projects: Projects) -> str:
    """In words, why this is not the locked package although it has its version."""
    if "METADATA" in installed.lacks:
        return "metadata-damaged"
    if entry.directory or entry.name in projects.stale:
        return projects.stale.get(entry.name, "")
    has, locked = installed.direct, direct_of(entry)
    if locked and locked.commit:
        same = has and has.is_same(locked)
        return "" if same else f"the lock has commit {locked.commit[:8]}"
    if has and has.kind != "archive":
        return f"it came from {has.url}"
    hashes = [file.hashes.get("sha256") for file in files_of(entry)]
    replaced = locked and has and has.sha256 and has.sha256 not in hashes
    return "the lock has another file" if replaced else ""


def _locked_version(entry: Entry, installed: Sequence[str]) -> str:
    """An entry with no version is met by any."""
    return version_of(entry) or next(
        iter(installed), FROM_ITS_SOURCE if entry.directory else "from its URL"
    )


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
