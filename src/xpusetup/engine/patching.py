"""Repair a package that lacks only a few files with those files, and not with its whole wheel."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from xpusetup.doctor.faults import to_reinstall
from xpusetup.environment.files import has_hash, recorded
from xpusetup.environment.observe import damage_of
from xpusetup.model.environment import Environment
from xpusetup.model.errors import OperationError
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution
from xpusetup.model.plan import Plan
from xpusetup.model.text import count
from xpusetup.uv.index.forecast import forecast
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Resolution

MOST_FILES = 50  # Each takes requests of its own.


def patchable(plan: Plan, environment: Environment, faults: Sequence[Finding]) -> list[str]:
    """Those that the plan installs again as they are, and only for a few damaged files."""
    otherwise_wrong = to_reinstall(each for each in faults if each.id != "files-damaged")
    names = []
    for package in plan.install:
        copies = [each for each in plan.remove if each.name == package.name]
        is_the_same = [(each.version, each.direct) for each in copies] == [(package.version, None)]
        has_a_few = 0 < len(environment.damage.get(package.name, ())) <= MOST_FILES
        is_sound = package.name not in otherwise_wrong and not any(each.lacks for each in copies)
        if is_the_same and has_a_few and is_sound and not package.direct:
            names.append(package.name)
    return [] if environment.stranded or not faults else names


def patch_steps(packages: Sequence[str]) -> list[str]:
    return [
        f"Fetch only the damaged files of {name}, if its index allows that" for name in packages
    ]


def with_patches(plan: Plan, name: str, files: Mapping[Path, Path]) -> Plan:
    """The package stays, and gets these files. Its row among the changes stays too."""
    return dataclasses.replace(
        plan,
        install=tuple(each for each in plan.install if each.name != name),
        remove=tuple(each for each in plan.remove if each.name != name),
        patches={**plan.patches, **files},
    )


def patched(
    plan: Plan,
    packages: Collection[str],
    resolution: Resolution,
    environment: Environment,
    installer: Installer,
) -> Plan:
    """The plan, with single files in place of each of these packages whose files can be had."""
    for name in packages:
        installed, interpreter = environment.inventory.by_name[name], environment.interpreter
        with installer.reporter.working(f"Checking the other files of {name}"):
            hashes = _to_restore(installed, interpreter)
        files = {}
        with suppress(OperationError, OSError):  # Such as a server without ranges.
            files = (
                _fetch(installer, interpreter, resolution.only([name]), hashes) if hashes else {}
            )
        if files:
            installer.reporter.progress(f"Restoring {count(len(files), 'file')} of {name}")
            plan = with_patches(plan, name, files)
        else:
            installer.reporter.progress(
                f"Single files will not repair {name}: taking its whole wheel"
            )
    return plan


def _to_restore(installed: Distribution, interpreter: Interpreter) -> dict[Path, str]:
    """Each file that differs, be it only in its content, with its hash. Or none, if that fails."""
    assert installed.info
    digests = {row.path: row.digest for row in recorded(installed.info)}
    damage = damage_of(installed, interpreter, deep=True)
    hashes = {Path(file.path): digests.get(file.path, "") for file in damage}
    are_ours = all(
        path.is_relative_to(interpreter.root) and not path.is_relative_to(interpreter.state)
        for path in hashes
    )
    return hashes if are_ours and all(hashes.values()) and len(hashes) <= MOST_FILES else {}


def _fetch(
    installer: Installer, interpreter: Interpreter, alone: Resolution, hashes: Mapping[Path, str]
) -> dict[Path, Path]:
    """A whole copy of every file, from uv's cache or else from the index. Or of none."""
    scratch = installer.scratch_folder()
    (package,), prefix = alone.packages, scratch / "cached"
    is_cached = installer.install_from_cache(alone.exactly(), interpreter, prefix)
    copies = {path: prefix / path.relative_to(interpreter.root) for path in hashes}

    def lacking() -> list[Path]:
        return [path for path in hashes if not has_hash(copies[path], hashes[path])]

    if not (elsewhere := lacking()):
        return copies
    if is_cached:  # What spoilt the file has spoilt its twin there, which others would get.
        installer.forget([package.name])
    copies |= {path: scratch / str(number) for number, path in enumerate(elsewhere)}
    client = installer.search.client_for(alone.job.sources)
    announce = partial(forecast, installer.reporter, [scratch, interpreter.prefix])
    for wheel in client.wheels(package, interpreter):
        client.members(wheel, {copies[path]: hashes[path] for path in elsewhere}, announce)
        if not lacking():
            return copies
    return {}
