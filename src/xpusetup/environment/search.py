"""Which environment a user means: the one that is named, else the project's, else the active one."""

import itertools
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.environment.interpreter import interpreter_in, locate
from xpusetup.files import children, looking_at
from xpusetup.model.errors import RequestError
from xpusetup.model.names import REQUIREMENTS_FILES
from xpusetup.model.tables import Checkout
from xpusetup.model.text import listing

DEFAULT = ".venv"
_USUAL = (DEFAULT, "venv", "env", ".env", ".conda", "python_embeded", "python_embedded")
_PROJECT_FILES = ("pyproject.toml", "pylock.toml")
_REQUIREMENTS = (*REQUIREMENTS_FILES, "setup.py", "setup.cfg")
NAME_ONE = "Name one. `add`, `remove` and `run` take it as `--env PATH`."


class NoPythonError(RequestError):
    """There is not even one to guess at."""


@dataclass(frozen=True)
class Found:
    executable: Path
    others: Sequence[Path] = ()  # Those in the folder that were passed over.
    is_active: bool = False  # It was taken for that reason.
    active_instead: Path | None = None  # An active one that was passed over.
    guessed: bool = False  # Nothing but the search path speaks for it.
    checkout: Checkout | None = None  # The application that it is for.

    @property
    def folder(self) -> Path:
        return folder_of(self.executable)


# Where the application in a folder keeps its environment. Nowhere, if the folder holds none.
Places = Callable[[Path], Sequence[Path]]


def search(path: Path | None, places: Places) -> Found:
    if path is not None:
        with looking_at(path):
            if interpreter_in(path):
                return Found(locate(path))
            return _one_of(environments_in(path), places(path)) or Found(locate(path))
    if found := own_environment(project_folders(places), places):
        return found
    if active := _activated():
        return Found(
            locate(active), is_active=True, others=_besides(active, environments_in(Path()))
        )
    return Found(terminals_python(), guessed=True)


def project_folders(places: Places) -> list[Path]:
    """The working folder, and those above it up to the top of its project.

    That is an application's folder, or else a repository's, or else the first with a project's
    file, or else the last with requirements, as a project's subfolders often have their own.
    """
    above = itertools.takewhile(_can_be_a_project, Path.cwd().parents)
    folders = [Path(), *(above if _can_be_a_project(Path.cwd()) else ())]
    tops = [each for each in folders if places(each)]
    for marks in ([".git"], _PROJECT_FILES):
        tops = tops or [each for each in folders if has_one_of(marks, each)]
    tops = tops or [each for each in reversed(folders) if has_one_of(_REQUIREMENTS, each)]
    return folders[: folders.index(tops[0]) + 1] if tops else folders


def nearest_project(places: Places) -> Path:
    """It may be a part of a larger one. With none, it is the working folder."""
    marks = (*_PROJECT_FILES, *_REQUIREMENTS)
    projects = (each for each in project_folders(places) if places(each) or has_one_of(marks, each))
    return next(projects, Path())


def own_environment(folders: Iterable[Path], places: Places) -> Found | None:
    """That of the first of these folders that has one."""
    active = _activated()
    for folder in folders:
        inside = environments_in(folder)
        is_a_project = has_one_of([".git", *_PROJECT_FILES, *_REQUIREMENTS], folder)
        is_alone = folder == Path() and not active
        # A venv of an unusual name may be anything, unless it lies in a project or has no rival.
        if not (is_a_project or is_alone) or (not active and _has_one_on_the_search_path()):
            inside = [each for each in inside if each == folder or each.name in _USUAL]
        if found := _one_of(inside, places(folder), active):
            return found
    return None


def has_one_of(names: Iterable[str], folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def environments_in(folder: Path) -> list[Path]:
    """Those with a usual name or, failing that, any venv. The folder may be one itself."""
    if is_made_environment(folder):
        return [folder]
    usual = [folder / name for name in _USUAL if _is_environment(folder / name)]
    inside = (folder / name for name in children(folder))
    return usual or [each for each in inside if _is_venv(each) and _is_environment(each)]


def folder_of(executable: Path) -> Path:
    parent = executable.parent
    return parent.parent if parent.name.lower() in ("bin", "scripts") else parent


def is_made_environment(folder: Path) -> bool:
    """A venv, a conda environment or an embedded Python, and not a system's own."""
    if _is_venv(folder) or os.path.isdir(folder / "conda-meta"):  # noqa: PTH112
        return _is_environment(folder)
    return os.path.isfile(folder / "python.exe") and any(folder.glob("python*._pth"))  # noqa: PTH113


def is_conda_base(folder: Path) -> bool:
    """conda activates it in every terminal, so that says nothing of what the user means."""
    is_called_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    is_active = folder == Path(os.environ.get("CONDA_PREFIX", ""))
    return (is_called_base and is_active) or os.path.isdir(folder / "condabin")  # noqa: PTH112


def is_for_one_project(folder: Path) -> bool:
    return is_made_environment(folder) and not is_conda_base(folder)


def _can_be_a_project(folder: Path) -> bool:
    """The home folder is none, and nor is one that everybody writes to, such as /tmp."""
    try:
        return folder != Path.home() and not folder.stat().st_mode & stat.S_ISVTX
    except (OSError, RuntimeError):
        return False


def _one_of(
    usual: Sequence[Path], known: Iterable[Path], active: Path | None = None
) -> Found | None:
    own = list(filter(_is_environment, known))
    candidates = _distinct(own or usual)
    if not candidates:
        return None
    if active and _besides(active, candidates) != candidates:
        return Found(locate(active), is_active=True, others=_besides(active, [*own, *usual]))
    # uv and every earlier release take `.venv`.
    taken = [each for each in candidates if each.name == DEFAULT] or candidates
    if len(taken) > 1:
        message = f"Several environments could be meant: {listing(map(str, taken))}"
        raise RequestError(message, NAME_ONE)
    return Found(locate(taken[0]), others=_besides(taken[0], [*own, *usual]), active_instead=active)


def _besides(taken: Path, folders: Iterable[Path]) -> list[Path]:
    return _distinct([taken, *folders])[1:]


def _distinct(folders: Iterable[Path]) -> list[Path]:
    """One is often a link to another."""
    first: dict[Path, Path] = {}
    for folder in folders:
        first.setdefault(folder.resolve(), folder)
    return list(first.values())


def _is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")  # noqa: PTH113


def _is_environment(folder: Path) -> bool:
    is_searchable = os.path.isdir(folder)  # noqa: PTH112
    return is_searchable and bool(interpreter_in(folder)) and not _is_private(folder)


def _activated() -> Path | None:
    return next((each for each in _active() if not is_conda_base(each)), None)


def _active() -> Iterator[Path]:
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if (folder := os.environ.get(name)) and _is_environment(Path(folder)):
            yield Path(folder)


def _has_one_on_the_search_path() -> bool:
    """As a container's has, where nothing is activated."""
    try:
        return is_for_one_project(folder_of(terminals_python()))
    except RequestError:
        return False


def terminals_python() -> Path:
    """The one that `python` means here."""
    for active in _active():
        return locate(active)
    for folder_name in os.get_exec_path():
        for name in ("python", "python3"):
            found = shutil.which(name, path=folder_name)
            if found and not _is_private(Path(found).parent.parent):
                return Path(found).absolute()
    hint = "Name one, as in `xpusetup doctor .venv`, or make one with `xpusetup create`."
    raise NoPythonError("Found no Python environment", hint)


def _is_private(folder: Path) -> bool:
    """Whether this is an environment that an installer made to hold xpusetup alone."""
    own = Path(sys.prefix).resolve()
    if folder.resolve() != own or sys.prefix == sys.base_prefix:
        return False
    receipts = ("uv-receipt.toml", "pipx_metadata.json")
    in_cache = any((parent / "CACHEDIR.TAG").exists() for parent in own.parents)  # uvx
    return in_cache or any((own / receipt).exists() for receipt in receipts)
