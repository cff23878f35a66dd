"""Prepare the moves of an application's folders. Until a change makes them, nothing in use is touched."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path

from xpusetup.apps.add_ons import copies_out_of_use, new_place_in_the_store, revision_of
from xpusetup.disk import extended, move, scratch_folder
from xpusetup.files import children
from xpusetup.git.releases import on_branch, release_at
from xpusetup.git.remote import Remotes, Wanted
from xpusetup.git.repository import Repository, is_a_clone, opened
from xpusetup.git.worktree import Worktree
from xpusetup.model.errors import RequestError
from xpusetup.model.moves import Head, Move, Revision, Switch
from xpusetup.model.tables import Checkout
from xpusetup.model.text import abridged
from xpusetup.model.urls import Url
from xpusetup.transaction import journal
from xpusetup.transaction.history import APPLICATION, change_of
from xpusetup.transaction.moves import own_folder
from xpusetup.transaction.trash import remove


class Mover(AbstractContextManager["Mover"]):
    """What it has fetched and no change has taken is deleted at its end."""

    def __init__(self, checkout: Checkout, remotes: Remotes, root: Path, *, dry_run: bool) -> None:
        """`root` is the environment's."""
        self.checkout, self.remotes = checkout, remotes
        self._root, self._dry_run = root, dry_run
        self._folders = ExitStack()
        self._fetched: list[Path] = []

    def __exit__(self, *_: object) -> None:
        if not journal.pending(self._root):  # Otherwise its recovery still has to move them.
            for folder in self._fetched:
                remove(folder.parent)
        self._folders.close()

    def title(self, path: str) -> str:
        return self.checkout.title if path == APPLICATION else f"the add-on {Path(path).name}"

    def cloning(self, path: str, url: Url, wanted: Wanted) -> Move:
        draft = self._draft()
        self.remotes.clone(url, draft, wanted)
        return self._arrival(path, draft)

    def copying(self, path: str, source: Path) -> Move:
        draft = self._draft()
        shutil.copytree(
            extended(str(source)),
            extended(str(draft)),
            symlinks=True,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        return self._arrival(path, draft)

    def removing(self, path: str) -> Move:
        change = change_of(path, "", revision_of(self.checkout.folder / path), None)
        stored = new_place_in_the_store(Path(path).name)
        return Move(
            application=self.checkout.folder, folder=path, change=change, renames=((path, stored),)
        )

    def switching(self, path: str, new: Head, *, lying_at: str | None = None) -> Move:
        """The clone has that commit already. `lying_at` is its place, if it is out of use."""
        place, preview = lying_at or path, self._draft()
        releases = self.checkout.application.releases if path == APPLICATION else ""
        old = revision_of(self.checkout.folder / place, releases)
        with opened(self.checkout.folder / place) as repository:
            Worktree(repository).export_requirements(new.commit, preview)
            revision = Revision(
                head=new, version=release_at(repository, new.commit, releases) or ""
            )
        steps = list(self._steps(place, new))
        renames = [each for each in steps if isinstance(each, tuple)]
        return Move(
            application=self.checkout.folder,
            folder=path,
            change=change_of(path, self.checkout.title, None if lying_at else old, revision),
            switches=tuple(each for each in steps if isinstance(each, Switch)),
            renames=(*renames, *([(lying_at, path)] if lying_at else [])),
            preview=preview,
        )

    def returning(self, path: str, revision: Revision, *, is_there: bool) -> Move:
        """To how a state had it: in place, from a copy that is out of use, or from its repository."""
        folder, head = self.checkout.folder, revision.head
        copies = sorted(
            copies_out_of_use(path, self.checkout),
            key=lambda place: revision_of(folder / place).identity != revision.identity,
        )
        for place in [path] if is_there else copies:
            if revision_of(folder / place).is_same(revision):
                return self._arrival_from(path, place)
            if head and is_a_clone(folder / place):
                with opened(folder / place) as repository:
                    new = self._with_commit(repository, head)
                if new:
                    return self.switching(path, new, lying_at=None if is_there else place)
        if head and revision.origin and not is_there:
            return self.cloning(path, Url(revision.origin), Wanted(head=head))
        message = f"{self.title(path)} is not to be had as it was then ({revision})"
        raise RequestError(message, "Put that version back by the means that installed it.")

    def _with_commit(self, repository: Repository, head: Head) -> Head | None:
        if not repository.has(head.commit) and repository.origin:
            self.remotes.fetch(repository)
        return (
            on_branch(repository, head.commit, head.branch) if repository.has(head.commit) else None
        )

    def _steps(self, place: str, new: Head) -> Iterator[Switch | tuple[str, str]]:
        """Its switch, and a switch or an arrival for each submodule that differs."""
        with opened(self.checkout.folder / place) as repository:
            _require_switchable(repository, new.commit)
            old, origin = repository.head, repository.origin or Url("")
            earlier = {path: commit for _, path, _, commit in repository.submodules(old.commit)}
            submodules = list(repository.submodules(new.commit))
        yield Switch(folder=place, old=old, new=new)
        for _, path, url, commit in submodules:
            inner = Path(place, path).as_posix()
            folder = self.checkout.folder / inner
            if is_a_clone(folder) and earlier.get(path) != commit:
                with opened(folder) as repository:
                    if not repository.has(commit):
                        self.remotes.fetch(repository)
                yield from self._steps(inner, Head(commit))
            elif path not in earlier and not children(folder):
                draft = self._draft()
                self.remotes.clone_submodule(url, draft, commit, parent=origin)
                yield from self._arrival(inner, draft).renames

    def _arrival(self, path: str, draft: Path) -> Move:
        stored = new_place_in_the_store(Path(path).name)
        if self._dry_run:
            return self._arrival_from(path, stored, preview=draft)
        (self.checkout.folder / stored).parent.mkdir(parents=True)
        self._fetched.append(self.checkout.folder / stored)
        move(draft, self.checkout.folder / stored)
        return self._arrival_from(path, stored)

    def _arrival_from(self, path: str, place: str, *, preview: Path | None = None) -> Move:
        preview = preview or self.checkout.folder / place
        return Move(
            application=self.checkout.folder,
            folder=path,
            change=change_of(path, "", None, revision_of(preview)),
            renames=((place, path),),
            preview=preview,
        )

    def _draft(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch), "draft")

    @cached_property
    def _scratch(self) -> Path:
        """On the application's disk, so that a rename brings a folder in."""
        within = None if self._dry_run else own_folder(self.checkout.folder).absolute()
        return self._folders.enter_context(scratch_folder(within))


def _require_switchable(repository: Repository, commit: str) -> None:
    worktree, head, folder = Worktree(repository), repository.head, repository.folder.absolute()
    if worktree.is_busy:
        raise RequestError(
            f"git has not finished in {folder}", "`git status` there says how to go on."
        )
    if edits := worktree.edits():
        hint = "To give up those edits, put the files back as they were. With git, `git stash` there does that."
        raise RequestError(f"{folder} has edits in {abridged(edits)}", hint)
    if obstacles := worktree.obstacles(commit):
        message = f"In {folder}, you have made or deleted {abridged(obstacles)}, which that version brings"
        raise RequestError(message, "Move yours away, or put back the one that is gone.")
    if not head.branch and not repository.is_published(head.commit):
        hint = "Put them on one there, with `git switch -c NAME`."
        raise RequestError(f"{folder} has commits that are on no branch", hint)
