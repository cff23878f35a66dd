"""Which environment a command takes, and `doctor --all`."""

import json
import os
import sys
from pathlib import Path

import pytest

from support.applications import application
from support.comfy import comfy
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import SMALL, snapshot
from support.systems import Desk
from support.terminal import converse
from support.tools import linux
from xpusetup.doctor import many

pytestmark = linux


def taken(*arguments, **options):
    looked = xpusetup("doctor", *arguments, "--json", "--skip-machine", status=None, **options)
    return os.path.relpath(looked.json["environment"])


def shared_python(name, conda):
    """A Python that is no venv, and that is ours to lose."""
    home = Path(name).absolute()
    (home / "bin").mkdir(parents=True)
    library = f"lib/python3.{sys.version_info.minor}"
    (home / library / "site-packages").mkdir(parents=True)
    for each in Path(sys.base_prefix, library).iterdir():
        if each.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (home / library / each.name).symlink_to(each)
    launcher = (
        f'#!/bin/bash\nPYTHONHOME="{home}" exec -a "$0" "{Path(sys.executable).resolve()}" "$@"\n'
    )
    write(
        home,
        {
            "bin/python": launcher,
            **({"conda-meta/history": "", "condabin/conda": ""} if conda else {}),
        },
    )
    (home / "bin/python").chmod(0o755)
    return home


@pytest.mark.parametrize("name", ["venv", "env", "python_embeded", "my own"])
def test_the_one_in_a_folder_is_taken_and_named(name, monkeypatch):
    Env.empty(path=f"app/{name}")
    monkeypatch.setenv("PATH", os.defpath)  # With no environment on it.
    assert taken("app") == taken(cwd="app") == taken(cwd=f"app/{name}") == f"app/{name}"
    assert f"Environment: {name}\n" in xpusetup("repair", cwd="app").out


def test_several_are_listed():
    Env.empty(path="venv")
    Env.empty(path="env")
    assert "venv and env" in xpusetup("add", "six", status=2).err
    active = {"VIRTUAL_ENV": Path("env").absolute()}
    assert "env (it is active; this folder also has venv)" in xpusetup("repair", env=active).out
    Env.empty(path=".venv")
    assert ".venv (this folder also has venv and env)" in xpusetup("repair").out


@pytest.mark.parametrize("conda", [False, True])
def test_a_shared_python_is_changed_only_by_name(conda):
    home = shared_python("shared", conda)
    variables = {
        "PATH": f"{home}/bin:{os.environ['PATH']}",
        "CONDA_PREFIX": home if conda else None,
    }
    before = snapshot(home)
    for command in (
        ["add", "six"],
        ["add", "six", "--dry-run"],
        ["remove", "six"],
        ["undo"],
        ["repair", "--torch", "2.7", "-y"],
    ):
        assert "only guessed" in xpusetup(*command, env=variables, status=2).err
    assert snapshot(home) == before
    assert "(a guess)" in xpusetup("doctor", "--skip-machine", env=variables).out
    assert "six" in xpusetup("add", "six", "--env", home, "--json", env=variables).changes
    Env.empty(path="venv")
    assert taken(env=variables) == "venv"


def test_add_ons_are_not_held_against_a_guessed_python():
    home = shared_python("shared", False)
    xpusetup("add", "six", "--env", home)
    comfy()
    write(Path("custom_nodes/old"), {"requirements.txt": "six<0.1"})
    variables = {"PATH": f"{home}/bin:{os.environ['PATH']}"}
    assert "add-on old" in xpusetup("doctor", home, "--app", "comfyui", status=1).out
    assert "add-on old" not in xpusetup("doctor", env=variables, status=1).out


def listed(*arguments, status=0, **options):
    result = xpusetup(
        "doctor", "--all", *arguments, "--skip-machine", "--json", status=status, **options
    )
    return result, {
        os.path.relpath(each["environment"]): each for each in result.json["environments"]
    }


def test_a_broken_or_hanging_one_does_not_stop_the_rest(index, monkeypatch):
    monkeypatch.setattr(many, "_SECONDS_TO_START", 5)
    Env.create(path="all/good")
    cpu, gone, hanging = (
        Env.create(path="all/a/b/cpu"),
        Env.empty(path="all/gone"),
        Env.empty(path="all/hanging"),
    )
    cpu.install("--reinstall", "torch==2.7.1", index=index.url("cpu"))
    gone.python.unlink()
    gone.python.symlink_to("/nowhere/python")
    write(hanging.site, {"wait.pth": "import time; time.sleep(600)\n"})
    Path("all/circle").symlink_to(Path("all").absolute())
    Env.empty(path="outside")
    _, found = listed("all", status=1)
    ids = {
        path: [each["id"] for each in one["findings"] if each["severity"] == "error"]
        for path, one in found.items()
    }
    assert ids == {
        "all/a/b/cpu": ["torch-wrong-build"],
        "all/gone": ["environment-broken"],
        "all/good": [],
        "all/hanging": ["environment-broken"],
    }
    assert [path for path in found if found[path]["ok"]] == ["all/good"]


def test_condas_and_jupyters_are_listed_and_a_stray_kernel_is_named(env):
    conda, other = shared_python("../conda", conda=True), Env.empty(path="../other")
    kernels = {
        "python3/kernel.json": json.dumps(
            {"argv": [str(other.python)], "display_name": "Python 3"}
        ),
        "r/kernel.json": json.dumps({"argv": ["/usr/bin/R"], "language": "R"}),
        "torn/kernel.json": "{",
    }
    write(Path.home() / ".local/share/jupyter/kernels", kernels)
    write(Path.home(), {".conda/environments.txt": f"{conda} \r\n\r\n/long/gone\r\n"})
    result, found = listed(env={"VIRTUAL_ENV": env.path})
    assert {"env", "../conda", "../other"} <= found.keys()
    assert found["../other"]["kernels"] == ["Python 3"]
    assert "--env env -- python -m ipykernel install" in result.finding("kernel-elsewhere")["fix"]
    text = xpusetup("doctor", "--all", "--skip-machine", env={"VIRTUAL_ENV": env.path}).out
    (line,) = (each for each in text.splitlines() if each.startswith("ok "))
    assert line.split() == ["ok", "env", line.split()[2], "torch", "2.7.1+xpu", "this", "terminal"]


def test_code_is_listed_in_full_beside_the_environments_findings(env):
    write(Path("app"), {"main.py": "x.cuda()\n" * 12})
    before = snapshot(".")
    text = xpusetup("doctor", "--code", "app", "--skip-machine").out
    assert [f"app/main.py:{number}: x.cuda()" in text for number in range(1, 13)] == [True] * 12
    assert ".to(device)" in text
    assert "No problems" not in text
    assert snapshot(".") == before
    assert "does not exist" in xpusetup("doctor", "--code", "nowhere", status=2).err


def test_code_is_read_where_no_environment_can_be_chosen():
    Env.empty(path="venv")
    Env.empty(path="env")
    Path("main.py").write_text("x.cuda()")
    text = xpusetup("doctor", "--code", ".").out
    assert "main.py:1: x.cuda()" in text
    assert "No environment was checked" in text


@pytest.fixture
def node():
    """The folder of a node in a ComfyUI that has an environment, while another one is active."""
    application("comfyui", "ComfyUI")
    Env.empty(path="ComfyUI/venv")
    write(Path("ComfyUI/custom_nodes/node"), {".git/HEAD": "", "pyproject.toml": ""})
    return {"cwd": "ComfyUI/custom_nodes/node", "env": {"VIRTUAL_ENV": Env.empty(path="other")}}


@pytest.mark.parametrize("command", ["add six", "remove six", "repair -y", "undo -y"])
def test_where_two_could_be_meant_a_change_is_refused_and_both_are_named(node, command):
    before = snapshot(".")
    refused = xpusetup(*command.split(), status=2, **node).err
    assert str(Path("ComfyUI/venv").absolute()) in refused
    assert str(Path("other").absolute()) in refused
    assert snapshot(".") == before


@pytest.mark.parametrize(
    ("answers", "changed"), [("y", ["ComfyUI/venv"]), ("ny", ["other"]), ("nn", [])]
)
def test_or_the_user_is_asked(node, answers, changed):
    desk = Desk("ubuntu-24.04", driver=True)
    arguments = ["add", "six", "--app", "none"]
    converse(desk, *answers, arguments=arguments, status=0 if changed else 2, **node)
    assert [each for each in ("ComfyUI/venv", "other") if Env(each).installed] == changed


def test_a_command_that_changes_nothing_takes_the_folders_own_and_names_the_other(node):
    assert taken(**node) == "ComfyUI/venv"
    assert "other, which is active" in xpusetup("add", "six", "--dry-run", **node).out
    command = xpusetup("run", "--dry-run", "--", "python", **node).out
    assert command.strip() == str(Env("ComfyUI/venv").python)


def test_from_a_subfolder_the_projects_environment_and_lock_are_found(tiny):
    write(Path(), {"requirements.txt": "six", "src/deep/main.py": ""})
    xpusetup("lock", *SMALL)
    below = {"cwd": "src/deep"}
    xpusetup("sync", **below)
    assert taken(**below) == ".venv"
    assert xpusetup("run", "--dry-run", "--", "python", **below).out.strip() == str(
        Env(".venv").python
    )
    xpusetup("lock", "--with", "numpy", **below)
    xpusetup("lock", "--check", **below)
    assert xpusetup("sync", "--check", "--json", status=1, **below).changes.keys() == {"numpy"}
    xpusetup("bundle", "../../wheels", **below)
    assert list(Path("src").rglob("*")) == [Path("src/deep"), Path("src/deep/main.py")]


def test_a_subfolder_with_requirements_of_its_own_is_a_part_of_the_project():
    Env.empty(path=".venv")
    write(Path(), {"requirements.txt": "six", "docs/requirements.txt": "sphinx"})
    assert taken(cwd="docs") == ".venv"


@pytest.mark.parametrize("mark", [".git/HEAD", "pyproject.toml", "requirements.txt"])
def test_the_search_ends_at_the_top_of_the_project_and_below_the_home_folder(mark):
    Env.empty(path=".venv")
    Env.empty(path=Path.home() / ".venv")
    write(Path(), {f"project/{mark}": "", "project/src/a.py": "", Path.home() / "a/b": ""})
    active = {"VIRTUAL_ENV": Env.empty(path="active")}
    assert (
        taken(cwd="project/src", env=active) == taken(cwd=Path.home() / "a", env=active) == "active"
    )


@pytest.mark.parametrize(("slug", "place"), [("sdnext", "app/venv"), ("comfyui", "python_embeded")])
@pytest.mark.parametrize("exists", [True, False])
def test_sync_takes_the_environment_that_run_takes(tiny, slug, place, exists):
    application(slug, "app")
    if exists:
        Env.empty(path=place)
    elif slug == "comfyui":
        place = "app/.venv"
    xpusetup("lock", *SMALL, "--with", "six", cwd="app")
    xpusetup("sync", cwd="app")
    assert [path.parent for path in Path().rglob("pyvenv.cfg")] == [Path(place)]
    assert "torch" in Env(place).installed
    assert taken(cwd="app") == place


def test_sync_leaves_an_environment_above_its_lock_and_an_active_one_alone(tiny):
    above, active = Env.empty(path=".venv"), Env.empty(path="active")
    Path("sub").mkdir()
    xpusetup("lock", *SMALL, "-o", "sub/pylock.team.toml")
    there = {"cwd": "sub", "env": {"VIRTUAL_ENV": active}}
    xpusetup("sync", "--lock", "pylock.team.toml", **there)
    assert above.installed == active.installed == {}
    assert (
        "is the active one" in xpusetup("sync", "--lock", "pylock.team.toml", status=2, **there).err
    )


def test_a_projects_venv_of_another_name_is_its_own_too(tiny, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    write(Path(), {"project/.git/HEAD": "", "project/src/a.py": ""})
    own, below = Env.empty(path="project/myenv"), {"cwd": "project/src"}
    xpusetup("lock", *SMALL, cwd="project")
    xpusetup("sync", **below)
    assert "torch" in own.installed
    assert taken(**below) == "project/myenv"
    xpusetup("add", "six", env={"VIRTUAL_ENV": Env.empty(path="other")}, status=2, **below)


def test_a_portable_builds_lock_is_its_applications(tiny):
    application("comfyui", "ComfyUI")
    embedded = Env.empty(path="python_embeded")
    xpusetup("lock", *SMALL)
    assert list(Path().rglob("pylock.toml")) == [Path("ComfyUI/pylock.toml")]
    xpusetup("sync")
    assert "six" in embedded.installed
