"""Which of those files a path names, and what it says."""

import contextlib
import os
import re
from pathlib import Path

from xpusetup.model.errors import RequestError
from xpusetup.model.names import REQUIREMENTS_FILES
from xpusetup.model.tables import CondaNames
from xpusetup.requirements.formats.conda import read_environment
from xpusetup.requirements.formats.declared import Declared, selecting
from xpusetup.requirements.formats.pyproject import read_pyproject
from xpusetup.requirements.formats.setuptools import read_setup_cfg, read_setup_py

# A project can spread over these three, and then one of them has the requirements.
_PROJECT = {
    "pyproject.toml": read_pyproject,
    "setup.py": read_setup_py,
    "setup.cfg": read_setup_cfg,
}
_SELECTION = re.compile(r"(.+)\[([\w, .-]*)\]")


def requirements_file(folder: Path) -> Path | None:
    """The one that says what the project in this folder needs."""
    stated, others = [], [folder / name for name in REQUIREMENTS_FILES]
    for name, read in _PROJECT.items():
        with contextlib.suppress(RequestError):  # Many hold only the settings of tools.
            declared = read(folder / name, "")
            if declared and (declared.required or declared.needs_a_build):
                stated.append(folder / name)
    by_preference = [*(each for each in stated if each.suffix == ".toml"), *others, *stated]
    return next(filter(Path.is_file, by_preference), None)


def read_declared(path: Path, hint: str, conda: CondaNames) -> Declared | None:
    """The path may end in `[EXTRA,GROUP]`. None for a requirements.txt."""
    selection = None if os.path.lexists(path) else _SELECTION.fullmatch(path.name)
    file = path.with_name(selection[1]) if selection else path
    names = re.findall(r"[\w.-]+", selection[2]) if selection else []
    if file.suffix.lower() in (".yml", ".yaml"):
        return selecting(read_environment(file, hint, conda), names)
    if file.name.lower() in _PROJECT:
        return selecting(_project(file, hint), names)
    if file.suffix.lower() in (".toml", ".py", ".cfg"):
        hint = (
            "`-r` takes a requirements.txt, pyproject.toml, setup.py, setup.cfg or environment.yml. "
            "For a lock, use `xpusetup sync`."
        )
        raise RequestError(f"{path} is not a requirements file", hint)
    return None


def _project(named: Path, hint: str) -> Declared:
    beside = [named.with_name(name) for name in _PROJECT if name != named.name.lower()]
    for file in (named, *filter(os.path.isfile, beside)):
        if declared := _PROJECT[file.name.lower()](file, hint):
            return declared
    hint = "If the project has a requirements.txt, give that."
    raise RequestError(f"{named} lists no requirements", hint)
