"""All the environments that a folder holds, or that conda and Jupyter's kernels know."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.environment.interpreter import interpreter_in
from xpusetup.environment.search import folder_of, is_made_environment, terminals_python
from xpusetup.files import children, looking_at, peek
from xpusetup.model.errors import RequestError

# A named folder is searched further down than the working one, which may be a whole home.
_DEPTH_NAMED, _DEPTH_HERE = 8, 3
_HOLD_NONE = (".git", "node_modules", "__pycache__", "site-packages", ".cache", "pkgs")


@dataclass(frozen=True)
class Kernel:
    name: str  # As a notebook's menu shows it.
    executable: Path


def kernels(environments: Iterable[Path]) -> Iterator[Kernel]:
    """The user's and the system's, and those that these environments bring."""
    for folder in _data_folders():
        yield from _kernels_in(folder, home=None)
    for environment in environments:
        yield from _kernels_in(environment / "share/jupyter", home=environment)


def _data_folders() -> Iterator[Path]:
    variables = os.environ
    yield from (Path(each) for each in variables.get("JUPYTER_PATH", "").split(os.pathsep) if each)
    if sys.platform == "win32":
        users = Path(variables.get("APPDATA") or Path.home() / "AppData/Roaming")
        shared = [Path(variables.get("PROGRAMDATA", r"C:\ProgramData"))]
    else:
        users = Path(variables.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        shared = [Path("/usr/local/share"), Path("/usr/share")]
    yield Path(variables.get("JUPYTER_DATA_DIR") or users / "jupyter")
    yield from (folder / "jupyter" for folder in shared)


def _kernels_in(folder: Path, *, home: Path | None) -> Iterator[Kernel]:
    for name in children(folder / "kernels"):
        try:
            kernel = json.loads(peek(folder / "kernels" / name / "kernel.json"))
            program, language = Path(kernel["argv"][0]), kernel.get("language", "python").lower()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # Jupyter does not offer it either.
        if language == "python" and program.name.lower().startswith("python"):
            shown = " ".join(str(kernel.get("display_name") or name).split())
            yield Kernel(shown, _started(program, home))


def _started(program: Path, home: Path | None) -> Path:
    """For a bare `python`, Jupyter starts its own."""
    if program.is_absolute():
        return program
    if own := home and interpreter_in(home):
        return own
    jupyter = shutil.which("jupyter")
    beside = jupyter and interpreter_in(Path(jupyter).parent.parent)
    return beside or Path(shutil.which(program) or program)


@dataclass
class Listed:
    executable: Path
    kernels: list[str] = field(default_factory=list)
    is_the_terminals: bool = False

    @property
    def folder(self) -> Path:
        return folder_of(self.executable)


def census(folder: Path | None) -> list[Listed]:
    listed: dict[Path, Listed] = {}

    def entry(executable: Path) -> Listed:
        return listed.setdefault(_identity(executable), Listed(executable))

    homes = [*_under(Path(), _DEPTH_HERE), *_of_conda()] if folder is None else _named(folder)
    for executable in filter(None, map(interpreter_in, homes)):
        entry(executable)

    def is_wanted(executable: Path) -> bool:
        return folder is None or _identity(executable) in listed

    with suppress(RequestError):
        if is_wanted(terminal := terminals_python()):
            entry(terminal).is_the_terminals = True
    for kernel in kernels([each.folder for each in listed.values()]):
        if is_wanted(kernel.executable) and kernel.name not in entry(kernel.executable).kernels:
            entry(kernel.executable).kernels.append(kernel.name)
    return list(listed.values())


def _identity(executable: Path) -> Path:
    """Every venv's python leads to the same file, and one environment has several names for it."""
    home = folder_of(executable)
    return Path(os.path.realpath(home if is_made_environment(home) else executable))


def _named(folder: Path) -> list[Path]:
    with looking_at(folder):
        if not folder.is_dir():
            raise RequestError(f"{folder} is not a folder", "Give `--all` a folder, or none.")
        next(folder.iterdir(), None)
    return list(_under(folder, _DEPTH_NAMED))


def _under(folder: Path, depth: int) -> Iterator[Path]:
    if is_made_environment(folder):
        yield folder
        yield from _conda_environments_in(folder / "envs")
        return
    try:
        with os.scandir(folder) as entries:
            inside = sorted((each for each in entries if each.is_dir()), key=lambda each: each.name)
    except OSError:
        return
    for each in inside if depth else ():
        if each.name not in _HOLD_NONE:  # A link may be an environment, or lead in a circle.
            yield from _under(folder / each.name, 0 if each.is_symlink() else depth - 1)


def _of_conda() -> Iterator[Path]:
    """Those that it has registered, and those in the folders where it makes them."""
    variables, settings = os.environ, Path.home() / ".conda"
    homes = [
        Path(line.strip())
        for line in peek(settings / "environments.txt").splitlines()
        if line.strip()
    ]
    homes += [
        Path(variables[name])
        for name in ("CONDA_PREFIX", "MAMBA_ROOT_PREFIX")
        if variables.get(name)
    ]
    if program := variables.get("CONDA_EXE"):
        homes.append(Path(program).parent.parent)
    yield from filter(is_made_environment, homes)
    named = variables.get("CONDA_ENVS_PATH", "").split(os.pathsep)
    for folder in (
        *(each / "envs" for each in (*homes, settings)),
        *map(Path, filter(None, named)),
    ):
        yield from _conda_environments_in(folder)


def _conda_environments_in(folder: Path) -> Iterator[Path]:
    return filter(is_made_environment, (folder / name for name in children(folder)))
