"""Run one command, and turn its outcome or its failure into output and an exit status."""

import errno
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from xpusetup.cli.console import Console
from xpusetup.model import variables
from xpusetup.model.errors import (
    InterruptedByUserError,
    OperationError,
    RequestError,
    XpusetupError,
)

_BAD_PATH = (errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EEXIST)
_REPORT = "Run it again with `--verbose`, and report that output."
_UNKNOWN = "Those are the system's own words. `--verbose` shows where it happened."
_REMEDIES = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], "Check the free disk space."),
    **dict.fromkeys(
        [errno.EACCES, errno.EPERM, errno.EROFS],
        "Check the permissions, and close the programs that use it.",
    ),
}


@contextmanager
def running(
    *, as_json: bool = False, verbose: bool = False, yes: bool = False, aside: bool = False
) -> Iterator[Console]:
    """Around a command, which ends with `Console.finish`."""
    console = Console(as_json=as_json, verbose=verbose, yes=yes, aside=aside)
    variables.start_with(os.environ)
    try:
        yield console
    except typer.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if console.verbose and not isinstance(error, XpusetupError):
            console.err.write(traceback.format_exc(), wrap=False)
        failure = _as_failure(error)
        console.failure(failure)
        raise typer.Exit(console.end(failure.status)) from None


def _as_failure(error: BaseException) -> XpusetupError:
    if isinstance(error, XpusetupError):
        return error
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        hint = "Nothing is left half done. Run it again when you like."
        return InterruptedByUserError("Interrupted", hint)
    if isinstance(error, OSError):
        message = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        if error.errno in _BAD_PATH:
            return RequestError(message, "Check the path.")
        return OperationError(message, _REMEDIES.get(error.errno or 0, _UNKNOWN))
    return OperationError(f"xpusetup has a bug: {error!r}", _REPORT)
