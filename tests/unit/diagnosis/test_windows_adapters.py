import dataclasses

import pytest

from support.facts import judge
from xpusetup.model.machine import Adapter, Device, Host, LevelZero, Machine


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
        "ok",
        loader="1.32.0",
        devices=(Device(pci_id=adapter.pci_id, name="", integrated=False, driver="1.3.39500"),),
    )
    machine = Machine(Host("windows", shell="powershell"), adapters=(adapter,), level_zero=probe)
    assert list(judge(machine, matrix)) == causes
    hidden = dataclasses.replace(machine.host, variables={"ONEAPI_DEVICE_SELECTOR": "opencl:*"})
    found = judge(dataclasses.replace(machine, host=hidden), matrix)
    assert found["device-hidden"].fix == ("Remove-Item Env:ONEAPI_DEVICE_SELECTOR",)
