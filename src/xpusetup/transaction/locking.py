"""One xpusetup at a time in an environment, and on Windows no change under a running program."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from xpusetup.disk import locked, long, patiently
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.text import count

_SHARING_VIOLATION = 32


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(locked(root))
        except BlockingIOError:
            message = f"Another xpusetup is changing {root}"
            raise RequestError(message, "Wait for it, and try again.") from None
        yield


def require_unused(files: Iterable[Path], interpreter: Interpreter) -> None:
    """A virus scanner lets go of a file in moments, and a program does not."""
    used = list(files) if sys.platform == "win32" else []

    def look() -> None:
        used[:] = filter(_in_use, used)
        # A hard link is one file with its twins, so another environment's program can hold it.
        if used and not _is_running(interpreter):
            used[:] = [path for path in used if long(path).stat().st_nlink == 1]
        if used:
            raise PermissionError

    try:
        patiently(look)
    except PermissionError:
        shown = "\n".join(map(str, used[:5]))
        message = f"{count(len(used), 'file')} of the environment in use:\n{shown}"
        hint = "Close the programs and notebooks that use it, and try again."
        raise OperationError(message, hint) from None


def _is_running(interpreter: Interpreter) -> bool:
    return any(map(_in_use, interpreter.executable.parent.glob("python*.exe")))


def _in_use(path: Path) -> bool:
    """Asking for a file all to ourselves fails if it is open, or loaded as a program or a DLL."""
    if sys.platform == "win32":
        import _winapi

        access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
        try:
            handle = _winapi.CreateFile(str(long(path)), access, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
    return False
