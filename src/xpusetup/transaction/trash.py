"""What an environment no longer needs. Deleting a whole torch takes long, and nobody waits for it.

Run as a program, this empties the trash of the environment that it is given.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import uuid
from pathlib import Path

from xpusetup.disk import real
from xpusetup.files import children
from xpusetup.model import names
from xpusetup.transaction.trees import remove_tree, stamps

_PREFIX = "trash-"
_MANY = 2000  # Fewer files are gone before another process would have started.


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
