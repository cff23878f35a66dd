"""The real TensorFlow and Intel's real extension for it."""

import shutil
from pathlib import Path

import pytest

from support.shell import Env, xpusetup
from support.tools import from_conda, linux, python_of

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


def cpu_device(env):
    return {"OCL_ICD_FILENAMES": env.path / "lib/libintelocl.so"}


def test_tensorflow_finds_its_runtime_and_doctor_names_what_it_lacks(gigabytes):
    env = Env.create(
        "--gpu", "arc-a370m", "--framework", "tensorflow", "--python", python_of("3.11")
    )
    assert env.created.ids() == []
    # intel/intel-extension-for-tensorflow#73
    failure = env.execute("import tensorflow", status=1).err
    assert "libze_loader.so.1: cannot open" in failure
    assert (
        xpusetup("doctor", env, "--json", status=1).ids("error", machine=True)[0]
        == "level-zero-missing"
    )
    assert xpusetup("explain", "--json", stdin=failure.encode()).ids("error", machine=True) == [
        "level-zero-missing"
    ]

    Path("loader").mkdir()
    shutil.copy(from_conda("level-zero=1.21.2") / "lib/libze_loader.so.1", "loader")
    variables = {"LD_LIBRARY_PATH": Path("loader").absolute(), **cpu_device(env)}
    assert "GPU backend is loaded" in env.execute("import tensorflow", env=variables).err
    assert env.doctor("--run", env=variables).json["areas"][-1]["text"] == "no GPU was listed"

    shutil.rmtree(env.site / "_solib_local")
    assert "libimf.so: cannot open" in env.execute("import tensorflow", env=variables, status=1).err
    assert env.doctor().ids() == ["library-off-path"]
    assert env.repair().json["steps"] == ["Link the TensorFlow extension to its runtime"]
    assert env.doctor().ids() == []

    env.uninstall("tensorflow", "mkl-dpcpp", "onemkl-sycl-blas")
    assert env.doctor().ids() == ["tensorflow-mismatch", "runtime-missing"]
    assert env.repair().ids() == []

    assert "xpusetup sync" in xpusetup("lock", "--from", env, "--gpu", "a370m").out
    xpusetup("sync", "second", "--python", python_of("3.11"))
    assert "GPU backend is loaded" in Env("second").execute("import tensorflow", env=variables).err
