"""Device detection, against Intel's real loader and driver."""

import re
import venv

import pytest

from support.shell import xpusetup
from support.simulated_gpu import ARC_A770, IRIS_XE, MAX_1550
from support.simulated_gpu import simulated_gpu as simulated_gpu


@pytest.fixture(autouse=True)
def environment(isolated):
    venv.create(".venv", symlinks=True)


def doctor(variables, *, status=0):
    return xpusetup("doctor", "--json", env=variables, status=status)


def area(result, name):
    return next(each for each in result.json["areas"] if each["name"] == name)


def times_named(gpu, result):
    return area(result, "GPU")["text"].split(", ").count(gpu.name)


@pytest.mark.parametrize("gpu", [ARC_A770, IRIS_XE, MAX_1550], ids=lambda gpu: gpu.family)
def test_doctor_names_the_gpu(simulated_gpu, gpu):
    result = doctor(simulated_gpu(gpu))
    assert times_named(gpu, result) == 1
    assert (area(result, "GPU")["state"], area(result, "Driver")["state"]) == ("ok", "ok")
    assert result.ids("error", machine=True) == []


def test_doctor_reads_the_versions_of_the_driver_and_the_loader(simulated_gpu):
    variables = simulated_gpu()
    text = area(doctor(variables), "Driver")["text"]
    # Debian 12's driver is 22.43.24595, and setup-simulated-gpu.sh pins the loader.
    assert {"24595", "1.29.0"} <= set(re.findall(r"[\d.]+", text))


def test_doctor_sees_two_cards(simulated_gpu):
    assert times_named(ARC_A770, doctor(simulated_gpu(count=2))) == 2


def test_the_affinity_mask_leaves_one_of_two_cards(simulated_gpu):
    result = doctor({**simulated_gpu(count=2), "ZE_AFFINITY_MASK": "1"})
    assert times_named(ARC_A770, result) == 1
    assert result.ids("error", machine=True) == []


def test_a_mask_that_names_no_card_leaves_none(simulated_gpu):
    result = doctor({**simulated_gpu(), "ZE_AFFINITY_MASK": "3"}, status=None)
    assert times_named(ARC_A770, result) == 0
    assert area(result, "GPU")["state"] != "ok"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ONEAPI_DEVICE_SELECTOR", "opencl:cpu"),
        ("ONEAPI_DEVICE_SELECTOR", "level_zero:1"),
        ("ZE_ENABLE_NULL_DRIVER", "1"),
    ],
)
def test_doctor_blames_the_variable_that_hides_the_gpu(simulated_gpu, name, value):
    result = doctor({**simulated_gpu(), name: value}, status=1)
    assert result.ids("error", machine=True) == ["device-hidden"]
    assert name in result.finding("device-hidden")["fix"]


def test_selecting_the_second_card_is_right_when_the_driver_lists_two(simulated_gpu):
    result = doctor({**simulated_gpu(count=2), "ONEAPI_DEVICE_SELECTOR": "level_zero:1"})
    assert result.ids("error", machine=True) == []


def test_run_drops_a_selector_only_if_it_hides_every_gpu(simulated_gpu):
    command = ("run", "--", "python", "-c", "import os; print(os.getenv('ONEAPI_DEVICE_SELECTOR'))")
    selector = {"ONEAPI_DEVICE_SELECTOR": "level_zero:1"}
    assert xpusetup(*command, env=simulated_gpu(count=1) | selector).out == "None\n"
    assert xpusetup(*command, env=simulated_gpu(count=2) | selector).out == "level_zero:1\n"
