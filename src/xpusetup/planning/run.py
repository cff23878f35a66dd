"""The variables with which `run` starts a command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.diagnosis.variables import (
    SELECTOR,
    VENDORS,
    discrete_selector,
    hiding,
    lists_igpu,
)
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Host, Machine, gpu_variables
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import unique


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
