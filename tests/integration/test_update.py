"""`update`: one change that loses nothing of the user's, and goes back if less loads."""

import shutil
from pathlib import Path

import pytest

from support.comfy import add_ons, module, node, start
from support.in_process import xpusetup
from support.machines import write
from support.repositories import git, head, install, is_clean, release
from support.shell import killed, snapshot
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc", "own_cache")]
LEFT = "checkout-left"


def update(*options, **settings):
    return xpusetup("update", "--yes", "--json", *options, **settings)


def files():
    """Of the application and its environment, less git's and our own records."""
    ours = {".git", ".xpusetup", "__pycache__"}
    return {name: each for name, each in snapshot(".").items() if ours.isdisjoint(Path(name).parts)}


@pytest.fixture
def week(hub, private):
    """An installation with one add-on, a week after which everything has a newer version."""
    private(module("words", "1", requires=["part"]), module("part", "1"), module("tool", "1"))
    hub.app, hub.pack = hub.comfy("words"), hub.node("Pack", "import tool", "tool")
    hub.app.commit({"old/gone.py": "", "becomes-a-folder": ""}, "v0.1.1")
    hub.env = install(hub.app, "--no-verify")
    hub.env.add("--node", hub.pack.url, "--no-verify")
    private(module("words", "2", requires=["part"]), module("part", "2"), module("tool", "2"))
    private(module("front"), module("further"))
    gone = {
        "old/gone.py": None,
        "becomes-a-folder": None,
        "becomes-a-folder/a": "",
        "models/new/here": "",
    }
    hub.app.commit({**release("words\nfront", "import front"), **gone}, "v0.2.0")
    hub.app.commit({"unreleased": ""})
    hub.pack.commit({"__init__.py": "import tool, further", "requirements.txt": "tool\nfurther"})
    return hub


def test_everything_moves_in_one_change_and_back(week):
    write(Path(), {"models/checkpoints/mine.bin": "weights", "output/1.png": "image"})
    before = files()
    listed = xpusetup("update", "--check", "--json").changes
    assert "Add `--yes`" in xpusetup("update", status=2).err
    assert files() == before
    updated = update()
    assert updated.changes == listed
    assert listed.keys() == {"ComfyUI", "Pack", "words", "part", "tool", "front", "further"}
    assert listed["ComfyUI"] == ("v0.1.1", "v0.2.0")
    assert add_ons(updated) == start(week.env)[1] == {"Pack": True}
    assert (is_clean(), is_clean("custom_nodes/Pack"), Path("old").exists()) == (True, True, False)
    assert "There is nothing newer" in xpusetup("update").out

    shutil.rmtree(week.folder)
    xpusetup("undo", "--yes", env={"UV_OFFLINE": 1, "UV_NO_CACHE": 1})
    assert (files(), is_clean()) == (before, True)


@pytest.mark.parametrize("fault", ["ComfyUI", "Pack", "part"])
def test_a_worse_result_goes_back_and_the_part_at_fault_is_named(week, private, fault):
    node("bystander", "import part, os; assert part.version < '3' and not os.path.exists('bad')")
    if fault == "ComfyUI":
        week.app.commit({"bad": ""}, "v0.2.1")
    elif fault == "Pack":
        week.pack.commit({"__init__.py": "1 / 0"})
    else:
        private(module("part", "3"))
    before = files()
    error = update(status=1).json["error"]
    assert f"The part at fault: {fault} " in error["message"]
    assert files() == before
    assert f"--except {fault}`" in error["hint"]
    rest = update("--except", fault)
    assert fault not in rest.changes
    assert "words" in rest.changes
    assert all(start(week.env)[1].values())


@pytest.mark.parametrize("how", ["edit", "staged", "commit", "in the way", "merge"])
def test_a_checkout_with_something_of_the_users_is_left_and_named(week, how):
    name = "models/new/here" if how == "in the way" else "comfy/model_management.py"
    write(Path(), {".git/MERGE_HEAD": head()} if how == "merge" else {name: "# mine"})
    if how in ("staged", "commit"):
        git(".", "add", name)
    if how == "commit":
        git(".", "commit", "-m", "Mine")
        week.app.commit({}, "v0.3.0")
    before = head()
    updated = update()
    assert updated.finding(LEFT)["summary"] == "Left ComfyUI as it is"
    assert (head(), "Pack" in updated.changes) == (before, True)
    assert how == "merge" or Path(name).read_text() == "# mine"


def test_windows_line_ends_and_a_linked_models_folder_are_no_edits(week, tmp_path):
    Path("main.py").write_bytes(Path("main.py").read_bytes().replace(b"\n", b"\r\n"))
    Path("models").rename(tmp_path / "shared")
    Path("models").symlink_to(tmp_path / "shared")
    before = snapshot(tmp_path / "shared")
    assert update().changes["ComfyUI"] == ("v0.1.1", "v0.2.0")
    assert (Path("models").is_symlink(), snapshot(tmp_path / "shared")) == (True, before)


def test_a_repository_that_is_gone_costs_no_other_and_a_shallow_clone_moves(week):
    shallow = week.node("Shallow")
    shallow.commit({"a": ""})
    git("custom_nodes", "clone", "--depth=1", shallow.url)
    tip = shallow.commit({"b": ""})
    node("unzipped")
    shutil.rmtree(week.pack.folder)
    updated = update()
    said = str([each for each in updated.json["findings"] if each["id"] == LEFT])
    assert "Left the add-on Pack" in said
    assert "unzipped" in said
    assert (head("custom_nodes/Shallow"), is_clean("custom_nodes/Shallow")) == (tip, True)


def test_a_clone_that_is_ahead_of_the_release_stays_and_a_release_off_the_branch_is_taken(week):
    git(".", "pull", "--ff-only")
    assert "ComfyUI" not in update().changes
    git(week.app.folder, "switch", "-c", "patches")
    patch = week.app.commit({"patch": ""}, "v0.2.1")
    git(week.app.folder, "switch", "master")
    update()
    assert (head(), git(".", "branch", "--show-current")) == (patch, "")
    later = week.app.commit({}, "v0.3.0")
    update()
    assert (head(), git(".", "branch", "--show-current"), is_clean()) == (later, "master", True)


def test_a_branch_that_its_makers_rewrite_or_rename_is_followed(week):
    update("--no-verify")
    git(week.pack.folder, "commit", "--amend", "-m", "Other words")
    assert "Pack" in xpusetup("update", "--check", "--json").changes
    update("--no-verify")
    assert head("custom_nodes/Pack") == head(week.pack.folder)
    git(week.pack.folder, "branch", "-m", "master", "trunk")
    for _ in range(2):
        tip = week.pack.commit({})
        update("--no-verify")
        assert head("custom_nodes/Pack") == tip
    git("custom_nodes/Pack", "switch", "-c", "mine")
    said = xpusetup("update").out
    assert "on the branch mine" in said
    assert "nothing newer" not in said


def test_a_release_whose_requirements_cannot_be_met_is_refused(week):
    week.app.commit(release("words>=9"), "v0.3.0")
    before = files()
    refused = update(status=2)
    assert "--except ComfyUI" in refused.json["error"]["hint"]
    assert files() == before


def test_a_plain_environment_updates_what_was_asked_for(env, private):
    private(*(module(name, "1") for name in ("free", "held", "by-pip")))
    env.add("free", "held<2")
    env.install("by-pip")
    private(*(module(name, each) for name in ("free", "held", "by-pip") for each in ("1.5", "2")))
    assert "`xpusetup update env --torch`" in xpusetup("update", env, "--check").out
    assert update(env).changes == {"free": ("1", "2"), "held": ("1", "1.5")}


def test_the_stack_moves_only_when_asked_and_a_later_add_keeps_the_way_back(env, matrix):
    before = env.installed
    assert update(env).changes == {}
    moved = update(env, "--torch", "--gpu", "a770")
    assert moved.changes["torch"] == ("2.7.1+xpu", matrix.latest("torch"))
    env.add("six")
    env.undo()
    env.undo()
    assert (env.installed, env.doctor().ids()) == (before, [])


KILLS = [
    ("os.rename", "xpusetup-file", 1),
    ("os.rename", "xpusetup-file", 3),
    ("os.rename", "xpusetup-index", 2),
    ("os.rename", "xpusetup-index", 4),
    ("os.rename", "site-packages", 2),
    ("os.rename", "pending.json", 2),
]


@pytest.mark.parametrize("moment", KILLS, ids=str)
def test_a_killed_update_is_taken_back_with_its_checkouts(week, moment):
    before = files()
    killed(*moment, "update", "--yes", "--no-verify")
    assert "cut off" in xpusetup("undo", "--yes").out
    assert (files(), is_clean(), is_clean("custom_nodes/Pack")) == (before, True, True)
    assert "ComfyUI" in update("--no-verify").changes


def test_a_kill_in_the_recovery_or_an_edit_before_it_loses_nothing(week):
    before = files()
    killed("os.rename", "site-packages", 2, "update", "--yes", "--no-verify")
    killed("os.rename", "xpusetup-file", 2, "run")
    Path("requirements.txt").write_text("torch\nwords  # mine\n")
    xpusetup("run")
    assert {name for name, each in files().items() if each != before.get(name)} == {
        "requirements.txt"
    }
    assert git(".", "status", "--porcelain") == "M requirements.txt"


@pytest.mark.parametrize("moment", [*KILLS[::2], ("os.rename", "custom_nodes", 1)], ids=str)
def test_a_killed_jump_is_taken_back_and_can_be_made_again(week, moment):
    update("--no-verify")
    week.env.add("six", "--no-verify")
    before = files()
    killed(*moment, "undo", "--to", "1", "--yes")
    xpusetup("run")
    assert (files(), is_clean()) == (before, True)
    xpusetup("undo", "--to", "1", "--yes")
    assert (start(week.env), git(".", "describe"), is_clean()) == ((0, {}), "v0.1.1", True)
