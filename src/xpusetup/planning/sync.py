"""How an environment differs from a lock, and what brings it there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from xpusetup.model.catalog import RIVAL_INSTALLED
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.lock import Entry, Lock, version_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Change, Package, Plan
from xpusetup.model.versions import minor, version
from xpusetup.planning.changes import package_plan
from xpusetup.planning.faults import packages_with

_REINSTALL = ("files-damaged", "duplicate-install", RIVAL_INSTALLED)


def require_locked_python(interpreter: Interpreter, lock: Lock) -> None:
    if minor(interpreter.version) != lock.table.python:
        has = f"{interpreter.address} has {interpreter.version}"
        hint = "Sync to a new folder, or lock again with `--python`."
        raise RequestError(f"{lock.path} is for Python {lock.table.python}, and {has}", hint)


def drift(
    entries: Mapping[str, Entry], installed: Iterable[Distribution], matrix: Matrix
) -> tuple[Change, ...]:
    """pip, and what conda owns outside the locked stack, may differ."""
    present: defaultdict[str, list[str]] = defaultdict(list)
    spared = set()
    for each in installed:
        in_locked_stack = matrix.in_stack(each.name) and each.name in entries
        if each.name == "pip" or (each.conda and not in_locked_stack):
            spared.add(each.name)
        elif not each.placeholder:
            present[each.name].append(each.version)
    changes = []
    for name in sorted((present.keys() | entries.keys()) - spared):
        versions = present[name]
        locked = _locked_version(entries[name], versions) if name in entries else None
        if not (locked and list(map(version, versions)) == [version(locked)]):
            changes.append(Change(name, old=" and ".join(versions) or None, new=locked))
    return tuple(changes)


def sync_plan(
    entries: Mapping[str, Entry], inventory: Inventory, findings: Iterable[Finding], matrix: Matrix
) -> Plan:
    faulty = packages_with(findings, _REINSTALL)
    broken = {name: cause for name, cause in faulty.items() if name in entries}
    differing = {change.name for change in drift(entries, inventory.own, matrix)} | broken.keys()
    install = [
        Package(name=name, version=version_of(entries[name]), line=name)
        for name in sorted(differing & entries.keys())
    ]
    return package_plan(install, differing - entries.keys(), inventory, broken)


def _locked_version(entry: Entry, installed: Sequence[str]) -> str:
    """An entry with no version is met by any."""
    return version_of(entry) or next(iter(installed), "from its URL")
