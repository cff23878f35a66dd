"""How far a journal's renames have got, and whether what others have done since allows a reversal."""

import itertools
import os
from collections.abc import Container, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from xpusetup.disk import long
from xpusetup.environment.changes import broken_by
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.names import MANIFEST
from xpusetup.transaction import journal
from xpusetup.transaction.trash import Stamp, stamps

_HINT = (
    "Take that later change back first. Or keep things as they are, with `xpusetup undo --discard`."
)


class Progress:
    """Every name here is a path from the environment's root, as in the journal."""

    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.journal = root, journal.read(root, path)
        self._written = path.stat().st_mtime_ns
        self.placed = {name for staged, name in self.journal.incoming if not self.exists(staged)}
        self.vacated = {name for name, backup in self.journal.outgoing if self.exists(backup)}

    def exists(self, name: str) -> bool:
        return os.path.lexists(long(self.root / name))

    @property
    def is_complete(self) -> bool:
        made = len(self.placed) + len(self.vacated)
        return made == len(self.journal.incoming) + len(self.journal.outgoing)

    @cached_property
    def expected(self) -> dict[str, Stamp]:
        """The files that have been put in."""
        files = self.journal.files
        return {name: files[name] for name in files if _lies_in(name, self.placed)}

    @cached_property
    def found(self) -> dict[str, Stamp]:
        """The files that a reversal would take out."""
        found: dict[str, Stamp] = {}
        for name in filter(self.exists, self.placed | (self.vacated - set(self.journal.folders))):
            found.update(stamps(self.root, name))
        return found

    def is_as_placed(self, name: str) -> bool:
        """An archive or an image can round a time down, but only an edit moves it forward."""
        now, then = self.found.get(name), self.expected.get(name)
        return bool(now and then and now[0] == then[0] and now[1] <= then[1])

    def changed_files(self) -> list[str]:
        """Those that a reversal would lose, or that are no longer as the change left them."""
        # A request that needs no install is written to the manifest without a transaction.
        names = sorted((self.found.keys() | self.expected.keys()) - {MANIFEST})
        return [name for name in names if not (self.is_as_placed(name) or is_bytecode(name))]

    def other_copies(self, inventory: Inventory) -> list[Distribution]:
        """Of the change's packages, and neither the old copy nor the new one."""
        not_yet_moved = {name for name, _ in self.journal.outgoing} - self.vacated
        known = {self.root / name for name in self.placed | not_yet_moved}
        changing = set(
            map(package_of, itertools.chain(*self.journal.outgoing, *self.journal.incoming))
        )
        copies = (each for each in inventory.own if each.name in changing)
        return [each for each in copies if each.info not in known and self._came_later(each)]

    def dependents(self, inventory: Inventory) -> Iterator[tuple[Distribution, str]]:
        """Each package that came later, with what it needs and a reversal would take away."""
        for staying, needed in broken_by(self.journal.reversal, inventory):
            if not staying.placeholder and self._came_later(staying):
                yield staying, str(needed)

    def _came_later(self, installed: Distribution) -> bool:
        is_new = installed.name not in self.journal.present
        return is_new or bool(installed.info and installed.info.stat().st_mtime_ns > self._written)


def package_of(name: str) -> str:
    """Empty unless this is the name of a dist-info."""
    path = PurePosixPath(name)
    is_info = path.suffix in (".dist-info", ".egg-info")
    return canonicalize_name(path.stem.partition("-")[0]) if is_info else ""


def is_bytecode(name: str) -> bool:
    return "__pycache__" in name


def _lies_in(name: str, places: Container[str]) -> bool:
    while name and name not in places:
        name = name.rpartition("/")[0]
    return bool(name)


def require_reversible(done: Progress, inventory: Inventory) -> None:
    command = done.journal.command
    if changed := done.changed_files():
        files = "\n".join(str(done.root / name) for name in changed[:5])
        raise RequestError(f"Files have changed since that `{command}`:\n{files}", _HINT)
    for other in done.other_copies(inventory):
        raise RequestError(f"{other} was installed after that `{command}`", _HINT)
    for staying, needed in done.dependents(inventory):
        raise RequestError(f"{staying} was installed later, and needs {needed}", _HINT)
