"""The arguments and options that several commands share."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer
from typer import Argument, Option

from xpusetup.model.errors import RequestError
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, System
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.load import load_matrix

if TYPE_CHECKING:
    FrameworkName = str
else:
    FrameworkName = Literal[frameworks.NAMES]

_WHICH = (
    "The environment, its python, or the folder that holds it. "
    "Default: this project's, then the active one, then python."
)
_DEFAULT, *_OTHERS = frameworks.NAMES
_FRAMEWORKS = listing([f"{_DEFAULT} (the default)", *_OTHERS], word="or")


# typer would refuse an unreadable path itself, and without a hint.
argument = partial(Argument, show_default=False, readable=False)
# With no metavar, it would show `<bool>` beside a flag, as if that took a value.
option = partial(Option, show_default=False, readable=False, metavar="")
_choosing = partial(option, rich_help_panel="Choosing a stack")
_general = partial(option, rich_help_panel="General")


def _gpu_names(incomplete: str) -> list[str]:
    return [gpu.slug for gpu in load_matrix().gpus.gpu if gpu.slug.startswith(incomplete.lower())]


def _systems(values: list[str] | None) -> list[str]:
    systems = [value.lower().replace("wsl2", "wsl") for value in values or ()]
    if not set(systems) <= SYSTEM_NAMES.keys():
        raise typer.BadParameter("it must be linux, windows or wsl")
    return systems


def as_systems(checked: list[str] | None) -> tuple[System, ...]:
    return cast(tuple[System, ...], tuple(checked or ()))


def _only_one(pythons: list[str] | None) -> list[str] | None:
    if len(set(pythons or ())) > 1:
        hint = "Write one for each, as in `xpusetup lock --python VERSION -o pylock.NAME.toml`."
        raise RequestError("A lock is for one Python, and `--python` names several", hint)
    return pythons


def _driver(value: str | None) -> str | None:
    if value and not re.fullmatch(r"\d{1,6}(\.\d{1,6}){1,3}", value):
        hint = "Give it as Device Manager shows it: four numbers with dots between."
        raise RequestError(f"`--driver {value}` is not a driver version", hint)
    return value


Environment = Annotated[Path | None, argument(metavar="[PATH]", help=_WHICH)]
EnvironmentOption = Annotated[Path | None, option("--env", metavar="PATH", help=_WHICH)]
Folder = Annotated[
    Path | None,
    argument(metavar="[PATH]", help="The environment's folder. Default: this project's, or .venv."),
]
LockFile = Annotated[
    Path | None,
    option("--lock", metavar="FILE", help="The lock to read. Default: this project's pylock.toml."),
]
DryRun = Annotated[bool, option("--dry-run", help="Show what would be done, and change nothing.")]
Guard = Annotated[
    bool | None,
    option(
        "--guard/--no-guard",
        help="Whether pip and uv must keep the stack. Later commands remember it. Default: they must.",
    ),
]
App = Annotated[
    str | None,
    option(
        "--app",
        metavar="NAME|none",
        help="The application, where the folder does not show it, or none in spite of it.",
    ),
]
Deep = Annotated[bool, option("--deep", help="Check every file of every package by its hash.")]
NoVerify = Annotated[
    bool,
    option("--no-verify", help="Do not import the packages or start the application afterwards."),
]
RunScripts = Annotated[
    bool,
    option("--run-scripts", help="Run the install scripts of these add-ons, without asking."),
]
Yes = Annotated[bool, option("--yes", "-y", help="Go ahead without asking.")]

Gpus = Annotated[
    list[str] | None,
    _choosing(
        "--gpu",
        metavar="NAME",
        help="A GPU's name or PCI id, or the processor that it is built into. Repeatable. Default: detect.",
        autocompletion=_gpu_names,
    ),
]
_python = partial(
    _choosing,
    "--python",
    metavar="VERSION|PATH",
    help="The Python to use. Default: an installed one that suits the stack.",
)
Python = Annotated[str | None, _python()]
Pythons = Annotated[list[str] | None, _python(callback=_only_one)]
Torch = Annotated[
    str | None,
    _choosing(
        "--torch",
        metavar="VERSION",
        help="A torch release, latest or nightly. It overrides a pin in a file.",
    ),
]
Ipex = Annotated[
    bool,
    _choosing("--ipex", help="Add Intel Extension for PyTorch, with the torch that it needs."),
]
Framework = Annotated[
    FrameworkName | None,
    _choosing("--framework", metavar="NAME", help=f"{_FRAMEWORKS}.", case_sensitive=False),
]
Packages = Annotated[
    list[str] | None,
    _choosing("--with", metavar="REQUIREMENT", help="A package of your own. Repeatable."),
]
Editables = Annotated[
    list[str] | None,
    option("--editable", "-e", metavar="FOLDER", help="A project to install in place."),
]
Files = Annotated[
    list[Path] | None,
    _choosing(
        "--requirement",
        "-r",
        metavar="FILE",
        help="A requirements.txt, pyproject.toml, setup.py, setup.cfg or environment.yml. "
        "Extras and groups follow it in brackets. Repeatable.",
    ),
]
Platforms = Annotated[
    list[str] | None,
    _choosing(
        "--platform",
        metavar="SYSTEM",
        help="Plan for another machine: linux, windows or wsl.",
        callback=_systems,
    ),
]
Driver = Annotated[
    str | None,
    _choosing("--driver", metavar="VERSION", help="Plan for this GPU driver.", callback=_driver),
]
AllowUnsupportedGpu = Annotated[
    bool,
    _choosing("--allow-unsupported-gpu", help="Go ahead with a GPU that would be refused."),
]
AllowUntested = Annotated[
    bool,
    _choosing(
        "--allow-untested",
        help="Go ahead with a torch that is newer than xpusetup knows.",
    ),
]

Indexes = Annotated[
    list[str] | None,
    _general(
        "--index",
        metavar="NAME=URL",
        help="A mirror of an index that xpusetup uses, such as pytorch-cpu. Repeatable.",
    ),
]
IndexPytorch = Annotated[
    str | None,
    _general(
        "--index-pytorch",
        metavar="URL",
        help="A mirror of PyTorch's XPU index.",
        envvar="XPUSETUP_INDEX_PYTORCH",
    ),
]
IndexIntel = Annotated[
    str | None,
    _general(
        "--index-intel",
        metavar="URL",
        help="A mirror of Intel's index.",
        envvar="XPUSETUP_INDEX_INTEL",
    ),
]
MatrixFolder = Annotated[
    Path | None,
    _general(
        "--matrix",
        metavar="FOLDER",
        help="A compatibility matrix of your own.",
        envvar="XPUSETUP_MATRIX",
    ),
]
Json = Annotated[bool, _general("--json", help="Print one JSON object.")]
Verbose = Annotated[
    bool, _general("--verbose", "-v", help="Show each uv command, and uv's own lines.")
]
