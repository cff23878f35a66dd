"""Run one command, and turn its outcome or its failure into output and an exit status."""

import dataclasses
import errno
import os
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import typer

from xpusetup.applications import checkouts
from xpusetup.cli.console import Console
from xpusetup.commands.context import Context
from xpusetup.model import variables
from xpusetup.model.errors import (
    InterruptedByUserError,
    OperationError,
    RequestError,
    XpusetupError,
)
from xpusetup.model.outcome import Outcome
from xpusetup.model.terms import IndexName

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


def execute(
    command: Callable[[Context], Outcome],
    console: Console,
    *,
    matrix: Path | None,
    mirrors: Mapping[IndexName, str] | None = None,
    app: str | None = checkouts.NONE,
) -> NoReturn:
    variables.start_with(os.environ)
    try:
        context = Context(console, matrix_folder=matrix, mirrors=mirrors, app=app)
        with context.at_the_end:
            outcome = command(context)
    except (Exception, KeyboardInterrupt) as error:
        if console.verbose and not isinstance(error, XpusetupError):
            console.err.write(traceback.format_exc(), wrap=False)
        failure = _as_failure(error)
        console.failure(failure)
        raise typer.Exit(console.end(failure.status)) from None
    if context.checkout:
        data = {**outcome.data, "application": context.checkout.application.slug}
        outcome = dataclasses.replace(outcome, data=data)
    console.result(outcome)
    raise typer.Exit(console.end(outcome.status))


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
