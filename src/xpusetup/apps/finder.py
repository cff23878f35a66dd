"""Find the environment, the application and the lock that a command is for, and say which they are."""

import contextlib
import dataclasses
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from xpusetup.apps import checkouts
from xpusetup.apps.checkouts import has_an_environment, home, owner, places, recognise
from xpusetup.environment.interpreter import interpreter_in, query
from xpusetup.environment.search import (
    DEFAULT,
    NAME_ONE,
    Found,
    NoPythonError,
    environments_in,
    has_one_of,
    is_conda_base,
    is_for_one_project,
    nearest_project,
    own_environment,
    project_folders,
    search,
)
from xpusetup.files import children, looking_at, shortened
from xpusetup.machine.computer import find_shell
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Reporter
from xpusetup.model.tables import Application, Checkout
from xpusetup.model.text import listing, quote
from xpusetup.stacks.matrix.load import load_applications

LOCK = "pylock.toml"


class Finder:
    def __init__(
        self, reporter: Reporter, matrix_folder: Path | None, app: str | None = checkouts.NONE
    ) -> None:
        """`app` is as `--app` gives it."""
        self.reporter, self.app = reporter, app
        self.known = load_applications(matrix_folder)

    @cached_property
    def applications(self) -> list[Application]:
        """Those that a folder may be taken for."""
        return checkouts.named(self.app, self.known)

    def interpreter(
        self, path: Path | None, *, to_change: bool = False
    ) -> tuple[Interpreter, Checkout | None]:
        found = self.find(path)
        if to_change and found.active_instead:
            found = self.find(self._chosen(found))
        interpreter = ask(found)
        self.announce(interpreter, found)
        return interpreter, found.checkout

    def find(self, path: Path | None) -> Found:
        with looking_at(path or Path()):
            names_a_folder = path is not None and not interpreter_in(path)
        found = search(path, self._places)
        there = self.application_in(path) if path and names_a_folder else self.application_around()
        checkout = owner(found.folder, self.applications)
        # An environment elsewhere is the application's only if that has none of its own.
        if there and not checkout:
            is_another_projects = found.guessed and is_for_one_project(found.folder)
            is_free = not (has_an_environment(there) or found.others or is_another_projects)
            checkout = there if is_free or self.app else None
        return dataclasses.replace(found, checkout=checkout)

    def find_meant(self, path: Path | None) -> Found | None:
        """For a command that can do without one, and has no use for a guess."""
        try:
            found = self.find(path)
        except NoPythonError:
            return None
        return None if found.guessed else found

    def pip_prefix(self, path: Path | None = None) -> Path | None:
        """For a command that changes no environment, and resolves as `add` would in the project's."""
        with contextlib.suppress(RequestError):
            if found := self.find_meant(path):
                return found.folder
        return None

    def place(self, path: Path | None) -> tuple[Path, Checkout | None]:
        """The folder for a new environment. `path` may be an application's own."""
        rows = self.applications
        if path is None:
            checkout = self.application_in(Path())
            folder = home(checkout) if checkout else Path(DEFAULT)
        elif checkout := recognise(path, rows):
            folder = home(checkout)
        else:
            checkout, folder = owner(path, rows) or self.application_in(Path()), path
        inside = [] if path or checkout else [Path(name) for name in children(Path())]
        missed = [
            f"for {there.title}, run `xpusetup create {quote(each, find_shell())}`"
            for each in inside
            if (there := recognise(each, rows))
        ]
        self.reporter.environment(str(folder), *missed)
        self._announce_application(checkout)
        return folder, checkout

    def lock(self, *, to_write: bool = False) -> Path:
        """A folder with an environment has no lock but its own. Nor, for `lock`, has a Python project."""
        for folder in project_folders(self._places):
            for place in (folder, self._inside(folder)):
                if has_one_of([LOCK], place):
                    return place / LOCK
            if environments_in(folder) or (to_write and has_one_of(["pyproject.toml"], folder)):
                break
        return Path(LOCK)

    def project(self) -> Path:
        return self._inside(nearest_project(self._places))

    def place_for_a_lock(self, lock: Path, *, to_change: bool) -> Path:
        """The project's environment, or the place for it. A lock never takes over one from above it."""
        folders = project_folders(self._places)
        tops = [
            each
            for each in folders
            if self._places(each) or each.resolve() == lock.parent.resolve()
        ]
        top = tops[-1] if tops else Path()
        found = own_environment(folders[: folders.index(top) + 1], self._places)
        if not found or holds_xpusetup(found.folder):
            return next(iter(self._places(top)), top / DEFAULT)
        if to_change and found.active_instead and not holds_xpusetup(found.active_instead):
            return self._chosen(found)
        return shortened(found.folder)

    def application_in(self, folder: Path) -> Checkout | None:
        """With `--app`, the folder is taken for that application's, whatever it looks like."""
        rows = self.applications
        insisted = Checkout(rows[-1], folder) if self.app and rows else None
        return recognise(folder, rows) or insisted

    def application_around(self) -> Checkout | None:
        """In whose folder the command is given, be it in that of an add-on."""
        top = project_folders(self._places)[-1]
        return recognise(top, self.applications) or self.application_in(Path())

    def announce(self, interpreter: Interpreter, found: Found) -> None:
        remarks = {
            "it is active": found.is_active,
            "a guess": found.guessed,
            f"not {found.active_instead}, which is active": found.active_instead,
        }
        said = [remark for remark, applies in remarks.items() if applies]
        self.reporter.environment(str(interpreter.address), *said, *also_here(found.others))
        self._announce_application(found.checkout)

    def _announce_application(self, checkout: Checkout | None) -> None:
        if checkout:
            is_here = checkout.folder.resolve() == Path.cwd().resolve()
            where = "" if is_here else f", in {checkout.folder}"
            how = "" if self.app else " (`--app none` ignores it)"
            self.reporter.application(checkout.application.slug, f"{checkout.title}{where}{how}")

    def _places(self, folder: Path) -> list[Path]:
        """An application's environment is found even where the application itself is ignored."""
        checkout = recognise(folder, self.known)
        if folder == Path() and self.app:
            checkout = self.application_in(folder) or checkout
        return list(places(checkout)) if checkout else []

    def _inside(self, folder: Path) -> Path:
        """A portable build has its application's own folder below its top."""
        checkout = recognise(folder, self.known)
        return checkout.folder if checkout else folder

    def _chosen(self, found: Found) -> Path:
        own, active = shortened(found.folder), found.active_instead
        assert active
        message = f"{own} is this folder's environment, and {active} is the active one"
        questions = {own: f"Change {own}?", active: f"Change {active}?"}
        return self.reporter.choose(questions, RequestError(message, NAME_ONE))


def ask(found: Found) -> Interpreter:
    interpreter = query(found.executable)
    is_shared = interpreter.kind in ("system", "store") or is_conda_base(interpreter.prefix)
    return dataclasses.replace(interpreter, guessed=found.guessed and is_shared)


def holds_xpusetup(folder: Path) -> bool:
    return folder.resolve() == Path(sys.prefix).resolve()


def also_here(others: Sequence[Path]) -> list[str]:
    return [f"this folder also has {listing(map(str, others))}"] if others else []
