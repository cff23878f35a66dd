"""What a new lock takes over from the old one, and what it records."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from xpusetup import frameworks
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.lock import LOCK_SCHEMA, Entry, Lock, LockTable
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import StackSummary
from xpusetup.model.request import Request
from xpusetup.model.stack import Choice
from xpusetup.model.terms import IndexName, VersionText
from xpusetup.model.urls import without_secrets
from xpusetup.model.versions import Platform, applicable, driver_build, exact_pin, minor
from xpusetup.planning.locks import fingerprint, share
from xpusetup.selection.support import windows_minimum


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """What a lock is made from, in the form in which it stores that."""

    request: Request
    requirements: tuple[str, ...]
    projects: dict[str, str] = field(default_factory=dict)  # As in the lock's table.


@dataclass(frozen=True, kw_only=True)
class Kept:
    """The part of the old lock that stays, as far as the requirements allow."""

    shares: Mapping[Platform, Mapping[str, Entry]] = field(default_factory=dict)
    stack: str | None = None  # Its title.
    python: str | None = None

    @property
    def pins(self) -> dict[Platform, list[str]]:
        pins = {}
        for platform, entries in self.shares.items():
            pins[platform] = [
                f"{each.name}=={each.version}" for each in entries.values() if each.version
            ]
        return pins

    @property
    def core(self) -> str | None:
        """The default framework's version, if the stack stays."""
        entries = (share.get(frameworks.DEFAULT.name) for share in self.shares.values())
        return next((str(each.version) for each in entries if each and self.stack), None)

    @property
    def entries(self) -> list[Entry]:
        return [entry for entries in self.shares.values() for entry in entries.values()]


def is_current(lock: Lock, recorded: Recorded) -> bool:
    table = lock.table
    same_lines = _comparable(table.requirements) == _comparable(recorded.requirements)
    same_input = (
        table.request == recorded.request and same_lines and table.projects == recorded.projects
    )
    return same_input and table.fingerprint == fingerprint(lock.entries)


def same_channel(lock: Lock, request: Request) -> bool:
    """`latest` and `nightly` are looked up once, and again only to upgrade."""
    before, now = (
        [line.channel for line in frameworks.option_lines(each) if line.channel]
        for each in (lock.table.request, request)
    )
    return before == now


def _comparable(lines: Iterable[str]) -> set[str]:
    """Releases differ in what they keep of a query, an ssh URL's user and a local file's extras."""
    public = (re.sub(r"(?<=ssh://)[\w.-]+@", "", without_secrets(line)) for line in lines)
    return {re.sub(r"^(\./.*\.(?:whl|gz|zip))\s*[\[;].*", r"\1", line) for line in public}


def differences(lock: Lock, recorded: Recorded, objections: Iterable[str]) -> tuple[str, ...]:
    """Why a lock is not current, in words."""
    before, now = lock.table.requirements, recorded.requirements
    found = [f"Now required: {line}" for line in now if line not in before]
    found += [f"No longer required: {line}" for line in before if line not in now]
    edited = (
        name for name, now in recorded.projects.items() if lock.table.projects.get(name) != now
    )
    found += [f"The requirements of {name} have changed" for name in edited]
    found += objections
    return tuple(found or ["The options differ, or its packages were edited"])


def _require_locked(packages: Iterable[str], lock: Lock) -> None:
    locked = {entry.name for entry in lock.entries}
    for name in map(canonicalize_name, packages):
        if name not in locked:
            raise RequestError(f"`{name}` is not in the lock", f"To add it, use `--with {name}`.")


def kept_of(lock: Lock | None, matrix: Matrix, *, upgrading: Sequence[str], afresh: bool) -> Kept:
    """All but the packages that are upgraded or, for a lock that starts afresh, only its Python."""
    if not lock:
        return Kept()
    _require_locked(upgrading, lock)
    if afresh:
        return Kept(python=lock.table.python)
    moving = set(map(canonicalize_name, upgrading))
    shares = {}
    for platform in lock.table.platforms:
        entries = share(lock, platform)
        shares[platform] = {name: entries[name] for name in entries if name not in moving}
    stack_moves = any(map(matrix.in_stack, moving))
    stack = None if stack_moves else lock.table.stack
    return Kept(shares=shares, stack=stack, python=lock.table.python)


def files_stay(old: LockTable, choice: Choice, recorded: Recorded) -> bool:
    """A package that keeps its version keeps its files too, unless Python or an index changed."""
    changed = set(old.requirements).symmetric_difference(recorded.requirements)
    return old.python == choice.python and not any(line.startswith("--") for line in changed)


def table_for(
    choice: Choice,
    summary: StackSummary,
    recorded: Recorded,
    entries: Sequence[Entry],
    matrix: Matrix,
    *,
    indexes: Iterable[tuple[IndexName, str]],
) -> LockTable:
    """`indexes` are all that the entries can have come from. A later one of a name wins."""
    used = {entry.index for entry in entries}
    return LockTable(
        schema=LOCK_SCHEMA,
        matrix=summary.matrix,
        stack=summary.title,
        framework=summary.framework,
        python=VersionText(choice.python),
        platforms=choice.platforms,
        request=dataclasses.replace(recorded.request, gpus=recorded.request.gpus or summary.gpus),
        gpus=summary.gpus,
        drivers=_oldest_drivers(choice, matrix),
        untested=summary.untested,
        requirements=recorded.requirements,
        fingerprint=fingerprint(entries),
        indexes={name: url for name, url in indexes if url in used},
        projects=recorded.projects,
    )


def request_for(environment: Environment, findings: Sequence[Finding], matrix: Matrix) -> Request:
    """The request that gives exactly what a working environment holds."""
    interpreter, inventory = environment.interpreter, environment.inventory
    no_stack = [each for each in findings if each.id in ("no-stack", "torch-wrong-build")]
    if wrong := errors(findings, scope="environment") + no_stack:
        message = f"{interpreter.address} is not a working environment"
        raise RequestError(message, "Mend it first.", findings=wrong)
    # The wheels' own metadata chooses these and the compiler, differently on each system.
    following = matrix.runtime_names & _pinned_by_others(inventory)
    packages = []
    for name, each in inventory.by_name.items():
        follows = name in following or frameworks.plays(name, "compiler")
        if each.origin == "environment" and not follows:
            packages.append(_as_installed(each))
    return Request(
        python=minor(interpreter.version),
        packages=tuple(packages),
        platforms=(interpreter.platform,),
        exact=True,
    )


def _oldest_drivers(choice: Choice, matrix: Matrix) -> dict[Platform, VersionText]:
    drivers: dict[Platform, VersionText] = {}
    on_linux = [gpu.min_driver for gpu in choice.gpus if gpu.min_driver]
    if on_linux and "linux" in choice.platforms:
        drivers["linux"] = max(on_linux, key=driver_build)
    on_windows = windows_minimum(choice.stack.core, matrix, choice.gpus)
    if on_windows and "windows" in choice.platforms:
        drivers["windows"] = VersionText(on_windows)
    return drivers


def _pinned_by_others(inventory: Inventory) -> set[str]:
    pinned = set()
    for distribution in inventory.own:
        for name, needed in applicable(distribution.requires, inventory.markers):
            if exact_pin(needed):
                pinned.add(name)
    return pinned


def _as_installed(distribution: Distribution) -> str:
    name, direct = distribution.name, distribution.direct
    return direct.requirement(name) if direct else f"{name}=={distribution.version}"
