"""Work out the renames that take the old files out and put the staged ones in."""

import os
from pathlib import Path

from xpusetup.disk import long
from xpusetup.files import children
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.plan import Plan
from xpusetup.transaction import journal
from xpusetup.transaction.journal import Journal
from xpusetup.transaction.leaving import leaving
from xpusetup.transaction.trees import is_folder, stamps


def plan_renames(environment: Environment, plan: Plan, command: str, stage: Path) -> Journal:
    interpreter = environment.interpreter
    root, backup = interpreter.root, stage.parent / "backup"
    placing = _Placing(interpreter, set(leaving(environment, plan)))
    placing.place(stage, root)

    def relative(path: Path) -> str:
        return path.relative_to(root).as_posix()

    # While a distribution has a dist-info, all of its files are there.
    outgoing = sorted(
        _outermost(placing.outgoing), key=lambda path: (path.suffix != ".dist-info", path)
    )
    incoming = sorted(placing.incoming, key=lambda pair: (pair[1].suffix == ".dist-info", pair[1]))
    backups = [backup / str(number) for number in range(len(outgoing))]
    files = {}
    for staged, installed in ((relative(source), relative(target)) for source, target in incoming):
        for name, stamp in stamps(root, staged):
            files[installed + name.removeprefix(staged)] = stamp
    return Journal(
        schema=journal.SCHEMA,
        command=command,
        outgoing=tuple(zip(map(relative, outgoing), map(relative, backups), strict=True)),
        folders=tuple(map(relative, placing.folders)),
        incoming=tuple((relative(source), relative(target)) for source, target in incoming),
        files=files,
        changes=plan.changes,
        present=tuple(sorted({each.name for each in environment.inventory.own})),
    )


def _outermost(paths: set[Path]) -> list[Path]:
    """What lies in a folder that goes is gone with it."""
    return [path for path in paths if paths.isdisjoint(path.parents)]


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
