"""The live test's own code, on a real torch whose CPU is made to pass for the GPU."""

import pytest

from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
STEPS = "a plain kernel, a matrix product, an FFT, a backward pass, half precision"
# FAULT is code to run at the first move to the GPU of each step, with `tensor` and `step` at hand.
AS_GPU = """
import os, sys, torch
count, move = torch.xpu.device_count, torch.Tensor.to

def name(number):
    torch.xpu.device_count = count  # The compiler would go looking for that GPU.
    return "the CPU"

def to(tensor, *where, **options):
    if where != ("xpu",):
        return move(tensor, *where, **options)
    facts = {"tensor": tensor.clone(), "step": sys._getframe(1).f_code.co_name, "os": os}
    exec(os.environ.get("FAULT", ""), facts)
    return facts["tensor"]

torch.xpu.device_count, torch.xpu.get_device_name, torch.Tensor.to = lambda: 1, name, to
"""


@pytest.fixture
def env(on_real_torch):
    env = on_real_torch
    (env.site / "sitecustomize.py").write_text(
        f"import sys\nif 'live_script' in sys.argv[0]:\n    exec({AS_GPU!r})"
    )
    return env


def test_every_step_runs_and_each_kind_of_failure_names_its_layer(env):
    def failure(fault):
        result = env.doctor("--run", env={"FAULT": fault})
        assert (result.status, result.json["areas"][-1]["state"]) == (1, "error")
        found = result.json["findings"][0]
        return [found["summary"], *found["evidence"]]

    def passed(option):
        result = env.doctor(option)
        assert (result.status, result.ids()) == (0, [])
        return result.json["areas"][-1]["text"]

    assert passed("--run") == f"{STEPS} and attention on the CPU match the CPU's"
    assert passed("--compile") == f"{STEPS}, attention and torch.compile on the CPU match the CPU's"

    summary, error, works, *_ = failure("if step == 'transform': raise RuntimeError('UR error')")
    assert summary == "The live test failed at an FFT on the GPU, in oneMKL"
    assert error == "RuntimeError: UR error"
    assert "a matrix product, a backward pass" in works

    lines = failure("tensor *= 1.05")
    layers = [line.rpartition(", in ")[2] for line in lines if "differs from the CPU's" in line]
    assert layers == [
        "SYCL",
        "oneDNN",
        "oneMKL",
        "autograd and oneDNN",
        "oneDNN",
        "the attention kernels",
    ]

    assert (
        "half precision on the GPU differs"
        in failure("if step == 'halved': tensor[0] = float('nan')")[0]
    )
    crash = failure("if step == 'product': os.abort()")
    assert crash[0] == "Python crashed at a matrix product on the GPU, in oneDNN"
    assert "These work: a plain kernel" in crash
