"""The renames that make a change, written down first so that they can always be reversed.

Each change has a numbered folder with its stage, its backup and its journal. The journal is
`pending.json` until the change is whole and `done.json` after. `recovery` sees to a pending one.
Until there is a journal, a file named `started` shows that a command is, or was, at work.
"""

import contextlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import msgspec

from xpusetup.disk import long, move, real
from xpusetup.files import children, peek, replace_file
from xpusetup.model import names
from xpusetup.model.environment import Unfinished
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.plan import Change
from xpusetup.transaction import history, moves
from xpusetup.transaction.moves import Moves
from xpusetup.transaction.trash import Stamp, throw_away

SCHEMA = 2  # A journal with no moves is written as 1, which earlier releases can take back.
STARTED, PENDING, DONE = "started", "pending.json", "done.json"
STEP_BACK = "step-back"  # It marks a change that installed an earlier state.


@dataclass(frozen=True, kw_only=True)
class Journal:
    """Every path is relative to the environment, which may be moved."""

    schema: int
    command: str
    outgoing: tuple[tuple[str, str], ...]  # From the environment to the backup.
    folders: tuple[str, ...]
    incoming: tuple[tuple[str, str], ...]  # From the stage to the environment.
    files: dict[str, Stamp] = field(default_factory=dict)  # Those that came in.
    changes: tuple[Change, ...] = ()
    present: tuple[str, ...] = ()  # The distributions that were there before.
    moves: Moves | None = None  # They come before the renames.
    states: tuple[int, int] | None = None  # Their numbers in the history, before it and after.

    @property
    def reversal(self) -> tuple[Change, ...]:
        return tuple(Change(each.name, old=each.new, new=each.old) for each in self.changes)


def change_folders(root: Path) -> list[Path]:
    state = root / names.STATE_FOLDER
    numbers = sorted(filter(str.isdecimal, children(state)), key=int)
    return [state / number for number in numbers if inside(root, state / number / DONE)]


def done(root: Path) -> list[Path]:
    return [folder for folder in change_folders(root) if (folder / DONE).exists()]


def last_done(root: Path) -> Path | None:
    return next(reversed(done(root)), None)


def pending(root: Path) -> list[Path]:
    return [folder for folder in change_folders(root) if (folder / PENDING).exists()]


def unfinished(root: Path) -> Unfinished | None:
    folders = pending(root)
    return Unfinished(command=read(root, folders[0] / PENDING).command) if folders else None


def begin(root: Path) -> Path:
    """The folder of a new change."""
    state = root / names.STATE_FOLDER
    folders = change_folders(root)
    if folders and children(folders[-1]) == [STARTED]:  # This command has begun it already.
        return folders[-1]
    folder = state / str(1 + max((int(each.name) for each in folders), default=0))
    if not inside(root, folder):
        raise OperationError(f"{state} leads outside the environment", "Remove that link.")
    folder.mkdir(parents=True)
    (folder / STARTED).touch()
    return folder


def was_cut_off(root: Path) -> bool:
    """Whether the last command was killed, be it before its first rename."""
    marks = [folder / name for folder in change_folders(root) for name in (STARTED, PENDING)]
    return any(mark.exists() for mark in marks)


def inside(root: Path, path: Path) -> bool:
    """Whether a path, with the links above it followed, lies in the environment."""
    return path.name not in ("", "..") and real(path.parent).is_relative_to(root)


def write(folder: Path, journal: Journal) -> None:
    # Unlike msgspec's, this JSON can hold a file name that is not UTF-8.
    replace_file(folder / PENDING, json.dumps(msgspec.to_builtins(journal)).encode())
    (folder / STARTED).unlink(missing_ok=True)


def read(root: Path, path: Path) -> Journal:
    hint = f"Upgrade xpusetup, or move {path.parent} away to give up that backup."
    try:
        journal = msgspec.convert(json.loads(peek(path)), Journal)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise RequestError(f"The backup's record {path} cannot be read: {error}", hint) from None
    if journal.schema > SCHEMA:
        raise RequestError(f"The backup's record {path} was written by a newer xpusetup", hint)
    for name in itertools.chain(journal.folders, *journal.outgoing, *journal.incoming):
        if "\0" in name or ".." in PurePosixPath(name).parts or not inside(root, root / name):
            raise RequestError(
                f"The backup's record {path} leads outside the environment: {name}", hint
            )
    for name in journal.moves.strays() if journal.moves else ():
        raise RequestError(
            f"The backup's record {path} leads outside the application: {name}", hint
        )
    return journal


def perform(root: Path, journal: Journal) -> None:
    if journal.moves:
        moves.perform(journal.moves, root)
    for source, target in journal.outgoing:
        move(root / source, root / target)
    for folder in journal.folders:
        long(root / folder).mkdir()
    for source, target in journal.incoming:
        move(root / source, root / target)


def commit(root: Path, folder: Path) -> None:
    move(folder / PENDING, folder / DONE)
    tidy(root)


def reopen(root: Path, folder: Path) -> None:
    """Take back a finished change."""
    move(folder / DONE, folder / PENDING)
    reverse(root, folder, read(root, folder / PENDING))
    tidy(root)


def finish_recording(root: Path) -> None:
    """A change brings the history with its result, which counts once the change is whole."""
    if (folder := last_done(root)) and (folder / history.FILE).exists():
        move(folder / history.FILE, history.path_in(root))


def tidy(root: Path) -> None:
    """Keep the last backup and, beside a step back, the one that the next step may need.

    One whose journal is pending is never given up.
    """
    finish_recording(root)
    backups = done(root)
    kept = backups[-1:] + backups[:1] * bool(backups and (backups[-1] / STEP_BACK).exists())
    for folder in change_folders(root):
        if folder not in kept and not (folder / PENDING).exists():
            discard(folder)
    with contextlib.suppress(OSError):
        (root / names.STATE_FOLDER).rmdir()


def discard(folder: Path) -> None:
    (folder / DONE).unlink(missing_ok=True)  # First, so that half a backup is never restored.
    (folder / STARTED).unlink(missing_ok=True)
    throw_away(folder)


def reverse(root: Path, folder: Path, journal: Journal) -> None:
    """Each step can be repeated, so this can itself be cut off and run again."""
    for staged, installed in _steps(root, journal.incoming):
        if not os.path.lexists(staged):
            staged.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(installed):
                move(installed, staged)
            else:  # Mark it as back, or a second pass would take the restored original for it.
                staged.touch()
    for name in reversed(journal.folders):
        with contextlib.suppress(OSError):
            long(root / name).rmdir()
    for original, backup in _steps(root, journal.outgoing):
        if os.path.lexists(backup):
            if os.path.lexists(original):  # Such as bytecode that was written in between.
                move(original, Path(tempfile.mkdtemp(dir=folder), "displaced"))
            original.parent.mkdir(parents=True, exist_ok=True)
            move(backup, original)
    if journal.moves:
        moves.reverse(journal.moves, root)
    (folder / PENDING).unlink()


def _steps(root: Path, renames: tuple[tuple[str, str], ...]) -> Iterator[tuple[Path, Path]]:
    for source, target in reversed(renames):
        # Checked again at each step, as an earlier one can have put a link on the way.
        if inside(root, root / source) and inside(root, root / target):
            yield long(root / source), long(root / target)
