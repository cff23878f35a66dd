"""The interpreter of the environment that a path names."""

import os
import re
from pathlib import Path

from xpusetup.environment.interpreter import broken_hint
from xpusetup.files import looking_at
from xpusetup.model.errors import RequestError

_LAYOUTS = ("Scripts/python.exe", "python.exe", "bin/python", "bin/python3")
# Only pyenv-win starts Python through a batch file.
_PYTHON = re.compile(r"(?i)(python|pypy|py)[\d.]*(w|t|d|m)?(\.exe)?|python[\d.]*\.bat")


def interpreter_in(path: Path) -> Path | None:
    """The interpreter of a folder, or the path itself if it is a file. Links are not followed."""
    candidates = [path / layout for layout in _LAYOUTS] if path.is_dir() else [path]
    return next((each.absolute() for each in candidates if os.path.lexists(each)), None)


def locate(path: Path) -> Path:
    with looking_at(path):
        return _named(path)


def _named(path: Path) -> Path:
    found = interpreter_in(path)
    if found and not found.exists():
        raise RequestError(f"{found} leads to a Python that no longer exists", broken_hint(found))
    if found and not any(_PYTHON.fullmatch(each.name) for each in (found, found.resolve())):
        hint = "Give the environment's folder, or its python."  # Asking it would run it.
        raise RequestError(f"{path} is not a Python", hint)
    if found:
        return found
    if path.is_dir():
        next(path.iterdir(), None)  # A folder that may not be read has its own message.
    hint = "Give an environment's folder or its python, or make one with `xpusetup create`."
    for half_made in (each for each in (path / ".venv", path / "venv") if each.is_dir()):
        hint = (
            f"Did you mean {half_made}? It has no Python: move it away, and run `xpusetup create`."
        )
    problem = "is not a Python environment" if path.exists() else "does not exist"
    raise RequestError(f"{path} {problem}", hint)
