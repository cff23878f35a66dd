"""A new environment's folder. After a failure or a kill, only what was put there by us is cleared."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from xpusetup.disk import long
from xpusetup.environment.distributions import infos_in, read_distribution
from xpusetup.environment.files import recorded
from xpusetup.environment.interpreter import interpreter_in
from xpusetup.files import children, looking_at, peek, replace_file
from xpusetup.machine.computer import find_shell
from xpusetup.model import names
from xpusetup.model.environment import Unfinished
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Distribution
from xpusetup.model.text import listing, quote
from xpusetup.model.versions import minor, version
from xpusetup.requirements.settings import PIP_CONFIG
from xpusetup.transaction import journal
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.trash import is_folder, remove, remove_tree

# It marks a folder until that is a whole environment. Its first word is the command, and each
# further line a package that is being installed, with its version if that is known.
CREATING = Path(names.STATE_FOLDER, "creating")
# From then until its add-ons are installed and it has been loaded. It tells which request that is for.
COMPLETING = Path(names.STATE_FOLDER, "completing")
_SITES = ("lib/python*/site-packages", "Lib/site-packages")
# What uv, the guard and Intel's runtime put at the top of a venv.
_OF_A_VENV = (
    *("bin", "include", "lib", "lib64", "Scripts", "Lib", "Library", "share", "pyvenv.cfg"),
    *("CACHEDIR.TAG", ".gitignore", ".lock", PIP_CONFIG, names.STATE_FOLDER),
)
_OF_ONE_PYTHON = ("bin/python", "bin/python3", "bin/python3.*", "lib/*/site-packages/_virtualenv.*")

Versions = Mapping[str, str | None]


def unfinished_build(folder: Path) -> Unfinished | None:
    words = peek(folder / CREATING).split()
    return Unfinished(command=words[0], fresh=True) if words else None


def is_unfinished(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in (CREATING, COMPLETING))


def is_free(folder: Path) -> bool:
    with looking_at(folder):  # A folder that cannot be listed must not pass for an empty one.
        if not folder.is_dir():
            return not os.path.lexists(folder)
        inside = {each.name for each in folder.iterdir()}
        return inside <= {CREATING.parts[0]} or (folder / CREATING).exists()


def require_free(folder: Path) -> None:
    if is_free(folder):
        return
    if not folder.is_dir():
        raise RequestError(f"{folder} is a file", "Name a new folder for the environment.")
    if interpreter_in(folder):
        path = quote(folder, find_shell())
        hint = f"Repair it with `xpusetup repair {path}`. Or move it away, or name a new folder."
        raise RequestError(f"{folder} is already an environment", hint)
    raise RequestError(f"{folder} is not empty", "Move it away, or name a new or an empty folder.")


@contextlib.contextmanager
def building(
    folder: Path, command: str, *, python: str, packages: Versions, request: str = ""
) -> Iterator[list[Distribution]]:
    """Gives what others have installed since an earlier attempt was cut off. That stays."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        hint = "Name a folder that you can write to."
        raise RequestError(f"Cannot make {folder}: {error.strerror}", hint) from None
    require_free(folder)
    marker = folder / CREATING
    try:
        with exclusive(folder):
            is_a_first_attempt = not marker.exists()
            later = _of_others(folder, _planned(folder) or packages)
            _require_room(folder, later, python, packages)
            start_over(folder, _planned(folder) or packages)
            try:
                marker.parent.mkdir(exist_ok=True)
                pins = (f"{name} {release or ''}" for name, release in packages.items())
                replace_file(marker, "\n".join([command, *pins]).encode())
                yield later
            except BaseException:
                if is_a_first_attempt and not _of_others(folder, packages):
                    _empty(folder, packages)
                raise
            if request:
                replace_file(folder / COMPLETING, request.encode())
            marker.unlink()
    finally:
        for each in (marker.parent, *made):
            with contextlib.suppress(OSError):
                each.rmdir()


def start_over(folder: Path, packages: Versions) -> None:
    """Take out these packages, which may be half unpacked, and what ties the venv to its Python."""
    root = folder.resolve()
    installed = list(_installed(root))
    ours = [each for each in installed if _is_ours(each, packages)]
    files = _files_of(ours) - _files_of(each for each in installed if each not in ours)
    files.update(path for pattern in _OF_ONE_PYTHON for path in root.glob(pattern))
    files = {path for path in files if journal.inside(root, path) and not is_folder(path)}
    for path in files:
        long(path).unlink(missing_ok=True)
    for each in ours:  # Last, so that its RECORD is there for the next attempt if this is cut off.
        assert each.info
        remove_tree(each.info)
    parents = {parent for path in files for parent in path.parents if root in parent.parents}
    for parent in sorted(parents, reverse=True):
        with contextlib.suppress(OSError):
            if children(parent) == ["__pycache__"]:
                remove_tree(parent / "__pycache__")
            long(parent).rmdir()


def _empty(folder: Path, packages: Versions) -> None:
    """The user may have put files of their own beside the venv's, while it was being made."""
    start_over(folder, packages)
    strays = set(children(folder)) - set(_OF_A_VENV)
    for name in _OF_A_VENV:
        if not (strays and name == names.STATE_FOLDER):  # With the mark, a next attempt can go on.
            remove(folder / name)


def _planned(folder: Path) -> Versions:
    """Empty where the mark lists none."""
    pins = (line.partition(" ") for line in peek(folder / CREATING).splitlines()[1:])
    return {name: release or None for name, _, release in pins}


def _installed(folder: Path) -> Iterator[Distribution]:
    for site in (site for pattern in _SITES for site in folder.glob(pattern)):
        yield from map(read_distribution, infos_in(site))


def _of_others(folder: Path, packages: Versions) -> list[Distribution]:
    return [each for each in _installed(folder) if not _is_ours(each, packages)]


def _is_ours(installed: Distribution, packages: Versions) -> bool:
    assert installed.info
    is_by_uv = peek(installed.info / "INSTALLER").strip() in ("uv", "")  # It writes that last.
    return installed.placeholder or (is_by_uv and _is_among(installed, packages))


def _is_among(installed: Distribution, packages: Versions) -> bool:
    release = packages.get(installed.name) or installed.version
    return installed.name in packages and version(release) == version(installed.version)


def _files_of(distributions: Iterable[Distribution]) -> set[Path]:
    infos = [each.info for each in distributions if each.info]
    paths = ((info, Path(row.path)) for info in infos for row in recorded(info))
    return {path for info, path in paths if not path.is_relative_to(info)}


def _require_room(
    folder: Path, later: Iterable[Distribution], python: str, packages: Versions
) -> None:
    for_this_python = ("Lib", f"python{minor(python)}")
    replaced = packages.keys() - set(names.TOOLS)  # Whoever installs by hand needs some pip.
    in_the_way = [
        each
        for each in later
        if (each.name in replaced and not _is_among(each, packages))
        or (each.info and each.info.parents[1].name not in for_this_python)
    ]
    if in_the_way:
        have = listing(map(str, in_the_way))
        message = f"{folder} was never finished, and finishing it would lose what it has got since: {have}"
        hint = "Uninstall that, or ask for the same versions and Python. Or move the folder away."
        raise RequestError(message, hint)
