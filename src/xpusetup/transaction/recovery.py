"""What becomes of a change that did not finish.

It is reversed, unless somebody has built on it since. Then each package that is whole stays as it
is, and only those that were left halfway get their old files back. A dist-info tells which is
which, as all of them leave before any other file, and come in after all others. So once one has
come in, the other packages lack only theirs, and get it: old versions might not fit the new one.
"""

import dataclasses
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from xpusetup.disk import long, move
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.files import has_hash, owned_files, recorded
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.text import abridged, unique
from xpusetup.transaction import journal
from xpusetup.transaction.journal import Journal
from xpusetup.transaction.progress import Progress, is_bytecode, package_of
from xpusetup.transaction.trash import stamps


@dataclass(frozen=True, kw_only=True)
class Recovery:
    command: str
    later: tuple[str, ...] = ()  # The packages and files that have changed since.
    is_kept: bool = False  # The whole change stays, and counts as finished.

    def __str__(self) -> str:
        cut_off = f"`{self.command}` that was cut off"
        if not self.later:
            return f"Took back the {cut_off}"
        later = abridged(self.later)
        if self.is_kept:
            return f"Kept the {cut_off}, because of what has changed since: {later}"
        return (
            f"Took back what the {cut_off} left halfway, and kept what has changed since: {later}"
        )


def recover(interpreter: Interpreter) -> Recovery | None:
    """None if there was no journal to see to."""
    recovery = None
    for folder in reversed(journal.pending(interpreter.root)):
        recovery = _recover(interpreter, folder)
    journal.tidy(interpreter.root)
    return recovery


def _recover(interpreter: Interpreter, folder: Path) -> Recovery:
    root, inventory = interpreter.root, take_inventory(interpreter, {})
    progress = Progress(root, folder / journal.PENDING)
    renames = progress.journal
    dependents = [each for each, _ in progress.dependents(inventory)]
    packages = unique(map(str, [*progress.other_copies(inventory), *dependents]))
    later = packages or tuple(progress.changed_files())
    if later and (remaining := list(_remaining_dist_infos(progress, inventory))):
        for staged, name in remaining:
            move(root / staged, root / name)
        return _recover(interpreter, folder)
    if later and progress.is_complete:
        journal.commit(root, folder)
        return Recovery(command=renames.command, later=later, is_kept=True)
    if later:
        renames = _Halfway(progress, interpreter, inventory).journal(folder)
        journal.write(folder, renames)
    journal.reverse(root, folder, renames)
    return Recovery(command=renames.command, later=later)


def _remaining_dist_infos(progress: Progress, inventory: Inventory) -> Iterator[tuple[str, str]]:
    """Their renames, unless none has been made. Each such package has all its other files."""
    if not any(map(package_of, progress.placed)):
        return
    installed = {each.name for each in inventory.own}
    for staged, name in progress.journal.incoming:
        if progress.exists(name) or not package_of(name) or package_of(name) in installed:
            continue
        info = progress.root / name
        paths = [Path(row.path) for row in recorded(progress.root / staged, site=info.parent)]
        if paths and all(long(path).exists() for path in paths if info not in path.parents):
            yield staged, name


class _Halfway:
    """The part of a swap that can be reversed without touching a package that is whole."""

    def __init__(self, progress: Progress, interpreter: Interpreter, inventory: Inventory) -> None:
        self.progress, self.root, self.sites = progress, progress.root, interpreter.sites
        self.claimed = {
            self._name(path) for each in inventory.own for path in owned_files(each, interpreter)
        }
        # One that came in and is not there now has been uninstalled, and stays so.
        staying = {each.name for each in inventory.own}
        staying.update(map(package_of, progress.placed))

        self.digests: dict[str, str] = {}
        self.superseded: set[str] = set()  # The old dist-infos and files of packages that stay.
        returning: set[str] = set()
        for name, backup in progress.journal.outgoing:
            if package := package_of(name):
                files = self._recorded(name, lying_at=backup)
                if package in staying:
                    self.superseded |= {name, *files}
                    self.digests |= files
                else:
                    returning |= files.keys()
        self.superseded -= returning
        for staged, name in progress.journal.incoming:
            if package_of(name):
                files = self._recorded(name, lying_at=staged)
                self.digests |= {each: files[each] for each in files if each in progress.expected}

    def journal(self, folder: Path) -> Journal:
        """One with a rename for each file. Those that were never made stay in it, as a record."""
        progress, whole = self.progress, self.progress.journal
        leaving = self._leaving()
        room = self._name(tempfile.mkdtemp(dir=folder))
        incoming = [pair for pair in whole.incoming if pair[1] not in progress.placed]
        incoming += [(f"{room}/{number}", name) for number, name in enumerate(sorted(leaving))]
        emptied = {
            self._name(parent)
            for name in leaving
            for parent in (self.root / name).parents
            if any(site in parent.parents for site in self.sites)
        }
        return dataclasses.replace(
            whole,
            outgoing=tuple(self._returning(leaving)),
            folders=tuple(sorted({*whole.folders, *emptied})),
            incoming=tuple(incoming),
            files={name: stamp for each in leaving for name, stamp in stamps(self.root, each)},
        )

    def _leaving(self) -> set[str]:
        """The files that no package has a claim on, and that nobody has edited."""
        candidates = {*self.progress.found, *self.superseded} - self.claimed
        return {
            name
            for name in candidates
            if journal.inside(self.root, self.root / name)
            and (
                self.progress.is_as_placed(name)
                or (is_bytecode(name) and name in self.progress.found)
                or has_hash(self.root / name, self.digests.get(name, ""))
            )
        }

    def _returning(self, leaving: set[str]) -> Iterator[tuple[str, str]]:
        """Whatever has come later keeps its place."""
        progress = self.progress
        for source, backup in progress.journal.outgoing:
            if source not in progress.vacated or package_of(source):
                if source not in self.superseded:
                    yield source, backup
                continue
            for saved, _ in stamps(self.root, backup):
                name = source + saved.removeprefix(backup)
                is_free = name in leaving or not progress.exists(name)
                if is_free and name not in self.superseded and not is_bytecode(name):
                    yield name, saved

    def _recorded(self, info: str, *, lying_at: str) -> dict[str, str]:
        rows = recorded(self.root / lying_at, site=(self.root / info).parent)
        return {self._name(row.path): row.digest for row in rows}

    def _name(self, path: str | Path) -> str:
        return os.fspath(path).removeprefix(f"{self.root}{os.sep}").replace(os.sep, "/")
