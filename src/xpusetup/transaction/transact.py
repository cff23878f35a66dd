"""The one way in which an existing environment changes: stage, verify, swap by renames, check."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.disk import long
from xpusetup.environment.distributions import has_changed
from xpusetup.environment.files import conda_owners
from xpusetup.files import children
from xpusetup.model.environment import Environment
from xpusetup.model.errors import OperationError, RequestError, RolledBackError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.moves import Move
from xpusetup.model.plan import Plan
from xpusetup.transaction import history, journal
from xpusetup.transaction.history import History
from xpusetup.transaction.journal import Journal
from xpusetup.transaction.leaving import leaving
from xpusetup.transaction.locking import require_unused
from xpusetup.transaction.moves import Moves, require_possible
from xpusetup.transaction.recovery import recover
from xpusetup.transaction.staging import write_managed_files, write_patches
from xpusetup.transaction.trash import Stamp, is_folder, stamps


@dataclass(frozen=True, kw_only=True)
class Swapped:
    backup: int  # Bytes.
    conda_packages: tuple[str, ...]  # Those whose files were replaced.


def transact(
    environment: Environment,
    *,
    command: str,
    fill: Callable[[Path], Plan],
    check: Callable[[], History | None],
    moves: Sequence[Move] = (),
    states: tuple[int, int] | None = None,
) -> Swapped:
    """`fill` stages the packages and gives the plan, and `check` gives the history with the result.

    If anything raises, all is put back.
    """
    interpreter = environment.interpreter
    root = interpreter.root
    folder = journal.begin(root)
    try:
        (folder / "backup").mkdir(0o700)  # A file may have been kept private by its folder alone.
        # A name of its own, as the uv of a killed attempt may still be writing to its stage.
        stage = Path(tempfile.mkdtemp(prefix="", dir=folder))
        plan = fill(stage)
        write_managed_files(plan.managed, root, stage)
        write_patches(plan.patches, root, stage)
        renames = dataclasses.replace(
            plan_renames(environment, plan, command, stage), states=states
        )
        if moves:
            stored = Moves.of(moves, root)
            require_possible(stored, root)
            renames = dataclasses.replace(renames, schema=journal.SCHEMA, moves=stored)
        leaving: dict[str, Stamp] = {}
        for source, _ in renames.outgoing:
            leaving.update(stamps(root, source))
        require_unused((root / name for name in leaving), interpreter)
        _require_unchanged(environment)
        if states and states[1] < states[0]:
            (folder / journal.STEP_BACK).touch()
        journal.write(folder, renames)
        journal.perform(root, renames)
        if recorded := check():
            history.write(recorded, folder / history.FILE)
        journal.commit(root, folder)
    except BaseException:
        if (recovery := recover(interpreter)) and recovery.later:
            message = f"Something else changed the environment meanwhile.\n{recovery}."
            raise RolledBackError(message, "`xpusetup doctor` says how it is now.") from None
        raise
    conda = conda_owners(interpreter)
    paths = (str(root / name) for name in leaving) if conda else ()
    owners = {conda[path] for path in paths if path in conda}
    backup = sum(size for size, _ in leaving.values())
    return Swapped(backup=backup, conda_packages=tuple(sorted(owners)))


def _require_unchanged(environment: Environment) -> None:
    """pip takes no lock, so look once more just before the swap."""
    if has_changed(environment):
        message = "Something else installed into the environment meanwhile"
        raise OperationError(message, "Wait for it to finish, and try again.")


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
        schema=1,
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
