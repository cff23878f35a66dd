"""Work out the renames that take the old files out and put the staged ones in."""

import os
from collections.abc import Iterator
from pathlib import Path

from xpusetup.environment.files import conda_owners, owned_files
from xpusetup.files import children
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.plan import Plan
from xpusetup.transaction import journal
from xpusetup.transaction.journal import Journal, inside, tree


def plan_renames(environment: Environment, plan: Plan, command: str, stage: Path) -> Journal:
    python = environment.interpreter
    root, backup = python.root, stage.parent / "backup"
    placing = _Placing(python, set(_leaving(environment, plan)))
    placing.place(stage, root)

    def relative(path: Path) -> str:
        return path.relative_to(root).as_posix()

    # While a distribution has a dist-info, all of its files are there.
    outgoing = sorted(placing.outgoing, key=lambda path: (path.suffix != ".dist-info", path))
    incoming = sorted(placing.incoming, key=lambda pair: (pair[1].suffix == ".dist-info", pair[1]))
    return Journal(
        journal.SCHEMA,
        command,
        outgoing=tuple((relative(p), relative(backup / str(n))) for n, p in enumerate(outgoing)),
        folders=tuple(map(relative, placing.folders)),
        incoming=tuple((relative(source), relative(target)) for source, target in incoming),
        files={
            relative(target / file.relative_to(source)): journal.stamp(file)
            for source, target in incoming
            for file in tree(source)
        },
        changes=plan.changes,
        present=tuple(sorted({each.name for each in environment.inventory.own})),
    )


def _leaving(environment: Environment, plan: Plan) -> Iterator[Path]:
    python = environment.interpreter
    staying = (each for each in environment.inventory.own if each not in plan.remove)
    kept = {path for each in staying for path in owned_files(each, python)}
    conda = conda_owners(python)
    going = {
        path
        for each in plan.remove
        for path in owned_files(each, python)
        if path not in kept and (each.conda or path not in conda)
    }
    split = [os.path.split(path) for path in going]
    real = {parent: Path(os.path.realpath(parent)) for parent in {parent for parent, _ in split}}
    files = {real[parent] / name for parent, name in split}
    files = {
        path
        for path in files
        if path.is_relative_to(python.root)
        and not path.is_relative_to(python.state)
        and (path.is_symlink() or path.is_file())
    }
    whole = {*plan.fittings.remove, *(each.info for each in plan.remove if each.info)}
    for site in python.sites:
        within = {path for path in files if path.is_relative_to(site)}
        files -= within
        for top in {site / path.relative_to(site).parts[0] for path in within} - whole:
            yield from _collapse(top, within)
        yield from _bytecode(site / "__pycache__", within)
    yield from files
    yield from (path for path in whole if os.path.lexists(path) and inside(python.root, path))


def _collapse(path: Path, going: set[Path]) -> list[Path]:
    """What goes at or under a path. A folder goes whole when nothing in it stays."""
    if path in going:
        return [path]
    if path.is_symlink() or not path.is_dir():
        return []
    members = [path / name for name in children(path) if name != "__pycache__"]
    parts = [each for member in members for each in _collapse(member, going)]
    if members and parts == members:
        return [path]
    return [*parts, *_bytecode(path / "__pycache__", going)]


def _bytecode(cache: Path, going: set[Path]) -> Iterator[Path]:
    for name in () if cache.is_symlink() else children(cache):
        if {cache / name, cache.parent / f"{name.partition('.')[0]}.py"} & going:
            yield cache / name


class _Placing:
    def __init__(self, python: Interpreter, outgoing: set[Path]) -> None:
        self.python, self.outgoing = python, outgoing
        self.folders: list[Path] = []
        self.incoming: list[tuple[Path, Path]] = []

    def place(self, staged: Path, folder: Path) -> None:
        for name in children(staged):
            source, target = staged / name, folder / name
            is_folder = source.is_dir() and not source.is_symlink()
            if is_folder and target.is_dir() and target not in self.outgoing:
                if not target.resolve().is_relative_to(self.python.root):
                    hint = "Replace that link with a folder, or build anew with `xpusetup create`."
                    raise RequestError(f"{target} leads outside the environment", hint)
                self.place(source, target.resolve())
                continue
            if os.path.lexists(target):
                self.outgoing.add(target)
            # Only a package's own folder moves whole: undo would sweep later installs out of `lib`.
            if is_folder and not any(folder.is_relative_to(site) for site in self.python.sites):
                self.folders.append(target)
                self.place(source, target)
            else:
                self.incoming.append((source, target))
