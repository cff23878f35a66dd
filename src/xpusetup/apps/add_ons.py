"""The folders of an application's add-ons: those in use, and those that are kept for `undo`."""

import contextlib
import dataclasses
import difflib
import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from xpusetup.files import children, parse_toml, peek
from xpusetup.git.releases import release_at
from xpusetup.git.repository import CloneError, is_a_clone, opened
from xpusetup.git.worktree import can_be_cloned_again
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.moves import Revision
from xpusetup.model.tables import Checkout
from xpusetup.model.text import matches
from xpusetup.transaction.history import APPLICATION
from xpusetup.transaction.trash import remove

_STORE = f"{names.STATE_FOLDER}/add-ons"


def add_ons_in(checkout: Checkout) -> dict[str, Path]:
    """Those that are switched on, by their paths from the application's folder."""
    parent = checkout.application.add_on_folder
    inside = children(checkout.folder / parent) if parent else ()
    paths = (f"{parent}/{name}" for name in inside if is_an_add_ons_name(name, checkout))
    return {path: checkout.folder / path for path in paths if os.path.isdir(checkout.folder / path)}  # noqa: PTH112


def is_an_add_ons_name(name: str, checkout: Checkout) -> bool:
    is_off = matches(name, checkout.application.add_ons_off)
    return bool(name) and not (is_off or name.startswith((".", "__")))


def add_on_named(name: str, checkout: Checkout) -> str | None:
    """Its path from the application's folder. It may be named by that too, in any letter case."""
    wanted, paths = Path(name.replace("\\", "/")).name, list(add_ons_in(checkout))
    exact = (path for path in paths if Path(path).name == wanted)
    return next(exact, None) or next((p for p in paths if matches(Path(p).name, [wanted])), None)


def require_add_on(name: str, checkout: Checkout) -> str:
    if path := add_on_named(name, checkout):
        return path
    if (file := checkout.folder / checkout.application.add_on_folder / Path(name).name).is_file():
        raise RequestError(
            f"{file} is a single file, with no packages", "Move it out of that folder."
        )
    present = [folder.name for folder in add_ons_in(checkout).values()]
    near = [each for each in present if name.lower() in each.lower()]
    near += difflib.get_close_matches(name, present, 1)
    folder = checkout.folder / checkout.application.add_on_folder
    hint = f"Did you mean `{near[0]}`?" if near else f"Give the name of a folder in {folder}."
    raise RequestError(f"{checkout.title} has no add-on `{name}`", hint)


def revisions(checkout: Checkout, known: Mapping[str, Revision]) -> dict[str, Revision]:
    """Of the application and of each add-on. `known` spares the search for a tag."""
    pattern = checkout.application.releases
    found = {APPLICATION: revision_of(checkout.folder, pattern, known.get(APPLICATION))}
    return found | {path: revision_of(folder) for path, folder in add_ons_in(checkout).items()}


def revision_of(folder: Path, releases: str = "", known: Revision | None = None) -> Revision:
    revision = Revision(identity=folder.lstat().st_ino % 2**63)
    if is_a_clone(folder):
        with contextlib.suppress(CloneError), opened(folder) as repository:
            head, origin = repository.head, repository.origin
            is_known = known and known.head and known.head.commit == head.commit
            tag = (
                known.version
                if known and is_known
                else release_at(repository, head.commit, releases)
            )
            address = origin.public if origin else ""
            return dataclasses.replace(revision, head=head, origin=address, version=tag or "")
    with contextlib.suppress(RequestError, AttributeError):
        project = parse_toml(peek(folder / "pyproject.toml"), folder, "").get("project", {})
        stated = str(project.get("version", "")).encode(errors="replace").decode()
        return dataclasses.replace(revision, version=stated)
    return revision


def new_place_in_the_store(name: str) -> str:
    return f"{_STORE}/{uuid.uuid4().hex[:8]}/{name}"


def switched_off(path: str, checkout: Checkout) -> Iterator[str]:
    """The copies of the add-on that belongs at this path: under another name, or in a folder of that."""
    parent, _, name = path.rpartition("/")
    for pattern in checkout.application.add_ons_off:
        for place in (pattern.replace("*", name), f"{pattern.replace('*', '')}/{name}"):
            if (checkout.folder / parent / place).is_dir():
                yield f"{parent}/{place}"


def copies_out_of_use(path: str, checkout: Checkout) -> Iterator[str]:
    """First those that are switched off, and then the stored ones, newest first."""
    yield from switched_off(path, checkout)
    name = path.rpartition("/")[2]
    stored = [each for each in in_the_store(checkout) if each.name == name]
    for each in sorted(stored, key=lambda each: each.parent.stat().st_mtime_ns, reverse=True):
        yield each.relative_to(checkout.folder).as_posix()


def prune_store(checkout: Checkout, needed: Collection[str]) -> None:
    """Delete what no state needs, unless it holds something of the user's, such as a model."""
    for folder in in_the_store(checkout):
        with contextlib.suppress(CloneError, OSError):
            if folder.name not in needed and can_be_cloned_again(folder):
                remove(folder)
    for name in children(checkout.folder / _STORE):
        with contextlib.suppress(OSError):
            (checkout.folder / _STORE / name).rmdir()


def in_the_store(checkout: Checkout) -> list[Path]:
    store = checkout.folder / _STORE
    return [store / place / name for place in children(store) for name in children(store / place)]


def where_files_stay(stored: Iterable[Path]) -> Iterator[str]:
    """For those of these add-ons that may hold something of the user's."""
    for folder in stored:
        with contextlib.suppress(CloneError):
            if can_be_cloned_again(folder):
                continue
        yield f"{folder.name} may hold files of your own, so it stays in {folder} until you delete it."
