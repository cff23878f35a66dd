"""Find the environment and the application that a command is for, and say which they are."""

import contextlib
import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from xpusetup.applications.checkouts import has_an_environment, home, owner, places, recognise
from xpusetup.commands.context import Context
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import interpreter_in
from xpusetup.environment.search import (
    DEFAULT,
    NAME_ONE,
    Found,
    NoPythonError,
    Places,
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
from xpusetup.model.applications import Checkout
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.text import listing, quote

LOCK = "pylock.toml"


def find_interpreter(
    context: Context, path: Path | None, *, to_change: bool = False
) -> Interpreter:
    found = find(context, path)
    if to_change and found.active_instead:
        found = find(context, _chosen(context, found))
    interpreter = ask(found)
    announce(context, interpreter, found)
    return interpreter


def find(context: Context, path: Path | None) -> Found:
    """It also settles `context.checkout`."""
    with looking_at(path or Path()):
        names_a_folder = path is not None and not interpreter_in(path)
    found = search(path, _places(context))
    there = (
        application_in(context, path) if path and names_a_folder else application_around(context)
    )
    context.checkout = owner(found.folder, context.applications)
    # An environment elsewhere is the application's only if that has none of its own.
    if there and not context.checkout:
        is_another_projects = found.guessed and is_for_one_project(found.folder)
        is_free = not (has_an_environment(there) or found.others or is_another_projects)
        context.checkout = there if is_free or context.app else None
    return found


def find_meant(context: Context, path: Path | None) -> Found | None:
    """For a command that can do without one, and has no use for a guess."""
    try:
        found = find(context, path)
    except NoPythonError:
        return None
    return None if found.guessed else found


def follow_pip_settings(context: Context, path: Path | None = None) -> None:
    """For a command that changes no environment, and resolves as `add` would in the project's."""
    with contextlib.suppress(RequestError):
        found = find_meant(context, path)
        context.prefix = found.folder if found else None


def find_lock(context: Context, *, to_write: bool = False) -> Path:
    """A folder with an environment has no lock but its own. Nor, for `lock`, has a Python project."""
    for folder in project_folders(_places(context)):
        for place in (folder, _inside(context, folder)):
            if has_one_of([LOCK], place):
                return place / LOCK
        if environments_in(folder) or (to_write and has_one_of(["pyproject.toml"], folder)):
            break
    return Path(LOCK)


def find_project(context: Context) -> Path:
    return _inside(context, nearest_project(_places(context)))


def _inside(context: Context, folder: Path) -> Path:
    """A portable build has its application's own folder below its top."""
    checkout = recognise(folder, context.known_applications)
    return checkout.folder if checkout else folder


def find_for_a_lock(context: Context, lock: Path, *, to_change: bool) -> Path:
    """The project's environment, or the place for it. A lock never takes over one from above it."""
    places = _places(context)
    folders = project_folders(places)
    tops = [each for each in folders if places(each) or each.resolve() == lock.parent.resolve()]
    top = tops[-1] if tops else Path()
    found = own_environment(folders[: folders.index(top) + 1], places)
    if not found or _holds_xpusetup(found.folder):
        return places(top)[0] if places(top) else top / DEFAULT
    if to_change and found.active_instead and not _holds_xpusetup(found.active_instead):
        return _chosen(context, found)
    return shortened(found.folder)


def application_around(context: Context) -> Checkout | None:
    """In whose folder the command is given, be it in that of an add-on."""
    top = project_folders(_places(context))[-1]
    return recognise(top, context.applications) or application_in(context, Path())


def _places(context: Context) -> Places:
    """An application's environment is found even where the application itself is ignored."""

    def places_in(folder: Path) -> list[Path]:
        checkout = recognise(folder, context.known_applications)
        if folder == Path() and context.app:
            checkout = application_in(context, folder) or checkout
        return list(places(checkout)) if checkout else []

    return places_in


def _chosen(context: Context, found: Found) -> Path:
    own, active = shortened(found.folder), found.active_instead
    assert active
    doubt = RequestError(
        f"{own} is this folder's environment, and {active} is the active one", NAME_ONE
    )
    return context.reporter.choose({own: f"Change {own}?", active: f"Change {active}?"}, doubt)


def _holds_xpusetup(folder: Path) -> bool:
    return folder.resolve() == Path(sys.prefix).resolve()


def ask(found: Found) -> Interpreter:
    interpreter = query(found.executable)
    is_shared = interpreter.kind in ("system", "store") or is_conda_base(interpreter.prefix)
    return dataclasses.replace(interpreter, guessed=found.guessed and is_shared)


def announce(context: Context, interpreter: Interpreter, found: Found) -> None:
    remarks = {
        "it is active": found.is_active,
        "a guess": found.guessed,
        f"not {found.active_instead}, which is active": found.active_instead,
    }
    said = [remark for remark, applies in remarks.items() if applies]
    context.reporter.environment(str(interpreter.address), *said, *also_here(found.others))
    _announce_application(context)


def also_here(others: Sequence[Path]) -> list[str]:
    return [f"this folder also has {listing(map(str, others))}"] if others else []


def find_place(context: Context, path: Path | None) -> Path:
    """The folder for a new environment. `path` may be an application's own."""
    rows = context.applications
    if path is None:
        context.checkout = application_in(context, Path())
        folder = home(context.checkout) if context.checkout else Path(DEFAULT)
    elif named := recognise(path, rows):
        context.checkout, folder = named, home(named)
    else:
        context.checkout, folder = owner(path, rows) or application_in(context, Path()), path
    inside = [] if path or context.checkout else [Path(name) for name in children(Path())]
    missed = [
        f"for {checkout.title}, run `xpusetup create {quote(each, context.host.shell)}`"
        for each in inside
        if (checkout := recognise(each, rows))
    ]
    context.reporter.environment(str(folder), *missed)
    _announce_application(context)
    return folder


def application_in(context: Context, folder: Path) -> Checkout | None:
    """With `--app`, the folder is taken for that application's, whatever it looks like."""
    rows = context.applications
    insisted = Checkout(rows[-1], folder) if context.app and rows else None
    return recognise(folder, rows) or insisted


def _announce_application(context: Context) -> None:
    if checkout := context.checkout:
        where = (
            "" if checkout.folder.resolve() == Path.cwd().resolve() else f", in {checkout.folder}"
        )
        how = "" if context.app else " (`--app none` ignores it)"
        context.reporter.application(f"{checkout.title}{where}{how}")
