"""Build a change in a folder of its own, and make sure that it is whole."""

import os
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup.disk import long
from xpusetup.environment.distributions import read_distribution
from xpusetup.environment.files import conda_owners, damaged, recorded, rewrite_recorded
from xpusetup.files import children, created, replace_file
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import ManagedFiles
from xpusetup.model.text import matches
from xpusetup.transaction.trash import remove_tree

_LARGEST_SCRIPT = 500_000  # Anything larger is a program of its own.
# The folder before the interpreter's name, in a relocatable venv's shell script or launcher.
_WAY_TO_PYTHON = re.compile(
    rb"""(?<=\$0"\)"\)"/')[^\n]*/(?=python[\d.]*')|(?<![!\\])(?:\.\.\\)+Scripts\\(?=pythonw?\.exe)"""
)


def stage_packages(
    stage: Path,
    interpreter: Interpreter,
    *,
    install: Callable[[Path], None],
    forget: Callable[[Sequence[str]], None],
    reporter: Reporter,
) -> float:
    """Install into the stage and check every hash. Returns the seconds spent checking."""
    spent = 0.0
    for last_try in (False, True):
        install(stage)
        (stage / ".lock").unlink(missing_ok=True)
        _match_layout(stage, interpreter)
        if last_try:  # What differs even in a new download is the wheel's own mistake.
            break
        started = time.monotonic()
        with reporter.working("Checking the new files"):
            bad = _damaged_packages(stage, interpreter)
        spent = time.monotonic() - started
        if not bad:
            break
        # Installed files are hard links into uv's cache, so damage to one is damage to both.
        forget(bad)
        remove_tree(stage)
    _correct_scripts(stage, interpreter)
    return spent


def staged(stage: Path, interpreter: Interpreter) -> list[Distribution]:
    return [read_distribution(info) for info in _infos(stage, interpreter)]


def leave_to_conda(stage: Path, interpreter: Interpreter, libraries: Sequence[str]) -> None:
    """Any copy of these libraries suits the runtime, but conda's packages may need their own."""
    for path in map(Path, conda_owners(interpreter)):
        if path.parent.name in ("lib", "bin") and matches(path.name, libraries) and path.exists():
            (stage / path.relative_to(interpreter.root)).unlink(missing_ok=True)


def write_managed_files(managed: ManagedFiles, root: Path, destination: Path) -> None:
    """Write what belongs under `root` to the same place under `destination`."""
    for path in (*managed.files, *managed.links, *managed.folders):
        placed = long(destination / path.relative_to(root))
        placed.parent.mkdir(parents=True, exist_ok=True)
        if path in managed.folders:
            placed.mkdir()
        elif path in managed.links:
            placed.symlink_to(managed.links[path])
        elif destination == root and path.exists():
            replace_file(path, managed.files[path])
        else:
            with created(placed, like=path) as stream:
                stream.write(managed.files[path])


def write_patches(patches: Mapping[Path, Path], root: Path, stage: Path) -> None:
    for path, copy in patches.items():
        placed = long(stage / path.relative_to(root))
        placed.parent.mkdir(parents=True, exist_ok=True)
        placed.unlink(missing_ok=True)  # Another package's file there is a link into uv's cache.
        shutil.copy(long(copy), placed)


def _infos(stage: Path, interpreter: Interpreter) -> list[Path]:
    infos = []
    for site in _sites(stage, interpreter):
        infos += [site / name for name in children(site) if name.endswith(".dist-info")]
    return infos


def _sites(stage: Path, interpreter: Interpreter) -> list[Path]:
    return [stage / site.relative_to(interpreter.root) for site in interpreter.sites]


def _match_layout(stage: Path, interpreter: Interpreter) -> None:
    """uv lays a prefix out as a venv, where a system Python may use dist-packages or lib64."""
    sites = _sites(stage, interpreter)
    for site in list(stage.glob("lib*/python*/site-packages")):
        if site not in sites:
            shutil.copytree(site, sites[0], dirs_exist_ok=True, copy_function=os.rename)
            shutil.rmtree(site)


def _damaged_packages(stage: Path, interpreter: Interpreter) -> list[str]:
    """A file that two packages bring need only be whole for one of them."""
    infos = _infos(stage, interpreter)
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda info: {each.path for each in damaged(info, deep=True)}, infos)
        differing = dict(zip(infos, found, strict=True))
    whole = set()
    for info in infos if any(differing.values()) else ():
        whole |= {row.path for row in recorded(info)} - differing[info]
    return [info.name.partition("-")[0] for info in infos if differing[info] - whole]


def _correct_scripts(stage: Path, interpreter: Interpreter) -> None:
    """For a relocatable venv, uv gives each script the way from the stage to the interpreter."""
    scripts = stage / interpreter.scripts.relative_to(interpreter.root)
    corrected = {}
    for script in (scripts / name for name in children(scripts)):
        if not long(script).is_file() or long(script).stat().st_size >= _LARGEST_SCRIPT:
            continue
        content, replaced = _WAY_TO_PYTHON.subn(_same_folder, long(script).read_bytes(), count=1)
        if replaced:
            corrected[script] = content
    if corrected:
        rewrite_recorded(_infos(stage, interpreter), corrected)


def _same_folder(way: re.Match[bytes]) -> bytes:
    """A launcher holds the path in a field of fixed length, so there it is padded."""
    return b".".ljust(len(way[0]), b"\\") if way[0].endswith(b"\\") else b""
