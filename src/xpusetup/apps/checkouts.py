"""Which application a folder holds, and where that keeps its environment."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xpusetup.environment.interpreter import interpreter_in
from xpusetup.files import absolute, shortened
from xpusetup.model import fixes
from xpusetup.model.errors import RequestError
from xpusetup.model.tables import Application, Checkout
from xpusetup.model.text import listing, unique

NONE = "none"


def named(name: str | None, known: Sequence[Application]) -> list[Application]:
    """The rows that `--app` leaves to choose from."""
    if name is None:
        return list(known)
    if _plain(name) == NONE:
        return []
    if rows := [each for each in known if _plain(name) in (_plain(each.slug), _plain(each.title))]:
        return rows
    slugs = [*unique(each.slug for each in known), NONE]
    message = f"`--app {name}` is not an application that xpusetup knows"
    raise RequestError(message, f"It takes {listing(slugs, word='or')}.")


def to_install(name: str, known: Sequence[Application], *, from_git: bool) -> Application:
    """One that comes both ways is taken as a package, unless a repository is asked for."""
    rows = [each for each in known if _plain(name) in (_plain(each.slug), _plain(each.title))]
    if rows:
        return rows[0] if from_git else rows[-1]
    slugs = unique(each.slug for each in known)
    near = difflib.get_close_matches(_plain(name), slugs, 1, cutoff=0.75)
    applications = (
        f"Did you mean `{near[0]}`?" if near else f"The applications are {listing(slugs)}."
    )
    hint = f"For a package, run `{fixes.add([name], None)}`. {applications}"
    raise RequestError(f"`{name}` is not an application that xpusetup knows", hint)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def recognise(folder: Path, rows: Iterable[Application]) -> Checkout | None:
    """The folder is the application's own, or the top of its portable build or of a program that manages it."""
    for row in rows:
        if _is_marked(folder, row):
            return Checkout(row, folder)
        inner = Checkout(row, folder / row.portable)
        if row.portable and _is_marked(inner.folder, row):
            beside = [each for each in places(inner) if not _lies_in(each, inner.folder)]
            if any(map(interpreter_in, beside)):
                return inner
        for place, marks in row.layouts.items():
            if _has_all(folder, marks) and _is_marked(folder / place, row):
                return Checkout(row, folder / place)
    return None


def owner(environment: Path, rows: Sequence[Application]) -> Checkout | None:
    """The application in whose folder an environment lies, or whose portable build it is of."""
    for folder in absolute(environment).parents[:2]:
        checkout = recognise(shortened(folder), rows)
        if checkout and (
            absolute(checkout.folder) == absolute(environment).parent
            or absolute(environment) in map(absolute, places(checkout))
        ):
            return checkout
    return None


def places(checkout: Checkout) -> Iterator[Path]:
    for place in checkout.application.environments:
        yield Path(os.path.normpath(checkout.folder / place))


def home(checkout: Checkout) -> Path:
    """Where its environment is, or else is to be made."""
    candidates = list(places(checkout))
    return next(filter(interpreter_in, candidates), candidates[0])


def has_an_environment(checkout: Checkout) -> bool:
    return any(map(interpreter_in, places(checkout)))


def has_a_load_check(checkout: Checkout | None) -> bool:
    """`--app` can name an application for a folder that does not hold it."""
    check = checkout and checkout.application.check
    return bool(checkout and check and (checkout.folder / check.command[0]).is_file())


def _is_marked(folder: Path, row: Application) -> bool:
    return _has_all(folder, row.marks)


def _has_all(folder: Path, marks: Iterable[str]) -> bool:
    return all(os.path.exists(folder / mark) for mark in marks)  # noqa: PTH110


def _lies_in(path: Path, folder: Path) -> bool:
    return absolute(path).is_relative_to(absolute(folder))
