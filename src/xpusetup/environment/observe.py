"""Everything about an environment that `doctor` judges."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import tomli

from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import conda_owners, damaged
from xpusetup.environment.locate import CREATING
from xpusetup.environment.native.survey import NativeSurvey, survey_libraries
from xpusetup.files import children, peek
from xpusetup.model.environment import Environment, Interpreter, Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.protection import guard
from xpusetup.transaction import journal

T = TypeVar("T")


def observe(
    interpreter: Interpreter, host: Host, matrix: Matrix, deep: bool = False
) -> Environment:
    failures: list[str] = []

    def attempt(what: str, look: Callable[[], T], otherwise: T) -> T:
        try:
            return look()
        except Exception as error:
            failures.append(f"Reading {what} failed: {error!r}")
            return otherwise

    inventory = take_inventory(interpreter, host.variables)
    damage: dict[str, tuple[str, ...]] = attempt(
        "the files", lambda: _damage(interpreter, inventory, matrix, deep), {}
    )
    native = attempt(
        "the libraries",
        lambda: survey_libraries(interpreter, inventory, host, matrix.libraries),
        NativeSurvey(),
    )
    found_guard = attempt("the pip guard", lambda: guard.observe(interpreter, host.variables), None)
    unfinished = attempt("the journal", lambda: journal.unfinished(interpreter.root), None)
    return Environment(
        interpreter,
        inventory,
        damage=damage,
        leftovers=_leftovers(interpreter, matrix),
        link_problems=native.problems,
        libraries_read=native.read,
        visual_cpp=native.visual_cpp,
        guard=found_guard,
        project=_project(interpreter),
        unfinished=unfinished or peek(interpreter.root / CREATING) or None,
        failures=tuple(failures),
    )


def _damage(
    interpreter: Interpreter, inventory: Inventory, matrix: Matrix, deep: bool
) -> dict[str, tuple[str, ...]]:
    conda = conda_owners(interpreter)

    def counts(path: str) -> bool:
        # Tools that move an environment rewrite its scripts, and conda shares some paths.
        script = Path(path).parent == interpreter.scripts and not path.endswith(".dll")
        return not script and not (path in conda and os.path.lexists(path))

    damage = {
        name: tuple(f"{path} {how}" for path, how in damaged(d.info, deep) if counts(path))
        for name, d in inventory.by_name.items()
        if matrix.in_stack(name) and d.info and not d.conda
    }
    return {name: files for name, files in damage.items() if files}


def _project(interpreter: Interpreter) -> dict[str, Any]:
    text = peek(interpreter.prefix.parent / "pyproject.toml")
    try:
        return tomli.loads(text) if "xpu" in text else {}
    except tomli.TOMLDecodeError:  # uv will say so itself.
        return {}


def _leftovers(interpreter: Interpreter, matrix: Matrix) -> tuple[Path, ...]:
    """pip renames `torch` to `~orch` while it replaces it."""
    tails = {name.replace("-", "_")[1:] for name in (*matrix.member_names, "triton")}
    return tuple(
        site / name
        for site in interpreter.sites
        for name in children(site)
        if name.startswith("~") and name[1:].partition("-")[0] in tails
    )
