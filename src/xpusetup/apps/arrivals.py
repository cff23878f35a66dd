"""From what the user gives as `--node` to the add-ons that it means."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from xpusetup.apps.add_ons import add_on_named, is_an_add_ons_name, revision_of, switched_off
from xpusetup.apps.moves import Mover
from xpusetup.files import absolute
from xpusetup.git.remote import Wanted, is_an_address, name_of
from xpusetup.machine.computer import find_shell
from xpusetup.model.errors import RequestError
from xpusetup.model.moves import Move
from xpusetup.model.tables import Checkout
from xpusetup.model.text import quote, unique
from xpusetup.model.urls import Url


def with_add_ons(checkout: Checkout | None) -> Checkout:
    if not checkout:
        hint = (
            "Run it in the application's folder. `xpusetup apps` lists those that xpusetup knows."
        )
        raise RequestError(
            "`--node` is for an application's add-on, and there is no application here", hint
        )
    if not checkout.application.add_on_folder:
        hint = "Use the application's own way to extend it."
        raise RequestError(f"xpusetup knows no add-ons of {checkout.title}", hint)
    return checkout


def arrivals(typed: Sequence[str], mover: Mover) -> tuple[list[Move], list[Path]]:
    """The moves that bring these in, and their folders. One that is there already has no move."""
    checkout, moves, folders = mover.checkout, list[Move](), list[Path]()
    for text in unique(each.strip() for each in typed):
        is_a_folder = not is_an_address(text) and os.path.isdir(text)  # noqa: PTH112
        if not (is_a_folder or is_an_address(text)):
            folders.append(checkout.folder / _present(text, checkout))
            continue
        source = absolute(Path(text))
        is_bare = is_a_folder and (source / "HEAD").is_file() and (source / "objects").is_dir()
        url = Url(str(source) if is_bare else text) if is_bare or not is_a_folder else None
        name = name_of(url) if url else source.name
        path = add_on_named(name, checkout)
        if path:
            _require_the_same(checkout.folder / path, url, source)
        else:
            path = f"{checkout.application.add_on_folder}/{name}"
            _require_room(path, None if url else source, checkout, folders)
            moves.append(mover.cloning(path, url, Wanted()) if url else mover.copying(path, source))
        folders.append(checkout.folder / path)
    return moves, folders


def _present(text: str, checkout: Checkout) -> str:
    if path := add_on_named(text, checkout):
        return path
    hint = "Give the address of its git repository, which starts with https://, or a folder that holds it."
    raise RequestError(
        f"`{text}` is no address, no folder, and no add-on that {checkout.title} has", hint
    )


def _require_the_same(folder: Path, url: Url | None, source: Path) -> None:
    origin = Url(revision_of(folder).origin).place.lower().removesuffix(".git")
    is_same = origin == url.place.lower().removesuffix(".git") if url else folder.samefile(source)
    if not is_same:
        hint = (
            f"To replace it, run `xpusetup remove --node {quote(folder.name, find_shell())}` first."
        )
        other = ", and came from elsewhere" if url else ""
        raise RequestError(f"{folder} is there already{other}", hint)


def _require_room(
    path: str, source: Path | None, checkout: Checkout, taken: Collection[Path]
) -> None:
    folder = checkout.folder / path
    if not is_an_add_ons_name(path.rpartition("/")[2], checkout):
        hint = "Rename that folder, or check the address."
        raise RequestError(f"{checkout.title} would not load an add-on in {folder}", hint)
    if os.path.lexists(folder) or folder in taken:
        raise RequestError(f"Something else has the name {folder} already", "Move that away.")
    for place in switched_off(path, checkout):
        message = f"It is there already, switched off, as {checkout.folder / place}"
        raise RequestError(
            message, f"Rename that to {folder} and run `xpusetup repair`, or move it away."
        )
    if source and checkout.folder.resolve().is_relative_to(source.resolve()):
        raise RequestError(
            f"{source} holds {checkout.title} itself", "Name the add-on's own folder."
        )
