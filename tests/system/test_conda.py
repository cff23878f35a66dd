"""Environments that conda made."""

from pathlib import Path

import pytest

from support.machines import fake_level_zero
from support.shell import SMALL, Env, run, snapshot, xpusetup
from support.tools import MINOR, conda_create, linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


@pytest.fixture
def conda():
    return Env(conda_create(Path("conda").absolute(), f"python={MINOR}", "pip", "six", "libhwloc"))


def test_conda_gets_a_stack_a_guard_and_keeps_what_it_owns(conda, index):
    added = conda.add("torch==2.7.1", "--gpu", "a770")
    assert "it shares files with conda's libhwloc" in added.out
    assert set(added.ids()) <= {"conda-overlap"}
    run(conda.path / "bin/hwloc-info", "--version")
    conda.pip("install", "-U", "torch", "--index-url", index.url("cuda"))
    conda.execute("import torch; torch.rand(1, 1).to('xpu')")
    assert conda.doctor("--deep").json["areas"][0]["text"].endswith("(conda)")
    xpusetup("lock", *SMALL)
    assert "six" not in xpusetup("sync", conda, "--json").changes
    xpusetup("sync", conda, "--check")


@pytest.mark.parametrize("has_own", [True, False])
def test_per_user_packages_that_leak_into_conda(conda, index, has_own, gigabytes):
    user = Path.home() / ".local"
    if has_own:
        conda.add("torch==2.7.1", "--gpu", "a770")
    conda.install("--prefix", user, "torch==2.7.0+xpu", index=index.url("pytorch"))
    conda.install(
        "--prefix", user, "intel-extension-for-pytorch==2.6.10+xpu", index=index.url("intel")
    )
    theirs, broken = snapshot(user), snapshot(conda, state=False)
    conda.execute("import torch, intel_extension_for_pytorch", status=None)
    assert conda.doctor().ids("error") == ["user-site-leak"]
    assert set(conda.repair(env={"PYTHONDONTWRITEBYTECODE": 1}).ids()) <= {"conda-overlap"}
    assert conda.execute("import torch; print(torch.__file__)").out.startswith(str(conda.path))
    assert conda.repair(env={"PYTHONDONTWRITEBYTECODE": 1}).changes == {}
    conda.undo()
    assert (snapshot(user), snapshot(conda, state=False)) == (theirs, broken)


def test_condas_old_libstdcxx(index):
    conda = Env(conda_create(Path("conda").absolute(), "python=3.9", "libstdcxx-ng=11"))
    conda.add("torch==2.7.1", "--gpu", "a770")
    variables = fake_level_zero(Path("ze").absolute())
    assert conda.doctor(env=variables).ids() == []
    # Waiting on a condition variable needs GLIBCXX_3.4.30, which came with GCC 12.
    source = b"#include <condition_variable>\nvoid f(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }"
    run("g++", "-shared", "-fPIC", "-xc++", "-", "-o", "ze/libze_loader.so.1", stdin=source)
    code = "import ctypes, torch; ctypes.CDLL('libze_loader.so.1')"
    assert "GLIBCXX_3.4.30" in conda.execute(code, env=variables, status=1).err
    assert conda.doctor(env=variables).ids() == ["libstdcxx-too-old"]
    assert "no remedy" in xpusetup("repair", conda, env=variables, status=1).out
