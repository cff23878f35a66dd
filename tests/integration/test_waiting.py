"""What a user is told while they wait, and what they need not wait for."""

import dataclasses
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from standin import Wheel, catalog
from support.in_process import Env, xpusetup
from support.shell import SMALL, TINY, snapshot
from support.tools import wait_for
from xpusetup.cli import console
from xpusetup.transaction import trash
from xpusetup.uv.index import forecast


@pytest.fixture
def large(index, small_runtime, monkeypatch):
    """A torch of 2 MB, which passes for a large one, and an empty cache."""
    monkeypatch.setattr(forecast, "_LARGE", 1_000_000)
    monkeypatch.setenv("UV_CACHE_DIR", str(Path("uv-cache").absolute()))
    for wheel in catalog.xpu_release(TINY):
        if wheel.name == "torch":
            files = {**wheel.files(), "torch/ballast": bytes(2_000_000)}
            index.publish("pytorch", [dataclasses.replace(wheel, files=files)])


def test_a_large_download_is_announced_unless_the_cache_has_it(large):
    said = xpusetup("create", "env", *SMALL).err
    assert (
        said.index("The download is about 2.")
        < said.index("has room")
        < said.index("Downloaded 2.")
    )
    assert "download is" not in xpusetup("create", "second", *SMALL).err


def test_uvs_own_lines_need_verbose(env, private):
    private(Wheel("old", requires=["numpy<2"]))
    assert "six==" not in env.xpusetup("add", "six", "--env", env).err
    assert " + psutil==" in env.xpusetup("add", "psutil", "--env", env, "-v").err
    clash = ["add", "old", "numpy>=2", "--env", env]
    said = xpusetup(*clash, status=2).err
    assert "old needs numpy<2\n  This asks for old and numpy>=2" in said
    assert "we can conclude" not in said
    assert "we can conclude" in xpusetup(*clash, "-v", status=2).err


def test_a_disk_without_room_is_named(large, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5_000_000))
    assert "has no room for it: only 5.0 MB is free" in xpusetup("create", "env", *SMALL).err


def test_repair_says_it_once_and_before_it_asks(large, index):
    env = Env.create()
    env.install("--reinstall", "torch==2.7.1", index=index.url("cpu"))
    shutil.rmtree("uv-cache")
    assert "The download is about 2." in xpusetup("repair", env, status=2).err
    assert env.repair().err.count("The download is about") == 1


@pytest.mark.parametrize("command", [["sync"], ["bundle", "wheels"]])
def test_so_do_the_commands_that_take_a_lock(large, command):
    xpusetup("lock", *SMALL)
    assert "The download is about" in xpusetup(*command).err


def test_a_step_is_named_only_once_it_is_slow_and_then_again(monkeypatch):
    said = []
    beat = console.Heartbeat(said.append)
    monkeypatch.setattr(console, "_FIRST", 600)
    with beat.during("Quick"):
        time.sleep(0.01)
    monkeypatch.setattr(console, "_FIRST", 0)
    monkeypatch.setattr(console, "_AGAIN", 0.5)
    with beat.during("Slow"), beat.during("Within it"):
        wait_for(lambda: len(said) > 1)
    assert said[:2] == ["Slow", "Slow, for over 0.5 seconds now"]


@pytest.fixture
def with_a_large_backup(private):
    files = {f"app/{number // 100}/{number}.py": "" for number in range(2500)}
    private(Wheel("app", "1", files=files), Wheel("app", "2"), Wheel("other"))
    env = Env.empty()
    env.install("app==1")
    env.add("app==2")
    return env


def in_trash(env):
    return list(env.path.glob(".xpusetup/trash-*"))


def test_the_old_backup_is_deleted_after_the_command(with_a_large_backup):
    env = with_a_large_backup
    before = snapshot(env, state=False)
    env.add("other")
    env.undo()
    wait_for(lambda: not in_trash(env))
    assert snapshot(env, state=False) == before
    assert "has no backup" in env.undo("--discard", status=2).out


@pytest.mark.parametrize("command", [["repair"], ["undo"], ["undo", "--discard"]])
def test_a_deletion_that_was_killed_is_no_backup_and_is_taken_up_again(
    with_a_large_backup, monkeypatch, command
):
    env = with_a_large_backup
    with monkeypatch.context() as killed:
        killed.setattr(trash, "empty_later", lambda _: None)
        env.add("other")
    (left,) = in_trash(env)
    assert len(list(left.rglob("*.py"))) == 2500
    assert env.doctor().ids("error") == []
    xpusetup(*command, env, "--yes")
    if "--discard" not in command:
        wait_for(lambda: not in_trash(env))
    assert not in_trash(env)
    assert env.installed == {"app": "2", **({} if command == ["undo"] else {"other": "1.0"})}


def test_on_windows_a_tree_is_deleted_beside_another_deletion_of_it(monkeypatch):
    """As when `undo --discard` follows a change whose trash is still being emptied."""
    tree = Path("tree").absolute()
    (tree / "package/read-only").mkdir(parents=True)
    leaving_everything = SimpleNamespace(rmtree=lambda *_, **__: None)
    monkeypatch.setattr(trash, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(trash, "shutil", leaving_everything)
    with monkeypatch.context() as overtaken:
        overtaken.setattr(Path, "chmod", lambda *_: shutil.rmtree(tree))
        trash.remove_tree(tree)
    assert not tree.exists()


def test_the_trash_leads_to_nothing_outside():
    env, precious = Env.empty(), Path("precious/file").absolute()
    precious.parent.mkdir()
    precious.touch()
    (env.path / ".xpusetup").mkdir()
    (env.path / ".xpusetup/trash-1").symlink_to(precious.parent)
    trash.empty(env.path)
    assert precious.exists()


def test_a_single_file_can_be_a_large_download_too(large):
    env = Env.create()
    (env.site / "torch/ballast").unlink()
    shutil.rmtree("uv-cache")
    repaired = xpusetup("repair", env, "--yes")
    assert "Fetch only the damaged files of torch" in repaired.out
    assert "The download is about 2.0 MB" in repaired.err
