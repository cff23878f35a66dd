"""Runs as `sitecustomize` in a Python that `run` starts, from 3.8 on: keeps a copy of its standard error.

The stream stays the program's own, so that a terminal is still a terminal. The program finds its
variables, its search path and its own `sitecustomize` as they would have been.
"""

import os
import sys

MOST_BYTES = 2_000_000


def record(path: str) -> None:
    stream, copy = sys.stderr.buffer, os.open(path, os.O_WRONLY | os.O_APPEND)
    write, identity = stream.write, os.fstat(copy).st_ino

    def write_both(data: bytes) -> int:
        try:
            about = os.fstat(copy)
            if about.st_ino == identity:  # A program may close every descriptor, and reuse it.
                if about.st_size > MOST_BYTES:
                    os.ftruncate(copy, 0)
                os.write(copy, data)
        except (OSError, TypeError):
            pass
        return write(data)

    stream.write = write_both  # type: ignore[method-assign]


def leave(folder: str) -> None:
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    entries = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    if others := [entry for entry in entries if entry != folder]:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    try:  # noqa: SIM105  (contextlib takes time to import.)
        record(os.path.join(os.path.dirname(__file__), "stderr"))
    except (OSError, AttributeError):  # `run` has ended, or there is no such stream.
        pass
    leave(os.path.dirname(__file__))
