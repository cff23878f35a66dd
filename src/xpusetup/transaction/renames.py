"""Work out the renames that take the old files out and put the staged ones in."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from xpusetup.disk import long
from xpusetup.environment.files import conda_owners, owned_files
from xpusetup.files import children
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.plan import Plan
from xpusetup.transaction import journal
from xpusetup.transaction.journal import Journal, inside, is_folder, tree


def plan_renames(environment: Environment, plan: Plan, command: str, stage: Path) -> Journal:
    interpreter = environment.interpreter
    root, backup = interpreter.root, stage.parent / "backup"
    placing = _Placing(interpreter, set(_leaving(environment, plan)))
    placing.place(stage, root)

    def relative(path: Path) -> str:
        return path.relative_to(root).as_posix()

    # While a distribution has a dist-info, all of its files are there.
    outgoing = sorted(
        _outermost(placing.outgoing), key=lambda path: (path.suffix != ".dist-info", path)
    )
    incoming = sorted(placing.incoming, key=lambda pair: (pair[1].suffix == ".dist-info", pair[1]))
    backups = [backup / str(number) for number in range(len(outgoing))]
    stamps = {}
    for source, target in incoming:
        for file in tree(source):
            stamps[relative(target / file.relative_to(source))] = journal.stamp(file)
    return Journal(
        schema=journal.SCHEMA,
        command=command,
        outgoing=tuple(zip(map(relative, outgoing), map(relative, backups), strict=True)),
        folders=tuple(map(relative, placing.folders)),
        incoming=tuple((relative(source), relative(target)) for source, target in incoming),
        files=stamps,
        changes=plan.changes,
        present=tuple(sorted({each.name for each in environment.inventory.own})),
    )


def _outermost(paths: set[Path]) -> list[Path]:
    """What lies in a folder that goes is gone with it."""
    return [path for path in paths if paths.isdisjoint(path.parents)]


def _leaving(environment: Environment, plan: Plan) -> Iterator[Path]:
    """The files that go, with a folder in place of its files where all of them do."""
    interpreter = environment.interpreter
    files = _in_environment(_released_files(environment, plan), interpreter)
    whole = {*plan.fittings.remove, *(each.info for each in plan.remove if each.info)}
    # Those of an earlier Python lie in a folder of their own.
    for site in {*interpreter.sites, *(each.info.parent for each in plan.remove if each.info)}:
        within = {path for path in files if path.is_relative_to(site)}
        files -= within
        tops = {site / path.relative_to(site).parts[0] for path in within}
        # Every single-file module has its bytecode in the one folder.
        for top in tops - whole - {site / "__pycache__"}:
            yield from _collapse(top, within)
        yield from _bytecode(site / "__pycache__", within)
    yield from files
    yield from (path for path in whole if os.path.lexists(path) and inside(interpreter.root, path))


def _released_files(environment: Environment, plan: Plan) -> set[str]:
    """Those of the distributions that go, which neither conda nor one that stays has a claim on."""
    interpreter = environment.interpreter
    conda, files = conda_owners(interpreter), set()
    for going in plan.remove:
        for path in owned_files(going, interpreter):
            if going.conda or path not in conda:
                files.add(path)
    for each in environment.inventory.own:
        if each not in plan.remove:
            files.difference_update(owned_files(each, interpreter))
    return files


def _in_environment(recorded: Iterable[str], interpreter: Interpreter) -> set[Path]:
    """A RECORD can name anything. These are its files that really lie in the environment."""
    real_folder = cache(os.path.realpath)
    files = set()
    for folder, name in map(os.path.split, recorded):
        path = Path(real_folder(folder), name)
        is_ours = path.is_relative_to(interpreter.root) and not path.is_relative_to(
            interpreter.state
        )
        if is_ours and (long(path).is_symlink() or long(path).is_file()):
            files.add(path)
    return files


def _collapse(path: Path, going: set[Path]) -> list[Path]:
    """What goes at or under a path. A folder goes whole when nothing in it stays."""
    if path in going:
        return [path]
    if not is_folder(path):
        return []
    members = [path / name for name in children(path) if name != "__pycache__"]
    parts = []
    for member in members:
        parts += _collapse(member, going)
    if members and parts == members:
        return [path]
    return [*parts, *_bytecode(path / "__pycache__", going)]


def _bytecode(folder: Path, going: set[Path]) -> Iterator[Path]:
    for name in () if folder.is_symlink() else children(folder):
        source = folder.parent / f"{name.partition('.')[0]}.py"
        if folder / name in going or source in going:
            yield folder / name


class _Placing:
    def __init__(self, interpreter: Interpreter, outgoing: set[Path]) -> None:
        self.interpreter, self.outgoing = interpreter, outgoing
        self.folders: list[Path] = []
        self.incoming: list[tuple[Path, Path]] = []

    def place(self, staged: Path, folder: Path) -> None:
        for name in children(staged):
            source, target = staged / name, folder / name
            if is_folder(source) and long(target).is_dir() and target not in self.outgoing:
                if not target.resolve().is_relative_to(self.interpreter.root):
                    hint = "Replace that link with a folder, or build anew with `xpusetup create`."
                    raise RequestError(f"{target} leads outside the environment", hint)
                self.place(source, target.resolve())
                continue
            if os.path.lexists(long(target)):
                self.outgoing.add(target)
            # Only a package's own folder moves whole: undo would sweep later installs out of `lib`.
            if is_folder(source) and not any(
                folder.is_relative_to(site) for site in self.interpreter.sites
            ):
                self.folders.append(target)
                self.place(source, target)
            else:
                self.incoming.append((source, target))
