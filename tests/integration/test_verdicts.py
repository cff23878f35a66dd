"""No command reports a success that is not one."""

from pathlib import Path

import pytest

from standin import Wheel
from support.applications import application
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project
from support.shell import SMALL
from support.systems import Desk
from support.terminal import converse
from support.tools import linux

pytestmark = linux
LOCK = ["lock", *SMALL, "--platform", "linux"]


@pytest.mark.parametrize("build", ["cpu", "cuda"])
def test_without_the_machine_a_torch_for_other_hardware_is_an_error(index, build):
    env = Env.empty(path="all/env")
    env.install("torch==2.7.1", index=index.url(build))
    looked = xpusetup("doctor", env, "--skip-machine", "--json", status=1)
    assert looked.ids("error") == ["torch-wrong-build"]
    assert "1 with an error" in xpusetup("doctor", "--all", "all", "--skip-machine", status=1).out
    assert "No problems" not in xpusetup("doctor", env, status=None).out

    fix = looked.finding("torch-wrong-build")["fix"].replace("NAME", "a770").split()[1:]
    xpusetup(*fix, "--yes")
    assert "No problems found" in xpusetup("doctor", env, "--skip-machine").out


def test_a_live_test_with_wrong_numbers_fails_create(private):
    wrong = "import builtins; builtins.sum = lambda _, count=iter(range(10**9)): next(count)\n"
    private(Wheel("spoiler", files={"spoiler.pth": wrong}))
    desk, create = Desk("ubuntu-24.04", driver=True), ["create", *SMALL]
    shown = converse(desk, arguments=[*create, "bad", "--with", "spoiler"], status=1)
    assert "differs from the CPU's" in shown
    assert "To use it" not in shown
    assert converse(desk, arguments=[*create, "good"]).endswith("-- python\n")


def test_with_no_driver_create_succeeds_and_ends_on_what_is_missing():
    shown = converse(Desk("ubuntu-24.04"), arguments=["create", *SMALL])
    ending = shown.partition("To use it")[2]
    assert "cannot use the GPU on this machine yet" in ending
    assert "Level Zero" in ending


def test_repair_says_nothing_to_repair_only_where_it_has_named_no_fault_and_no_fix(env, index):
    ready = Desk("ubuntu-24.04", driver=True, programs=["g++"])
    repair = ["repair", str(env)]
    assert converse(ready, arguments=repair).endswith("Nothing to repair.\n")
    hidden = converse(ready, arguments=repair, env={"ZE_AFFINITY_MASK": 5, "FAKE_GPUS": ""})
    assert "error: " in hidden
    assert "Nothing to repair" not in hidden
    assert "Nothing to repair" not in xpusetup("repair", Env.empty(path="empty")).out


def locked():
    return set(xpusetup("sync", "--dry-run", "--json").changes) - {"pip", "torch", "torchvision"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "six"),
        ("pyproject.toml", '[project]\nname = "a"\ndependencies = ["six"]'),
        ("setup.cfg", "[options]\ninstall_requires = six"),
        ("environment.yml", "dependencies:\n  - six"),
    ],
)
def test_a_first_lock_is_of_the_project(tiny, name, text):
    write(Path(), {"pyproject.toml": "[tool.ruff]", name: text})
    assert f"Locking this project: {name}" in xpusetup(*LOCK).err
    assert "six" in locked()
    write(Path(), {name: text.replace("six", "numpy")})
    xpusetup("lock", "--check", status=1)


def test_and_of_the_project_itself_where_it_is_a_package(tiny, index, private):
    private(Wheel("toy"))
    project("app", requires=["toy"], folder=".")
    with Path("pyproject.toml").open("a") as end:
        end.write('[tool.uv.sources]\ntoy = { index = "own" }\n')
        end.write(
            f'[[tool.uv.index]]\nname = "own"\nurl = "{index.url("private")}"\nexplicit = true'
        )
    index.password = "me:word"
    login = {"UV_INDEX_OWN_USERNAME": "me", "UV_INDEX_OWN_PASSWORD": "word", "UV_INDEX": None}
    mirror = index.url("pytorch").replace("://", "://me:word@")
    xpusetup(*LOCK, "--index-pytorch", mirror, env=login, cwd="src")
    assert {"app", "toy"} <= locked()
    xpusetup("lock", "--check")


def test_and_of_an_application():
    application("sdnext")
    assert xpusetup(*LOCK, "--json").ids() == []
    assert "six" in locked()


def test_a_lock_that_names_its_packages_takes_no_others(tiny):
    write(Path(), {"requirements.txt": "six"})
    xpusetup(*LOCK, "--with", "torch")
    assert "six" not in locked()


def test_a_first_lock_is_not_of_the_folder_above_for_its_environment(tiny):
    Env.empty(path=".venv")
    write(Path(), {"mine/requirements.txt": "six"})
    xpusetup(*LOCK, cwd="mine")
    assert 'name = "six"' in Path("mine/pylock.toml").read_text()
