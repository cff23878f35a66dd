"""Private temporary folders. They hold credentials, so those of a killed run are cleared too."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from xpusetup.disk import locked

_PREFIX = "xpusetup-"
_MARK = "xpusetup-scratch"  # It is made under the lock, so with it an unlocked folder has no owner.


@contextlib.contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    parent = str(within or tempfile.gettempdir())
    _clear_abandoned(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name,
        locked(Path(name)),
    ):
        Path(name, _MARK).touch()
        yield Path(name)


@cache
def _clear_abandoned(parent: str) -> None:
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if (folder / _MARK).exists():
                with locked(folder):
                    pass
                shutil.rmtree(folder)
