"""One xpusetup at a time in an environment, and on Windows no change under a running program."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.text import count

_SHARING_VIOLATION = 32


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Both kinds of lock vanish with the process, so a kill leaves nothing behind."""
    busy = RequestError(f"Another xpusetup is changing {root}", "Wait for it, and try again.")
    if sys.platform == "win32":
        try:
            handle = os.open(root / ".xpusetup.lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            raise busy from None
    else:
        import fcntl

        handle = os.open(root, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(handle)
            raise busy from None
    try:
        yield
    finally:
        os.close(handle)


def require_unused(files: Iterable[Path]) -> None:
    if sys.platform != "win32":
        return
    import _winapi

    def in_use(path: Path) -> bool:
        try:  # Asking for a file all to ourselves fails if it is open, or loaded as a DLL.
            access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
            _winapi.CloseHandle(
                _winapi.CreateFile(str(path), access, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
            )
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        return False

    if used := [str(path) for path in files if in_use(path)]:
        message = f"{count(len(used), 'file')} of the environment in use:\n" + "\n".join(used[:5])
        raise OperationError(
            message, "Close the programs and notebooks that use it, and try again."
        )
