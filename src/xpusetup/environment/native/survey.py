"""Open what importing the stack would open, in the order that it would."""

import contextlib
import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xpusetup.environment.native.binary import BinaryError
from xpusetup.environment.native.linux import LinuxLoader
from xpusetup.environment.native.loader import Folders, Loader
from xpusetup.environment.native.windows import WindowsLoader
from xpusetup.files import peek
from xpusetup.model import names
from xpusetup.model.environment import Interpreter, Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Libraries
from xpusetup.model.native import EntryPoint, LinkProblem, Place, Role
from xpusetup.model.text import matches

_TORCH = {"linux": ("lib/libtorch_global_deps.so", "_C*.so"), "windows": ("lib/*.dll", "_C*.pyd")}
_IPEX = {"linux": ("_C*.so", "lib/libintel-ext-pt-[cg]pu.so"), "windows": ("bin/*.dll", "_C*.pyd")}
_COMPANION = ("_C*.so", "_C*.pyd", "lib/libtorchaudio.so", "lib/libtorchaudio.pyd")
_LEVEL_ZERO = ("libze_loader.so.1", "libze_intel_gpu.so.1")
_VISUAL_CPP = "msvcp140.dll"


@dataclass(frozen=True)
class NativeSurvey:
    problems: tuple[LinkProblem, ...] = ()
    read: int = 0
    visual_cpp: tuple[tuple[Path, str], ...] = ()


def survey_libraries(
    python: Interpreter, inventory: Inventory, host: Host, libraries: Libraries
) -> NativeSurvey:
    kind = WindowsLoader if python.windows else LinuxLoader
    own = runtime_folders(python, inventory)
    loader = kind(python, host, libraries, own, _other_folders(python, host, libraries))
    torch = inventory.torch
    with loader.files:
        for path in python.hook.preload if torch else ():
            if (python.root / path).exists():
                loader.loaded.pop(loader.key(Path(path).name), None)
                loader.open(EntryPoint(python.root / path, "framework"))
        # The hook retries until each preloaded library finds the others.
        loader.problems.clear()
        if isinstance(loader, WindowsLoader) and torch and torch.location:
            loader.import_torch(torch)
        for entry in _stack_entries(inventory):
            loader.open(entry)
        if _open_adapters(loader):
            for name in () if python.windows else _LEVEL_ZERO:
                loader.open(EntryPoint(Path(name), "driver"))
            for entry in _addon_entries(inventory, libraries):
                loader.open(entry)
        read = len({id(each) for each in loader.loaded.values() if each})
        visual_cpp = _visual_cpp(loader, inventory) if isinstance(loader, WindowsLoader) else ()
        return NativeSurvey(tuple(loader.problems), read, tuple(visual_cpp))


def runtime_folders(python: Interpreter, inventory: Inventory) -> list[Path]:
    """Where the runtime wheels that belong with this torch put their libraries."""
    per_user = inventory.torch and inventory.torch.origin == "user-site"
    return _library_folders(python.user_base if per_user else python.root, python)


def _library_folders(root: Path | None, python: Interpreter) -> list[Path]:
    folders = ("Library/bin", "bin") if python.windows else ("lib",)
    return [root / folder for folder in folders] if root else []


def _other_folders(python: Interpreter, host: Host, libraries: Libraries) -> Folders:
    roots: list[tuple[Path | None, Place]] = [
        (python.root, "environment"),
        (python.user_base if python.user_site else None, "user"),
        (python.base_prefix if _sees_base(python) else None, "base"),
    ]
    found = [(folder, place) for root, place in roots for folder in _library_folders(root, python)]
    for toolkit in filter(None, [host.variables.get("ONEAPI_ROOT"), *libraries.toolkit_roots]):
        root = glob.escape(os.path.expanduser(toolkit))  # noqa: PTH111
        for pattern in libraries.toolkit_folders:
            folders = glob.glob(f"{root}/{pattern}")  # noqa: PTH207
            found += [(Path(folder), "toolkit") for folder in sorted(folders)]
    return found


def _sees_base(python: Interpreter) -> bool:
    """Whether this is a venv that also imports its base interpreter's packages."""
    return any(
        p.name.endswith("-packages") and p.is_relative_to(python.base_prefix) for p in python.path
    )


def _entries(
    folder: Path, patterns: tuple[str, ...], role: Role, package: str
) -> Iterator[EntryPoint]:
    for pattern in patterns:
        yield from (EntryPoint(path, role, package) for path in sorted(folder.glob(pattern)))


def _stack_entries(inventory: Inventory) -> Iterator[EntryPoint]:
    sites = {name: d.info.parent for name, d in inventory.by_name.items() if d.info}
    if names.ITEX_LIBRARY in sites:
        plugin = ("tensorflow-plugins/libitex_gpu.so",)
        inner = ("intel_extension_for_tensorflow/libitex_gpu_internal.so",)
        yield from _entries(sites[names.ITEX_LIBRARY], plugin + inner, "framework", names.ITEX)
    if not (inventory.torch and inventory.torch.location):
        return
    yield from _entries(inventory.torch.location, _TORCH[inventory.platform], "framework", "torch")
    if names.IPEX in sites:
        folder = sites[names.IPEX] / names.module_of(names.IPEX)
        yield from _entries(folder, _IPEX[inventory.platform], "ipex", names.IPEX)
    for name in names.COMPANIONS:
        if name in sites:
            yield from _entries(sites[name] / name, _COMPANION, "companion", name)


def _open_adapters(loader: Loader[Any]) -> bool:
    """Open the adapters beside the SYCL runtime. False if no SYCL runtime is in use."""
    loaded = [each for each in loader.loaded.values() if each]
    for pattern in ("libur_loader.so*", "libsycl.so*", "sycl[0-9]*.dll"):
        for opener in (each for each in loaded if matches(each.copy.path.name, [pattern])):
            folder = opener.copy.path.parent
            for name in loader.listing(folder).values():
                if matches(name, loader.libraries.adapters):
                    loader.open(EntryPoint(folder / name, "backend"), opener)
            return True
    return False


def _addon_entries(inventory: Inventory, libraries: Libraries) -> Iterator[EntryPoint]:
    year = inventory.torch and inventory.torch.runtime_year
    for name, patterns in libraries.addons.items():
        if (addon := inventory.by_name.get(name)) and addon.info:
            chosen = tuple(pattern.format(year=year) for pattern in patterns)
            yield from _entries(addon.info.parent, chosen, "addon", name)


def _visual_cpp(loader: WindowsLoader, inventory: Inventory) -> Iterator[tuple[Path, str]]:
    """The C++ runtime that the stack would load, and the copies that other packages bring."""
    used = loader.loaded.get(_VISUAL_CPP)
    if not used:
        return
    paths = [used.copy.path]
    for info in (d.info for d in inventory.by_name.values() if d.info):
        rows = peek(info / "RECORD")
        if f"/{_VISUAL_CPP}," in rows.lower():
            listed = (row.partition(",")[0] for row in rows.splitlines())
            paths += [info.parent / p for p in listed if p.lower().endswith(f"/{_VISUAL_CPP}")]
    for path in paths:
        with contextlib.suppress(BinaryError):
            if found := loader.read(path).file_version():
                yield path, found
