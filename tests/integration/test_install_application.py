"""`install`: from an empty folder to an ordinary clone that has been seen to load."""

import os
import shutil
from pathlib import Path

import pytest

from support.applications import LAYOUTS, application
from support.comfy import module, node, start
from support.in_process import Env, xpusetup
from support.machines import write
from support.repositories import git, head, install, is_clean, release
from support.shell import SMALL, killed, run
from support.tools import linux
from xpusetup.git.remote import Remotes

pytestmark = [linux, pytest.mark.usefixtures("gcc", "own_cache")]


def test_it_takes_the_newest_release_with_no_git_and_git_can_go_on_from_there(hub, tmp_path):
    comfy = hub.comfy()
    comfy.commit({"stray": ""}, "v0.1.1113")
    comfy.commit({"run.sh": "#!/bin/sh\n", "é f.txt": "x"}, "v0.9.0")
    (comfy.folder / "run.sh").chmod(0o755)
    (comfy.folder / "link").symlink_to("main.py")
    newest = comfy.commit(release("six"), "v0.10.0")
    comfy.commit({}, "v0.11.0-rc1")
    tip = comfy.commit({"unreleased": ""})
    (tmp_path / "bin").mkdir()
    done = xpusetup(
        "install", "comfyui", "--from", comfy.url, *SMALL, env={"PATH": tmp_path / "bin"}
    )
    assert "It is at v0.10.0" in done.err
    assert "To start ComfyUI:\n  xpusetup run\n" in done.out
    assert (head(), is_clean(), start(Env(".venv"))) == (newest, True, (0, {}))
    assert os.access("run.sh", os.X_OK)
    assert "six" in Env(".venv").installed
    git(".", "pull", "--ff-only")
    assert (head(), git(".", "branch", "--show-current")) == (tip, "master")


def test_beside_other_files_it_gets_a_folder_and_a_second_time_is_refused(hub):
    comfy = hub.comfy()
    Path("letter.txt").write_text("Dear")
    install(comfy)
    assert sorted(each.name for each in Path().iterdir()) == ["ComfyUI", "letter.txt"]
    assert "xpusetup update ComfyUI" in xpusetup("install", "comfyui", status=2).err
    assert "not an empty folder" in xpusetup("install", "comfyui", ".", status=2).err


@pytest.mark.parametrize("ref", ["v0.1.0", "side"])
def test_a_tag_or_a_branch_can_be_named(hub, ref):
    comfy = hub.comfy()
    git(comfy.folder, "switch", "-c", "side")
    comfy.commit({"side": ""})
    git(comfy.folder, "switch", "master")
    comfy.commit({}, "v0.2.0")
    install(comfy, "--ref", ref, "--no-verify")
    assert head() == git(comfy.folder, "rev-parse", f"{ref}^{{commit}}")


def test_one_that_comes_as_a_package_needs_no_repository(private):
    private(module("invokeai", "6.14"))
    assert "--app invokeai" in xpusetup("install", "InvokeAI", *SMALL).out
    assert [each.name for each in Path().iterdir()] == [".venv"]
    private(module("invokeai", "6.15"))
    assert xpusetup("update", "--yes", "--json").changes == {"invokeai": ("6.14", "6.15")}


def test_submodules_come_too(hub):
    inner, kohya = hub.repository("sd-scripts"), hub.repository("kohya")
    pinned = inner.commit({"setup.py": ""})
    git(kohya.folder, "submodule", "add", "../sd-scripts")
    files = {**LAYOUTS["kohya-ss"], "requirements.txt": "six\n", ".gitignore": "venv\n"}
    kohya.commit(files, "v26.0.0")
    inner.commit({"later": ""})
    xpusetup("install", "kohya_ss", "--from", kohya.url, *SMALL, "--no-verify")
    assert git(".", "submodule", "status").split()[:2] == [pinned, "sd-scripts"]
    assert is_clean()

    git(kohya.folder, "submodule", "update", "--remote")
    git(kohya.folder, "submodule", "add", hub.node("further").url)
    kohya.commit({}, "v26.1.0")
    xpusetup("update", "--yes", "--no-verify")
    assert Path("sd-scripts/later").exists()
    assert Path("further/__init__.py").exists()
    assert is_clean()
    xpusetup("undo", "--yes")
    assert (head("sd-scripts"), Path("further").exists(), is_clean()) == (pinned, False, True)


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["numpy"], 2, "xpusetup add numpy"),
        (["comfy"], 2, "Did you mean `comfyui`?"),
        (["comfyui", "--from", "{url}-gone"], 2, "is not a git repository"),
        (["comfyui", "--from", "{url}", "--ref", "v9"], 2, "Its newest release is v0.1.0"),
        (["sdnext", "new", "--from", "{url}"], 2, "it has no launch.py"),
        (["comfyui", "--from", "{url}", "--gpu", "voodoo"], 2, "voodoo"),
        (["comfyui", "--from", "{url}", "--dry-run"], 0, "Fetch v0.1.0 from"),
    ],
)
def test_what_is_refused_or_only_shown_leaves_nothing(hub, options, status, said):
    url = hub.comfy().url
    done = xpusetup("install", *(each.format(url=url) for each in options), *SMALL, status=status)
    assert said in done.text
    assert not any(Path().iterdir())


def test_a_file_that_the_user_saves_there_during_a_failing_install_stays(hub, monkeypatch):
    fetch = Remotes.fetch
    monkeypatch.setattr(Remotes, "fetch", lambda *a: Path("mine.png").touch() or fetch(*a))
    xpusetup("install", "sdnext", "--from", hub.comfy().url, *SMALL, status=2)
    assert list(Path().iterdir()) == [Path("mine.png")]


def test_a_redirect_is_followed_and_a_password_is_neither_shown_nor_stored(hub):
    comfy, hub.login = hub.comfy(), "me:hunter2"
    assert (
        "wants a login" in xpusetup("install", "comfyui", "--from", comfy.url, *SMALL, status=2).err
    )
    url = comfy.url.replace("://", "://me:hunter2@").replace("/ComfyUI", "/moved/ComfyUI")
    done = xpusetup("install", "comfyui", "--from", url, *SMALL, "--no-verify")
    stored = [Path(".git/config"), *Path(".venv/.xpusetup").glob("*.json")]
    assert "hunter2" not in done.text + "".join(each.read_text() for each in stored)


@pytest.mark.parametrize(
    ("event", "text", "count", "fetches"),
    [
        ("os.rename", ".git", 2, 1),
        ("os.rename", "xpusetup-file", 3, 1),
        ("os.remove", "fetching", 1, 1),
        ("os.remove", "/creating", 1, 1),
        ("os.remove", "/completing", 1, 1),
    ],
)
def test_after_a_kill_the_same_command_goes_on(hub, event, text, count, fetches):
    comfy = hub.comfy("six")
    command = ["install", "comfyui", "--from", comfy.url, *SMALL]
    killed(event, text, count, *command)
    xpusetup(*command)
    assert (is_clean(), start(Env(".venv")), hub.fetches) == (True, (0, {}), fetches)


def test_a_create_that_was_killed_among_the_add_ons_goes_on(hub, private):
    private(module("good"))
    git(".", "clone", hub.comfy().url, ".")
    node("a", "import good", "good")
    killed("os.rename", "good", 1, "create", *SMALL)
    assert "Going on where" in xpusetup("create", *SMALL).err
    assert start(Env(".venv")) == (0, {"a": True})
    assert "already an environment" in xpusetup("create", *SMALL, status=2).err


@pytest.mark.parametrize("then", [["create"], ["run"], ["add", "six"]])
def test_a_create_that_was_cut_off_in_its_last_step_is_ended_by_any_use(hub, then):
    git(".", "clone", hub.comfy().url, ".")
    killed("os.remove", "/completing", 1, "create", *SMALL)
    xpusetup(*then)
    assert "already an environment" in xpusetup("create", *SMALL, status=2).err


@pytest.mark.parametrize(
    ("place", "marks"),
    [
        ("ComfyUI", {"standalone-env/pyvenv.cfg": ""}),
        ("Packages/ComfyUI", {"StabilityMatrix.db": ""}),
        ("dlbackend/ComfyUI", {}),
    ],
)
def test_it_is_found_from_the_top_of_a_program_that_manages_it(place, marks):
    write(Path(), marks)
    env = Env.empty(path=application("comfyui", place) / "venv")
    found = xpusetup("doctor", "--json", "--skip-machine", status=1).json
    assert (found["application"], found["environment"]) == ("comfyui", str(env))


def test_lock_and_sync_take_the_application_that_is_named():
    application("comfyui")
    Path("comfy/model_management.py").unlink()
    xpusetup("lock", *SMALL, "--platform", "linux", "--app", "sdnext")
    assert "torchvision" in Path("pylock.toml").read_text()
    Path("requirements.txt").write_text("six\nfurther\n")
    planned = ["sync", "--dry-run", "--json"]
    assert xpusetup(*planned).ids() == []
    assert xpusetup(*planned, "--app", "sdnext").ids() == ["application-incomplete"]
    assert xpusetup(*planned, "--app", "sdnext").json["environment"].endswith("/venv")


def test_options_are_remembered_and_the_launcher_starts_with_them(tmp_path):
    folder = application("comfyui", "it's $HOME")
    Env.empty(path=folder / ".venv")

    def started_with(*command):
        return run(*command, cwd=tmp_path).out.partition('"main.py"')[2].partition("]")[0]

    xpusetup("run", "--remember", "--", "--lowvram", "--title", "a b", cwd=folder)
    assert (
        "--lowvram --title 'a b' --fast"
        in xpusetup("run", "--dry-run", "--", "--fast", cwd=folder).out
    )
    xpusetup("run", "--make-launcher", cwd=folder)
    launcher = folder / "start-comfyui.sh"
    assert started_with(launcher, "-x") == ', "--lowvram", "--title", "a b", "-x"'
    xpusetup("run", "--remember", cwd=folder)
    assert started_with(launcher) == ""
    shutil.copy(folder / "main.py", launcher)
    assert "of your own" in xpusetup("run", "--make-launcher", cwd=folder, status=2).err
