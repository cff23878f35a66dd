"""Before a large download: how large it is, and whether the disk has room."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from packaging.utils import canonicalize_name

from xpusetup.model.errors import OperationError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import IndexFile
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.text import size
from xpusetup.uv.index.client import Client

T = TypeVar("T")
_LARGE = 100_000_000
# Of a stack's wheels on the disk to their download. docs/performance.md has the measurement.
_UNPACKED = 3.6


def is_cached(package: Package, uv_cache: Path) -> bool:
    """By uv's own layout, as asking uv takes another resolution. Only a message rests on it."""
    pointer = f"{package.name}/{package.version}-*.http"
    return any(any(uv_cache.glob(f"wheels-v*/{index}/{pointer}")) for index in ("*", "*/*"))


def length_of(
    packages: Iterable[Package],
    client: Client,
    interpreter: Interpreter,
    *,
    locked: Sequence[IndexFile],
) -> int:
    """Of one wheel for each. Those of a lock need not be looked for."""
    by_package = {canonicalize_name(file.name.partition("-")[0]): file for file in locked}

    def length(package: Package) -> int:
        known = by_package.get(canonicalize_name(package.name))
        wheels = [known] if known else client.wheels(package, interpreter)
        return client.length(wheels[0]) if wheels else 0

    return total(length, packages)


def total(length: Callable[[T], int], items: Iterable[T]) -> int:
    """What cannot be asked counts as nothing. The download itself will say what is wrong."""

    def or_nothing(item: T) -> int:
        try:
            return length(item)
        except OperationError:
            return 0

    with ThreadPoolExecutor(32) as pool:
        return sum(pool.map(or_nothing, items))


def forecast(
    reporter: Reporter, folders: Iterable[Path], download: int, *, unpacks: bool = True
) -> None:
    """Nothing for a small one. Each disk that holds one of the folders gets a copy."""
    if download < _LARGE:
        return
    needed = int(download * _UNPACKED) if unpacks else download
    unpacked = f", and about {size(needed)} once it is unpacked" if unpacks else ""
    reporter.progress(f"The download is about {size(download)}{unpacked}.")
    existing = (next(filter(Path.exists, (each, *each.absolute().parents))) for each in folders)
    for folder in {each.stat().st_dev: each for each in existing}.values():
        free = shutil.disk_usage(folder).free
        if free > needed:
            reporter.progress(f"The disk of {folder} has room: {size(free)} is free.")
        else:
            reporter.progress(
                f"The disk of {folder} has no room for it: only {size(free)} is free. Free some now."
            )
