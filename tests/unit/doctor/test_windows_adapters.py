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


@pytest.mark.parametrize(
    ("withheld", "expected"),
    [("disabled", ("gpu-unavailable", "note")), (None, ("gpu-driver-missing", "warning"))],
)
def test_a_stopped_card_beside_one_that_works(matrix, withheld, expected):
    works = Adapter("56a0", windows_driver="32.0.101.9033")
    stopped = dataclasses.replace(works, stopped=True, withheld=withheld)
    device = Device(pci_id="56a0", name="", integrated=False, driver="1.3.39500")
    probe = LevelZero("ok", loader="1.32.0", devices=(device,))
    machine = Machine(Host("windows"), adapters=(works, stopped), level_zero=probe)
    (found,) = judge(machine, matrix, notes=True).values()
    assert (found.id, found.severity) == expected
