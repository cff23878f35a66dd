"""The options that several commands share."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from xpusetup import frameworks
from xpusetup.model.errors import RequestError

_WHICH = "The environment's folder or its python. Default: the active one, then .venv, then python."


def _gpu_names(incomplete: str) -> list[str]:
    from xpusetup.matrix.load import load_matrix

    return [gpu.slug for gpu in load_matrix().gpus.gpu if gpu.slug.startswith(incomplete.lower())]


def _systems(values: list[str] | None) -> list[str]:
    systems = [value.lower().replace("wsl2", "wsl") for value in values or ()]
    if not set(systems) <= {"linux", "windows", "wsl"}:
        raise typer.BadParameter("it must be linux, windows or wsl")
    return systems


def _driver(value: str | None) -> str | None:
    if value and not re.fullmatch(r"\d{1,6}(\.\d{1,6}){1,3}", value):
        hint = "Give it as Device Manager shows it: four numbers with dots between."
        raise RequestError(f"`--driver {value}` is not a driver version", hint)
    return value


def _option(
    panel: str, name: str, metavar: str | None, text: str, *more: str, **settings: Any
) -> Any:
    return Option(
        name,
        *more,
        metavar=metavar,
        help=text,
        rich_help_panel=panel,
        show_default=False,
        **settings,
    )


_stack, _general = partial(_option, "Choosing a stack"), partial(_option, "General")

Gpus = Annotated[
    list[str] | None,
    _stack(
        "--gpu",
        "NAME",
        "A GPU's name or PCI id. Repeatable. Default: detect.",
        autocompletion=_gpu_names,
    ),
]
Environment = Annotated[
    Path | None, Argument(metavar="[PATH]", help=_WHICH, show_default=False, readable=False)
]
EnvironmentOption = Annotated[
    Path | None, Option("--env", metavar="PATH", help=_WHICH, show_default=False, readable=False)
]
Folder = Annotated[
    Path, Argument(metavar="[PATH]", help="The environment's folder.", readable=False)
]
LockFile = Annotated[
    Path, Option("--lock", metavar="FILE", help="The lock to read.", readable=False)
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be done, and change nothing.")]
NoGuard = Annotated[
    bool,
    Option("--no-guard", help="Leave out, or remove, the guard that makes pip keep the stack."),
]
Deep = Annotated[bool, Option("--deep", help="Check the stack's files by hash, not only by size.")]

# By the field of `Request` that each one fills.
REQUEST: dict[str, Any] = {
    "gpus": Gpus,
    "python": Annotated[
        str | None,
        _stack(
            "--python",
            "VERSION|PATH",
            "The Python to use. Default: an installed one that suits the stack.",
        ),
    ],
    "torch": Annotated[
        str | None, _stack("--torch", "VERSION", "The torch release. It overrides a pin in a file.")
    ],
    "ipex": Annotated[
        bool,
        _stack("--ipex", None, "Add Intel Extension for PyTorch, with the torch that it needs."),
    ],
    "framework": Annotated[
        Literal[frameworks.NAMES] | None,
        _stack("--framework", "NAME", "torch (the default) or tensorflow.", case_sensitive=False),
    ],
    "packages": Annotated[
        list[str] | None, _stack("--with", "REQUIREMENT", "A package of your own. Repeatable.")
    ],
    "files": Annotated[
        list[Path] | None,
        _stack("--requirement", "FILE", "A requirements file. Repeatable.", "-r", readable=False),
    ],
    "platforms": Annotated[
        list[str] | None,
        _stack(
            "--platform",
            "SYSTEM",
            "Plan for another machine: linux, windows or wsl.",
            callback=_systems,
        ),
    ],
    "driver": Annotated[
        str | None, _stack("--driver", "VERSION", "Plan for this GPU driver.", callback=_driver)
    ],
    "allow_unsupported_gpu": Annotated[
        bool, _stack("--allow-unsupported-gpu", None, "Go ahead with a GPU that would be refused.")
    ],
    "allow_untested": Annotated[
        bool,
        _stack("--allow-untested", None, "Go ahead with a torch that is newer than the matrix."),
    ],
}

GENERAL: dict[str, Any] = {
    "yes": Annotated[bool, Option("--yes", "-y", help="Go ahead without asking.")],
    "index_pytorch": Annotated[
        str | None,
        _general(
            "--index-pytorch",
            "URL",
            "A mirror of PyTorch's XPU index.",
            envvar="XPUSETUP_INDEX_PYTORCH",
        ),
    ],
    "index_intel": Annotated[
        str | None,
        _general(
            "--index-intel", "URL", "A mirror of Intel's index.", envvar="XPUSETUP_INDEX_INTEL"
        ),
    ],
    "matrix": Annotated[
        Path | None,
        _general(
            "--matrix", "FOLDER", "A matrix of your own.", envvar="XPUSETUP_MATRIX", readable=False
        ),
    ],
    "as_json": Annotated[bool, _general("--json", None, "Print one JSON object.")],
    "verbose": Annotated[bool, _general("--verbose", None, "Show each uv command.", "-v")],
}
