"""An environment's own oneAPI runtime, the real one, on Intel's real driver."""

import os
from pathlib import Path

import pytest

from standin.native import library
from support.shell import SMALL, Env, replace, xpusetup
from support.simulated_gpu import ARC_A770, MAX_1550
from support.simulated_gpu import simulated_gpu as simulated_gpu
from support.tools import MINOR, PYTHON, conda_create, linux
from xpusetup.environment.interpreter import query
from xpusetup.environment.runtime import as_seen_from
from xpusetup.machine import level_zero
from xpusetup.model.machine import Host, Machine

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


def doctor(env, variables, *, status):
    return xpusetup("doctor", env, "--json", env=variables, status=status)


def driver_line(result):
    return next(each for each in result.json["areas"] if each["name"] == "Driver")


# The first and the last release of each of the two forms that `urPlatformGet` has had.
@pytest.mark.parametrize("release", ["2025.0.4", "2025.2.1", "2025.3.2", "2026.1.2"])
def test_each_release_lists_the_gpu_and_its_limits(simulated_gpu, matrix, release):
    env = Env.empty(python=PYTHON)
    env.install(f"intel-sycl-rt=={release}")
    (env.path / "lib/libsycl.so.10").touch()  # As another runtime can leave it behind.
    variables = {**os.environ, **simulated_gpu(), "ONEAPI_DEVICE_SELECTOR": "level_zero:0;opencl:*"}
    machine = Machine(Host("linux", variables=variables), level_zero=level_zero.probe(variables))
    (gpu,) = as_seen_from(query(env.python), machine, matrix).runtime.devices
    assert (gpu.pci_id, gpu.integrated, gpu.driver) == ("56a0", False, "1.3.24595")
    assert (gpu.double_precision, round(gpu.largest_allocation / 1024**3)) == (False, 4)
    assert gpu.largest_allocation == machine.level_zero.devices[0].largest_allocation


@pytest.mark.parametrize(("count", "words"), [(1, "1 GPU"), (2, "2 GPUs")])
def test_it_sees_each_card(env, simulated_gpu, count, words):
    result = doctor(env, simulated_gpu(count=count), status=0)
    assert driver_line(result)["text"].endswith(f"the environment's runtime with {words}")
    assert result.ids(machine=True) == []


def test_one_of_two_cards_is_hidden_by_a_variable(env, simulated_gpu):
    result = doctor(env, simulated_gpu(count=2) | {"ZE_AFFINITY_MASK": "1"}, status=0)
    assert driver_line(result)["text"].endswith("runtime with 1 GPU")


@pytest.mark.parametrize(
    "hiding",
    [
        {"ZE_AFFINITY_MASK": "3"},
        {"UR_ADAPTERS_FORCE_LOAD": "/nowhere.so"},
        {"SYCL_DEVICE_ALLOWLIST": "DeviceType:cpu"},
        {"ONEAPI_DEVICE_SELECTOR": "level_zero:*;!level_zero:0"},
        {"ONEAPI_DEVICE_SELECTOR": "level_zero:gpu;cuda"},
        {"ZE_AFFINITY_MASK": "3", "UR_ADAPTERS_FORCE_LOAD": "/nowhere.so"},
    ],
    ids="+".join,
)
def test_the_variables_that_hide_the_only_card_are_found_by_trial(env, simulated_gpu, hiding):
    variables = simulated_gpu() | hiding | {"SYCL_CACHE_DIR": "innocent"}
    found = doctor(env, variables, status=1).json["findings"]
    errors = {(each["id"], each["fix"]) for each in found if each["severity"] == "error"}
    assert errors == {("device-hidden", f"unset {name}") for name in hiding}
    code = "import os; print(sorted(n for n in os.environ if n.startswith(('ZE_', 'UR_', 'SYCL_', 'ONEAPI_'))))"
    started = xpusetup("run", "--env", env, "--", "python", "-c", code, env=variables)
    assert started.out == "['SYCL_CACHE_DIR']\n"


def test_a_backend_that_does_not_load_is_named(env, simulated_gpu):
    """Its size and its tables are as they were, so nothing that reads files can tell."""
    path = env.path / "lib/libur_adapter_level_zero.so.0"
    data = bytearray(path.read_bytes())
    data[7] = 0x61  # The ABI of another system.
    replace(path, bytes(data))
    assert env.doctor().ids() == []
    result = doctor(env, simulated_gpu(), status=1)
    assert result.ids(machine=True) == ["runtime-sees-no-gpu"]
    assert f"{path.name} does not load" in result.finding("runtime-sees-no-gpu")["summary"]
    assert result.finding("runtime-sees-no-gpu")["fix"].startswith("xpusetup repair")
    assert driver_line(result)["state"] == "error"
    env.repair("--deep")
    doctor(env, simulated_gpu(), status=0)


def test_a_library_of_conda_takes_the_place_of_the_drivers(simulated_gpu):
    conda = Env(conda_create(Path("conda").absolute(), f"python={MINOR}"))
    conda.add("torch==2.7.1", *SMALL[:2])
    doctor(conda, simulated_gpu(), status=0)
    stray = conda.path / "lib/libigdgmm.so.12"
    stray.write_bytes(library(stray.name))
    assert conda.doctor().ids() == []
    result = doctor(conda, simulated_gpu(), status=1)
    assert result.ids(machine=True) == ["runtime-sees-no-gpu"]
    found = result.finding("runtime-sees-no-gpu")
    assert (found["scope"], found["summary"].split()[-1]) == ("environment", stray.name)
    assert os.system(found["fix"].splitlines()[-1]) == 0
    doctor(conda, simulated_gpu(), status=0)


@pytest.mark.parametrize(
    ("gpu", "facts"),
    [
        (ARC_A770, "Arc A770: at most 4.0 GiB in one allocation, no double precision"),
        (MAX_1550, "GiB in one allocation, double precision"),
    ],
    ids=["dg2", "pvc"],
)
def test_the_live_test_tells_the_devices_limits(env, simulated_gpu, gpu, facts):
    device = xpusetup("doctor", env, "--run", "--json", env=simulated_gpu(gpu)).json["areas"][-2]
    assert device["name"] == "Device"
    assert device["text"].endswith(facts)


@pytest.mark.parametrize(
    ("gpu", "first"), [(ARC_A770, "allocation-limit"), (MAX_1550, "out-of-memory")]
)
def test_explain_ranks_by_the_devices_limits(env, simulated_gpu, gpu, first):
    text = "XPU out of memory. Tried to allocate 5.00 GiB. GPU 0 has a total capacity of 15.00 GiB"
    assert xpusetup("explain", "--json", text, env=simulated_gpu(gpu)).ids(machine=True)[0] == first
