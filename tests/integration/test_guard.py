"""The guard that holds pip to the stack."""

from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import xpusetup
from support.machines import write
from support.projects import project
from support.shell import SMALL, Env
from support.tools import linux

pytestmark = linux
WORKS = (
    "import torch; from triton._C.libtriton import intel; assert torch.__version__ == '2.7.1+xpu'"
)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("-U torch", 0),
        ("--force-reinstall torch", 1),
        ("-r requirements.txt --upgrade", 0),
        ("-U triton", 0),
        ("triton-windows", 1),
    ],
)
def test_pip_cannot_replace_the_stack(env, index, arguments, status):
    index.publish("cuda", [Wheel("app", requires=["torch", "triton>=3"])])
    Path("requirements.txt").write_text("torch\ntorchvision\ntriton\napp\n")
    env.pip("install", "--index-url", index.url("cuda"), *arguments.split(), status=status)
    env.execute(WORKS)
    assert env.doctor().ids() == []


def test_without_it_pip_does(env, index):
    assert env.repair("--no-guard").json["steps"] == ["Remove pip's guard"]
    assert not (env.path / "pip.conf").exists()
    env.pip("install", "--index-url", index.url("cuda"), "-U", "torch")
    env.execute(WORKS, status=1)


@pytest.mark.parametrize(
    "own",
    [
        "",
        "# Mine.\n[global]\ntimeout = 7\n",
        "[install]\n# Mine.\nconstraint = {limits}\n\n[list]\nformat = freeze\n",
    ],
)
def test_the_users_settings_keep_working(index, own):
    index.publish("private", [Wheel("helper", "1"), Wheel("helper", "2")])
    limits = Path("limits.txt").absolute()
    write(Path.home(), {".config/pip/pip.conf": f"[global]\nconstraint = {limits}\n"})
    env, own = Env.empty("--seed"), own.format(limits=limits)
    write(env.path, {"pip.conf": own, limits: "helper<2\n"})
    env.add("torch==2.7.1", "--gpu", "a770")
    env.pip("install", "helper", "--index-url", index.url("private"))
    env.pip("install", "-U", "torch", "--index-url", index.url("cuda"))
    assert (env.installed["helper"], env.installed["torch"]) == ("1", "2.7.1+xpu")
    env.repair("--no-guard")
    assert not own or (env.path / "pip.conf").read_text() == own


def test_a_constraint_that_is_set_later_is_taken_in(env):
    limits = Path("limits.txt").absolute()
    write(Path.home(), {".config/pip/pip.conf": f"[global]\nconstraint = {limits}\n", limits: ""})
    assert env.doctor().ids() == ["guard-stale"]
    assert env.repair().ids() == []


def test_a_moved_environment_is_mended(env):
    moved = Env(env.path.rename("new place"))
    moved.pip("install", "pip", status=1)
    assert "was moved" in moved.doctor().finding("guard-stale")["summary"]
    moved.repair()
    moved.pip("install", "pip")
    assert moved.doctor().ids() == []


def test_it_pins_the_version_of_what_was_built_from_its_source(env):
    env.add(project("tbb", "2022.1.0", dynamic=True))
    assert "tbb==2022.1.0\n" in (env.path / ".xpusetup/constraints.txt").read_text()
    env.pip("install", "six")


def test_it_pins_a_companion_that_is_not_installed_yet(env, index):
    env.pip("install", "torchaudio", status=1)
    env.pip("install", "torchaudio", "--extra-index-url", index.url("pytorch"))
    assert env.installed["torchaudio"] == "2.7.1+xpu"


def test_no_guard_is_remembered():
    env = Env.create(*SMALL, "--no-guard")
    env.add("six")
    (env.site / "torch/version.py").unlink()
    env.repair()
    xpusetup("lock", *SMALL)
    xpusetup("sync", env)
    assert not (env.path / "pip.conf").exists()
    env.repair("--guard")
    env.add("six")
    assert (env.path / "pip.conf").exists()


@pytest.mark.parametrize("pip", ["pip==21.3.1", "pip==23.0.1", "pip==24.0", "pip==25.2", "pip"])
@pytest.mark.parametrize("has_own_constraint", [False, True])
def test_a_build_that_needs_torch_works(index, pip, has_own_constraint):
    if has_own_constraint:
        limits = write(Path.home(), {"limits.txt": ""}) / "limits.txt"
        write(Path.home(), {".config/pip/pip.conf": f"[global]\nconstraint = {limits}\n"})
    env = Env.create()
    env.install(pip)
    if env.pip("install", "pip", status=None).status:
        pytest.skip("this pip is too old for this Python")
    env.pip("install", project("extension", requires=["torch"], needs=["torch"]))
    env.pip("install", "--upgrade", "torch")
    env.execute(f"import extension; {WORKS}")
