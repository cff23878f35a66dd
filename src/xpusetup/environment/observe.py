"""What an environment's own files say of it."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

import tomli

from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import conda_owners, damaged, zeroed
from xpusetup.environment.native.follow import Followed, follow_libraries
from xpusetup.environment.stranded import find_stranded
from xpusetup.environment.unmet import unmet_imports
from xpusetup.files import children, peek
from xpusetup.model import names
from xpusetup.model.environment import DamagedFile, Environment
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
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
    doubted: Collection[str] = (),
) -> Environment:
    """The `doubted` packages get a closer look."""
    attempts = Attempts()
    inventory = take_inventory(interpreter, host.variables)
    damage = attempts.read("the files", lambda: _damage(interpreter, inventory, matrix, deep=deep))
    native = attempts.read(
        "the libraries", lambda: follow_libraries(interpreter, inventory, host, matrix)
    )
    native = native or Followed()
    stranded = attempts.read(
        "another Python's packages", lambda: find_stranded(interpreter, inventory)
    )
    unmet = unmet_imports(interpreter, inventory, matrix, also=doubted)
    imports = (
        attempts.read("the imports", lambda: tuple(unmet)) if frameworks.on_xpu(inventory) else ()
    )
    return Environment(
        interpreter=interpreter,
        inventory=inventory,
        damage=damage or {},
        leftovers=tuple(_leftovers(interpreter, matrix)),
        link_problems=native.problems,
        foreign_builds=native.foreign_builds,
        lack_a_system_library=native.lack_a_system_library,
        unmet_imports=imports or (),
        libraries_read=native.read,
        leads_to_no_runtime=native.leads_to_no_runtime,
        stranded=stranded,
        visual_cpp=native.visual_cpp,
        project=_project(interpreter),
        failures=tuple(attempts.failures),
    )


def _damage(
    interpreter: Interpreter, inventory: Inventory, matrix: Matrix, *, deep: bool
) -> dict[str, tuple[DamagedFile, ...]]:
    damage = {}
    for name, distribution in inventory.by_name.items():
        is_checked = matrix.in_stack(name) and distribution.info and not distribution.conda
        if is_checked and (files := damage_of(distribution, interpreter, deep=deep)):
            damage[name] = files
    return damage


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
