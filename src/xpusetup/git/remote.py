"""Fetch from a repository. HTTP goes through the caller's client, which has the proxies and logins."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dulwich import errors
from dulwich.client import GitClient, HTTPUnauthorized, get_transport_and_path
from dulwich.config import StackedConfig
from dulwich.objects import ObjectID
from dulwich.refs import HEADREF, Ref, check_ref_format
from dulwich.repo import Repo

from xpusetup.git.releases import Branches, branch_tips, newest_release, on_branch
from xpusetup.git.repository import BRANCHES, ORIGIN, REMOTES, REWRITTEN, TAGS, Repository, opened
from xpusetup.git.worktree import Worktree
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.moves import Head
from xpusetup.model.urls import Url

# Given the method, the URL, the headers and the body, it writes the answer's body to the stream.
# It gives the answer's status, its type, and the URL that redirects have led to.
Exchange = Callable[[str, Url, Mapping[str, str], bytes | None, IO[bytes]], tuple[int, str, str]]
_MOST_IN_MEMORY = 2**24
_MOST_NESTED = 8  # Submodules.


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """Which commit of a repository. With nothing given, it is the end of its default branch."""

    ref: str | None = None  # A tag or a branch.
    head: Head | None = None
    releases: str = ""  # A pattern for their tags.
    branch: str | None = None  # In place of the default one.
    marks: tuple[str, ...] = ()  # The files and folders that it must have.


def is_an_address(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+]+://|[\w.-]+@[\w.-]+:", text))


def name_of(url: Url) -> str:
    """The folder that git would clone it into."""
    return re.split(r"[\\/:]", re.sub(r"(?i)[\\/]*(\.git)?[\\/]*$", "", url.address))[-1]


class Remotes:
    def __init__(self, exchange: Exchange) -> None:
        self._pool = _Pool(exchange)

    def named(self, url: Url, wanted: Wanted) -> str:
        """The tag or the branch that a clone would be at. It fetches no commit."""
        with self._client(url) as (client, path):
            listed = client.get_refs(os.fsencode(path))
        tags, branches = (_under(prefix, listed.refs) for prefix in (TAGS, BRANCHES))
        return _choose(url, wanted, tags, branches, _default_branch(listed.symrefs, listed.refs))

    def fetch(self, repository: Repository, url: Url | None = None) -> Branches:
        """As `git fetch --tags` does."""
        url, store = url or repository.origin, repository.repo.object_store
        if not url:
            hint = "Name one there with `git remote add origin URL`."
            raise RequestError(f"The clone in {repository.folder} follows no repository", hint)

        def lacking(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
            wanted = {*_under(BRANCHES, refs).values(), *_under(TAGS, refs).values()}
            return [sha for sha in wanted if sha not in store]

        with self._client(url, repository) as (client, path):
            prefixes = [HEADREF, BRANCHES.encode(), TAGS.encode()]
            fetched = client.fetch(path, repository.repo, lacking, ref_prefix=prefixes)
        known = {os.fsdecode(name): sha for name, sha in repository.repo.get_refs().items()}
        tracking = f"{REMOTES}{repository.remote}/"
        new = {TAGS + name: sha for name, sha in _under(TAGS, fetched.refs).items()} | known
        new |= {tracking + name: sha for name, sha in _under(BRANCHES, fetched.refs).items()}
        moved = {name: sha.decode() for name, sha in new.items() if known.get(name) != sha}
        for name, commit in moved.items():
            old = known[name].decode() if name in known else None
            if old and repository.has(old) and not repository.leads_to(old, [commit]):
                repository.set_reference(REWRITTEN + old, old)
            repository.set_reference(name, commit)
        default = _default_branch(fetched.symrefs, fetched.refs)
        if default and f"{tracking}HEAD" not in known:
            repository.set_reference(f"{tracking}HEAD", f"ref: {tracking}{default}")
        return Branches(names=frozenset(_under(BRANCHES, fetched.refs)), default=default)

    def clone(self, url: Url, folder: Path, wanted: Wanted, *, depth: int = 0) -> None:
        """With its submodules. In a folder where that was cut off, it goes on."""
        if not (folder / ".git/config").exists():
            _init(folder)
        with opened(folder) as repository:
            refspec = f"+{BRANCHES}*:{REMOTES}{ORIGIN}/*"
            repository.configure("remote", ORIGIN, url=url.public, fetch=refspec)
            default = self.fetch(repository, url).default
            head = _first_head(repository, url, wanted, default)
            _require_marks(repository.files(head.commit), url, wanted)
            if branch := head.branch or wanted.branch or default:
                repository.configure("branch", branch, remote=ORIGIN, merge=BRANCHES + branch)
            Worktree(repository).switch(repository.head if repository.has_a_head else None, head)
            submodules = list(repository.submodules(head.commit))
            for name, _, address, _ in submodules:
                repository.configure("submodule", name, active="true", url=address.public)
        for _, path, address, commit in submodules:
            self.clone_submodule(address, folder / path, commit, parent=url, depth=depth + 1)

    def clone_submodule(
        self, url: Url, folder: Path, commit: str, *, parent: Url, depth: int = 1
    ) -> None:
        if depth > _MOST_NESTED or (_is_on_this_machine(url) and not _is_on_this_machine(parent)):
            message = f"The submodule {folder.name} of {parent} is refused: it leads to {url}"
            limit = f"It may not lie on this machine, or more than {_MOST_NESTED} levels deep."
            raise RequestError(message, limit)
        self.clone(url.with_login_of(parent), folder, Wanted(head=Head(commit)), depth=depth)

    @contextmanager
    def _client(
        self, url: Url, repository: Repository | None = None
    ) -> Iterator[tuple[GitClient, str]]:
        config = repository.repo.get_config_stack() if repository else StackedConfig.default()
        pool: Any = self._pool
        try:
            yield get_transport_and_path(url.reveal(), config, quiet=True, pool_manager=pool)
        except errors.NotGitRepository:
            hint = "Check the address. It ends with the repository's name, and has no `/tree/` after that."
            raise RequestError(f"{url} is not a git repository", hint) from None
        except HTTPUnauthorized:
            hint = "Check the address. For a private one, put its login into your .netrc."
            raise RequestError(f"{url} does not exist, or wants a login", hint) from None
        except (errors.GitProtocolError, errors.ChecksumMismatch, ConnectionError) as error:
            hint = "Check the address and the network, and run it again."
            raise OperationError(f"Cannot fetch {url}: {error}", hint) from None


class _Pool:
    """As much of urllib3's pool as dulwich uses."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self.headers = exchange, {"User-Agent": "git/xpusetup"}

    def request(
        self, method: str, url: str, *, headers: Mapping[str, str], body: Any = None, **_: object
    ) -> Any:
        import urllib3  # Its import opens a socket, which most commands have no need of.

        content = body if body is None or isinstance(body, bytes) else b"".join(body)
        answer = tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115
        status, kind, reached = self._exchange(method, Url(url), headers, content, answer)
        answer.seek(0)
        return urllib3.HTTPResponse(
            answer, {"Content-Type": kind}, status, preload_content=False, request_url=reached
        )


def _init(folder: Path) -> None:
    """Its files come in by renames, with `config` last, so that a kill leaves nothing halfway."""
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder / ".git") as draft:
        Repo.init(draft).close()
        for each in sorted(Path(draft, ".git").iterdir(), key=lambda path: path.name == "config"):
            if not (folder / ".git" / each.name).exists():
                each.rename(folder / ".git" / each.name)


def _first_head(repository: Repository, url: Url, wanted: Wanted, default: str | None) -> Head:
    if wanted.head and not repository.has(wanted.head.commit):
        message = f"{url} no longer has the commit {wanted.head.commit[:7]}"
        raise RequestError(message, "Its makers have rewritten its history.")
    if wanted.head:
        return on_branch(repository, wanted.head.commit, wanted.head.branch)
    tags, branches = repository.commits_under(TAGS), branch_tips(repository)
    name = _choose(url, wanted, tags, branches, default)
    if name in tags:
        return on_branch(repository, tags[name], wanted.branch or default)
    return Head(branches[name], name)


def _require_marks(files: Collection[bytes], url: Url, wanted: Wanted) -> None:
    for mark in wanted.marks:
        if not any((name + b"/").startswith(os.fsencode(f"{mark}/")) for name in files):
            message = f"{url} does not hold that application: it has no {mark}"
            raise RequestError(message, "Check `--from` and `--ref`.")


def _choose(
    url: Url,
    wanted: Wanted,
    tags: Mapping[str, object],
    branches: Mapping[str, object],
    default: str | None,
) -> str:
    release = newest_release(tags, wanted.releases)
    name = wanted.ref or release or wanted.branch or default
    if not name:
        raise RequestError(f"{url} has no commit on a default branch", "Check the address.")
    if name not in tags and name not in branches:
        hint = f"Its newest release is {release}." if release else "Check the name."
        raise RequestError(f"{url} has no tag or branch `{name}`", hint)
    return name


def _under(prefix: str, refs: Mapping[Ref, ObjectID | None]) -> dict[str, ObjectID]:
    """By the rest of their names, which become paths and so have to be valid."""
    valid = {os.fsdecode(name): sha for name, sha in refs.items() if sha and check_ref_format(name)}
    return {
        name.removeprefix(prefix): sha for name, sha in valid.items() if name.startswith(prefix)
    }


def _default_branch(symrefs: Mapping[Ref, Ref], refs: Mapping[Ref, ObjectID | None]) -> str | None:
    """A plain web server does not say which it is."""
    branches = _under(BRANCHES, refs)
    stated = os.fsdecode(symrefs.get(HEADREF, b"")).removeprefix(BRANCHES)
    likely = (name for name, sha in branches.items() if sha == refs.get(HEADREF))
    return stated if stated in branches else next(likely, None)


def _is_on_this_machine(url: Url) -> bool:
    return url.reveal().startswith("file:") or not is_an_address(url.reveal())
