"""`xpusetup` alone, on a pseudo-terminal."""

import json
import shutil
from pathlib import Path

import pytest

from standin import Wheel
from support.applications import application
from support.in_process import Env, xpusetup
from support.machines import DXG, WSL, card, fake_level_zero, write
from support.shell import SMALL, snapshot
from support.systems import PROGRAMS, Desk
from support.terminal import converse, offers
from support.tools import PYTHON, linux

pytestmark = linux
LAUNCHER, PLAIN_TORCH = "xpusetup run --make-launcher", "10"


@pytest.fixture
def ready():
    return Desk("ubuntu-24.04", driver=True)


@pytest.fixture
def broken(index):
    application("comfyui")
    env = Env.create(*SMALL, path=".venv")
    env.install("-U", "torch", index=index.url("cpu"))
    return env


def started_with(text):
    return json.loads(text.splitlines()[-1])[1]


def test_from_a_bare_machine_to_the_applications_start():
    desk = Desk("ubuntu-24.04")
    application("comfyui")
    shown = converse(desk, "y", "y", "y", "n", "y")
    assert offers(shown) == [
        "xpusetup driver --install",
        "xpusetup create",
        LAUNCHER,
        "xpusetup run",
    ]
    assert shown.splitlines()[:4] == [
        "  ok      GPU         Arc A770",
        "  error   Driver      A part of the GPU's driver, the Level Zero loader, is not installed",
        "  ok      Application ComfyUI",
        "  none    Environment not made yet. It is the folder that will hold Python's packages",
    ]
    assert "libze-intel-gpu1" in desk.log[-1]
    assert started_with(shown) == ["main.py"]


def test_from_an_empty_folder_to_the_application_that_is_picked(ready, comfy_at_home):
    shown = converse(ready, "eleven", "1", "y", "y", "y")
    assert "Install Fooocus, which has no Intel GPU support" in shown
    assert offers(shown) == ["xpusetup install comfyui", LAUNCHER, "xpusetup run"]
    assert Path("start-comfyui.sh").exists()
    assert offers(converse(ready, "n")) == ["xpusetup run"]


def test_from_a_broken_environment_to_its_repair(ready, broken):
    shown = converse(ready, "y", "y", "n", "y")
    assert offers(shown) == ["xpusetup repair .venv", LAUNCHER, "xpusetup run"]
    assert "  error   Environment .venv: torch" in shown
    assert broken.installed["torch"] == "2.7.1+xpu"
    assert started_with(shown) == ["main.py"]


@pytest.mark.parametrize(
    ("answers", "status"), [(["n"], 0), ([""], 0), (["y", "n"], 2), (["\x04"], 130)]
)
def test_no_changes_nothing_in_a_broken_environment(ready, broken, answers, status):
    before = snapshot(Path())
    converse(ready, *answers, status=status)
    assert snapshot(Path()) == before


@pytest.mark.parametrize(
    ("driver", "answers", "status"), [(True, ["n"], 0), (False, ["n"], 0), (False, ["y", "n"], 2)]
)
def test_no_changes_nothing_on_a_new_machine(driver, answers, status):
    desk = Desk("ubuntu-24.04", driver=driver)
    application("comfyui")
    before = snapshot(Path()), snapshot(desk.folder)
    converse(desk, *answers, status=status)
    assert (snapshot(Path()), snapshot(desk.folder)) == before


def test_a_project_gets_its_requirements_and_then_a_test(ready):
    write(Path(), {"requirements.txt": "torch==2.7.1\nsix\n"})
    shown = converse(ready, "y", "y")
    assert offers(shown) == ["xpusetup create -r requirements.txt", "xpusetup doctor .venv --run"]
    assert "No problems found." in shown
    assert "six" in Env(".venv").installed


def test_an_empty_environment_is_offered_torch(ready):
    Env.empty(path="my env")
    assert offers(converse(ready, "n", env={"VIRTUAL_ENV": Path("my env").absolute()})) == [
        "xpusetup add torch --env 'my env'"
    ]


def test_an_empty_environment_gets_the_projects_own_torch(ready):
    write(Path(), {"requirements.txt": "torch==2.7.1\nsix\n"})
    env = Env.empty(path=".venv")
    assert offers(converse(ready, "y", "n"))[0] == "xpusetup add -r requirements.txt --env .venv"
    assert (env.installed["torch"], "six" in env.installed) == ("2.7.1+xpu", True)


def test_another_projects_active_environment_is_left_alone(ready):
    active = {"VIRTUAL_ENV": Env.empty(path="../other").path}
    assert "(active in this terminal)" in " ".join(converse(ready, "n", env=active).split())
    Env.create(*SMALL, path="project/.venv")
    assert offers(converse(ready, "n", env=active, cwd="project")) == [
        "xpusetup doctor .venv --run"
    ]
    folder = application("comfyui", "app")
    assert offers(converse(ready, "n", env=active, cwd=folder)) == ["xpusetup create"]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("[tool.ruff]\n", "xpusetup create"),
        ('[project]\ndependencies = ["six"]\n', "xpusetup create -r pyproject.toml"),
    ],
)
def test_a_pyproject_counts_if_it_describes_a_project(ready, text, command):
    write(Path(), {"pyproject.toml": text})
    assert offers(converse(ready, "n")) == [command]


def test_a_step_that_does_not_help_ends_it():
    shown = converse(Desk("ubuntu-24.04"), "y", "y", env={"FAKE_GPUS": "none"}, status=1)
    assert offers(shown) == ["xpusetup driver --install"]


def test_a_step_that_fails_ends_it():
    converse(Desk("ubuntu-24.04"), "y", "y", env={"FAILING": "update"}, status=3)


def test_a_step_that_the_program_can_do_without_may_be_passed_over():
    desk = Desk("ubuntu-24.04", driver=True)
    (desk.root / "etc/OpenCL/vendors/intel.icd").unlink()
    for answers in (["n", PLAIN_TORCH, "n"], ["y", "n", PLAIN_TORCH, "n"]):
        assert offers(converse(desk, *answers)) == ["xpusetup driver --install", "xpusetup create"]


def test_it_says_beforehand_that_the_start_sets_a_variable_aside(ready):
    application("comfyui")
    Env.create(*SMALL, path=".venv")
    plain = converse(ready, "y", "n")
    assert "`xpusetup update --torch`" in " ".join(plain.split())
    assert "sets aside" not in plain
    hidden = converse(ready, "y", env={"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"})
    assert "sets aside any variable" in hidden
    assert "Unset ONEAPI_DEVICE_SELECTOR" in hidden


def test_it_shows_the_reason_for_a_repair_and_no_warning_that_is_none(ready, private):
    private(Wheel("jit", requires=["numpy<2"]))
    application("comfyui")
    env = Env.create("--gpu", "a770", "--torch", "2.9", "--python", PYTHON, path=".venv")
    assert "torchcodec" not in env.created.out + converse(ready, "n", "n")
    env.install("--no-deps", "jit", "numpy>=2")
    reason, _, offer = converse(ready, "n").partition("Next: ")
    assert "error: jit 1.0 needs numpy<2, but 2.2.6 is installed [requirement-unmet]" in reason
    assert "xpusetup repair .venv" in offer


def test_a_gpu_that_only_the_driver_lists_is_the_one_that_create_takes(ready):
    shutil.rmtree(ready.folder / "root/sys")
    shown = converse(ready, arguments=["create", "--dry-run"])
    assert "The PyTorch project has validated it for the Arc A770" in shown


def test_a_command_in_an_error_stays_on_one_line():
    desk = Desk("debian-12", programs=PROGRAMS)
    shown = converse(desk, arguments=["driver", "--install"], env={"COLUMNS": 60}, status=2)
    last = shown.partition("hint: ")[0].splitlines()[-1]
    assert last.startswith("  apt-get install")
    assert "libze1" in last


def test_a_distributions_old_loader_is_raised_before_the_environment_is_made(ready):
    fake_level_zero(ready.folder / "ze", loader="1, 16, 1")
    assert offers(converse(ready, "n", PLAIN_TORCH, "n")) == [
        "xpusetup driver --install",
        "xpusetup create",
    ]


def test_a_driver_that_stays_old_is_not_offered_again():
    desk = Desk("ubuntu-24.04")
    fake_level_zero(desk.folder / "packages/ze", loader="1, 16, 1")
    assert offers(converse(desk, "y", "y", PLAIN_TORCH, "n")) == [
        "xpusetup driver --install",
        "xpusetup create",
    ]


def test_an_old_windows_driver_comes_first_and_may_be_passed_over():
    desk = Desk("ubuntu-24.04", driver=True, files=WSL | DXG)
    desk.put_windows_beside("32.0.101.8801")
    assert "/download/785597/" in converse(desk, "y")
    assert offers(converse(desk, "n", PLAIN_TORCH, "n")) == ["xpusetup driver", "xpusetup create"]


@pytest.mark.parametrize(
    ("release", "options", "words"),
    [
        ("ubuntu-20.04", {}, "Upgrade to one that is built on"),
        ("ubuntu-24.04", {"programs": PROGRAMS}, "`xpusetup driver` shows the commands"),
        ("ubuntu-24.04", {"files": {}}, "This machine shows no Intel GPU"),
        ("ubuntu-24.04", {"files": card("a780")}, "does not support"),
        ("ubuntu-24.04", {"files": WSL, "driver": True}, "  wsl --update"),
        ("ubuntu-24.04", {"files": WSL | DXG, "driver": True}, "in Windows, outside WSL2"),
    ],
)
def test_it_ends_where_only_the_user_can_act(release, options, words):
    shown = converse(Desk(release, **options), env={"FAKE_GPUS": "none"}, status=1)
    assert words in shown
    assert not list(Path().iterdir())


def test_it_shows_the_way_to_an_application_nearby(ready):
    folder = application("comfyui", "Comfy UI")
    Env.empty(path="stray")
    assert "  cd 'Comfy UI'\n" in converse(ready, status=1)
    node = write(folder / "custom_nodes/node", {"requirements.txt": "six\n"})
    assert f"  cd '{folder}'\n" in converse(ready, cwd=node, status=1)


def test_an_environment_whose_python_is_gone_is_not_built_over(ready):
    env = Env.empty(path=".venv")
    env.python.unlink()
    env.python.symlink_to("/gone/python")
    assert "no longer exists" in converse(ready, status=1)


def test_without_a_terminal_it_shows_the_help():
    assert xpusetup().out == xpusetup("--help").out
