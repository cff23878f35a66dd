"""What only Intel's real runtime wheels can prove."""

import re
from pathlib import Path

import lief
import pytest

from standin.native import library
from support.scenarios import SCENARIOS, play
from support.shell import Env, xpusetup
from support.tools import PYTHON, linux
from xpusetup.stacks.known import installable
from xpusetup.stacks.matrix.load import load_matrix

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|z|dl|rt|pthread|gcc_s|stdc\+\+)\.so")
KERNEL = """
import ctypes, dpctl, dpctl.memory, dpctl.program, numpy, torch
queue = dpctl.SyclQueue("opencl:cpu")
source = "kernel void square(global int *a) { int i = get_global_id(0); a[i] = i * i; }"
kernel = dpctl.program.create_program_from_source(queue, source).get_sycl_kernel("square")
memory = dpctl.memory.MemoryUSMShared(32, queue=queue)
queue.submit(kernel, [memory], [8])
print(numpy.ndarray(8, "i4", memory).tolist())
"""


def cpu_device(env):
    return {"OCL_ICD_FILENAMES": env.path / "lib/libintelocl.so"}


def test_torch_loads_the_real_runtime_and_a_kernel_runs_on_the_cpu_device(gigabytes):
    stack = ["--gpu", "arc-a770", "--torch", "2.15", "--python", PYTHON]
    env = Env.create(*stack, "--with", "dpctl==0.22.1")
    assert env.created.ids() == []
    # The real bitsandbytes cannot be imported on the stand-in torch.
    assert env.add("bitsandbytes==0.50.2", "--no-verify").ids() == []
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


def test_a_loader_that_is_too_old_for_the_adapter(env):
    Path("loader").mkdir()
    Path("loader/libze_loader.so.1").write_bytes(library("libze_loader.so.1", ["zeInit"]))
    variables = {"LD_LIBRARY_PATH": Path("loader").absolute()}
    code = f"import ctypes, torch; ctypes.CDLL('{env.path}/lib/libur_adapter_level_zero.so.0')"
    assert "undefined symbol: ze" in env.execute(code, env=variables, status=1).err
    assert "driver-too-old" in xpusetup("doctor", env, "--json", env=variables, status=1).ids(
        "error", machine=True
    )


@pytest.mark.parametrize("stack", installable(load_matrix()), ids=lambda stack: stack.title)
def test_every_stack_resolves_for_linux_and_windows(stack):
    pin = stack.pins("linux")[stack.product.package]
    xpusetup("lock", "--gpu", "arc-a770", "--with", pin, "--python", stack.pythons[-1])
    lock = Path("pylock.toml").read_text()
    assert ("win32" in lock) == ("windows" in stack.systems and not stack.unavailable("windows"))
    assert 'name = "nvidia-' not in lock
    assert 'name = "triton"' not in lock
    assert f'version = "{pin.version}"' in lock


@pytest.mark.parametrize("case", [each for each in SCENARIOS if each.of_runtime], ids=str)
def test_a_fault_of_the_runtime_is_named_repaired_and_undone(case, index):
    play(case, index)


def links_of(path):
    binary = lief.parse(path)
    runpath = binary.get(lief.ELF.DynamicEntry.TAG.RUNPATH)
    needed = {name for name in binary.libraries if not SYSTEM_LIBRARY.match(name)}
    return needed, runpath and runpath.runpath


def test_the_small_runtime_is_linked_as_the_real_one(default_server):
    real, small = Env.empty(path="real"), Env.empty(path="small")
    real.install("intel-sycl-rt==2025.0.4")
    small.install("intel-sycl-rt==2025.0.4", "--default-index", default_server.url("default"))
    assert small.installed == real.installed
    libraries = list(small.path.glob("lib/*.so*"))
    assert len(libraries) == 9
    for path in libraries:
        assert links_of(path) == links_of(real.path / "lib" / path.name), path.name
