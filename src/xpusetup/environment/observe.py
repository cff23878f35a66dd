"""What an environment's own files say of it."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tomli

from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import conda_owners, damaged, shared_files, zeroed
from xpusetup.environment.modules import missing_modules, module_files, top_modules
from xpusetup.environment.native.follow import Followed, follow_libraries
from xpusetup.environment.stranded import find_stranded
from xpusetup.files import children, peek
from xpusetup.model import names
from xpusetup.model.environment import DamagedFile, Environment
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.loads import Load
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.stacks import frameworks

T = TypeVar("T")


class Attempts:
    """An observation that crashes leaves a gap in the report, and does not end it."""

    def __init__(self) -> None:
        self.failures: list[str] = []

    def read(self, what: str, look: Callable[[], T]) -> T | None:
        try:
            return look()
        except Exception as error:
            self.failures.append(f"Reading {what} failed: {error!r}")
            return None


def observe(
    interpreter: Interpreter,
    host: Host,
    matrix: Matrix,
    *,
    deep: bool = False,
) -> Environment:
    attempts = Attempts()
    inventory = take_inventory(interpreter, host.variables)
    files = {name: module_files(each) for name, each in inventory.by_name.items() if each.info}
    damage = attempts.read(
        "the files", lambda: _damage(interpreter, inventory, files, matrix, deep=deep)
    )
    native = attempts.read(
        "the libraries", lambda: follow_libraries(interpreter, inventory, host, matrix)
    )
    native = native or Followed()
    stranded = attempts.read(
        "another Python's packages", lambda: find_stranded(interpreter, inventory)
    )
    return Environment(
        interpreter=interpreter,
        inventory=inventory,
        damage=damage or {},
        leftovers=tuple(_leftovers(interpreter, matrix)),
        link_problems=native.problems,
        foreign_builds=native.foreign_builds,
        lack_a_system_library=native.lack_a_system_library,
        modules={
            name: top_modules(inventory.by_name[name], files[name], interpreter) for name in files
        },
        libraries_read=native.read,
        leads_to_no_runtime=native.leads_to_no_runtime,
        stranded=stranded,
        visual_cpp=native.visual_cpp,
        project=_project(interpreter),
        failures=tuple(attempts.failures),
    )


def _damage(
    interpreter: Interpreter,
    inventory: Inventory,
    module_files: Mapping[str, list[str]],
    matrix: Matrix,
    *,
    deep: bool,
) -> dict[str, tuple[DamagedFile, ...]]:
    """All the stack's files are checked. Of other packages, only the modules unless it is `deep`."""
    damage, copies = {}, Counter(each.name for each in inventory.own)
    for name, files in module_files.items():
        each = inventory.by_name[name]
        # Of two dist-infos, the older one lists files that are rightly gone.
        is_checked = matrix.in_stack(name) or (each.origin == "environment" and copies[name] == 1)
        if not is_checked:
            continue
        if each.conda:  # Its RECORD may list what conda does not ship.
            found = tuple(missing_modules(each, [file for file in files if file.count("/") < 2]))
        elif matrix.in_stack(name) or (deep and name != "pip"):  # A Python may bring it patched.
            found = damage_of(each, interpreter, deep=deep)
        else:
            found = tuple(missing_modules(each, files))
        if found:
            damage[name] = found
    return _less_shared_files(damage, inventory, matrix.in_stack)


def _less_shared_files(
    damage: Mapping[str, Sequence[DamagedFile]],
    inventory: Inventory,
    is_exempt: Callable[[str], bool],
) -> dict[str, tuple[DamagedFile, ...]]:
    """A file that two packages bring can only be one of theirs. The stack's have to be its own."""
    overwritten = [
        name
        for name, files in damage.items()
        if not (is_exempt(name) or all(file.missing for file in files))
    ]
    shared = set[str]().union(*shared_files(inventory.own, involving=overwritten).values())
    remaining = {
        name: tuple(
            file
            for file in files
            if file.missing or name not in overwritten or file.path not in shared
        )
        for name, files in damage.items()
    }
    return {name: files for name, files in remaining.items() if files}


def with_damage_shown_by(environment: Environment, loads: Iterable[Load]) -> Environment:
    """A package that an error is about has all its files checked."""
    suspects: set[str | None] = set()
    for load in loads:
        if load.failure:
            suspects |= {load.package, *map(environment.package_with, load.failure.modules)}
    damage, own = dict(environment.damage), environment.inventory.own
    copies = Counter(each.name for each in own)
    for each in own:
        is_checked = each.name in damage or frameworks.member(each.name)
        if each.name in suspects and copies[each.name] == 1 and not (is_checked or each.conda):
            damage[each.name] = damage_of(each, environment.interpreter, deep=True)
    damage = _less_shared_files(
        damage, environment.inventory, lambda name: name in environment.damage
    )
    return dataclasses.replace(environment, damage=damage)


def damage_of(
    distribution: Distribution, interpreter: Interpreter, *, deep: bool
) -> tuple[DamagedFile, ...]:
    conda = conda_owners(interpreter)

    def counts(file: DamagedFile) -> bool:
        # Tools that move an environment rewrite its scripts, and conda shares some paths.
        script = Path(file.path).parent == interpreter.scripts and not file.path.endswith(".dll")
        shared = file.path in conda and os.path.lexists(file.path)
        return not script and not shared

    assert distribution.info
    found = [*damaged(distribution.info, deep=deep), *zeroed(distribution.info)]
    return tuple({each.path: each for each in found if counts(each)}.values())


def _project(interpreter: Interpreter) -> dict[str, Any]:
    text = peek(interpreter.prefix.parent / "pyproject.toml")
    try:
        return tomli.loads(text) if "xpu" in text else {}
    except tomli.TOMLDecodeError:  # uv will say so itself.
        return {}


def _leftovers(interpreter: Interpreter, matrix: Matrix) -> Iterator[Path]:
    """pip puts a `~` in place of a folder's first letter while it replaces it."""
    folders = [
        *map(names.module_of, matrix.member_names),
        *(each.module for each in frameworks.MEMBERS),
    ]
    renamed = {f"~{folder[1:]}" for folder in folders}
    for site in interpreter.sites:
        for name in children(site):
            if name.partition("-")[0] in renamed:
                yield site / name
