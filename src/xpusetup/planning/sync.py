"""How an environment differs from a lock, and what brings it there."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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
from xpusetup.planning.faults import packages_with

_REINSTALL = ("files-damaged", "duplicate-install", "triton-conflict")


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
    spared = set()
    for each in installed:
        in_locked_stack = matrix.in_stack(each.name) and each.name in entries
        is_own = each.name in projects.own and not in_locked_stack
        if each.name == "pip" or is_own or (each.conda and not in_locked_stack):
            spared.add(each.name)
        elif not each.placeholder:
            present[each.name].append(each)
    changes = []
    for name in sorted((present.keys() | entries.keys()) - spared):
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
