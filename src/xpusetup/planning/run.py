"""The variables with which `run` starts a command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xpusetup.diagnosis.variables import SELECTOR, discrete_selector, hiding
from xpusetup.model.environment import Interpreter, Inventory
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix


@dataclass(frozen=True)
class Launch:
    variables: dict[str, str]
    changes: tuple[str, ...]


def plan_launch(
    python: Interpreter,
    inventory: Inventory,
    machine: Machine,
    shadows: Mapping[str, Sequence[str]],
    matrix: Matrix,
) -> Launch:
    variables, changes = dict(machine.host.variables), []
    separator = ";" if python.windows else ":"
    for name, entries in shadows.items():
        changes += [f"Took {entry or '.'} off {name}: it shadows the stack" for entry in entries]
        kept = [entry for entry in variables.pop(name).split(separator) if entry not in entries]
        variables |= {name: separator.join(kept)} if kept else {}
    hidden = [*hiding(machine)]
    hidden += [("OCL_ICD_VENDORS", "hides the OpenCL GPU driver")] if machine.opencl_hidden else []
    for name, effect in hidden:
        del variables[name]
        changes.append(f"Unset {name}: it {effect}")
    if selector := discrete_selector(inventory, machine, matrix):
        variables[SELECTOR] = selector
        changes.append(f"Set {SELECTOR}={selector}: this stack would not choose the discrete GPU")
    first = (
        [python.scripts, python.executable.parent]
        if python.kind != "system" or python.windows
        else []
    )
    first += [python.prefix / "Library/bin"] if python.windows else []
    path = [*dict.fromkeys(map(str, first)), *filter(None, [variables.get("PATH")])]
    variables["PATH"] = separator.join(path)
    if python.kind in ("venv", "conda"):
        variables.pop("VIRTUAL_ENV", None)
        variables["VIRTUAL_ENV" if python.kind == "venv" else "CONDA_PREFIX"] = str(python.prefix)
    return Launch(variables, tuple(changes))
