"""What a change does to an application's own folders. Each path starts from the application's."""

from dataclasses import dataclass
from pathlib import Path

from xpusetup.model.plan import Change


@dataclass(frozen=True)
class Head:
    """Where a clone stands."""

    commit: str
    branch: str | None = None


@dataclass(frozen=True, kw_only=True)
class Switch:
    """A clone goes to another commit."""

    folder: str
    old: Head
    new: Head


@dataclass(frozen=True, kw_only=True)
class Move:
    """Of the application, or of one add-on. The switches are made before the renames."""

    application: Path
    folder: str  # Where it is in use.
    change: Change  # As it is shown.
    switches: tuple[Switch, ...] = ()  # Its submodules' too.
    renames: tuple[tuple[str, str], ...] = ()
    preview: Path | None = (
        None  # A folder with the requirements that it will have. None if it goes.
    )

    @property
    def path(self) -> Path:
        return self.application / self.folder

    @property
    def arrives(self) -> bool:
        return not self.change.old


@dataclass(frozen=True, kw_only=True)
class Revision:
    """What a state knows of the application's folder, or of an add-on's."""

    head: Head | None = None  # None if it is no clone.
    origin: str = ""  # The repository's address, with no secret.
    version: str = ""  # Its tag or, if it is no clone, what its pyproject.toml says.
    identity: int = 0  # The folder's number on its disk, which tells copies of an add-on apart.

    def is_same(self, other: "Revision") -> bool:
        if self.head and other.head:
            return self.head.commit == other.head.commit
        return (self.head, self.version) == (other.head, other.version)

    def __str__(self) -> str:
        return self.version or (self.head.commit[:7] if self.head else "unversioned")
