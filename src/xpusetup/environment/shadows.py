"""The entries of a search-path variable that would take the place of the environment's stack."""

import os
from collections.abc import Mapping
from pathlib import Path

from xpusetup.diagnosis.libraries import toolkit_needed
from xpusetup.environment.native.survey import runtime_folders
from xpusetup.files import children
from xpusetup.model import names
from xpusetup.model.environment import Interpreter, Inventory
from xpusetup.model.matrix import Matrix


def shadows(
    python: Interpreter, inventory: Inventory, variables: Mapping[str, str], matrix: Matrix
) -> dict[str, list[str]]:
    members = [name for name in inventory.by_name if name in matrix.member_names]
    modules = {"triton" if names.is_xpu_triton(name) else names.module_of(name) for name in members}
    folders = [] if toolkit_needed(inventory, matrix) else runtime_folders(python, inventory)
    libraries = {n.lower() for f in folders for n in children(f) if matrix.libraries.must_match(n)}
    own = {*python.sites, *folders}

    def holding(variable: str, files: set[str]) -> list[str]:
        entries = variables[variable].split(os.pathsep) if variables.get(variable) else []
        return [
            entry
            for entry in entries
            if Path(entry).resolve() not in own
            and files & set(map(str.lower, children(Path(entry))))
        ]

    library_path = "PATH" if python.windows else "LD_LIBRARY_PATH"
    found = {
        "PYTHONPATH": holding("PYTHONPATH", modules | {f"{module}.py" for module in modules}),
        library_path: holding(library_path, libraries),
    }
    return {variable: entries for variable, entries in found.items() if entries}
