"""The native libraries that torch, IPEX and the companions open in their `__init__.py`."""

from collections.abc import Iterator
from pathlib import Path

from xpusetup.model import names
from xpusetup.model.environment import Place
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import CoreCopy, Inventory
from xpusetup.model.matrix import Libraries
from xpusetup.model.versions import allows
from xpusetup.stacks.frameworks.interface import EntryPoints, Loading
from xpusetup.stacks.frameworks.pytorch.builds import torch_of
from xpusetup.stacks.frameworks.pytorch.members import COMPANIONS, IPEX, TORCH

_TORCH_FILES = {
    "linux": ("lib/libtorch_global_deps.so", "_C*.so"),
    "windows": ("lib/*.dll", "_C*.pyd"),
}
_IPEX_FILES = {
    "linux": ("_C*.so", "lib/libintel-ext-pt-[cg]pu.so"),
    "windows": ("bin/*.dll", "_C*.pyd"),
}
_COMPANION_FILES = ("_C*.so", "_C*.pyd", "lib/libtorchaudio.so", "lib/libtorchaudio.pyd")


def loading(interpreter: Interpreter, inventory: Inventory, rules: Libraries) -> Loading:
    torch = torch_of(inventory)
    if not (torch and torch.location):
        return Loading()
    return Loading(
        entry_points=list(_entry_points(torch.location, inventory)),
        dll_folders=[
            (torch.location / "lib", "environment"),
            *_runtime_folders(torch, interpreter, rules),
        ],
    )


def _entry_points(torch_folder: Path, inventory: Inventory) -> Iterator[EntryPoints]:
    patterns = _TORCH_FILES[inventory.platform]
    yield EntryPoints(folder=torch_folder, patterns=patterns, owner="core", package=TORCH)
    for name in (IPEX, *COMPANIONS):
        installed = inventory.by_name.get(name)
        if not (installed and installed.info):
            continue
        folder = installed.info.parent / names.module_of(name)
        if name == IPEX:
            patterns = _IPEX_FILES[inventory.platform]
            yield EntryPoints(folder=folder, patterns=patterns, owner="extension", package=name)
        else:
            yield EntryPoints(
                folder=folder, patterns=_COMPANION_FILES, owner="companion", package=name
            )


def _runtime_folders(
    torch: CoreCopy, interpreter: Interpreter, rules: Libraries
) -> Iterator[tuple[Path, Place]]:
    """Where torch looks for the runtime's DLLs."""
    yield interpreter.prefix / "Library/bin", "environment"
    if interpreter.base_prefix != interpreter.prefix:
        yield interpreter.base_prefix / "Library/bin", "base"
    if interpreter.user_base and allows(rules.torch_searches_user_base, torch.version):
        place: Place = "environment" if torch.origin == "user-site" else "user"
        yield interpreter.user_base / "Library/bin", place
    if allows(rules.torch_searches_prefix_bin, torch.version):
        yield interpreter.prefix / "bin", "environment"
