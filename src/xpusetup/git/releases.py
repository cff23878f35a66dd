"""Which commit a clone is to be at: a release, the end of its branch, or what the user names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from xpusetup.git.repository import BRANCHES, REMOTES, TAGS, Repository
from xpusetup.model.moves import Head


@dataclass(frozen=True, kw_only=True)
class Branches:
    """Those that a remote has now."""

    names: frozenset[str]
    default: str | None

    def followed_by(self, repository: Repository) -> str | None:
        """A branch that is gone has been renamed if the default one has all its commits."""
        head = repository.head
        if not head.branch or repository.upstream(head.branch) in self.names:
            return head.branch and repository.upstream(head.branch)
        was_there = repository.upstream(head.branch) in branch_tips(repository)
        tip = branch_tips(repository).get(self.default or "")
        return (
            self.default if was_there and tip and repository.leads_to(head.commit, [tip]) else None
        )


def newest_release(tags: Iterable[str], pattern: str) -> str | None:
    releases = [tag for tag in tags if pattern and re.fullmatch(pattern, tag)]
    return max(releases, key=_numbers, default=None)


def release_at(repository: Repository, commit: str, pattern: str) -> str | None:
    tags = repository.commits_under(TAGS) if pattern else {}
    return newest_release((tag for tag in tags if tags[tag] == commit), pattern)


def branch_tips(repository: Repository) -> dict[str, str]:
    """As the remote had them at the last fetch."""
    return repository.commits_under(f"{REMOTES}{repository.remote}")


def on_branch(repository: Repository, commit: str, branch: str | None) -> Head:
    """On the branch if `git pull` could go on from there, and no commit of the user's is left behind."""
    tip = branch and branch_tips(repository).get(repository.upstream(branch))
    if not (branch and tip and repository.leads_to(commit, [tip])):
        return Head(commit)
    local = repository.commits_under(BRANCHES).get(branch)
    return Head(commit, branch if not local or repository.is_published(local) else None)


def newer(
    repository: Repository, *, followed: str | None, releases: str, main_branch: str | None
) -> Head | None:
    """Releases count unless the user has gone to another branch. None if there is nothing newer."""
    head, tags = repository.head, repository.commits_under(TAGS)
    release = newest_release(tags, releases)
    if release and (not head.branch or followed == main_branch):
        commit, current = tags[release], release_at(repository, head.commit, releases)
        # A release can lie on a branch of its own, so neither need lead to the other.
        is_later = (
            repository.commit(commit).commit_time >= repository.commit(head.commit).commit_time
        )
        if current == release or repository.leads_to(commit, [head.commit]):
            return None
        if current or is_later or repository.leads_to(head.commit, [commit]):
            return on_branch(repository, commit, head.branch or main_branch)
        return None
    tip = branch_tips(repository).get(followed or "")
    return Head(tip, head.branch) if tip and not repository.leads_to(tip, [head.commit]) else None


def _numbers(tag: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", tag)]
