"""Turns a function from a context to an outcome into a command, with the shared options."""

import errno
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from xpusetup import __version__
from xpusetup.cli import options
from xpusetup.cli.console import Console, Page
from xpusetup.cli.machine_readable import error_json, outcome_json
from xpusetup.cli.text import show, show_error
from xpusetup.commands.context import Context
from xpusetup.model.errors import OperationError, RequestError, XpusetupError
from xpusetup.model.matrix import IndexName
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request

Function = Callable[..., Outcome]
INDEXES = ("index_pytorch", "index_intel")

app = typer.Typer(
    name="xpusetup",
    help="Build, diagnose, repair and lock PyTorch and TensorFlow environments for Intel GPUs.",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)


class InterruptedByUserError(XpusetupError):
    status = 130


def _version(asked: bool) -> None:
    if asked:
        from xpusetup.matrix.load import load_header

        folder = os.environ.get("XPUSETUP_MATRIX")
        header = load_header(Path(folder) if folder else None)
        Console().out.write(f"xpusetup {__version__} (matrix {header.revision})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_version,
            is_eager=True,
            help="Show the version and the matrix's revision.",
        ),
    ] = False,
) -> None:
    pass


def dispatch(arguments: list[str]) -> int:
    # Typer builds every command that it knows of, and only the one that is named is needed.
    named = [each for each in app.registered_commands if each.name == arguments[0]]
    app.registered_commands = named or app.registered_commands
    console = Console(as_json="--json" in arguments and arguments[0] != "run")
    try:
        return int(app(arguments, prog_name="xpusetup", standalone_mode=False))
    except typer.TyperException as error:
        usage = getattr(getattr(error, "ctx", None), "command_path", "xpusetup")
        return _fail(console, RequestError(error.format_message(), f"See `{usage} --help`."))
    except XpusetupError as error:
        return _fail(console, error)


def command(
    group: str,
    example: str,
    choosing: Collection[str] = (),
    general: Collection[str] = ("as_json",),
    **settings: Any,
) -> Callable[[Function], Function]:
    """`choosing` names the fields of the request that the command takes, `general` its other options."""

    def register(function: Function) -> Function:
        shared = {name: options.REQUEST[name] for name in options.REQUEST if name in choosing}
        shared |= {n: o for n, o in options.GENERAL.items() if n in {*general, "matrix", "verbose"}}
        own = [
            p
            for name, p in inspect.signature(function).parameters.items()
            if name not in ("context", "request")
        ]
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                annotation=option,
                default=False if option.__origin__ is bool else None,
            )
            for name, option in shared.items()
        ]

        def invoke(**given: Any) -> None:
            values = {name: given.pop(name) for name in shared}
            if choosing:
                chosen = {name: values[name] for name in choosing if values[name]}
                chosen |= {name: tuple(v) for name, v in chosen.items() if isinstance(v, list)}
                given["request"] = Request(**chosen)
            raise typer.Exit(_run(function, values, given))

        invoke.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        invoke.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        summary = f"{inspect.getdoc(function)}\n\nExample: {example}"
        short = f"{(function.__doc__ or '').splitlines()[0]}\n{example}"
        app.command(
            function.__name__, help=summary, short_help=short, rich_help_panel=group, **settings
        )(invoke)
        return function

    return register


def _run(function: Function, values: dict[str, Any], arguments: dict[str, Any]) -> int:
    console = Console(values.get("as_json", False), values["verbose"], values.get("yes", False))
    mirrors: dict[IndexName, str | None] = {
        "pytorch": values.get("index_pytorch"),
        "intel": values.get("index_intel"),
    }
    try:
        context = Context(
            console,
            matrix_folder=values["matrix"],
            mirrors={name: url for name, url in mirrors.items() if url},
        )
        outcome = function(context, **arguments)
    except (Exception, KeyboardInterrupt) as error:
        if console.verbose and not isinstance(error, XpusetupError):
            console.err.write(traceback.format_exc(), wrap=False)
        return _fail(console, _as_failure(error))
    if console.as_json:
        Page(sys.stdout).raw(outcome_json(outcome))
    else:
        show(console.out, outcome, plan_shown=bool(console.plan))
    return outcome.status


def _fail(console: Console, error: XpusetupError) -> int:
    if console.as_json:
        Page(sys.stdout).raw(error_json(error, console.plan))
    else:
        show_error(console.err, error)
    return error.status


def _as_failure(error: BaseException) -> XpusetupError:
    if isinstance(error, XpusetupError):
        return error
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return InterruptedByUserError(
            "Interrupted", "Nothing is left half done. Run it again when you like."
        )
    if isinstance(error, OSError):
        message = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        if error.errno in (
            errno.ENOTDIR,
            errno.EISDIR,
            errno.ENAMETOOLONG,
            errno.ELOOP,
            errno.EEXIST,
        ):
            return RequestError(message, "Check the path.")
        return OperationError(message, "Check the free disk space and the permissions.")
    return OperationError(
        f"xpusetup has a bug: {error!r}", "Run it again with `--verbose`, and report that output."
    )
