"""What was asked of an environment holds for the commands after it."""

import json
import shutil
from pathlib import Path

import pytest

from standin import Wheel, catalog
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project, saved, sdist
from support.shell import SMALL, TINY, killed, snapshot
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("libraries")]
MANIFEST = ".xpusetup/manifest.json"


@pytest.fixture
def libraries(private):
    private(
        *(Wheel("array", number) for number in ("1.25", "1.26", "2.1")),
        Wheel("vision", "4.10", ["array"]),
        Wheel("vision", "4.12", ["array>=2"]),
        Wheel("modern", "1", ["array>=2"]),
    )


def add_file(env, name, text, *options, **settings):
    write(Path(), {name: text})
    return env.add("-r", name, *options, **settings)


def test_a_requirement_holds_and_its_cost_is_told_with_the_way_out(env):
    env.add("array<2")
    added = env.add("vision")
    assert (added.changes, added.ids()) == ({"vision": (None, "4.10")}, ["package-held-back"])
    found = added.finding("package-held-back")
    assert found["evidence"][-1] == "The environment keeps to `array<2` (the command line)"
    assert found["fix"].endswith("xpusetup add 'vision>=4.12' 'array>=2.1' --env env")
    lifted = env.add("vision>=4.12", "array>=2.1")
    assert lifted.changes == {"vision": ("4.10", "4.12"), "array": ("1.26", "2.1")}


def test_a_conflict_names_the_earlier_request_and_changes_nothing(env):
    add_file(env, "old.txt", "six\narray<2\n")
    before = snapshot(env)
    assert "`array<2` (old.txt line 2)" in env.add("modern", status=2).json["error"]["hint"]
    assert snapshot(env) == before
    assert env.add("modern", "array").changes["array"] == ("1.26", "2.1")


def test_a_constraint_of_create_holds_for_a_package_that_comes_later():
    write(Path(), {"requirements.txt": "-c limits.txt\n", "limits.txt": "array<2\n"})
    env = Env.create(*SMALL, "-r", "requirements.txt")
    Path("requirements.txt").unlink()
    added = env.add("array")
    assert (added.changes, added.ids()) == ({"array": (None, "1.26")}, [])
    assert env.add("-U", "array").ids("note") == ["package-held-back"]
    assert env.add("array>=2").changes == {"array": ("1.26", "2.1")}


def test_a_later_request_replaces_the_earlier_one(env):
    env.add("array==1.25")
    assert env.add("-U", "array").changes == {"array": ("1.25", "2.1")}
    assert env.add("array<2").changes == {"array": ("2.1", "1.26")}
    stored = json.loads((env.path / MANIFEST).read_text())
    assert [each["text"] for each in stored["requirements"]] == ["array<2"]


def test_a_file_lifts_only_its_own_lines_and_those_that_it_contradicts(env):
    add_file(env, "one.txt", "array<2\n")
    assert add_file(env, "two.txt", "array\nvision\n").changes == {"vision": (None, "4.10")}
    add_file(env, "one.txt", "array\n")
    assert env.add("-U", "vision").changes["array"] == ("1.26", "2.1")
    add_file(env, "one.txt", "array<2\nvision<4.12\n")
    assert add_file(env, "two.txt", "array>=2\n").changes == {"array": ("1.26", "2.1")}


@pytest.mark.parametrize(
    "source", [lambda: saved(Wheel("array", "3")), lambda: project("array", "3")]
)
def test_a_path_replaces_the_earlier_request_too(env, source):
    env.add("array<2")
    assert env.add(source()).changes == {"array": ("1.26", "3")}


def test_a_line_for_another_machine_lifts_nothing(env):
    env.add("array<2")
    add_file(env, "r.txt", "array>=2; sys_platform == 'darwin'\n")
    env.add("array; python_version < '3'")
    assert env.add("vision").changes == {"vision": (None, "4.10")}


def test_ones_own_project_is_not_swapped_for_an_indexs_release(env):
    env.add("-e", project("array", "1.0"))
    assert "array==1.0" in env.add("modern", status=2).json["error"]["hint"]


def test_what_an_extra_needs_holds(env, private):
    private(Wheel("tool", requires=['array<2; extra == "fast"']))
    env.add("tool[fast]")
    assert env.add("vision").changes == {"vision": (None, "4.10")}
    assert "`array<2` (for tool[fast], the command line)" in env.add("modern", status=2).out


def test_a_request_that_installs_nothing_is_remembered_and_costs_no_backup(env):
    env.install("array==1.26")
    env.add("six")
    assert env.add("array<2").changes == {}
    assert env.add("vision", "--dry-run").changes == {"vision": (None, "4.10")}
    undone = env.undo()
    assert undone.changes == {"six": ("1.17.0", None)}
    assert undone.json["steps"][-1].startswith("Forget what was asked for after it")


def test_undo_a_dry_run_and_a_kill_leave_it_as_it_was(env):
    before = (env.path / MANIFEST).read_bytes()
    env.add("array<2", "--dry-run")
    env.add("array<2")
    env.undo()
    assert (env.path / MANIFEST).read_bytes() == before
    killed("os.rename", "pending.json", 2, "add", "array<2", "--env", env)
    assert (env.path / MANIFEST).read_bytes() != before
    env.undo()
    assert (env.path / MANIFEST).read_bytes() == before


def test_remove_forgets_and_what_was_done_by_other_means_stays(env):
    env.add("array<2", "six")
    env.install("array==2.1")
    env.uninstall("six")
    assert env.add("vision").changes == {"vision": (None, "4.12")}
    xpusetup("remove", "vision", "array", "--env", env)
    assert env.add("modern").changes["array"] == (None, "2.1")


def test_a_locks_requirements_hold_after_sync():
    xpusetup("lock", *SMALL, "--with", "array<2")
    xpusetup("sync", "env")
    assert Env("env").add("vision").changes == {"vision": (None, "4.10")}


def test_an_add_ons_limit_holds_in_an_environment_of_pips_and_leaves_with_it():
    node = "custom_nodes/old/requirements.txt"
    write(Path(), {"requirements.txt": "", node: "array<2\n"})
    env = Env.empty(path=".venv")
    env.install("array==1.26")
    assert env.add("vision", "--app", "comfyui").changes == {"vision": (None, "4.10")}
    assert env.add("-U", "array", "--app", "comfyui").changes == {}
    overruled = env.add("array>=2", "--app", "comfyui", "--dry-run").finding("package-broken")
    assert overruled["evidence"] == [f"`array<2` ({node} line 1)"]
    shutil.rmtree("custom_nodes/old")
    assert env.add("-U", "vision", "--app", "comfyui").changes["array"] == ("1.26", "2.1")


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize(("asked", "taken"), [("array<2", "1.26"), ("array==1.25", "2.1")])
def test_a_repair_keeps_to_it_or_says_that_it_cannot(index, asked, taken):
    index.publish("pytorch", catalog.xpu_release({**TINY, "requires": ["array>=1.26"]}))
    (env := Env.empty()).install("array==1.25")
    env.add(asked)
    env.install("torch==2.7.1", index=index.url("cpu"))
    repaired = env.repair("--gpu", "a770")
    assert repaired.changes["array"] == ("1.25", taken)
    assert ("requirement-left-out" in repaired.ids()) == (taken == "2.1")


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"\0" * 50, "is damaged"), (b'{"schema": 1}', "is damaged"), (b'{"schema": 2}', "a newer")],
)
def test_one_that_cannot_be_read_is_named(env, content, said):
    (env.path / MANIFEST).write_bytes(content)
    assert said in env.add("six", status=2).json["error"]["message"]
    assert env.doctor().ids() == []


def test_an_edited_one_may_have_a_byte_order_mark_and_no_bad_url(env):
    env.add("array<2")
    text = (env.path / MANIFEST).read_text()
    (env.path / MANIFEST).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert env.add("vision").changes == {"vision": (None, "4.10")}
    (env.path / MANIFEST).write_text(text.replace("://", "://["))
    assert "is damaged" in env.add("six", status=2).json["error"]["message"]


@pytest.mark.parametrize("requirement", ["six", "array"])
def test_a_plain_add_takes_at_most_two_resolutions(env, requirement):
    env.add("vision<4.11", "array<2")
    assert env.add(requirement, "--verbose").err.count("uv pip compile") <= 2


def test_a_repair_builds_with_the_settings_that_were_asked_for(env, private):
    private(sdist("theirs"))
    add_file(env, "r.txt", "theirs --config-settings=mode=fast\n")
    Path("r.txt").unlink()
    (next(env.site.glob("theirs-*.dist-info")) / "METADATA").unlink()
    (env.site / "settings.json").unlink()
    assert env.repair().changes.keys() == {"theirs"}
    assert json.loads((env.site / "settings.json").read_text()) == {"mode": "fast"}


def test_a_projects_override_holds_until_its_package_is_named(env):
    settings = '[tool.uv]\noverride-dependencies = ["array==1.25"]\n'
    add_file(
        env, "app/pyproject.toml", f'[project]\nname = "app"\ndependencies = ["array"]\n{settings}'
    )
    assert env.add("modern").changes == {"modern": (None, "1")}
    assert env.add("array>=2").changes == {"array": ("1.25", "2.1")}
