"""Paths, renames, locks and private temporary folders, on Windows too."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs
import tenacity

# Windows takes 260 characters in a path, and 12 fewer in that of a folder.
_LONGEST_PLAIN_PATH = 240
_EXTENDED = "\\\\?\\"
# How long a virus scanner or the search index may hold a file, in seconds.
_PATIENCE = 10 if sys.platform == "win32" else 0
_PREFIX = "xpusetup-"
_MARK = "xpusetup-scratch"  # It is made under the lock, so with it an unlocked folder has no owner.


def long(path: Path) -> Path:
    """The form in which Windows takes a path of any length. Only for the call that opens it."""
    return Path(long_text(str(path))) if sys.platform == "win32" else path


def long_text(path: str) -> str:
    return extended(path) if len(path) >= _LONGEST_PLAIN_PATH else path


def extended(path: str) -> str:
    """That form even for a short path, as what lies below it can be long."""
    if sys.platform != "win32" or path.startswith(_EXTENDED):
        return path
    absolute = os.path.abspath(path)  # noqa: PTH100
    is_a_share = absolute.startswith("\\\\")
    return _EXTENDED + (f"UNC{absolute[1:]}" if is_a_share else absolute)


def real(path: Path) -> Path:
    """With its links followed, as far down as Windows follows them in a plain path."""
    plain = next(each for each in (path, *path.parents) if long(each) == each or not each.name)
    return Path(os.path.realpath(plain), path.relative_to(plain))


def patiently(attempt: Callable[[], object]) -> None:
    """On Windows, try again for ten seconds while another program holds a file."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PermissionError),
        wait=tenacity.wait_exponential(0.05, max=2),
        stop=tenacity.stop_after_delay(_PATIENCE),
        reraise=True,
    )
    retrying(attempt)


def move(source: Path, target: Path) -> None:
    patiently(lambda: long(source).replace(long(target)))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises BlockingIOError if another process has the lock. A kill releases it."""
    if sys.platform == "win32":
        try:
            handle = os.open(folder / ".xpusetup.lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            raise BlockingIOError from None
    else:
        handle = os.open(folder, os.O_RDONLY)
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


def cache_folder(name: str) -> Path:
    cache = os.environ.get("XPUSETUP_CACHE_DIR") or platformdirs.user_cache_dir("xpusetup")
    return Path(cache, name).absolute()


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
