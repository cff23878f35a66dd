"""The states that an environment has been in. docs/formats.md has the format, which holds no secret.

Each state knows the one that it was made from, which is where `undo` goes. States that were undone stay.
"""

import codecs
import dataclasses
import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from xpusetup.files import replace_file
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.moves import Revision
from xpusetup.model.plan import Change

SCHEMA = 1
MOST_STATES = 30
FILE = "history.json"
FOUND, OTHER_MEANS = "found", "outside"  # In place of a command, for what xpusetup did not make.
UNDO = "undo"
APPLICATION = "."  # Its key among the checkouts.


@dataclass(frozen=True, kw_only=True)
class Source:
    """Of a package that came from no index. It is a `Direct`, with no secret in its URL."""

    kind: Literal["archive", "folder", "editable", "repository"]
    url: str
    vcs: str | None = None
    commit: str | None = None
    subdirectory: str | None = None
    sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class Installed:
    version: str
    fingerprint: str = field(default="", compare=False)
    source: Source | None = None
    conda: bool = False


@dataclass(frozen=True, kw_only=True)
class Contents:
    python: str
    packages: Mapping[str, Installed]
    manifest: str = ""  # As the environment stored it, with the origins.
    application: str = ""  # Its title.
    checkouts: Mapping[str, Revision] = field(default_factory=dict)  # By folder.

    def is_same(self, other: "Contents") -> bool:
        return self.packages == other.packages and not self.moves_from(other)

    def changes_from(self, old: "Contents") -> tuple[Change, ...]:
        changes = []
        for name in sorted(self.packages.keys() | old.packages.keys()):
            before, after = old.packages.get(name), self.packages.get(name)
            if before != after:
                versions = (each.version if each else None for each in (before, after))
                changes.append(Change(name, old=next(versions), new=next(versions)))
        return *self.moves_from(old), *changes

    def moves_from(self, old: "Contents") -> list[Change]:
        """There is no telling where either was recorded without its application."""
        changes = []
        are_known = self.checkouts and old.checkouts
        for folder in sorted(self.checkouts.keys() | old.checkouts.keys()) if are_known else ():
            before, after = old.checkouts.get(folder), self.checkouts.get(folder)
            if not (before and after and before.is_same(after)):
                changes.append(change_of(folder, self.application, before, after))
        return changes


def change_of(folder: str, title: str, old: Revision | None, new: Revision | None) -> Change:
    name, kind = (title, "application") if folder == APPLICATION else (Path(folder).name, "add-on")
    return Change(name, old=str(old) if old else None, new=str(new) if new else None, reason=kind)


@dataclass(frozen=True, kw_only=True)
class State:
    number: int
    parent: int | None
    time: datetime.datetime
    command: str
    changes: tuple[Change, ...]  # From its parent.
    contents: Contents
    working: bool = False  # The application has started in it.


@dataclass(frozen=True, kw_only=True)
class History:
    schema: int = SCHEMA
    states: tuple[State, ...] = ()  # Oldest first.
    current: int | None = None
    last_working: int | None = None

    def state(self, number: int | None) -> State | None:
        return next((each for each in self.states if each.number == number), None)

    @property
    def now(self) -> State | None:
        return self.state(self.current)

    def noticing(self, contents: Contents) -> "History":
        """With what is there now, as a further state if something else has changed it."""
        if self.now and self.now.contents.is_same(contents):
            return self._replacing(dataclasses.replace(self.now, contents=contents))
        return self.after(OTHER_MEANS if self.now else FOUND, contents)

    @property
    def next_number(self) -> int:
        return 1 + max((each.number for each in self.states), default=0)

    def after(self, command: str, contents: Contents) -> "History":
        new = State(
            number=self.next_number,
            parent=self.current,
            time=datetime.datetime.now().astimezone().replace(microsecond=0),
            command=command,
            changes=contents.changes_from(self.now.contents) if self.now else (),
            contents=contents,
        )
        states = (*self.states, new)
        staying = {self.last_working, new.parent, *(each.number for each in states[-MOST_STATES:])}
        kept = tuple(each for each in states if each.number in staying)
        return dataclasses.replace(self, states=kept, current=new.number)

    def returned_to(self, state: State, *, steps_back: bool) -> "History":
        if steps_back:
            return dataclasses.replace(self, current=state.number)
        return self.after(f"{UNDO} --to {state.number}", state.contents)

    def working(self) -> "History":
        assert self.now
        marked = self._replacing(dataclasses.replace(self.now, working=True))
        return dataclasses.replace(marked, last_working=self.current)

    def _replacing(self, state: State) -> "History":
        states = tuple(state if each.number == state.number else each for each in self.states)
        return dataclasses.replace(self, states=states)


@dataclass(frozen=True)
class _Header:
    schema: int


def path_in(root: Path) -> Path:
    return root / names.STATE_FOLDER / FILE


def read(root: Path) -> History:
    path = path_in(root)
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if msgspec.json.decode(data, type=_Header).schema > SCHEMA:
            raise RequestError(f"{path} was written by a newer xpusetup", "Upgrade xpusetup.")
        return msgspec.json.decode(data, type=History)
    except FileNotFoundError:
        return History()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        hint = "Delete it, and the history starts again. The packages stay as they are."
        raise RequestError(f"{path} is damaged: {error}", hint) from None


def write(history: History, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    replace_file(path, msgspec.json.encode(history))
