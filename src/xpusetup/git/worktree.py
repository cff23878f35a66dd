"""A clone's files. A switch writes only over those that are as git has them, and can be repeated.

So a switch that was cut off is taken back by the opposite one, and an edit is never lost.
"""

import contextlib
import glob
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from dulwich.index import (
    Index,
    IndexEntry,
    build_file_from_blob,
    get_unstaged_changes,
    index_entry_from_stat,
    validate_path,
    validate_path_element_ntfs,
)
from dulwich.objects import S_ISGITLINK, TreeEntry

from xpusetup.disk import long, move, real
from xpusetup.git.repository import BRANCHES, Repository, is_a_clone, opened
from xpusetup.model.moves import Head

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply", "index.lock")
_OF_REQUIREMENTS = (b".txt", b".in", b".toml", b".cfg", b".yml", b".yaml", b"setup.py")
_NO_STAT = os.stat_result((0,) * 10)  # With it, git compares the file's content.


class Worktree:
    def __init__(self, repository: Repository) -> None:
        self.repository, self.repo = repository, repository.repo
        self.folder = real(repository.folder.absolute())
        self._filters = self.repo.get_blob_normalizer()

    def edits(self) -> list[str]:
        """The files that differ from its commit. One that is only gone holds nothing to lose."""
        files, index = self.repository.files(self.repository.head.commit), self.repo.open_index()
        staged = {
            name
            for name, entry in index.items()
            if not (
                isinstance(entry, IndexEntry) and name in files and entry.sha == files[name].sha
            )
        }
        unstaged = get_unstaged_changes(index, os.fspath(self.folder))
        doubtful = (files.keys() - set(index)) | set(unstaged)
        changed = {
            name
            for name in doubtful - staged
            if self._is_there(name) and not self._holds(files[name])
        }
        return sorted(map(os.fsdecode, staged | changed))

    @property
    def is_busy(self) -> bool:
        """git is at work in it, or has stopped halfway through a merge."""
        return any((self.repository.control / name).exists() for name in _UNFINISHED)

    def obstacles(self, commit: str) -> list[str]:
        """The user's files that lie where that commit has its own, and those deleted that it changes."""
        old, new = self.repository.files(self.repository.head.commit), self.repository.files(commit)
        leaving = {name.lower() for name in old.keys() - new.keys()}

        def is_in_the_way(name: bytes) -> bool:
            path = self._path(name)
            if not path or S_ISGITLINK(new[name].mode) or name.lower() in leaving:
                return False
            if name in old:
                return not self._is_there(name)
            if long(path).is_dir():
                return any(each.lower() not in leaving for each in self._files_under(path))
            blocking = (each for each in path.parents if long(each).is_file())
            if any(self._name(each).lower() not in leaving for each in blocking):
                return True
            return self._is_there(name) and not self._holds(new[name])

        changing = (name for name in new if new[name] != old.get(name))
        return sorted(map(os.fsdecode, filter(is_in_the_way, changing)))

    def holds_nothing_of_the_users(self) -> bool:
        """Then a new clone would be the same: it has no edit, no further file and no own commit."""
        repository = self.repository
        files = repository.files(repository.head.commit)
        tips = {repository.head.commit, *repository.commits_under(BRANCHES).values()}
        return not (
            any(name not in files for name in self._files_under(self.folder))
            or self.edits()
            or b"refs/stash" in self.repo.refs.allkeys()
            or not all(map(repository.is_published, tips))
        )

    def switch(self, old: Head | None, new: Head) -> None:
        repository = self.repository
        before, after = repository.files(old.commit) if old else {}, repository.files(new.commit)
        self._filters = self.repo.get_blob_normalizer(tree=repository.commit(new.commit).tree)
        entries = dict(self.repo.open_index().items())
        for name in before.keys() - after.keys():
            entries.pop(name, None)
            self._remove(before[name])
        for name, entry in after.items():
            if entry != before.get(name):
                about = self._write(entry, over=before.get(name))
                entries[name] = index_entry_from_stat(about, entry.sha, mode=entry.mode)
        draft = repository.control / "xpusetup-index"
        draft.with_suffix(".lock").unlink(missing_ok=True)
        index = Index(draft, read=False)
        index.update(entries)
        index.write()
        move(draft, Path(self.repo.index_path()))
        repository.set_head(new)

    def export_requirements(self, commit: str, destination: Path) -> None:
        """The files of a commit that can state requirements."""
        for name, entry in self.repository.files(commit).items():
            if stat.S_ISREG(entry.mode) and name.endswith(_OF_REQUIREMENTS) and _is_valid(name):
                path = long(destination / os.fsdecode(name))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.repository.blob(entry).data)

    def _path(self, name: bytes) -> Path | None:
        """None beyond a link, as when `models` leads to another disk: those files are the user's."""
        path = self.folder / os.fsdecode(name)
        return path if _is_valid(name) and real(path.parent) == path.parent else None

    def _name(self, path: Path) -> bytes:
        return os.fsencode(path.relative_to(self.folder).as_posix())

    def _is_there(self, name: bytes) -> bool:
        path = self._path(name)
        return bool(path and os.path.lexists(long(path)))

    def _files_under(self, folder: Path) -> Iterator[bytes]:
        """Less bytecode. A link to a folder counts as a file."""
        for parent, folders, files in os.walk(folder):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
            yield from (self._name(Path(parent, name)) for name in (*files, *links))

    def _holds(self, entry: TreeEntry) -> bool:
        """Git for Windows changes the ends of lines, by a setting that only it can find."""
        path = self._path(entry.path)
        if not path or S_ISGITLINK(entry.mode):
            return True
        blob = self.repository.blob(entry)
        if long(path).is_symlink():
            return os.fsencode(long(path).readlink()) == blob.data
        if not long(path).is_file():
            return False
        content = long(path).read_bytes()
        if blob.data in (content, content.replace(b"\r\n", b"\n")):
            return True
        return content == self._filters.checkout_normalize(blob, entry.path).data

    def _remove(self, entry: TreeEntry) -> None:
        path = self._path(entry.path)
        if not path or S_ISGITLINK(entry.mode):
            return
        if self._is_there(entry.path) and self._holds(entry):
            long(path).unlink()
            _forget_bytecode(path)
        with contextlib.suppress(OSError):  # At the first folder that is not empty.
            for parent in path.parents[: entry.path.count(b"/")]:
                long(parent).rmdir()

    def _write(self, entry: TreeEntry, *, over: TreeEntry | None) -> os.stat_result:
        path = self._path(entry.path)
        if not path or (self._is_there(entry.path) and not (over and self._holds(over))):
            return _NO_STAT
        try:
            long(path if S_ISGITLINK(entry.mode) else path.parent).mkdir(
                parents=True, exist_ok=True
            )
        except (FileExistsError, NotADirectoryError):  # A file of the user's has come there.
            return _NO_STAT
        if long(path).is_dir() and not long(path).is_symlink():
            return _NO_STAT
        blob, draft = self.repository.blob(entry), self.repository.control / "xpusetup-file"
        # Windows lets few users make links, so git writes one as a file there.
        is_a_link = stat.S_ISLNK(entry.mode) and sys.platform != "win32"
        mode = entry.mode if is_a_link or stat.S_ISREG(entry.mode) else stat.S_IFREG | 0o644
        draft.unlink(missing_ok=True)
        content = blob if is_a_link else self._filters.checkout_normalize(blob, entry.path)
        build_file_from_blob(content, mode, os.fsencode(draft))
        _forget_bytecode(path)
        move(draft, path)
        return long(path).lstat()


def can_be_cloned_again(folder: Path) -> bool:
    if not is_a_clone(folder):
        return False
    with opened(folder) as repository:
        return Worktree(repository).holds_nothing_of_the_users()


def _is_valid(name: bytes) -> bool:
    """No commit may write into `.git` or outside its folder."""
    is_a_drive = sys.platform == "win32" and b":" in name
    return validate_path(name, validate_path_element_ntfs) and not is_a_drive


def _forget_bytecode(source: Path) -> None:
    """Python would trust it for another file of the same size and the same second."""
    cache = source.parent / "__pycache__"
    if source.suffix == ".py" and not cache.is_symlink():
        with contextlib.suppress(OSError):
            for compiled in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
                compiled.unlink()
            cache.rmdir()
