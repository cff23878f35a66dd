"""The entry point, and the one place that exits."""

import io
import sys
from typing import NoReturn

import typer

import xpusetup.cli.commands  # noqa: F401
from xpusetup.cli.app import app, fail
from xpusetup.cli.console import Console
from xpusetup.records.errors import RequestError, XpusetupError


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A cp1252 console cannot show every path.
            stream.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] or ["--help"]
    console = Console(as_json="--json" in arguments and arguments[0] != "run")
    try:
        status = app(arguments, prog_name="xpusetup", standalone_mode=False)
    except typer.TyperException as error:
        usage = getattr(getattr(error, "ctx", None), "command_path", "xpusetup")
        status = fail(console, RequestError(error.format_message(), f"See `{usage} --help`."))
    except XpusetupError as error:
        status = fail(console, error)
    sys.exit(status)
