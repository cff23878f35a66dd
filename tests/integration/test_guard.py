"""The guard that holds pip and uv to the stack."""

import shutil
from pathlib import Path

import pytest
import uv

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project
from support.shell import SMALL, run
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


def test_a_constraint_in_pips_variable_does_not_switch_it_off(env, index):
    index.publish("cuda", [Wheel("helper", "1"), Wheel("helper", "2")])
    limits = write(Path.cwd(), {"limits.txt": "helper<2"}) / "limits.txt"
    cuda = ["--index-url", index.url("cuda")]
    env.pip("install", "-U", "torch", "helper", *cuda, env={"PIP_CONSTRAINT": limits})
    assert (env.installed["helper"], env.installed["torch"]) == ("1", "2.7.1+xpu")


def with_uv(path="a place/env", *options):
    """The real uv, as `pip install uv` leaves it."""
    env = Env.create(*SMALL, *options, path=path)
    shutil.copytree(Path(uv.__file__).parent, env.site / "uv")
    (env.path / "bin/uv").symlink_to(uv.find_uv_bin())
    return env


def uv_install(guarded, index, *arguments, **options):
    command = ["-m", "uv", "-q", "pip", "install", "--default-index", index.url("cuda")]
    return run(guarded.python, *command, *arguments, **options)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("-U torch", 0),
        ("-U app", 0),
        ("-U torch -c limits.txt", 0),
        ("-U torch --python=HERE", 0),
        ("--reinstall torch", 1),
        ("torch>2.8", 1),
    ],
)
def test_uv_as_a_module_cannot_replace_the_stack(index, arguments, status):
    env = with_uv()
    index.publish("cuda", [Wheel("app", requires=["torch", "triton>=3"])])
    Path("limits.txt").write_text("app\n")
    words = [word.replace("HERE", str(env.python)) for word in arguments.split()]
    done = uv_install(env, index, *words, status=None)
    assert bool(done.status) == bool(status), done.text
    env.execute(WORKS)


def test_without_it_uv_does(index):
    env = with_uv("env", "--no-guard")
    uv_install(env, index, "-U", "--no-deps", "torch")
    env.execute(WORKS, status=1)


def test_uv_keeps_the_users_constraints_and_is_free_in_another_environment(index):
    env, other = with_uv(), Env.empty(path="other")
    index.publish("cuda", [Wheel("helper", "1"), Wheel("helper", "2")])
    Path("limits.txt").write_text("helper<2\n")
    uv_install(env, index, "-U", "torch", "helper", env={"UV_CONSTRAINT": "limits.txt"})
    assert (env.installed["helper"], env.installed["torch"]) == ("1", "2.7.1+xpu")
    uv_install(env, index, "--no-deps", "torch", "--python", other.python)
    assert "+xpu" not in other.installed["torch"]


def test_other_programs_see_no_change(env):
    code = "import os, sys; print('xpusetup_guard' in sys.modules, 'UV_CONSTRAINT' in os.environ)"
    assert env.execute(code).out == "False False\n"


def test_without_it_pip_does(env, index):
    assert env.repair("--no-guard").json["steps"] == ["Remove the guard"]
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


def test_a_moved_environment_is_still_held_and_is_mended(env, index):
    moved = Env(env.path.rename("new place"))
    moved.pip("install", "-U", "torch", "--index-url", index.url("cuda"))
    moved.execute(WORKS)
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
