"""The packages whose import was seen to fail. Reading source is slow, so `doctor` is told where to look."""

from collections.abc import Collection
from pathlib import Path

from xpusetup.files import peek, replace_file
from xpusetup.model import names

_FILE = Path(names.STATE_FOLDER, "doubted.txt")


def read(root: Path) -> set[str]:
    return set(peek(root / _FILE).split())


def write(root: Path, packages: Collection[str]) -> None:
    path = root / _FILE
    if not packages:
        path.unlink(missing_ok=True)
    elif set(packages) != read(root):
        path.parent.mkdir(exist_ok=True)
        replace_file(path, "".join(f"{name}\n" for name in sorted(packages)).encode())
