"""The real JAX, with each of its plug-ins, on Intel's real driver. Kernels do not run there."""

from pathlib import Path

import pytest

from standin import Wheel
from support.shell import Env, xpusetup
from support.simulated_gpu import simulated_gpu as simulated_gpu
from support.tools import PYTHON, linux, python_of

pytestmark = [linux, pytest.mark.usefixtures("gcc", "gigabytes")]
DEVICES = "import jax; print(jax.devices())"


def test_jax_is_created_diagnosed_repaired_guarded_and_locked(simulated_gpu, private):
    gpu, python = simulated_gpu(), python_of("3.12")
    env = Env.create("--gpu", "arc-a770", "--framework", "jax", "--python", python)
    assert env.execute(DEVICES, env=gpu).out == "[OneapiDevice(id=0)]\n"
    assert xpusetup("doctor", env, "--json", env=gpu).ids("error", "warning", machine=True) == []
    assert (
        env.doctor("--run", env=gpu).json["areas"][-1]["text"]
        == "failed at a matrix product on the GPU"
    )

    assert "constraint" in env.pip("install", "jax==0.12.1", status=1).text
    env.install("jax==0.12.1")
    env.uninstall("onemkl-sycl-blas")
    assert env.execute(DEVICES, env=gpu, status=None).out != "[OneapiDevice(id=0)]\n"
    assert env.doctor().ids() == ["jax-mismatch", "runtime-missing"]
    assert env.repair().changes.keys() == {"jax", "jaxlib", "onemkl-sycl-blas"}

    Path("requirements.txt").write_text("jax[oneapi]\n")
    xpusetup("lock", "--gpu", "a770", "-r", "requirements.txt", "--python", "3.12")
    xpusetup("sync", "second", "--python", python)
    assert Env("second").execute(DEVICES, env=gpu).out == "[OneapiDevice(id=0)]\n"

    # A package that needs torch there gets the CPU build, as the default index's would not load.
    private(Wheel("loader", requires=["torch"]))
    assert env.add("loader").ids("error", "warning", "note") == []
    assert env.execute("import torch; print(torch.__version__)").out.endswith("+cpu\n")
    env.uninstall("jaxlib")
    assert env.repair().changes.keys() == {"jaxlib"}


def test_the_openxla_extension_gets_the_jax_that_it_needs(simulated_gpu):
    env = Env.create(
        "--gpu", "arc-a770", "--with", "intel-extension-for-openxla", "--python", PYTHON
    )
    assert (env.installed["intel-extension-for-openxla"], env.installed["jax"]) == (
        "0.7.0",
        "0.5.0",
    )
    assert env.execute(DEVICES, env=simulated_gpu()).out == "[sycl(id=0)]\n"
    (env.site / "xpusetup_hook.pth").unlink()
    assert "libsvml.so: cannot open" in env.execute(DEVICES, env=simulated_gpu()).err
    assert env.doctor().ids() == ["library-off-path"]
    assert env.repair().ids() == []

    env.install("--upgrade-package", "jax", "--upgrade-package", "jaxlib", "jax>0.6")
    assert env.doctor().ids() == ["jax-mismatch", "requirement-unmet"]  # It took scipy along.
    assert env.repair().changes["jax"][1] == "0.5.0"
    assert env.execute(DEVICES, env=simulated_gpu()).out == "[sycl(id=0)]\n"
