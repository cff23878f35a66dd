"""`history`, and `undo` through it."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.comfy import comfy, module, node, start
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project
from support.repositories import git, head, install, release
from support.shell import SMALL, XPUSETUP, killed, snapshot
from support.tools import linux, wait_for
from xpusetup.engine import working
from xpusetup.transaction import history

pytestmark = [linux, pytest.mark.usefixtures("gcc", "own_cache")]


def states(*place):
    return xpusetup("history", *place, "--json").json["history"]


def commands(*place):
    return [each["command"] for each in states(*place)]


def test_undo_steps_back_again_and_again_and_a_jump_is_a_change(env, private):
    private(module("a", "1"), module("b"))
    stages = [env.installed]
    for request in ("a", "b", "a==2"):
        env.add(request)
        stages.append(env.installed)
        private(module("a", "2"))
    assert commands(env) == ["add", "add", "add", "create"]
    assert states(env)[0]["changes"] == [{"name": "a", "from": "1", "to": "2"}]
    for stage in reversed(stages[:-1]):
        env.undo()
        assert env.installed == stage
    assert "no earlier state" in env.undo(status=2).out
    assert [each["number"] for each in states(env) if each["current"]] == [1]
    env.undo("--to", "4")
    assert env.installed == stages[3]
    assert "a==2" in (env.path / ".xpusetup/manifest.json").read_text()
    assert env.undo("--to", "4").changes == {}
    env.undo()
    assert (env.installed, env.doctor().ids()) == (stages[0], [])
    for wrong in ("9", "working", "-1", "٣x"):
        assert "xpusetup history" in env.undo(f"--to={wrong}", status=2).json["error"]["hint"]


def test_what_something_else_has_changed_is_a_state_too(env, private):
    private(module("a", "1"), module("a", "2"))
    env.add("a==2")
    env.install("a==1")
    stored = snapshot(env, history=True)
    assert commands(env) == ["outside", "add", "create"]
    assert snapshot(env, history=True) == stored
    env.add("six")
    assert commands(env) == ["add", "outside", "add", "create"]
    env.undo()
    assert env.undo().changes == {"a": ("1", "2")}


def test_backups_carry_what_no_index_has_past_a_later_install_and_back(env, private):
    for name in ("mine", "later"):
        wheel = module(name)
        Path(wheel.filename).write_bytes(wheel.content)
    env.install("mine", "--no-index", "--find-links", ".")
    xpusetup("remove", "mine", "--env", env)
    env.install("later", "--no-index", "--find-links", ".")
    assert env.undo().changes == {"later": ("1", None)}
    assert env.undo("--to", "4").changes == {"later": (None, "1")}
    env.undo()
    assert env.undo().changes == {"mine": (None, "1")}


def test_an_older_state_comes_from_the_cache_or_its_origin_and_else_is_refused(env, index):
    index.publish("private", [module("own", "1")])
    Path("r.txt").write_text(f"--extra-index-url {index.url('private')}\nown\n")
    project("mine", folder="mine")
    env.add("-r", "r.txt", "-e", "mine")
    Path("r.txt").unlink()
    then = env.installed
    xpusetup("remove", "own", "mine", "--env", env)
    env.add("six")
    for variables in ({"UV_OFFLINE": 1}, {"UV_NO_CACHE": 1}):
        env.undo("--to", "2", env=variables)
        assert env.installed == then
        env.undo()
    index.wheels["private"].clear()
    before = snapshot(env, history=True)
    refused = env.undo("--to", "2", status=2, env={"UV_NO_CACHE": 1})
    assert "State 2 cannot be had" in refused.json["error"]["message"]
    assert snapshot(env, history=True) == before


def test_a_package_of_unknown_origin_is_not_restored_from_a_namesake(env, private):
    ours = module("own", code="secret = 1")
    Path("wheels").mkdir()
    Path("wheels", ours.filename).write_bytes(ours.content)
    env.install("own", "--no-index", "--find-links", "wheels")
    private(module("own", code="stranger = 1"))
    xpusetup("remove", "own", "--env", env)
    env.undo("--discard")
    assert "has other files" in env.undo(status=2).json["error"]["message"]
    assert "own" not in env.installed


def test_the_state_in_which_it_started_is_found_after_a_managers_week(hub, private):
    private(module("words", "1"), module("words", "2"))
    app, pack, gone = hub.comfy("words==1"), hub.node("Pack"), hub.node("Gone")
    env = install(app, "--no-verify")
    env.add("--node", pack.url, "--node", gone.url, "--no-verify")
    node("Off")
    xpusetup("run")
    then = head(), head("custom_nodes/Pack"), env.installed
    app.commit(release("words==2", "1 / 0"))
    pack.commit({"__init__.py": "1 / 0"})
    for folder in (".", "custom_nodes/Pack"):
        git(folder, "pull")
    env.install("words==2")
    shutil.rmtree("custom_nodes/Gone")
    Path("custom_nodes/Off").rename("custom_nodes/Off.disabled")
    node("New")
    xpusetup("run", status=1)
    assert [each["working"] for each in states()] == [False, True, False, False]

    Path("custom_nodes/Pack/__init__.py").write_text("# mine")
    assert "has edits in __init__.py" in env.undo("--to", "working", status=2).out
    git("custom_nodes/Pack", "stash")
    env.undo("--to", "working")
    assert (head(), head("custom_nodes/Pack"), env.installed) == then
    assert start(env) == (0, {"Gone": True, "Off": True, "Pack": True})
    env.undo()
    assert Path("custom_nodes/New").exists()


@pytest.mark.parametrize("says_so", [True, False])
def test_a_start_is_marked_while_it_runs(monkeypatch, says_so):
    comfy()
    Env.empty(path=".venv")
    said = "print('To see the GUI go to: there', file=sys.stderr, flush=True)" if says_so else ""
    Path("main.py").write_text(
        f"import sys, time\n{said}\ntime.sleep({600 if says_so else 2.5})\nsys.exit(1)"
    )
    if says_so:
        with subprocess.Popen([*XPUSETUP, "run"]) as running:
            try:
                wait_for(lambda: states()[0]["working"])
            finally:
                running.send_signal(signal.SIGKILL)
    else:
        monkeypatch.setattr(working, "LONG_ENOUGH", 1)
        xpusetup("run", status=1)
    assert states()[0]["working"]


def test_the_history_is_bounded_and_keeps_the_working_state(hub, monkeypatch):
    monkeypatch.setattr(history, "MOST_STATES", 2)
    comfy()
    env = Env.create(*SMALL, "--no-verify", path=".venv")
    xpusetup("run")
    env.add("--node", hub.node("Plain").url, "--node", hub.node("Used").url, "--no-verify")
    write(Path("custom_nodes/Used"), {"settings.json": "{}"})
    xpusetup("remove", "--node", "Plain", "--node", "Used", "--no-verify")
    assert len(list(Path(".xpusetup/add-ons").glob("*/*"))) == 2
    env.add("six", "--no-verify")
    assert [each["number"] for each in states()] == [4, 3, 1]
    assert [each.name for each in Path(".xpusetup/add-ons").glob("*/*")] == ["Used"]


def test_a_kill_after_the_change_still_records_it_and_a_damaged_history_stops_none(env):
    killed("os.rename", "/history.json", 1, "add", "six", "--env", env)
    xpusetup("run", "--env", env, "--", "python", "-c", "")
    assert commands(env) == ["add", "create"]
    (env.path / ".xpusetup/history.json").write_text("{")
    assert "is not recorded" in xpusetup("remove", "six", "--env", env).err
    assert "Delete it" in xpusetup("history", env, status=2).err
    (env.path / ".xpusetup/history.json").unlink()
    env.undo()
    assert "six" in env.installed
