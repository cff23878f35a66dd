"""The entry point, and the one place that exits."""

import io
import sys
from typing import NoReturn

import typer

from xpusetup.cli.app import app
from xpusetup.cli.console import Console
from xpusetup.model.errors import RequestError, XpusetupError


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A cp1252 console cannot show every path.
            stream.reconfigure(errors="backslashreplace")
    sys.exit(_dispatch(sys.argv[1:] or ["--help"]))


def _dispatch(arguments: list[str]) -> int:
    failure: XpusetupError
    try:
        return int(app(arguments, prog_name="xpusetup", standalone_mode=False))
    except typer.TyperException as error:
        usage = getattr(getattr(error, "ctx", None), "command_path", "xpusetup")
        failure = RequestError(error.format_message(), f"See `{usage} --help`.")
    except XpusetupError as error:
        failure = error
    # The options could not be parsed, so the one that decides the form of the answer is looked up.
    Console(as_json="--json" in arguments and arguments[0] != "run").failure(failure)
    return failure.status
