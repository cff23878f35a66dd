"""A new environment's folder. It has nothing to lose, so a failure just empties it again."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from xpusetup.environment.locate import interpreter_in
from xpusetup.files import children, looking_at, peek
from xpusetup.installer.settings import PIP_CONFIG
from xpusetup.machine.host import find_shell
from xpusetup.model import names
from xpusetup.model.environment import Unfinished
from xpusetup.model.errors import RequestError
from xpusetup.model.text import quote
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.trees import remove_tree

# It marks a folder until that is a whole environment, and holds the command and this suffix.
CREATING = Path(names.STATE_FOLDER, "creating")
_NEW = " (new)"
# After a kill only these are cleared, as the user may have put files of their own beside them.
_OURS = ("bin", "include", "lib", "lib64", "Scripts", "Lib", "Library", "pyvenv.cfg", PIP_CONFIG)


def unfinished_build(folder: Path) -> Unfinished | None:
    mark = peek(folder / CREATING)
    return Unfinished(command=mark.removesuffix(_NEW), fresh=True) if mark else None


def is_free(folder: Path) -> bool:
    with looking_at(folder):  # A folder that cannot be listed must not pass for an empty one.
        if not folder.is_dir():
            return not os.path.lexists(folder)
        inside = {each.name for each in folder.iterdir()}
        return inside <= {CREATING.parts[0]} or (folder / CREATING).exists()


def require_free(folder: Path) -> None:
    if is_free(folder):
        return
    if not folder.is_dir():
        raise RequestError(f"{folder} is a file", "Name a new folder for the environment.")
    if interpreter_in(folder):
        path = quote(folder, find_shell())
        hint = f"Mend it with `xpusetup repair {path}`. Or move it away, or name a new folder."
        raise RequestError(f"{folder} is already an environment", hint)
    raise RequestError(f"{folder} is not empty", "Move it away, or name a new or an empty folder.")


@contextlib.contextmanager
def building(folder: Path, command: str) -> Iterator[None]:
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        hint = "Name a folder that you can write to."
        raise RequestError(f"Cannot make {folder}: {error.strerror}", hint) from None
    require_free(folder)
    try:
        with exclusive(folder):
            marker = folder / CREATING
            start_over(folder)
            others = set(children(folder)) - {marker.parent.name}
            try:
                marker.parent.mkdir(exist_ok=True)
                marker.write_text(command + _NEW)
                yield
            except BaseException:
                _clear(folder, set(children(folder)) - others - {marker.parent.name})
                remove_tree(marker.parent)
                raise
            marker.unlink()
    finally:
        for each in (folder / CREATING.parent, *made):
            with contextlib.suppress(OSError):
                each.rmdir()


def start_over(folder: Path) -> None:
    _clear(folder, set(_OURS))


def _clear(folder: Path, entries: set[str]) -> None:
    for path in (folder / name for name in entries):
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        else:
            path.unlink(missing_ok=True)
