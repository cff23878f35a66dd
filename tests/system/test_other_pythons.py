"""Pythons other than the one that runs the tests, from conda-forge."""

import pytest

from standin import catalog
from support.machines import write
from support.scenarios import Scenario, play
from support.shell import SMALL, Env, xpusetup
from support.tools import MINOR, linux, python_of

pytestmark = [linux, pytest.mark.usefixtures("gcc", "small_runtime")]


@pytest.mark.parametrize("python", ["3.8", "3.13"])
def test_it_inspects_other_pythons(index, python):
    env = Env.empty(python=python_of(python))
    env.install("torchvision==0.22.1", index=index.url("cpu"))
    write(env.site, catalog.torch_files("2.4.1+cu121", "none"))
    result = env.doctor("--run")
    assert result.json["areas"][0]["text"].startswith(python)
    assert "CUDA build" in result.finding("torch-wrong-build")["summary"]


def test_numpy_2_under_old_ipex_is_named_repaired_and_undone(index):
    options = ["--gpu", "a770", "--ipex", "--torch", "2.5", "--python", python_of("3.11")]
    case = Scenario(
        "numpy-abi",
        damage=lambda env, index: env.install("numpy>=2"),
        build=lambda: Env.create(*options),
        code="import intel_extension_for_pytorch",
        fails=False,
        touches="numpy",
    )
    play(case, index)


def test_a_lock_for_another_python_is_refused():
    xpusetup("lock", *SMALL, "--platform", "linux")
    older = Env.empty(python=python_of("3.8"))
    assert f"is for Python {MINOR}" in xpusetup("sync", older, status=2).err
