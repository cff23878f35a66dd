"""The variables with which `run` starts a command, less the entries that would shadow the stack."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.doctor.checks.packages import toolkit_needed
from xpusetup.doctor.checks.variables import (
    SELECTOR,
    VENDORS,
    discrete_selector,
    hiding,
    lists_igpu,
)
from xpusetup.environment.native.loader import runtime_folders
from xpusetup.files import children
from xpusetup.model import names
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Host, Machine, gpu_variables
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import unique
from xpusetup.stacks import frameworks


@dataclass(frozen=True, kw_only=True)
class Launch:
    variables: dict[str, str]
    changes: tuple[str, ...]  # How they differ from the shell's, in words.


def depends_on_the_driver(inventory: Inventory, host: Host, matrix: Matrix) -> bool:
    """Asking the driver takes time, so `run` asks only when the answer can change something."""
    has_suspects = bool(gpu_variables(host)) or VENDORS in host.variables
    return has_suspects or lists_igpu(inventory, matrix)


def plan_launch(
    interpreter: Interpreter,
    inventory: Inventory,
    machine: Machine,
    matrix: Matrix,
    *,
    shadows: Mapping[str, Sequence[str]],
    wanted: Mapping[str, str],
) -> Launch:
    """`wanted` are an application's variables. The shell's own values win over them."""
    variables = {**wanted, **machine.host.variables}
    changes = [
        f"Set {name}={value}"
        for name, value in wanted.items()
        if name not in machine.host.variables
    ]
    separator = ";" if interpreter.windows else ":"
    for name, entries in shadows.items():
        changes += [f"Took {entry or '.'} off {name}: it shadows the stack" for entry in entries]
        if kept := [each for each in variables.pop(name).split(separator) if each not in entries]:
            variables[name] = separator.join(kept)
    hidden = list(hiding(machine).items())
    if machine.opencl_hidden:
        hidden.append((VENDORS, "hides the OpenCL GPU driver"))
    for name, effect in hidden:
        del variables[name]
        changes.append(f"Unset {name}: it {effect}")
    if selector := discrete_selector(inventory, machine, matrix):
        variables[SELECTOR] = selector
        changes.append(f"Set {SELECTOR}={selector}: this stack would not choose the discrete GPU")

    path = [*map(str, unique(_program_folders(interpreter))), variables.get("PATH")]
    variables["PATH"] = separator.join(filter(None, path))
    if interpreter.kind == "venv":
        variables["VIRTUAL_ENV"] = str(interpreter.prefix)
    elif interpreter.kind == "conda":
        variables.pop("VIRTUAL_ENV", None)
        variables["CONDA_PREFIX"] = str(interpreter.prefix)
    return Launch(variables=variables, changes=tuple(changes))


def _program_folders(interpreter: Interpreter) -> list[Path]:
    folders = [interpreter.scripts, interpreter.executable.parent]
    if interpreter.windows:
        return [*folders, interpreter.prefix / "Library/bin"]
    return [] if interpreter.kind == "system" else folders


def shadows(
    interpreter: Interpreter, inventory: Inventory, variables: Mapping[str, str], matrix: Matrix
) -> dict[str, list[str]]:
    modules = set()
    for name in inventory.by_name.keys() & matrix.member_names:
        member = frameworks.member(name)
        module = member.module if member else names.module_of(name)
        modules |= {module, f"{module}.py"}
    folders = [] if toolkit_needed(inventory, matrix) else runtime_folders(interpreter, inventory)
    libraries = set()
    for folder in folders:
        libraries |= {
            name.lower() for name in children(folder) if matrix.libraries.must_match(name)
        }

    own = {*interpreter.sites, *folders}
    library_path = "PATH" if interpreter.windows else "LD_LIBRARY_PATH"
    found = {}
    for variable, files in (("PYTHONPATH", modules), (library_path, libraries)):
        if entries := list(_holding(variables.get(variable, ""), files, own)):
            found[variable] = entries
    return found


def _holding(search_path: str, files: set[str], own: Collection[Path]) -> Iterator[str]:
    for entry in search_path.split(os.pathsep) if search_path else ():
        inside = {name.lower() for name in children(Path(entry))}
        if Path(entry).resolve() not in own and files & inside:
            yield entry
