"""A clone's commits and references. Nothing here touches its working tree or the network."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dulwich import errors
from dulwich.config import ConfigFile, parse_submodules
from dulwich.file import FileLocked
from dulwich.filters import FilterError
from dulwich.object_store import iter_tree_contents, peel_sha
from dulwich.objects import S_ISGITLINK, Blob, Commit, ObjectID, TreeEntry
from dulwich.refs import HEADREF, Ref
from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

from xpusetup.files import replace_file
from xpusetup.model.errors import RequestError
from xpusetup.model.moves import Head
from xpusetup.model.urls import Url

ORIGIN = "origin"
BRANCHES, TAGS, REMOTES = "refs/heads/", "refs/tags/", "refs/remotes/"
REWRITTEN = "refs/xpusetup/rewritten/"  # Commits that a remote once had.
_UNREADABLE = (
    *(errors.NotGitRepository, errors.FileFormatException, errors.ChecksumMismatch),
    *(UnsupportedExtension, UnsupportedVersion, FileLocked, FilterError, KeyError, ValueError),
)


class CloneError(RequestError):
    """It is damaged, or of a kind that only git itself can read."""


def is_a_clone(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


@contextmanager
def opened(folder: Path) -> Iterator["Repository"]:
    """Windows renames no folder while a pack in it is open."""
    try:
        with Repo(folder) as repo:
            yield Repository(repo)
    except _UNREADABLE as error:
        message = f"The clone in {folder} cannot be read ({type(error).__name__}: {error})"
        raise CloneError(message, "`git fsck` there says more. Or clone it again.") from None


class Repository:
    def __init__(self, repo: Repo) -> None:
        self.repo, self.folder = repo, Path(repo.path)
        self.control = Path(repo.controldir())

    @property
    def has_a_head(self) -> bool:
        return bool(self.repo.refs.follow(HEADREF)[1])

    @property
    def head(self) -> Head:
        (*_, name), commit = self.repo.refs.follow(HEADREF)
        if not commit:
            raise KeyError("HEAD")
        branch = os.fsdecode(name).removeprefix(BRANCHES) if name != HEADREF else None
        return Head(commit.decode(), branch)

    def setting(self, section: str, subsection: str, name: str) -> str:
        try:
            key = (section.encode(), os.fsencode(subsection))
            return os.fsdecode(self.repo.get_config().get(key, name.encode()))
        except KeyError:
            return ""

    def configure(self, section: str, subsection: str, **values: str) -> None:
        config, stream = self.repo.get_config(), io.BytesIO()
        for name, value in values.items():
            config.set((section, os.fsencode(subsection)), name, os.fsencode(value))
        config.write_to_file(stream)
        replace_file(Path(self.repo.commondir(), "config"), stream.getvalue())

    @property
    def remote(self) -> str:
        """The name of the one that its branch follows."""
        branch = os.fsdecode(self.repo.refs.follow(HEADREF)[0][-1]).removeprefix(BRANCHES)
        return self.setting("branch", branch, "remote") or ORIGIN

    @property
    def origin(self) -> Url | None:
        address = self.setting("remote", self.remote, "url")
        return Url(address) if address else None

    def upstream(self, branch: str) -> str:
        """The name that a branch has on the remote."""
        return self.setting("branch", branch, "merge").removeprefix(BRANCHES) or branch

    def commits_under(self, prefix: str) -> dict[str, str]:
        """By the rest of each reference's name. A tag stands for its commit."""
        found = self.repo.refs.as_dict(Ref(os.fsencode(prefix.rstrip("/"))))
        present = {name: sha for name, sha in found.items() if sha in self.repo.object_store}
        peeled = {name: peel_sha(self.repo.object_store, sha)[1] for name, sha in present.items()}
        return {
            os.fsdecode(name): each.id.decode()
            for name, each in peeled.items()
            if isinstance(each, Commit)
        }

    def set_reference(self, name: str, value: str) -> None:
        """In one rename. git's own way would leave a lock file behind after a kill."""
        path = Path(self.control if name == "HEAD" else self.repo.commondir(), name)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, os.fsencode(f"{value}\n"))

    def set_head(self, head: Head) -> None:
        if head.branch:
            self.set_reference(BRANCHES + head.branch, head.commit)
        self.set_reference("HEAD", f"ref: {BRANCHES}{head.branch}" if head.branch else head.commit)

    def has(self, commit: str) -> bool:
        return _id(commit) in self.repo.object_store

    def commit(self, commit: str) -> Commit:
        found = self.repo.object_store[_id(commit)]
        if not isinstance(found, Commit):
            raise KeyError(commit)
        return found

    def leads_to(self, commit: str, tips: Iterable[str]) -> bool:
        """Whether a commit is one of these, or an ancestor of one."""
        tips = set(tips)
        if commit in tips:
            return True
        walker = self.repo.get_walker([_id(commit)], exclude=list(map(_id, tips)), max_entries=1)
        return not any(walker)

    def is_published(self, commit: str) -> bool:
        """Then nothing is lost when a branch leaves it."""
        places = (REMOTES, TAGS, REWRITTEN)
        tips = [tip for place in places for tip in self.commits_under(place).values()]
        return self.leads_to(commit, tips)

    def files(self, commit: str) -> dict[bytes, TreeEntry]:
        entries = iter_tree_contents(self.repo.object_store, self.commit(commit).tree)
        return {entry.path: entry for entry in entries}

    def blob(self, entry: TreeEntry) -> Blob:
        found = self.repo.object_store[entry.sha]
        if not isinstance(found, Blob):
            raise KeyError(entry.sha)
        return found

    def submodules(self, commit: str) -> Iterator[tuple[str, str, Url, str]]:
        """The name, the folder, the address and the commit of each."""
        files = self.files(commit)
        if b".gitmodules" not in files:
            return
        listed = ConfigFile.from_file(io.BytesIO(self.blob(files[b".gitmodules"]).data))
        for path, address, name in parse_submodules(listed):
            if path in files and S_ISGITLINK(files[path].mode):
                url = self._beside_the_origin(os.fsdecode(address))
                yield os.fsdecode(name), os.fsdecode(path), url, files[path].sha.decode()

    def _beside_the_origin(self, address: str) -> Url:
        base = self.origin.reveal().rstrip("/\\") if self.origin else ""
        if not address.startswith(("./", "../")):
            return Url(address)
        while address.startswith(("./", "../")):
            step, _, address = address.partition("/")
            base = re.sub(r"[\\/]?[^\\/:]*$", "", base) if step == ".." else base
        return Url(f"{base}/{address}")


def _id(commit: str) -> ObjectID:
    return ObjectID(commit.encode())
