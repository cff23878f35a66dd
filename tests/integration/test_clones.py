"""Switching a clone's files, with git itself as the judge."""

import random
from pathlib import Path

import pytest

from support.repositories import git, is_clean
from support.shell import snapshot
from support.tools import linux
from xpusetup.git.repository import opened
from xpusetup.git.worktree import Worktree
from xpusetup.model.moves import Head

pytestmark = linux
NAMES = ["a", "b", "a b", "é", "run.bat", "x.py"]


def commit_anything(repository, chance):
    """Files, folders, links and programs, under names that clash from one commit to the next."""
    git(repository.folder, "rm", "-rq", "--ignore-unmatch", ".")
    (repository.folder / ".gitattributes").write_text("*.bat text eol=crlf\n")
    for _ in range(10):
        path = repository.folder.joinpath(*chance.choices(NAMES, k=chance.randint(1, 3)))
        if (
            path.is_symlink()
            or path.exists()
            or any(each.is_symlink() or each.is_file() for each in path.parents)
        ):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if chance.random() < 0.2:
            path.symlink_to(chance.choice([*NAMES, ".."]))
        else:
            path.write_text(chance.choice(["", "one\n", "two\nlines\n"]))
            path.chmod(chance.choice([0o644, 0o755]))
    return repository.commit({})


def files(folder):
    return {name: each for name, each in snapshot(folder).items() if not name.startswith(".git/")}


def test_a_switch_leaves_what_git_would(hub, seed):
    chance, repository = random.Random(seed), hub.repository("any")
    commits = [commit_anything(repository, chance) for _ in range(4)]
    for name in ("ours", "gits"):
        git(".", "clone", repository.folder, name)
    for commit in [*commits, *chance.sample(commits, 2)]:
        with opened(Path("ours")) as clone:
            worktree = Worktree(clone)
            assert (worktree.edits(), worktree.obstacles(commit)) == ([], [])
            worktree.switch(clone.head, Head(commit))
        git("gits", "checkout", commit)
        assert files("ours") == files("gits")
        assert is_clean("ours")


@pytest.mark.parametrize("name", ["../outside", ".git/hooks/post-checkout", ".GIT/config"])
def test_no_commit_writes_outside_the_working_tree(hub, name):
    repository = hub.repository("odd")
    repository.commit({"plain": ""})
    entry = git(repository.folder, "hash-object", "-w", "--stdin", stdin=b"bad")
    mode = "100644 blob"
    for part in reversed(name.split("/")):
        entry = git(repository.folder, "mktree", stdin=f"{mode} {entry}\t{part}\n".encode())
        mode = "040000 tree"
    commit = git(repository.folder, "commit-tree", entry, "-m", "Odd")
    with opened(repository.folder) as clone:
        Worktree(clone).switch(clone.head, Head(commit))
    assert not (repository.folder / name).exists()


def test_a_file_of_git_lfs_that_cannot_be_had_stays_a_pointer(hub):
    repository, pointer = (
        hub.repository("large"),
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n",
    )
    first = repository.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    second = repository.commit({"model.bin": pointer})
    git(".", "clone", repository.url, ".")
    hub.login = "nobody:knows"
    with opened(Path()) as clone:
        Worktree(clone).switch(clone.head, Head(first))
        Worktree(clone).switch(clone.head, Head(second))
        assert Worktree(clone).edits() == []
    assert Path("model.bin").read_text() == pointer
