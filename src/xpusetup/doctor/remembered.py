"""What loading an environment has shown, and what `repair` could not end, for a later `doctor`.

It lies in the cache, as `doctor` changes no environment. Each record holds only until a package, or a
file that it rests on, changes.
"""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from xpusetup.disk import cache_folder
from xpusetup.environment.distributions import infos_in
from xpusetup.files import peek, replace_file
from xpusetup.model import fixes, names
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.loads import Load
from xpusetup.model.text import Command

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Left:
    id: str
    packages: tuple[str, ...]
    evidence: tuple[str, ...]
    fix: tuple[tuple[str, bool], ...]  # Each line, and whether it is a command.


def remember_loads(environment: Environment) -> None:
    """The failures, and that a package which looks built for other hardware does load."""
    suspects = {build.package for build in environment.foreign_builds}
    loads = [each for each in environment.loads if each.failure or each.package in suspects]
    _write("loads", environment, [(each, _stamp_of(each, environment)) for each in loads])


def recall_loads(environment: Environment) -> tuple[Load, ...]:
    return tuple(
        load
        for load, stamp in _read("loads", environment, list[tuple[Load, str]])
        if (load.kind == "module" or environment.checkout) and stamp == _stamp_of(load, environment)
    )


def remember_left(environment: Environment, findings: Iterable[Finding]) -> None:
    """These have the reason why `repair` left them, and the fix for that."""
    stamp, records = _stamp_of_requirements(environment), []
    for each in findings:
        fix = tuple((str(line), isinstance(line, Command)) for line in each.fix)
        left = _Left(id=each.id, packages=each.packages, evidence=each.evidence, fix=fix)
        records.append((left, stamp))
    _write("left", environment, records)


def as_repair_left_them(
    findings: Sequence[Finding], environment: Environment
) -> tuple[Finding, ...]:
    """So that `doctor` does not send the user back to a `repair` which has failed at this."""
    records = _read("left", environment, list[tuple[_Left, str]])
    now = _stamp_of_requirements(environment) if records else ""
    left = {(each.id, each.packages): each for each, stamp in records if stamp == now}
    again = f"After an update, `{fixes.command('repair', environment.interpreter)}` tries again."

    def as_left(found: Finding) -> Finding:
        if not (record := left.get((found.id, found.packages))):
            return found
        fix = [Command(line) if is_a_command else line for line, is_a_command in record.fix]
        return dataclasses.replace(found, evidence=record.evidence, fix=(*fix, again))

    return tuple(map(as_left, findings))


def _write(kind: str, environment: Environment, records: Sequence[object]) -> None:
    path = _file(kind, environment)
    with contextlib.suppress(OSError, UnicodeError):
        if records:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, msgspec.json.encode(records))
        else:
            path.unlink(missing_ok=True)


def _read(kind: str, environment: Environment, shape: type[list[T]]) -> list[T]:
    try:
        return msgspec.json.decode(peek(_file(kind, environment)), type=shape)
    except (msgspec.DecodeError, ValueError):
        return []


def _file(kind: str, environment: Environment) -> Path:
    key = hashlib.sha256(os.fsencode(environment.interpreter.root)).hexdigest()[:16]
    return cache_folder("seen") / f"{key}-{kind}.json"


def _stamp_of(load: Load, environment: Environment) -> str:
    return _stamp(environment, [load.path, *(load.failure.files if load.failure else ())])


def _stamp_of_requirements(environment: Environment) -> str:
    needs = environment.application
    files = {str(line.file) for line in (*needs.lines, *needs.of_add_ons)} if needs else set()
    return _stamp(environment, [str(environment.interpreter.root / names.MANIFEST), *sorted(files)])


def _stamp(environment: Environment, files: Sequence[str]) -> str:
    sites = environment.interpreter.sites
    paths = [*(str(info) for site in sites for info in infos_in(site)), *files]
    return hashlib.sha256(ascii([(path, _changed_at(path)) for path in paths]).encode()).hexdigest()


def _changed_at(path: str) -> int:
    try:
        return Path(path).stat().st_mtime_ns
    except (OSError, ValueError):
        return 0
