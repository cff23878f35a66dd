"""What is newer in the repositories of an application and of its add-ons."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup.apps.add_ons import add_ons_in
from xpusetup.apps.moves import EditedError, Mover
from xpusetup.git.releases import newer
from xpusetup.git.repository import is_a_clone, opened
from xpusetup.model.catalog import finding
from xpusetup.model.errors import XpusetupError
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
            try:
                now, new = fetched.result()
                moves += [mover.switching(path, new)] if new else []
                detached += [] if now.branch or path == APPLICATION else [path]
            except XpusetupError as error:
                findings.append(_left(mover.title(path), error))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    others = [mover.title(path) for path in folders if path not in clones]
    return moves, [*findings, *_not_followed(others, [Path(path).name for path in detached])]


def _look(mover: Mover, path: str) -> tuple[Head, Head | None]:
    """Where a clone is, and where it could go."""
    application = mover.checkout.application
    with opened(mover.checkout.folder / path) as repository:
        head = repository.head
        if not (head.branch or path == APPLICATION):
            return head, None
        default = mover.remotes.fetch(repository)
        releases = application.releases if path == APPLICATION else ""
        new = newer(repository, releases=releases, main_branch=application.branch or default)
        if new and not repository.is_published(head.commit):
            message = f"{repository.folder} has commits that its repository lacks"
            raise EditedError(message, "Update it with `git pull` there.")
        return head, new


def _left(title: str, error: XpusetupError) -> Finding:
    summary = f"Left {title} as it is"
    return finding(_LEFT, "warning", summary, evidence=[error.message], fix=error.hint)


def _not_followed(others: Collection[str], detached: Collection[str]) -> Iterator[Finding]:
    if others:
        summary = "What is no git clone stays as it is, as nothing tells where its updates are"
        fix = "Update it by the means that installed it. `xpusetup repair` then installs what it needs."
        yield finding(_LEFT, "note", summary, evidence=[listing(others)], fix=fix)
    if detached:
        summary = "An add-on that is set to one commit, and follows no branch, stays there"
        yield finding(_LEFT, "note", summary, evidence=[listing(detached)])
