"""Whatever happens, the environment ends exactly as it was or exactly as planned."""

import errno
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import XPUSETUP, snapshot
from support.tools import linux, wait_for
from xpusetup.environment.changes import package_changes
from xpusetup.environment.interpreter import query
from xpusetup.environment.observe import observe
from xpusetup.machine.computer import observe_host
from xpusetup.model.plan import Package, Plan
from xpusetup.transaction import journal, recovery, trash
from xpusetup.transaction import transact as transaction
from xpusetup.transaction.locking import exclusive

pytestmark = linux
resource = pytest.importorskip("resource")


def release(number, count):
    files = {f"app-{number}.data/data/share/app{number}/{n}.txt": f"{number}" for n in range(count)}
    return Wheel(
        "app",
        str(number),
        files={"app/__init__.py": f"v = {number}", f"shared/v{number}.py": "", **files},
    )


@pytest.fixture
def old(index, monkeypatch):
    monkeypatch.setenv("UV_INDEX", index.url("private"))

    def build(count):
        index.publish(
            "private",
            [release(1, count), release(2, count), Wheel("other", files={"shared/o.py": ""})],
        )
        env = Env.empty()
        env.install("app==1", "other")
        return env

    return build


def dying_at(step, action, failure):
    """Run `action` in a forked child, which fails at its n-th change to the disk. True if it did."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    counter = itertools.count()

    def faulty(real):
        def call(*arguments, **options):
            if next(counter) == step:
                failure()
            return real(*arguments, **options)

        return call

    for name in ("rename", "replace", "mkdir", "rmdir", "unlink"):
        setattr(os, name, faulty(getattr(os, name)))
    try:
        action()
    finally:
        os._exit(9 if next(counter) > step else 0)


def killed():
    os._exit(9)


def disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupted():
    raise KeyboardInterrupt


@pytest.mark.parametrize("failure", [killed, disk_full, interrupted])
def test_every_step_can_fail_and_so_can_every_step_of_recovery(old, matrix, failure):
    env = old(2)
    env.install("--prefix", Path("stage").absolute(), "app==2")
    Path("stage/.lock").unlink()
    environment = observe(query(env.python), observe_host(), matrix)
    new, inventory = (Package(name="app", version="2"),), environment.inventory
    plan = Plan(
        install=new, remove=(inventory.by_name["app"],), changes=package_changes(new, (), inventory)
    )
    shutil.copytree(env, "pristine", symlinks=True)

    def change():
        def fill(stage):
            subprocess.run(["cp", "-a", "stage/.", stage], check=True)
            return plan

        transaction.transact(environment, command="add", fill=fill, check=lambda: None)

    def reset():
        subprocess.run("rm -r env && cp -a pristine env", shell=True, check=True)

    def recover():
        recovery.recover(environment.interpreter)

    def undo():
        journal.reopen(env.path, journal.last_done(env.path))

    before = snapshot(env)
    change()
    after, seen = snapshot(env, state=False), set()
    for step in itertools.count():
        for again in itertools.count():
            reset()
            if not dying_at(step, change, failure):
                assert seen == {"before", "after"}
                return
            recovery_died = dying_at(again, recover, killed)
            recover()
            if journal.last_done(env.path):
                assert snapshot(env, state=False) == after
                seen.add("after")
                dying_at(again + 1, undo, killed)
                recover()
            else:
                seen.add("before")
            assert snapshot(env) == before, (step, again)
            if not recovery_died or failure is not killed:
                break


@pytest.mark.parametrize("failure", [killed, disk_full, interrupted])
def test_every_step_can_fail_with_single_files_and_a_backup_for_the_trash(
    old, matrix, monkeypatch, failure
):
    env = old(2)
    env.add("app==2")
    monkeypatch.setattr(trash, "_MANY", 1)
    shutil.rmtree(env.path / "share/app2")
    whole = write(Path("whole").absolute(), {"code": "v = 'whole'", "data": "whole"})
    patches = {
        env.site / "app/__init__.py": whole / "code",
        env.path / "share/app2/0.txt": whole / "data",
    }
    environment = observe(query(env.python), observe_host(), matrix)
    shutil.copytree(env, "pristine", symlinks=True)

    def change():
        plan = Plan(patches=patches)
        transaction.transact(environment, command="repair", fill=lambda _: plan, check=lambda: None)
        trash.empty(env.path)

    with_its_backup, seen = snapshot(env), set()
    before = {
        name: each for name, each in with_its_backup.items() if not name.startswith(".xpusetup/1")
    }
    for step in itertools.count():
        subprocess.run("rm -r env && cp -a pristine env", shell=True, check=True)
        died = dying_at(step, change, failure)
        recovery.recover(environment.interpreter)
        last = journal.last_done(env.path)
        command = journal.read(env.path, last / journal.DONE).command
        seen.add(command)
        if command == "repair":
            assert [path.read_text() for path in patches] == ["v = 'whole'", "whole"]
            journal.reopen(env.path, last)
        trash.empty(env.path)
        assert snapshot(env) == (with_its_backup if command == "add" else before), step
        if not died:
            break
    assert seen == {"add", "repair"}


def test_the_real_process_is_killed_at_seeded_moments(old):
    env = old(1500)
    before = snapshot(env)
    env.add("app==2")
    after = snapshot(env, state=False)
    env.undo()
    chance, caught = random.Random(4), 0
    for attempt in range(12):
        child = subprocess.Popen(
            [*XPUSETUP, "add", "--env", env, "app==2"],
            start_new_session=True,
            stderr=subprocess.DEVNULL,
        )
        # Half of the kills are aimed at the swap itself, which is brief.
        sign = env.path / ".xpusetup" / ("1/pending.json" if attempt % 2 else "1")
        wait_for(lambda: sign.exists() or child.poll() is not None)  # noqa: B023
        time.sleep(chance.uniform(0, 0.05 if attempt % 2 else 0.8))
        if child.poll() is None:
            (os.killpg if attempt % 3 else os.kill)(child.pid, signal.SIGKILL)
        child.wait()
        if journal.unfinished(env.path):
            caught += 1
            assert env.doctor().ids()[0] == "operation-unfinished"
        env.repair()
        if journal.last_done(env.path):
            assert snapshot(env, state=False) == after
            env.undo()
        assert snapshot(env, state=False) == before
    assert caught


def test_a_write_that_fails_changes_nothing(old, index):
    env = old(1)
    index.publish("private", [Wheel("big", files={"big.bin": bytes(3_000_000)})])
    before = snapshot(env)

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    command = [*XPUSETUP, "add", "--env", env, "big", "app==2"]
    assert subprocess.run(command, preexec_fn=small_disk, capture_output=True).returncode == 3
    assert snapshot(env) == before


def test_two_at_once_cannot_interleave(old):
    env = old(1)
    with exclusive(env.path):
        assert "Another xpusetup" in env.add("app==2", status=2).out
    env.add("app==2")


@pytest.mark.parametrize("path", ["../precious.txt", "link/precious.txt", "ABSOLUTE"])
def test_a_journal_cannot_lead_outside_the_environment(path):
    env, precious = Env.empty(), Path("precious.txt").absolute()
    (env.path / "link").symlink_to(Path.cwd())
    steps = [[".xpusetup/1/stage/x", path.replace("ABSOLUTE", str(precious))]]
    pending = {"schema": 1, "command": "add", "outgoing": [], "folders": [], "incoming": steps}
    write(Path(), {"precious.txt": "mine", "env/.xpusetup/1/pending.json": json.dumps(pending)})
    assert "leads outside" in xpusetup("repair", env, "-y", status=2).err
    assert precious.read_text() == "mine"
