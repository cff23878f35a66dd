"""The commands, in the order and the groups in which the help lists them."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from xpusetup import __version__
from xpusetup.cli.console import Console
from xpusetup.cli.groups import build, look_up, mend, share
from xpusetup.matrix.load import load_header
from xpusetup.model.errors import RequestError, XpusetupError

# Each with its group, and an example.
_COMMANDS: tuple[tuple[Callable[..., None], str, str], ...] = (
    (build.create, build.TITLE, "xpusetup create -r requirements.txt"),
    (build.add, build.TITLE, "xpusetup add transformers"),
    (build.remove, build.TITLE, "xpusetup remove transformers"),
    (build.run, build.TITLE, "xpusetup run -- python main.py"),
    (mend.driver, mend.TITLE, "xpusetup driver --install"),
    (mend.doctor, mend.TITLE, "xpusetup doctor --run"),
    (mend.repair, mend.TITLE, "xpusetup repair .venv"),
    (mend.undo, mend.TITLE, "xpusetup undo"),
    (mend.explain, mend.TITLE, "xpusetup explain error.txt"),
    (share.lock, share.TITLE, "xpusetup lock -r requirements.txt"),
    (share.sync, share.TITLE, "xpusetup sync --lock pylock.toml"),
    (share.bundle, share.TITLE, "xpusetup bundle wheels --platform windows"),
    (share.init, share.TITLE, "xpusetup init --dry-run"),
    (look_up.apps, look_up.TITLE, "xpusetup apps"),
    (look_up.gpus, look_up.TITLE, "xpusetup gpus"),
    (look_up.stacks, look_up.TITLE, "xpusetup stacks --gpu NAME"),
)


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
        Option(
            "--version",
            callback=_show_version,
            is_eager=True,
            help="Show the version, and that of its compatibility matrix.",
        ),
    ] = False,
) -> None:
    pass


def make_app() -> typer.Typer:
    app = typer.Typer(
        name="xpusetup",
        help="Build, diagnose, repair and lock PyTorch, TensorFlow and JAX environments for Intel GPUs."
        "\n\nType `xpusetup` alone, in your program's folder, to be led one step at a time.",
        callback=_root,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    for command, group, example in _COMMANDS:
        app.command(
            command.__name__,
            help=f"{command.__doc__}\n\nExample: {example}",
            short_help=f"{command.__doc__}\n{example}",
            rich_help_panel=group,
            # The options after the program that `run` starts are that program's.
            context_settings={"allow_interspersed_args": command is not build.run},
        )(command)
    return app


def dispatch(arguments: list[str]) -> int:
    """Run the command that the arguments name, and give its exit status."""
    if not arguments and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        from xpusetup.cli.guide import guide

        return guide(dispatch, _own_matrix())
    arguments = arguments or ["--help"]
    failure: XpusetupError
    try:
        return int(make_app()(arguments, prog_name="xpusetup", standalone_mode=False))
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
