"""Which GPUs a machine's adapters are, and which of them a stack would run on."""

from collections.abc import Collection, Iterable

from xpusetup import frameworks
from xpusetup.model.machine import Adapter, Device, Machine
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.selection.gpu_names import mentions, with_pci_id
from xpusetup.selection.support import REFUSED


def main_adapters(adapters: Collection[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    """The adapters that a stack would run on: discrete cards, else unknown ones, else an iGPU."""
    left_out = withheld_adapters(adapters, matrix)
    pairs = [pair for pair in _identified(adapters, matrix) if pair not in left_out]
    discrete = [(adapter, gpu) for adapter, gpu in pairs if not gpu.integrated]
    known = [(adapter, gpu) for adapter, gpu in discrete if gpu.family]
    capable = [(adapter, gpu) for adapter, gpu in known if can_run_a_stack(gpu, matrix)]
    return capable or known or discrete or pairs


def withheld_adapters(adapters: Collection[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    """Those that are unavailable on purpose. That is taken for a mistake if it leaves no other."""
    pairs = _identified(adapters, matrix)
    remains = any(not adapter.withheld and can_run_a_stack(gpu, matrix) for adapter, gpu in pairs)
    return [
        (adapter, gpu)
        for adapter, gpu in pairs
        if adapter.withheld and (remains or adapter.withheld == "virtual function")
    ]


def working_adapters(adapters: Collection[Adapter], matrix: Matrix) -> list[Adapter]:
    pairs = _identified(adapters, matrix)
    return [adapter for adapter, gpu in pairs if adapter.usable and can_run_a_stack(gpu, matrix)]


def can_run_a_stack(gpu: Gpu, matrix: Matrix) -> bool:
    framework = frameworks.DEFAULT
    newest = {framework.name: matrix.latest(framework.name)}
    return framework.gpu_status(gpu, newest, "linux", matrix) not in REFUSED


def _identified(adapters: Iterable[Adapter], matrix: Matrix) -> list[tuple[Adapter, Gpu]]:
    return [(adapter, _identify(adapter, matrix)) for adapter in adapters]


def gpu_names(machine: Machine, matrix: Matrix) -> list[str]:
    names = [gpu.name for _, gpu in main_adapters(machine.adapters, matrix)]
    return names or [device_name(device, matrix) for device in machine.level_zero.devices]


def device_name(device: Device, matrix: Matrix) -> str:
    """The matrix's name where it has one, as a driver may know a GPU only by its id."""
    gpu = _identify(device, matrix)
    return gpu.name if gpu.family else device.name


def _identify(seen: Adapter | Device, matrix: Matrix) -> Gpu:
    """Where several GPUs share an id, the name tells them apart."""
    gpus = with_pci_id(seen.pci_id, matrix)
    return next((gpu for gpu in gpus if mentions(seen.name, gpu)), gpus[0])
