"""`explain` beside an environment."""

from pathlib import Path

import pytest

from support.in_process import Env, xpusetup
from support.machines import fake_level_zero
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
MISSING = "ImportError: libsycl.so.8: cannot open shared object file"
NO_DEVICE = "RuntimeError: No XPU devices are available."


def explain(text, *options, **settings):
    return xpusetup("explain", "--json", *options, stdin=text.encode(), **settings)


def test_the_cause_that_is_there_comes_first():
    assert explain(MISSING).ids()[0] == "runtime-mismatch"
    Env.create(path=".venv").uninstall("intel-sycl-rt")
    result = explain(MISSING)
    assert (Path(result.json["environment"]).name, result.ids()[0]) == (".venv", "runtime-missing")
    assert result.finding("runtime-missing")["fix"].startswith("xpusetup repair .venv\n")
    assert result.finding("runtime-mismatch")["evidence"][-1] == ".venv does not show this"


def test_the_shell_and_the_machine_count_too(env):
    variables = fake_level_zero(Path("ze").absolute()) | {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
    result = explain(NO_DEVICE, "--env", "env", env=variables)
    assert result.ids(machine=True)[0] == "device-hidden"
    assert result.finding("device-hidden")["fix"].endswith("To confirm: xpusetup doctor env")


def test_what_doctor_rules_out_goes_behind_what_it_cannot_see(env, index):
    text = "RuntimeError: Found no NVIDIA driver on your system"
    assert explain(text).ids() == ["cuda-hard-coded", "torch-wrong-build"]
    env.install("--reinstall", "torch==2.7.1", index=index.url("cuda"))
    assert explain(text).ids() == ["torch-wrong-build", "cuda-hard-coded"]


def test_a_proved_cause_that_is_not_here_points_to_another_environment(env):
    found = explain("Torch not compiled with XPU enabled").finding("torch-wrong-build")
    assert found["evidence"][-1].endswith("may come from another environment")


def test_it_says_so_when_every_candidate_is_ruled_out(env):
    assert "env shows none of this" in xpusetup("explain", MISSING).out


def test_a_fault_that_has_nothing_to_do_with_the_text_stays_out(env):
    env.uninstall("umf")
    assert explain("XPU out of memory. Tried to allocate 2.00 MiB").ids(machine=True) == [
        "out-of-memory"
    ]
    assert explain("all is well").json["findings"] == []


def test_an_unrelated_or_broken_environment_is_passed_over_unless_it_is_named():
    alone = explain(MISSING).json
    env = Env.empty(path=".venv")
    assert explain(MISSING).json == alone
    env.python.unlink()
    env.python.symlink_to("/nowhere")
    assert explain(MISSING).json == alone
    assert "no longer exists" in explain(MISSING, "--env", ".venv", status=2).out
