"""Which environment a command means."""

import os
import re
import shutil
import sys
from pathlib import Path

from xpusetup.environment.interpreter import BROKEN_HINT
from xpusetup.files import looking_at
from xpusetup.model.errors import RequestError

DEFAULT = Path(".venv")
_LAYOUTS = ("Scripts/python.exe", "python.exe", "bin/python", "bin/python3")
# Only pyenv-win starts Python through a batch file.
_PYTHON = re.compile(r"(?i)(python|pypy|py)[\d.]*(w|t|d|m)?(\.exe)?|python[\d.]*\.bat")


def interpreter_in(path: Path) -> Path | None:
    """The interpreter of a folder, or the path itself if it is a file. Links are not followed."""
    candidates = [path / layout for layout in _LAYOUTS] if path.is_dir() else [path]
    return next((each.absolute() for each in candidates if os.path.lexists(each)), None)


def locate(path: Path | None) -> Path:
    if path is None:
        return _default()
    with looking_at(path):
        return _named(path)


def _named(path: Path) -> Path:
    found = interpreter_in(path)
    if found and not found.exists():
        raise RequestError(f"{found} leads to a Python that no longer exists", BROKEN_HINT)
    if found and not any(_PYTHON.fullmatch(each.name) for each in (found, found.resolve())):
        hint = "Give the environment's folder, or its python."  # Asking it would run it.
        raise RequestError(f"{path} is not a Python", hint)
    if found:
        return found
    if not path.exists():
        hint = "Give an environment's folder or its python, or make one with `xpusetup create`."
        raise RequestError(f"{path} does not exist", hint)
    usual = [path / name for name in (DEFAULT, "venv", "python_embeded")]
    inside = [folder for folder in usual if folder.is_dir()]
    hint = f"Did you mean {inside[0]}?" if inside else "Give an environment's folder or its python."
    raise RequestError(f"{path} is not a Python environment", hint)


def _default() -> Path:
    active = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    for folder in [*(Path(each) for each in active if each), DEFAULT]:
        if interpreter_in(folder) and not _is_private(folder):
            return locate(folder)
    for folder_name in os.get_exec_path():
        for name in ("python", "python3"):
            found = shutil.which(name, path=folder_name)
            if found and not _is_private(Path(found).parent.parent):
                return Path(found).absolute()
    hint = "Name one, as in `xpusetup doctor .venv`, or make one with `xpusetup create`."
    raise RequestError("Found no Python environment", hint)


def _is_private(folder: Path) -> bool:
    """Whether this is an environment that an installer made to hold xpusetup alone."""
    own = Path(sys.prefix).resolve()
    if folder.resolve() != own or sys.prefix == sys.base_prefix:
        return False
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    in_cache = any((parent / "CACHEDIR.TAG").exists() for parent in own.parents)  # uvx
    return in_cache or any((own / receipt).exists() for receipt in receipts)
