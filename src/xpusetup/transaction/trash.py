"""Whole folders: walk them, delete them, or leave that to another process, as a torch takes long."""

import contextlib
import itertools
import os
import shutil
import stat
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from xpusetup.disk import extended, long, long_text, real
from xpusetup.files import children
from xpusetup.model import names

Stamp = tuple[int, int]  # A file's size, and its time in nanoseconds.
_PREFIX = "trash-"
_MANY = 2000  # Fewer files are gone before another process would have started.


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


def throw_away(folder: Path) -> None:
    """A change's folder. If it is large it is only renamed, which frees its number."""
    with contextlib.suppress(OSError):
        if any(itertools.islice(stamps(folder.parent, folder.name), _MANY, None)):
            folder.rename(folder.with_name(_PREFIX + uuid.uuid4().hex[:8]))
    remove_tree(folder)


def empty(root: Path) -> None:
    for folder in _in_trash(root):
        remove_tree(folder)


def empty_later(root: Path) -> None:
    """In a process that outlives this one. If that is killed, the next change starts another."""
    if not _in_trash(root):
        return
    # It must keep no terminal, pipe or folder of the user's open.
    without_a_window = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with contextlib.suppress(OSError):
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, os.fspath(root)],
            cwd=root.anchor,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=without_a_window,
        )


def _in_trash(root: Path) -> list[Path]:
    state = root / names.STATE_FOLDER
    folders = [state / name for name in children(state) if name.startswith(_PREFIX)]
    return [folder for folder in folders if real(folder) == folder]  # No link is followed.


if __name__ == "__main__":
    empty(Path(sys.argv[1]))
