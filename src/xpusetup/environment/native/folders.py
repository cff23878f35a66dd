"""Where an environment's runtime libraries belong, and where else copies of them may lie."""

import glob
import os
from pathlib import Path

from xpusetup.environment.native.loader import Folders
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Libraries
from xpusetup.model.native import Place


def runtime_folders(interpreter: Interpreter, inventory: Inventory) -> list[Path]:
    """Where the runtime wheels that belong with this stack put their libraries."""
    per_user = inventory.core and inventory.core.origin == "user-site"
    return library_folders(interpreter.user_base if per_user else interpreter.root, interpreter)


def library_folders(root: Path | None, interpreter: Interpreter) -> list[Path]:
    folders = ("Library/bin", "bin") if interpreter.windows else ("lib",)
    return [root / folder for folder in folders] if root else []


def other_folders(interpreter: Interpreter, host: Host, libraries: Libraries) -> Folders:
    roots: list[tuple[Path | None, Place]] = [
        (interpreter.root, "environment"),
        (interpreter.user_base if interpreter.user_site else None, "user"),
        (interpreter.base_prefix if _sees_base(interpreter) else None, "base"),
    ]
    found: list[tuple[Path, Place]] = []
    for base, place in roots:
        found += [(folder, place) for folder in library_folders(base, interpreter)]
    for toolkit in filter(None, [host.variables.get("ONEAPI_ROOT"), *libraries.toolkit_roots]):
        root = glob.escape(os.path.expanduser(toolkit))  # noqa: PTH111
        for pattern in libraries.toolkit_folders:
            folders = glob.glob(f"{root}/{pattern}")  # noqa: PTH207
            found += [(Path(folder), "toolkit") for folder in sorted(folders)]
    return found


def _sees_base(interpreter: Interpreter) -> bool:
    """Whether this is a venv that also imports its base interpreter's packages."""
    sites = [entry for entry in interpreter.path if entry.name.endswith("-packages")]
    return any(site.is_relative_to(interpreter.base_prefix) for site in sites)
