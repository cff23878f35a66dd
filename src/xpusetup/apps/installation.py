"""Fetch an application into a folder of its own. A fetch that was cut off goes on."""

import os
from pathlib import Path

from xpusetup.apps.checkouts import has_an_environment, home, recognise
from xpusetup.files import children, looking_at
from xpusetup.git.remote import Remotes, Wanted
from xpusetup.git.repository import opened
from xpusetup.machine.computer import find_shell
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.tables import Application, Checkout
from xpusetup.model.text import quote
from xpusetup.model.urls import Url
from xpusetup.transaction import fresh
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.moves import own_folder
from xpusetup.transaction.trash import remove

# It holds the application's slug, until the clone is whole.
FETCHING = Path(names.STATE_FOLDER, "fetching")
_OF_A_FILE_MANAGER = {"desktop.ini", "Thumbs.db", ".DS_Store", ".directory"}


def is_empty(folder: Path) -> bool:
    with looking_at(folder):
        if not folder.is_dir():
            return not os.path.lexists(folder)
        return {each.name for each in folder.iterdir()} <= {*_OF_A_FILE_MANAGER, names.STATE_FOLDER}


def folder_for(application: Application, named: Path | None) -> Path:
    """The working folder if that is empty or has it, and otherwise a new one in that."""
    here = Path()
    if named or is_empty(here) or FETCHING.exists() or _is_begun(application, here):
        return named or here
    return Path(application.portable or application.slug)


def _is_begun(application: Application, folder: Path) -> bool:
    """One that comes as a package has no marks until it has run."""
    has_its_environment = fresh.is_unfinished(home(Checkout(application, folder)))
    return bool(recognise(folder, [application])) or (
        has_its_environment and not application.repository
    )


def needs_fetching(application: Application, folder: Path) -> bool:
    """It refuses a folder that holds something else, or a whole installation."""
    if is_empty(folder) or (folder / FETCHING).exists():
        return True
    if not _is_begun(application, folder):
        raise RequestError(f"{folder} is not an empty folder", "Name a new or an empty one.")
    checkout, place = recognise(folder, [application]), quote(folder, find_shell())
    if checkout and has_an_environment(checkout) and not fresh.is_unfinished(home(checkout)):
        hint = f"`xpusetup update {place}` updates it, and `xpusetup repair {place}` repairs it."
        raise RequestError(f"{application.title} is installed in {folder.absolute()} already", hint)
    return False


def fetch(
    application: Application, folder: Path, url: Url, wanted: Wanted, remotes: Remotes
) -> None:
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _fetch(application, folder, url, wanted, remotes)
    finally:
        if is_new and not children(folder):
            folder.rmdir()


def _fetch(
    application: Application, folder: Path, url: Url, wanted: Wanted, remotes: Remotes
) -> None:
    with exclusive(folder):
        own_folder(folder)
        (folder / FETCHING).write_text(application.slug, encoding="utf-8")
        try:
            remotes.clone(url, folder, wanted)
        except RequestError:  # Going on would not help.
            _take_back(folder)
            raise
        (folder / FETCHING).unlink()


def _take_back(folder: Path) -> None:
    """Unless it has got as far as its files."""
    with opened(folder) as repository:
        if repository.has_a_head:
            return
    for path in (folder / ".git", folder / FETCHING):
        remove(path)
    if children(folder / names.STATE_FOLDER) == [".gitignore"]:
        remove(folder / names.STATE_FOLDER)
