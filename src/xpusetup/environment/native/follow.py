"""Open what importing the stack would open, in the order that it would."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xpusetup.environment.native.binary import BinaryError
from xpusetup.environment.native.foreign import NativeCode, native_code
from xpusetup.environment.native.linux import LinuxLoader
from xpusetup.environment.native.loader import Loader, other_folders, runtime_folders
from xpusetup.environment.native.windows import WindowsLoader
from xpusetup.files import peek
from xpusetup.model.environment import EntryPoint, ForeignBuild, LinkProblem
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Libraries, Matrix
from xpusetup.model.text import matches
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import EntryPoints

_SYCL_RUNTIMES = ("libur_loader.so*", "libsycl.so*", "sycl[0-9]*.dll")
_LEVEL_ZERO = ("libze_loader.so.1", "libze_intel_gpu.so.1")
_VISUAL_CPP = "msvcp140.dll"


@dataclass(frozen=True, kw_only=True)
class Followed:
    problems: tuple[LinkProblem, ...] = ()
    foreign_builds: tuple[ForeignBuild, ...] = ()
    lack_a_system_library: tuple[str, ...] = ()
    read: int = 0
    leads_to_no_runtime: bool = False
    visual_cpp: tuple[tuple[Path, str], ...] = ()


def follow_libraries(
    interpreter: Interpreter, inventory: Inventory, host: Host, matrix: Matrix
) -> Followed:
    libraries = matrix.libraries
    kind = WindowsLoader if interpreter.windows else LinuxLoader
    own = runtime_folders(interpreter, inventory)
    elsewhere = other_folders(interpreter, host, libraries)
    loader = kind(interpreter, host, libraries, own=own, elsewhere=elsewhere)
    has_stack = inventory.core or frameworks.on_xpu(inventory)
    with loader.files:
        if has_stack:
            _preload(loader, interpreter)
        for framework in reversed(frameworks.ALL):
            loading = framework.loading(interpreter, inventory, matrix)
            loader.prepare(loading)
            for entry_points in loading.entry_points:
                _open_all(loader, entry_points)
        if _open_backends(loader):
            for name in () if interpreter.windows else _LEVEL_ZERO:
                loader.open(EntryPoint(Path(name), "driver"))
            for entry_points in _addons(inventory, libraries):
                _open_all(loader, entry_points)
        visual_cpp = _visual_cpp(loader, inventory) if isinstance(loader, WindowsLoader) else ()
        others = list(native_code(inventory, loader, matrix)) if has_stack else []
        return Followed(
            problems=tuple(loader.problems),
            foreign_builds=tuple(filter(None, map(NativeCode.foreign_build, others))),
            lack_a_system_library=tuple(
                each.name for each in others if each.lacks_a_system_library()
            ),
            read=len(set(loader.loaded.values()) - {None}),
            leads_to_no_runtime=not any(matches(name, _SYCL_RUNTIMES) for name in loader.loaded),
            visual_cpp=tuple(visual_cpp),
        )


def _preload(loader: Loader[Any], interpreter: Interpreter) -> None:
    """Open what the start-up hook would. It retries until each finds the others."""
    for name in interpreter.hook.preload:
        path = interpreter.root / name
        if path.exists():
            loader.loaded.pop(loader.key(path.name), None)
            loader.open(EntryPoint(path, "core"))
    loader.problems.clear()


def _open_all(loader: Loader[Any], entry_points: EntryPoints) -> None:
    for pattern in entry_points.patterns:
        for path in sorted(entry_points.folder.glob(pattern)):
            loader.open(EntryPoint(path, entry_points.owner, entry_points.package))


def _open_backends(loader: Loader[Any]) -> bool:
    """Open the backends beside the SYCL runtime. False if no SYCL runtime is in use."""
    loaded = [each for each in loader.loaded.values() if each]
    for pattern, opener in itertools.product(_SYCL_RUNTIMES, loaded):
        if matches(opener.copy.path.name, [pattern]):
            folder = opener.copy.path.parent
            for name in loader.listing(folder).values():
                if matches(name, loader.libraries.adapters):
                    loader.open(EntryPoint(folder / name, "backend"), opener)
            return True
    return False


def _addons(inventory: Inventory, libraries: Libraries) -> Iterator[EntryPoints]:
    year = inventory.core and inventory.core.runtime_year
    for name, patterns in libraries.addons.items():
        if (addon := inventory.by_name.get(name)) and addon.info:
            chosen = tuple(pattern.format(year=year) for pattern in patterns)
            yield EntryPoints(
                folder=addon.info.parent, patterns=chosen, owner="addon", package=name
            )


def _visual_cpp(loader: WindowsLoader, inventory: Inventory) -> Iterator[tuple[Path, str]]:
    """The C++ runtime that the stack would load, and the copies that other packages bring."""
    used = loader.loaded.get(_VISUAL_CPP)
    if not used:
        return
    paths = [used.copy.path]
    for distribution in inventory.by_name.values():
        if distribution.info:
            paths += _recorded_copies(distribution.info)
    for path in paths:
        with contextlib.suppress(BinaryError):
            if found := loader.read(path).file_version():
                yield path, found


def _recorded_copies(info: Path) -> Iterator[Path]:
    record = peek(info / "RECORD")
    if f"/{_VISUAL_CPP}," not in record.lower():  # Most have none, and need not be split.
        return
    for row in record.splitlines():
        path = row.partition(",")[0]
        if path.lower().endswith(f"/{_VISUAL_CPP}"):
            yield info.parent / path
