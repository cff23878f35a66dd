"""Recorded machines, read by the real observers and judged by the real checks."""

import json
from pathlib import Path

import pytest

from support.facts import INTERPRETER, judge, with_torch
from support.machines import DXG, WSL, card, fake_level_zero, fake_runtime, lay_out, system, write
from support.shell import Env
from support.tools import linux
from xpusetup.doctor.launch import plan_launch
from xpusetup.environment.interpreter import query
from xpusetup.environment.runtime import as_seen_from
from xpusetup.machine import level_zero, wsl
from xpusetup.machine.computer import find_adapters, observe_host, observe_machine
from xpusetup.model.machine import Device, Host, LevelZero
from xpusetup.model.request import Request
from xpusetup.stacks.target import target_of

DRIVER = "xpusetup driver --env env"  # test_driver.py has its steps.
A770, NVIDIA = card("56a0"), card("2684", slot=5, vendor="0x10de", driver="nvidia")


def recorded(files, gpus="56a0:0", **variables):
    root = lay_out(Path("root").absolute(), files)
    fake = fake_level_zero(Path("ze").absolute(), gpus) if gpus is not None else {}
    host = observe_host(root, {"PATH": "/usr/bin", **fake, **variables})
    return observe_machine(host, find_adapters(host, root), root)


ARC = {
    "Name": "Intel(R) Arc(TM) 140V GPU (16GB)",
    "PNPDeviceID": r"PCI\VEN_8086&DEV_64A0&REV_04",
    "DriverVersion": "32.0.101.8801",
}


@linux
@pytest.mark.parametrize("answer", [ARC, [{"Name": "Remote Display", "PNPDeviceID": None}, ARC]])
def test_detection_under_wsl_asks_windows(answer, matrix):
    write(Path(), {"bin/powershell.exe": f"#!/bin/sh\ncat <<'END'\n{json.dumps(answer)}\nEND\n"})
    Path("bin/powershell.exe").chmod(0o755)
    host = observe_host(lay_out(Path("root"), WSL), {"PATH": str(Path("bin").absolute())})
    target = target_of(Request(), host, find_adapters(host), matrix, python=None)
    assert (target.systems, target.gpus[0].slug, target.driver) == (
        ("wsl",),
        "arc-140v",
        "32.0.101.8801",
    )


@linux
def test_without_interop_wsl_asks_level_zero():
    host = Host("wsl", variables={"PATH": "", **fake_level_zero(Path("ze").absolute(), "e20b:0")})
    assert [each.pci_id for each in wsl.adapters(host)] == ["e20b"]


@linux
@pytest.mark.parametrize(
    ("cause", "files", "gpus", "variables", "fix"),
    [
        (None, system() | A770, "56a0:0", {}, ""),
        (
            None,
            system() | A770 | card("a780", slot=2),
            "56a0:0,a780:1",
            {"ONEAPI_DEVICE_SELECTOR": "level_zero:0", "ZE_AFFINITY_MASK": "0"},
            "",
        ),
        (None, system() | card("7d55", bar=256 << 20), "7d55:1", {}, ""),
        (None, system() | A770 | card("4905", slot=4), "56a0:0,4905:0", {}, ""),
        (None, system() | WSL | DXG, "56a0:0", {}, ""),
        ("gpu-not-found", system() | NVIDIA, "none", {}, ""),
        ("gpu-unsupported", system() | card("a780"), "a780:1", {}, "xpusetup gpus"),
        ("gpu-driver-missing", system("6.1.0") | card("e20b", driver=None), "none", {}, "6.12"),
        (
            "gpu-driver-missing",
            system() | card("56a0", driver="vfio-pci"),
            "none",
            {},
            "virtual machine",
        ),
        ("gpu-driver-missing", system(driver=None) | A770, "none", {}, DRIVER),
        (
            "gpu-not-passed",
            system() | card("56a0", node=False) | {".dockerenv": ""},
            "none",
            {},
            DRIVER,
        ),
        ("gpu-not-passed", system() | WSL, "none", {}, DRIVER),
        ("level-zero-missing", system(driver=None) | WSL | DXG, None, {}, DRIVER),
        (
            "driver-too-old",
            system(driver="1.3.27642") | card("e20b", driver="xe"),
            "none",
            {},
            DRIVER,
        ),
        ("driver-too-old", system(driver="1.3.24595") | A770, "none", {}, "24.09.28717"),
        ("driver-known-bad", system("6.8.0-40-generic") | A770, "56a0:0", {}, "6.8.0-44"),
        (
            "rebar-disabled",
            system() | card("e20b", driver="xe", bar=256 << 20),
            "none",
            {},
            "Resizable BAR",
        ),
        ("rebar-disabled", system() | card("56a0", bar=1 << 30), "56a0:0", {}, "Resizable BAR"),
        (
            "opencl-missing",
            system() | A770 | {"etc/OpenCL/vendors/intel.icd": "/gone/libigdrcl.so"},
            "56a0:0",
            {},
            DRIVER,
        ),
        (
            "opencl-icd-hidden",
            system() | A770,
            "56a0:0",
            {"OCL_ICD_VENDORS": ""},
            "unset OCL_ICD_VENDORS",
        ),
        (
            "device-hidden",
            system() | A770,
            "56a0:0",
            {"ONEAPI_DEVICE_SELECTOR": "opencl:*", "SHELL": "/bin/fish"},
            "set -e",
        ),
        (
            "device-hidden",
            system() | A770,
            "56a0:0",
            {"ONEAPI_DEVICE_SELECTOR": "level_zero:1"},
            "unset",
        ),
        (
            "device-hidden",
            system() | A770,
            "none",
            {"ZE_AFFINITY_MASK": "1"},
            "unset ZE_AFFINITY_MASK",
        ),
        ("no-device", system() | A770 | card("a780", slot=2), "a780:1", {}, DRIVER),
        ("no-device", system() | A770 | card("7d55", slot=2), "7d55:1", {}, DRIVER),
        (None, system() | A770 | card("7d55", slot=2), "7d55:1", {"ZE_AFFINITY_MASK": "1"}, ""),
        ("no-device", system() | A770, "crash", {}, DRIVER),
        ("no-device", system() | WSL | DXG, "crash", {}, DRIVER),
    ],
)
def test_the_first_finding_is_the_cause(matrix, cause, files, gpus, variables, fix):
    found = judge(recorded(files, gpus, **variables), matrix)
    assert next(iter(found), None) == cause
    assert len([each for each in found.values() if each.severity == "error"]) <= 1
    assert not cause or fix in "\n".join(found[cause].fix)


def virtual_function(slot, driver):
    files = card("56c0", slot=slot, driver=driver, bar=256 << 20, node=driver == "i915")
    return files | {f"sys/bus/pci/devices/0000:0{slot}:00.0/physfn/vendor": "0x8086\n"}


CONTAINER = {".dockerenv": ""}
BY_PATH = {"dev/dri/by-path/pci-0000:03:00.0-render": ""}


@linux
@pytest.mark.parametrize(
    ("files", "gpus", "words"),
    [
        (A770 | card("56a0", slot=4, node=False) | CONTAINER, "56a0:0", "no render node"),
        (A770 | card("56a0", slot=4, node=False), "56a0:0", "no render node"),
        (A770 | card("56a0", slot=4) | BY_PATH | CONTAINER, "56a0:0", "no render node"),
        (A770 | card("e20b", slot=4, driver="vfio-pci", node=False), "56a0:0", "B580 is kept"),
        (card("7d55") | card("56a0", slot=4, driver="vfio-pci", node=False), "7d55:1", "A770"),
        (A770 | virtual_function(4, "vfio-pci") | virtual_function(5, None), "56a0:0", "SR-IOV"),
        (A770 | virtual_function(4, "xe-vfio-pci"), "56a0:0", "SR-IOV"),
    ],
)
def test_a_gpu_that_is_unavailable_on_purpose_is_a_note(matrix, files, gpus, words):
    found = judge(recorded(system() | files, gpus), matrix, notes=True)
    assert [(each.id, each.severity) for each in found.values()] == [("gpu-unavailable", "note")]
    assert words in found["gpu-unavailable"].summary


@linux
def test_a_container_that_is_given_a_virtual_function_alone(matrix):
    files = card("56c0", node=False) | virtual_function(4, "i915") | CONTAINER
    found = judge(recorded(system() | files, "56c0:0"), matrix)
    assert found.keys() <= {"gpu-untested"}


@linux
@pytest.mark.parametrize(
    ("files", "gpus", "expected"),
    [
        # The GPU that is left is of no use to torch, so the wrong one was passed.
        (card("56a0", node=False) | card("a780", slot=2), "a780:1", ("gpu-not-passed", "error")),
        (A770 | card("e20b", slot=4, driver=None, node=False), "56a0:0", ("gpu-driver-missing", "warning")),
    ],
)  # fmt: skip
def test_a_gpu_that_is_unavailable_by_mistake(matrix, files, gpus, expected):
    (found,) = judge(recorded(system() | files | CONTAINER, gpus), matrix).values()
    assert (found.id, found.severity) == expected


@linux
def test_a_render_node_that_may_not_be_opened(matrix, monkeypatch):
    monkeypatch.setattr(
        "os.access", lambda path, mode: "renderD" not in str(path)
    )  # root may open anything.
    machine = recorded(system() | A770, "none")
    (found,) = judge(machine, matrix).values()
    assert found.id == "render-permission"
    assert found.fix == (DRIVER,)


@linux
def test_an_old_stack_with_two_gpus_needs_a_selector(matrix):
    machine = recorded(system() | A770 | card("a780", slot=2), "a780:1,56a0:0")
    assert list(judge(machine, matrix, "2.6.0+xpu")) == ["igpu-conflict"]
    assert not judge(machine, matrix, "2.7.0+xpu")
    inventory = with_torch("2.6.0+xpu")
    assert (
        plan_launch(INTERPRETER, inventory, machine, matrix, shadows={}, wanted={}).variables[
            "ONEAPI_DEVICE_SELECTOR"
        ]
        == "level_zero:1"
    )


@linux
def test_a_gpu_that_is_newer_than_torch(matrix):
    machine = recorded(system("6.17.0") | card("b080", driver="xe"), "b080:1")
    assert "--torch" in judge(machine, matrix, "2.8.0+xpu")["torch-too-old-for-gpu"].fix[0]
    assert not judge(machine, matrix, "2.10.0+xpu")


@linux
def test_a_missing_compiler_is_only_a_note(matrix):
    machine = recorded(system() | A770, PATH="")
    assert machine.compile_missing == ("a C++ compiler",)
    assert not judge(machine, matrix)


@linux
def test_the_probe_reads_devices_and_survives_a_hang():
    variables = fake_level_zero(Path("ze").absolute(), "a780:1,56a0:0")
    devices = (
        Device(pci_id="a780", name="Fake GPU a780", integrated=True, driver="1.3.39395"),
        Device(pci_id="56a0", name="Fake GPU 56a0", integrated=False, driver="1.3.39395"),
    )
    assert level_zero.probe(variables) == LevelZero("ok", loader="1.32.0", devices=devices)
    assert level_zero.probe(variables | {"FAKE_GPUS": "hang"}, timeout=1).outcome == "hung"


def with_runtime(machine, matrix, **options):
    fake_runtime((env := Env.empty()).path / "lib")
    return as_seen_from(query(env.python), machine, matrix, **options)


@linux
@pytest.mark.parametrize(
    ("answer", "words"), [("0", "does not"), ("crash", "crashes"), ("hang", "hangs")]
)
def test_a_runtime_that_does_not_list_the_drivers_gpu(matrix, answer, words):
    machine = recorded(system() | A770, FAKE_RUNTIME=answer)
    seconds = 1 if answer == "hang" else 60
    (found,) = judge(with_runtime(machine, matrix, timeout=seconds), matrix).values()
    assert (found.id, found.severity, found.scope) == ("runtime-sees-no-gpu", "error", "machine")
    assert f"the environment's runtime {words}" in found.summary


@linux
@pytest.mark.parametrize("gpus", [None, "none", "crash"])
def test_the_environments_runtime_outweighs_what_xpusetups_own_python_sees(matrix, gpus):
    machine = recorded(system() | A770, gpus, FAKE_RUNTIME="1")
    assert judge(machine, matrix)
    assert not judge(with_runtime(machine, matrix), matrix)
