import dataclasses
from pathlib import Path

import pytest

from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.model.catalog import root_causes
from xpusetup.model.environment import Environment, Interpreter, Inventory, TorchCopy
from xpusetup.model.machine import Adapter, Device, Host, LevelZero, Machine

HERE = Path("env")
PYTHON = Interpreter(HERE, HERE, "3.12.1", "linux", "venv", HERE, HERE, HERE, (), HERE, ())


def judge(machine, matrix, torch="2.15.0+xpu"):
    inventory = Inventory("linux", "3.12.1", torches=(TorchCopy(torch, "XPU"),))
    found = root_causes(diagnose(Environment(PYTHON, inventory), machine.host, machine, matrix))
    return {each.id: each for each in found if each.severity != "note"}


@pytest.mark.parametrize(
    ("adapter", "causes"),
    [
        (Adapter("56a0", windows_driver="32.0.101.9033"), []),
        (Adapter("56a0", windows_driver="32.0.101.8626"), ["driver-too-old"]),
        (Adapter("56a0"), ["gpu-driver-missing"]),
        (Adapter("56a0", windows_driver="32.0.101.9033", stopped=True), ["gpu-driver-missing"]),
        (Adapter("46a6", windows_driver="32.0.101.7088"), ["gpu-unsupported"]),
    ],
)
def test_windows_adapters(matrix, adapter, causes):
    probe = LevelZero(
        "ok", loader="1.32.0", devices=(Device(adapter.pci_id, "", False, "1.3.39500"),)
    )
    machine = Machine(Host("windows", shell="powershell"), (adapter,), probe)
    assert list(judge(machine, matrix)) == causes
    hidden = dataclasses.replace(machine.host, variables={"ONEAPI_DEVICE_SELECTOR": "opencl:*"})
    found = judge(dataclasses.replace(machine, host=hidden), matrix)
    assert found["device-hidden"].fix == "Remove-Item Env:ONEAPI_DEVICE_SELECTOR"
