"""Walk and delete whole folders. Paths are strings here, as a stack has thousands of files."""

import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from xpusetup.disk import extended, long, long_text
from xpusetup.files import children

Stamp = tuple[int, int]  # A file's size, and its time in nanoseconds.


def stamps(root: Path, name: str) -> Iterator[tuple[str, Stamp]]:
    """Every file and link at or under a name, by its own from the root. Links are not followed."""
    about = os.lstat(long_text(f"{root}/{name}"))
    if stat.S_ISDIR(about.st_mode):
        for child in children(root / name):
            yield from stamps(root, f"{name}/{child}")
    else:
        yield name, (about.st_size, about.st_mtime_ns)


def is_folder(path: Path) -> bool:
    """And no link to one."""
    return long(path).is_dir() and not long(path).is_symlink()


def remove(path: Path) -> None:
    """A file, a link or a folder, if it is there."""
    if is_folder(path):
        remove_tree(path)
    else:
        long(path).unlink(missing_ok=True)


def remove_tree(path: Path) -> None:
    path = Path(extended(str(path)))
    shutil.rmtree(path, ignore_errors=True)
    if sys.platform == "win32" and path.exists():  # Read-only files stay behind there.
        for parent, folders, files in os.walk(path):  # Another process may be deleting it too.
            for name in folders + files:
                with contextlib.suppress(OSError):
                    Path(parent, name).chmod(stat.S_IWRITE)
        shutil.rmtree(path, ignore_errors=True)
