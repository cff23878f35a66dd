"""The entries of a search-path variable that would take the place of the environment's stack."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from xpusetup import frameworks
from xpusetup.diagnosis.packages import toolkit_needed
from xpusetup.environment.native.folders import runtime_folders
from xpusetup.files import children
from xpusetup.model import names
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix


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
