"""What is newer in the repositories of an application and of its add-ons."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup.apps.add_ons import add_ons_in
from xpusetup.apps.moves import Mover
from xpusetup.git.releases import newer, release_at
from xpusetup.git.repository import is_a_clone, opened
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.moves import Head, Move
from xpusetup.model.text import listing
from xpusetup.transaction.history import APPLICATION

_AT_ONCE = 8
_LEFT = "checkout-left"


def newer_checkouts(mover: Mover, *, but_for: Collection[str]) -> tuple[list[Move], list[Finding]]:
    """The application's move comes first. One that cannot move is named, and costs no other."""
    checkout = mover.checkout
    own = {APPLICATION: checkout.folder} if checkout.application.repository else {}
    own |= {APPLICATION: checkout.folder} if is_a_clone(checkout.folder) else {}
    folders = {
        path: each for path, each in (own | add_ons_in(checkout)).items() if path not in but_for
    }
    clones = [path for path in folders if is_a_clone(folders[path])]
    moves, findings, detached = [], [], []
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        fetching = {path: pool.submit(_look, mover, path) for path in clones}
        for path, fetched in fetching.items():
            newest = ""
            try:
                now, new, newest = fetched.result()
                moves += [mover.switching(path, new)] if new else []
                detached += [] if now.branch or path == APPLICATION else [path]
            except XpusetupError as error:
                findings.append(_left(mover.title(path), newest, error))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    others = [mover.title(path) for path in folders if path not in clones]
    return moves, [*findings, *_not_followed(others, [Path(path).name for path in detached])]


def _look(mover: Mover, path: str) -> tuple[Head, Head | None, str]:
    """Where a clone is, where it could go, and that in words."""
    application, title = mover.checkout.application, mover.title(path)
    with opened(mover.checkout.folder / path) as repository:
        head = repository.head
        if not (head.branch or path == APPLICATION):
            return head, None, ""
        branches = mover.remotes.fetch(repository)
        followed = branches.followed_by(repository)
        if head.branch and not followed:
            message = f"It is on the branch {head.branch}, which its repository does not have"
            raise RequestError(
                message, f"To follow the repository, run `git switch {branches.default}` there."
            )
        releases = application.releases if path == APPLICATION else ""
        main_branch = application.branch or branches.default
        new = newer(repository, followed=followed, releases=releases, main_branch=main_branch)
        if new and not repository.is_published(head.commit):
            message = f"The clone of {title} has commits that its repository lacks"
            raise RequestError(
                message, "If they are yours, update it with `git pull --rebase` there."
            )
        return (
            head,
            new,
            (release_at(repository, new.commit, releases) or new.commit[:7]) if new else "",
        )


def _left(title: str, newest: str, error: XpusetupError) -> Finding:
    evidence = [error.message, *([f"It could go to {newest}"] if newest else [])]
    return finding(_LEFT, "warning", f"Left {title} as it is", evidence=evidence, fix=error.hint)


def _not_followed(others: Collection[str], detached: Collection[str]) -> Iterator[Finding]:
    if others:
        summary = "What is no git clone stays as it is, as nothing tells where its updates are"
        fix = "Update it by the means that installed it. `xpusetup repair` then installs what it needs."
        yield finding(_LEFT, "note", summary, evidence=[listing(others)], fix=fix)
    if detached:
        summary = "An add-on that is set to one commit, and follows no branch, stays there"
        yield finding(
            _LEFT,
            "note",
            summary,
            evidence=[listing(detached)],
            fix="To follow one again, run `git switch BRANCH` in its folder.",
        )
