"""`add`, around the stack."""

from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env
from support.machines import write
from support.shell import snapshot
from support.tools import linux

pytestmark = linux
WORKS = (
    "import torch; from triton._C.libtriton import intel; assert torch.__version__ == '2.7.1+xpu'"
)


def test_it_installs_and_upgrades_with_the_stack_held(env, private):
    private(Wheel("app", "1", ["torch", "triton>=3", "torchaudio"]))
    assert env.add("app").changes == {"app": (None, "1"), "torchaudio": (None, "2.7.1+xpu")}
    private(Wheel("app", "2", ["torch", "triton"]))
    assert env.add("app").changes == {}
    Path("requirements.txt").write_text("app\ntorch\ntorchvision\nxformers\n")
    assert env.add("-U", "-r", "requirements.txt").changes == {"app": ("1", "2")}
    env.execute(WORKS)
    env.pip("check")


def test_an_editable_stays_editable(env):
    write(
        Path(),
        {"mine/pyproject.toml": '[project]\nname = "mine"\nversion = "3"\n', "mine/mine.py": ""},
    )
    env.add("-e", "mine")
    assert env.execute("import mine; print(mine.__file__)", cwd="/").out.strip() == str(
        Path("mine/mine.py").absolute()
    )


def test_upgrading_a_local_project_takes_its_new_code():
    env, project = Env.empty(), '[project]\nname = "mine"\nversion = "3"\n'
    for value in "12":
        write(
            Path(),
            {"mine/mine.py": f"print({value})"}
            | ({"mine/pyproject.toml": project} if value == "1" else {}),
        )
        env.add("-U", "./mine")
        assert env.execute("import mine").out.strip() == value


@pytest.mark.parametrize(
    ("asked", "torch"),
    [("picky", "2.9.1"), ("torch==2.8.0", "2.8.0"), ("intel-extension-for-pytorch", "2.8.0")],
)
def test_what_needs_another_torch_is_refused_with_the_command(env, private, asked, torch):
    private(Wheel("picky", requires=["torch>=2.9,<2.10"]))
    before = snapshot(env)
    assert (
        f"`xpusetup repair env --torch {torch}`" in env.add(asked, status=2).json["error"]["hint"]
    )
    assert snapshot(env) == before


def test_an_old_release_is_not_taken_silently(env, private):
    private(Wheel("picky", "5", ["torch>=2.9"]), Wheel("picky", "0.1"))
    assert env.add("picky").ids() == ["package-held-back", "package-downgraded"]


def test_it_does_not_break_what_is_there(env, private):
    private(
        Wheel("base", "1"),
        Wheel("base", "2"),
        Wheel("user", "1", ["base<2"]),
        Wheel("new", "1", ["base"]),
        Wheel("new", "2", ["base>=2"]),
    )
    env.add("user")
    assert env.add("new").changes == {"new": (None, "1")}


@pytest.mark.parametrize("asked", ["torch==2.7.1", "app"])
def test_an_environment_with_no_stack_gets_one(private, asked):
    private(Wheel("app", requires=["torch==2.7.1"]))
    env = Env.empty()
    assert "--gpu" in env.add("torch", status=2).json["error"]["hint"]
    env.add(asked, "--gpu", "a770")
    env.execute(WORKS)
    assert not [name for name in env.installed if "nvidia" in name]


def test_a_broken_stack_is_sent_to_repair(env, index):
    env.install("torch==2.15.0", index=index.url("cpu"))
    assert "xpusetup repair env" in env.add("six", status=2).json["error"]["hint"]


def test_an_explicit_torch_overrides_a_files_pin(env):
    Path("requirements.txt").write_text("torch==2.8.0\nsix\n")
    added = env.add("-r", "requirements.txt", "--torch", "2.7")
    assert added.changes.keys() == {"six"}
    assert "torch==2.8.0" in added.finding("pin-overridden")["evidence"][0]
