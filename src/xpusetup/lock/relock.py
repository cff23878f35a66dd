"""Whether a lock can stay as it is, and what a new one takes over from it and records."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from xpusetup.engine.resolver import Resolved
from xpusetup.files import file_sha256
from xpusetup.lock.document import fingerprint, render, share
from xpusetup.model.errors import RequestError
from xpusetup.model.lock import LOCK_SCHEMA, Entry, Lock, LockTable, filename, files_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request, Requirements
from xpusetup.model.sources import VERSION_OPTIONS, Sources, package_in
from xpusetup.model.tables import VersionText
from xpusetup.model.text import unique
from xpusetup.model.urls import without_secrets
from xpusetup.model.variables import logins_for, unexpanded
from xpusetup.model.versions import Platform, driver_build
from xpusetup.requirements.lines import local_place
from xpusetup.requirements.objections import objections
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Choice
from xpusetup.stacks.support import windows_minimum
from xpusetup.uv.installer import Installer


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
    resolved: Resolved,
    recorded: Recorded,
    entries: Sequence[Entry],
    old: Lock | None,
    installer: Installer,
) -> LockTable:
    choice, summary, matrix = resolved.choice, resolved.outcome.stack, installer.matrix
    assert choice and summary
    policy = resolved.desired.requirements.sources.policy
    indexes = [*(old.table.indexes.items() if old else ())]  # Kept entries came from these.
    indexes += [(name, url.public) for name, url in installer.indexes.items()]
    build_settings: dict[str, tuple[str, ...]] = {}
    for resolution in resolved.resolutions.values():
        build_settings |= resolution.job.build_settings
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
        logins=logins_of(entries, old),
        build_settings=build_settings,
        only_binary=tuple(sorted(policy.only_binary)),
        no_binary=tuple(sorted(policy.no_binary)),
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


def faults_of(old: Lock, requirements: Requirements, installer: Installer) -> Iterator[str]:
    """What speaks against a lock's packages, although its requirements may be the same."""
    settings = installer.settings
    sources = requirements.sources | settings.sources
    hashed = (*requirements.hashed, *settings.hashed)
    for platform in old.table.platforms:
        entries = share(old, platform).values()
        yield from objections(
            entries, old.table, platform, sources.policy, installer.matrix, hashed=hashed
        )
    yield from replaced_files(old, sources, hashed=(line.name for line in hashed))
    if unexpanded(text := render(old.table, old.entries)) != text:
        yield "It holds the value of a variable, which may be a secret"


def needs_resolving(installer: Installer) -> bool:
    """Only a resolution tells what some settings make of a lock, which does not record them."""
    policy, matrix = installer.settings.sources.policy, installer.matrix
    named = [*map(package_in, policy.overrides), *policy.excludes]
    others = [
        name for name in named if not (matrix.in_stack(name) or frameworks.overwritten_by(name))
    ]
    return bool(others or policy.options.keys() & VERSION_OPTIONS)


def logins_of(entries: Sequence[Entry], old: Lock | None) -> tuple[str, ...]:
    """A colleague's stay, who may log in through other variables."""
    urls = [file.url for entry in entries for file in (*files_of(entry), entry.vcs) if file]
    found = logins_for(filter(None, urls), os.environ)
    return unique([*(old.table.logins if old else ()), *found])


def replaced_files(lock: Lock, sources: Sources, *, hashed: Iterable[str]) -> Iterator[str]:
    """In words, each that has other content now, or that a folder of links has another file for."""
    folders = [local_place(url) for url in sources.links if url.is_local]
    tied_to_a_source = {*hashed, *(each.package for each in sources.by_package)}
    for entry in lock.entries:
        is_routed = entry.index in lock.table.indexes.values()
        takes_links = not (entry.archive or is_routed or entry.name in tied_to_a_source)
        for file in files_of(entry):
            places = [lock.path.parent / file.path] if file.path else []
            places += [folder / filename(file) for folder in folders if takes_links]
            path = next(filter(Path.is_file, places), None)
            if path and file_sha256(path) != file.hashes["sha256"]:
                yield f"{path} is not the file that is locked"
