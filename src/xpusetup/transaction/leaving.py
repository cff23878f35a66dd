"""Which files a plan takes out. Paths are strings here, as a stack has thousands of files."""

import os
from collections.abc import Container, Iterable, Iterator
from functools import cache
from os.path import normcase
from pathlib import Path

from xpusetup.disk import long
from xpusetup.environment.files import conda_owners, owned_files
from xpusetup.files import children
from xpusetup.model.environment import Environment
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.plan import Plan
from xpusetup.transaction.journal import inside
from xpusetup.transaction.trash import is_folder


def leaving(environment: Environment, plan: Plan) -> Iterator[Path]:
    """The files that go, with a folder in place of its files where all of them do."""
    interpreter = environment.interpreter
    released = _in_environment(_released_files(environment, plan), interpreter)
    files = {normcase(path): path for path in released}
    whole = {*plan.managed.remove, *(each.info for each in plan.remove if each.info)}
    # Those of an earlier Python lie in a folder of their own.
    for site in {*interpreter.sites, *(each.info.parent for each in plan.remove if each.info)}:
        start = normcase(f"{site}{os.sep}")
        within = {key: files.pop(key) for key in list(files) if key.startswith(start)}
        tops = {path[len(start) :].partition(os.sep)[0] for path in within.values()}
        # Every single-file module has its bytecode in the one folder.
        for top in {site / name for name in tops} - whole - {site / "__pycache__"}:
            yield from _at_or_under(top, within)
        yield from _bytecode(site / "__pycache__", within)
    yield from filter(_is_file_or_link, map(Path, files.values()))
    yield from (path for path in whole if os.path.lexists(path) and inside(interpreter.root, path))


def _released_files(environment: Environment, plan: Plan) -> set[str]:
    """Those of the distributions that go, which neither conda nor one that stays has a claim on."""
    interpreter = environment.interpreter
    conda, files = conda_owners(interpreter), set()
    for going in plan.remove:
        for path in owned_files(going, interpreter):
            if going.conda or path not in conda:
                files.add(path)
    for each in environment.inventory.own if files else ():
        if each not in plan.remove:
            files.difference_update(owned_files(each, interpreter))
    return files


def _in_environment(recorded: Iterable[str], interpreter: Interpreter) -> Iterator[str]:
    """A RECORD can name anything. These are its paths that really lie in the environment."""

    @cache
    def ours(folder: str) -> str | None:
        real = Path(os.path.realpath(folder))
        is_ours = real.is_relative_to(interpreter.root) and not real.is_relative_to(
            interpreter.state
        )
        return str(real) if is_ours else None

    for folder, _, name in (path.rpartition(os.sep) for path in recorded):
        if real_folder := ours(folder + os.sep):
            yield f"{real_folder}{os.sep}{name}"


def _is_file_or_link(path: Path) -> bool:
    return long(path).is_symlink() or long(path).is_file()


def _at_or_under(path: Path, going: Container[str]) -> list[Path]:
    if is_folder(path):
        return _collapse(path, going)
    return [path] if normcase(path) in going and _is_file_or_link(path) else []


def _collapse(folder: Path, going: Container[str]) -> list[Path]:
    """What goes under a folder. It goes whole when nothing in it stays."""
    try:
        with os.scandir(long(folder)) as entries:
            members = [entry for entry in entries if entry.name != "__pycache__"]
    except OSError:
        return []
    whole: list[str] = []
    in_part: list[Path] = []
    for member in members:
        if not member.is_dir(follow_symlinks=False):
            if normcase(f"{folder}{os.sep}{member.name}") in going:
                whole.append(member.name)
        elif (parts := _collapse(folder / member.name, going)) == [folder / member.name]:
            whole.append(member.name)
        else:
            in_part += parts
    if members and len(whole) == len(members):
        return [folder]
    bytecode = _bytecode(folder / "__pycache__", going)
    return [*(folder / name for name in whole), *in_part, *bytecode]


def _bytecode(folder: Path, going: Container[str]) -> Iterator[Path]:
    for name in () if folder.is_symlink() else children(folder):
        source = folder.parent / f"{name.partition('.')[0]}.py"
        if normcase(folder / name) in going or normcase(source) in going:
            yield folder / name
