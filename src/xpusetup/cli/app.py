"""The commands, in the order and the groups in which the help lists them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from xpusetup import __version__
from xpusetup.cli.console import Console
from xpusetup.cli.groups import build, look_up, mend, share
from xpusetup.matrix.load import load_header

app = typer.Typer(
    name="xpusetup",
    help="Build, diagnose, repair and lock PyTorch and TensorFlow environments for Intel GPUs.",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        folder = os.environ.get("XPUSETUP_MATRIX")
        header = load_header(Path(folder) if folder else None)
        Console().out.write(f"xpusetup {__version__} (matrix {header.revision})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        Option(
            "--version",
            callback=_show_version,
            is_eager=True,
            help="Show the version and the matrix's revision.",
        ),
    ] = False,
) -> None:
    pass


def _register(command: Callable[..., None], group: str, example: str, **settings: Any) -> None:
    summary = command.__doc__
    app.command(
        command.__name__,
        help=f"{summary}\n\nExample: {example}",
        short_help=f"{summary}\n{example}",
        rich_help_panel=group,
        context_settings=settings or None,
    )(command)


_register(build.create, build.TITLE, "xpusetup create -r requirements.txt")
_register(build.add, build.TITLE, "xpusetup add transformers")
_register(build.run, build.TITLE, "xpusetup run -- python main.py", allow_interspersed_args=False)
_register(mend.doctor, mend.TITLE, "xpusetup doctor --run")
_register(mend.repair, mend.TITLE, "xpusetup repair .venv")
_register(mend.undo, mend.TITLE, "xpusetup undo")
_register(mend.explain, mend.TITLE, "xpusetup explain error.txt")
_register(share.lock, share.TITLE, "xpusetup lock -r requirements.txt")
_register(share.sync, share.TITLE, "xpusetup sync --lock pylock.toml")
_register(share.bundle, share.TITLE, "xpusetup bundle wheels --platform windows")
_register(share.init, share.TITLE, "xpusetup init --dry-run")
_register(look_up.gpus, look_up.TITLE, "xpusetup gpus")
_register(look_up.stacks, look_up.TITLE, "xpusetup stacks --gpu NAME")
