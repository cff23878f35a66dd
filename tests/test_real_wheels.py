"""With Intel's real runtime, the real TensorFlow extension, real ipex-llm and real conda."""

import shutil
from pathlib import Path

import pytest

from standin.native import library
from support.machines import fake_level_zero
from support.shell import SMALL, Env, run, snapshot, xpusetup
from support.tools import MINOR, PYTHON, conda_create, from_conda, linux, python_of

pytestmark = [linux, pytest.mark.slow, pytest.mark.usefixtures("gcc")]
KERNEL = """
import ctypes, dpctl, dpctl.memory, dpctl.program, numpy, torch
queue = dpctl.SyclQueue("opencl:cpu")
source = "kernel void square(global int *a) { int i = get_global_id(0); a[i] = i * i; }"
kernel = dpctl.program.create_program_from_source(queue, source).get_sycl_kernel("square")
memory = dpctl.memory.MemoryUSMShared(32, queue=queue)
queue.submit(kernel, [memory], [8])
print(numpy.ndarray(8, "i4", memory).tolist())
"""
FIVE_LINES = """\
transformers
--extra-index-url https://pytorch-extension.intel.com/release-whl/stable/xpu/us/
ipex-llm[xpu_2.6]
torch
intel-extension-for-pytorch
"""


def cpu_device(env):
    return {"OCL_ICD_FILENAMES": env.path / "lib/libintelocl.so"}


def test_torch_loads_the_real_runtime_and_a_kernel_runs_on_the_cpu_device():
    addons = ["--with", "dpctl==0.22.1", "--with", "bitsandbytes==0.50.2"]
    env = Env.create("--gpu", "arc-a770", "--torch", "2.15", "--python", PYTHON, *addons)
    assert env.created.ids() == []
    assert (
        f"{env.path}/lib/libsycl.so.9"
        in env.execute("import torch; print(open('/proc/self/maps').read())").out
    )
    assert env.execute(KERNEL, env=cpu_device(env)).out == "[0, 1, 4, 9, 16, 25, 36, 49]\n"

    env.install("--no-deps", "xpu-kernels==0.3.0")
    (addon,) = env.site.glob("xpu_kernels/*/libxpuint8.so")
    assert (
        "libsycl.so.8" in env.execute(f"import ctypes, torch; ctypes.CDLL('{addon}')", status=1).err
    )
    assert (
        "libsycl.so.8, which is missing" in env.doctor().finding("runtime-mismatch")["evidence"][0]
    )


def test_tensorflow_finds_its_runtime_and_doctor_names_what_it_lacks():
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


def test_a_loader_that_is_too_old_for_the_adapter(env):
    Path("loader").mkdir()
    Path("loader/libze_loader.so.1").write_bytes(library("libze_loader.so.1", ["zeInit"]))
    variables = {"LD_LIBRARY_PATH": Path("loader").absolute()}
    code = f"import ctypes, torch; ctypes.CDLL('{env.path}/lib/libur_adapter_level_zero.so.0')"
    assert "undefined symbol: ze" in env.execute(code, env=variables, status=1).err
    assert "driver-too-old" in xpusetup("doctor", env, "--json", env=variables, status=1).ids(
        "error", machine=True
    )


def test_the_five_lines_of_the_ipex_llm_thread(index):
    Path("requirements.txt").write_text(FIVE_LINES)
    options = ["--gpu", "arc-a770", "-r", "requirements.txt", "--python", python_of("3.11")]
    error = xpusetup("create", "--json", *options, status=2).json["error"]
    assert "`ipex-llm[xpu_2.6]` (requirements.txt line 3)" in error["message"]
    assert "cannot coexist" in error["message"]
    assert "drop `intel-extension-for-pytorch` (requirements.txt line 5)" in error["hint"]
    assert not index.requests

    Path("requirements.txt").write_text(FIVE_LINES.removesuffix("intel-extension-for-pytorch\n"))
    env = Env.create(*options)
    assert {
        "torch": "2.6.0+xpu",
        "ipex-llm": "2.2.0",
        "transformers": "4.37.0",
    }.items() <= env.installed.items()
    assert env.created.ids("note").count("project-archived") == 1
    assert env.created.ids() == env.doctor().ids() == []
    env.execute("import torchaudio")


def test_add_brings_ipex_llm_to_an_environment_with_no_stack():
    env = Env.empty(python=python_of("3.11"))
    assert env.add("ipex-llm[xpu-2-6]", "--gpu", "a770").ids() == []
    assert env.installed["torch"] == "2.6.0+xpu"
    assert env.add("six").changes.keys() == {"six"}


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
def test_per_user_packages_that_leak_into_conda(conda, index, has_own):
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
