"""Make and take back a change's moves of an application and its add-ons. Each step can be repeated."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from xpusetup.disk import long, move
from xpusetup.files import absolute
from xpusetup.git.repository import opened
from xpusetup.git.worktree import Worktree
from xpusetup.model import names
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.moves import Move, Switch
from xpusetup.model.plan import Change
from xpusetup.model.text import abridged


@dataclass(frozen=True, kw_only=True)
class Moves:
    """As a journal stores them."""

    application: str  # Its folder, from the environment's.
    switches: tuple[Switch, ...]
    renames: tuple[tuple[str, str], ...]
    changes: tuple[Change, ...]

    @classmethod
    def of(cls, moves: Sequence[Move], root: Path) -> "Moves":
        application = moves[0].application.resolve()
        with contextlib.suppress(ValueError):  # It lies on another drive.
            application = Path(os.path.relpath(application, root))
        return cls(
            application=application.as_posix(),
            switches=tuple(each for one in moves for each in one.switches),
            renames=tuple(each for one in moves for each in one.renames),
            changes=tuple(one.change for one in moves),
        )

    def folder(self, root: Path) -> Path:
        return absolute(root / self.application)

    def strays(self) -> Iterator[str]:
        """Its paths that lead outside the application."""
        paths = [*(each.folder for each in self.switches), *sum(self.renames, ())]
        for path in paths:
            if ".." in PureWindowsPath(path).parts or PureWindowsPath(path).anchor or "\0" in path:
                yield path


def own_folder(application: Path) -> Path:
    """Ours, inside an application's. git passes over it."""
    folder = application / names.STATE_FOLDER
    if not (folder / ".gitignore").exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    return folder


def require_possible(moves: Moves, root: Path) -> None:
    """The user may have gone on working while the packages were fetched."""
    application = moves.folder(root)
    own_folder(application)
    for switch in moves.switches:
        if problem := _hindrance(application / switch.folder, switch):
            raise OperationError(f"{problem} meanwhile", "Nothing was changed. Run it again.")


def require_reversible(moves: Moves, root: Path) -> None:
    application, renamed = moves.folder(root), dict(moves.renames)
    for source, target in moves.renames:
        if os.path.lexists(application / source) or not os.path.lexists(application / target):
            message = f"{application / target} is no longer where that change left it"
            raise RequestError(message, "Put it back, and run it again.")
    for switch in moves.switches:
        now = (
            target + switch.folder.removeprefix(source)
            for source, target in renamed.items()
            if f"{switch.folder}/".startswith(f"{source}/")
        )
        back = Switch(folder=next(now, switch.folder), old=switch.new, new=switch.old)
        if problem := _hindrance(application / back.folder, back):
            hint = "Nothing was changed. Move those edits away, and run it again."
            raise RequestError(f"{problem} since then", hint)


def _hindrance(folder: Path, switch: Switch) -> str | None:
    with opened(folder) as repository:
        if repository.head.commit != switch.old.commit:
            return f"{folder} has gone to another commit"
        worktree = Worktree(repository)
        files = worktree.edits() or worktree.obstacles(switch.new.commit)
    return f"In {folder}, you have changed {abridged(files)}" if files else None


def perform(moves: Moves, root: Path) -> None:
    application = moves.folder(root)
    for switch in moves.switches:
        with opened(application / switch.folder) as repository:
            Worktree(repository).switch(switch.old, switch.new)
    for source, target in moves.renames:
        _rename(application / source, application / target)


def reverse(moves: Moves, root: Path) -> None:
    """What somebody has moved on since stays where it is."""
    application = moves.folder(root)
    if not (application / names.STATE_FOLDER).is_dir():  # The environment was copied elsewhere.
        return
    for source, target in reversed(moves.renames):
        if os.path.lexists(application / target) and not os.path.lexists(application / source):
            _rename(application / target, application / source)
    for switch in reversed(moves.switches):
        with contextlib.suppress(RequestError), opened(application / switch.folder) as repository:
            if repository.head.commit in (switch.old.commit, switch.new.commit):
                Worktree(repository).switch(switch.new, switch.old)


def _rename(source: Path, target: Path) -> None:
    with contextlib.suppress(OSError):  # A submodule's place is an empty folder.
        long(target).rmdir()
    long(target.parent).mkdir(parents=True, exist_ok=True)
    move(source, target)
