"""The commands, in the order and the groups in which the help lists them."""

import importlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from xpusetup import __version__
from xpusetup.cli import options
from xpusetup.cli.console import Console
from xpusetup.cli.groups import for_typer
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.stacks.matrix.load import load_header

# By group, each with an example. A command is the function of its name in the module of its name.
_COMMANDS = {
    "Build and use": {
        "install": "comfyui",
        "create": "-r requirements.txt",
        "add": "transformers",
        "remove": "transformers",
        "update": "--check",
        "run": "-- python main.py",
    },
    "Diagnose and repair": {
        "driver": "--install",
        "doctor": "--run",
        "repair": ".venv",
        "history": "",
        "undo": "--to working",
        "explain": "error.txt",
    },
    "Share with a team": {
        "lock": "-r requirements.txt",
        "sync": "--lock pylock.toml",
        "bundle": "wheels --platform windows",
        "init": "--dry-run",
    },
    "Look up": {"why": "numpy", "apps": "", "gpus": "", "stacks": "--gpu NAME"},
}


def _own_matrix() -> Path | None:
    folder = os.environ.get("XPUSETUP_MATRIX")
    return Path(folder) if folder else None


def _show_version(asked: bool) -> None:
    if asked:
        header = load_header(_own_matrix())
        console = Console()
        console.out.write(f"xpusetup {__version__} (matrix {header.revision})")
        raise typer.Exit(console.end(0))


def _root(
    version: Annotated[
        bool,
        options.option(
            "--version",
            callback=_show_version,
            is_eager=True,
            help="Show the version, and that of its compatibility matrix.",
        ),
    ] = False,
) -> None:
    pass


def make_app(first_argument: str = "") -> typer.Typer:
    """Only the command that is named is imported: `doctor` and `run` have no use for uv's side."""
    app = typer.Typer(
        name="xpusetup",
        help="Build, diagnose, repair and lock PyTorch, TensorFlow and JAX environments for Intel GPUs."
        "\n\nType `xpusetup` alone, in your program's folder, to be led one step at a time.",
        callback=_root,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    listed = [(name, group) for group, names in _COMMANDS.items() for name in names]
    for name, group in [each for each in listed if each[0] == first_argument] or listed:
        command = getattr(importlib.import_module(f"xpusetup.cli.commands.{name}"), name)
        # Standard output, and the options after its program, are that program's.
        is_run = name == "run"
        example = f"xpusetup {name} {_COMMANDS[group][name]}".rstrip()
        app.command(
            name,
            help=f"{command.__doc__}\n\nExample: {example}",
            short_help=f"{command.__doc__}\n{example}",
            rich_help_panel=group,
            context_settings={"allow_interspersed_args": not is_run},
        )(for_typer(command, aside=is_run))
    return app


def dispatch(arguments: list[str]) -> int:
    """Run the command that the arguments name, and give its exit status."""
    if not arguments and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        try:
            importlib.import_module("xpusetup.cli.commands.guide").guide(dispatch, _own_matrix())
        except typer.Exit as end:
            return end.exit_code
    arguments = arguments or ["--help"]
    app = make_app(arguments[0])
    failure: XpusetupError
    try:
        return int(app(arguments, prog_name="xpusetup", standalone_mode=False))
    except typer.TyperException as error:
        usage = getattr(getattr(error, "ctx", None), "command_path", "xpusetup")
        advice = "Options for the program go after `--`. " if arguments[0] == "run" else ""
        failure = RequestError(error.format_message(), f"{advice}See `{usage} --help`.")
    except XpusetupError as error:
        failure = error
    except OSError as error:  # typer prints the help by itself.
        console = Console()
        console.stdout.give_up(error)
        return console.end(0)
    # The options could not be parsed, so the one that decides the form of the answer is looked up.
    Console(as_json="--json" in arguments and arguments[0] != "run").failure(failure)
    return failure.status
