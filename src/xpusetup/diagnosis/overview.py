"""One line for each area that `doctor` looked at."""

import dataclasses
from collections.abc import Iterator, Sequence

from xpusetup import frameworks
from xpusetup.model import names
from xpusetup.model.catalog import CATALOG, AreaName
from xpusetup.model.environment import Environment, LiveResult
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Area
from xpusetup.model.text import count, unique
from xpusetup.selection.gpus import device_name, main_adapters


def overview(
    environment: Environment,
    findings: Sequence[Finding],
    matrix: Matrix,
    *,
    machine: Machine | None,
    live: LiveResult | None,
) -> tuple[Area, ...]:
    interpreter = environment.interpreter
    areas = [
        _judged("Python", f"{interpreter.version} ({interpreter.kind})", findings),
        _judged("Packages", _packages(environment.inventory), findings),
        _libraries(environment, findings),
        *_machine(machine, findings, matrix),
    ]
    if live:
        areas.append(_live(live))
    return tuple(areas)


def _judged(name: AreaName, text: str, findings: Sequence[Finding]) -> Area:
    severities = {each.severity for each in findings if CATALOG[each.id].area == name}
    if "error" in severities:
        return Area(name=name, state="error", text=text)
    return Area(name=name, state="warning" if "warning" in severities else "ok", text=text)


def _packages(inventory: Inventory) -> str:
    members = [*frameworks.in_role("core", "extension"), *frameworks.in_role("companion")]
    installed = [inventory.by_name.get(member.name) for member in members]
    return ", ".join(map(str, filter(None, installed))) or "no stack"


def _libraries(environment: Environment, findings: Sequence[Finding]) -> Area:
    if not environment.libraries_read:
        return Area(name="Libraries", state="skipped", text="nothing to follow")
    text = f"{environment.libraries_read} followed"
    if sycl := environment.inventory.version(names.SYCL_RUNTIME):
        text += f", oneAPI {sycl}"
    return _judged("Libraries", text, findings)


def _machine(
    machine: Machine | None, findings: Sequence[Finding], matrix: Matrix
) -> Iterator[Area]:
    if not machine:
        yield Area(name="GPU", state="skipped", text="not checked")
        yield Area(name="Driver", state="skipped", text="not checked")
        return
    gpus = [gpu.name for _, gpu in main_adapters(machine.adapters, matrix)]
    gpus = gpus or [device_name(device, matrix) for device in machine.level_zero.devices]
    for area in (
        _judged("GPU", ", ".join(gpus) or "no Intel GPU", findings),
        _judged("Driver", ", ".join(_drivers(machine)) or "none found", findings),
    ):
        misleading = area.state == "ok" and not gpus  # There is no GPU, and no need of one.
        yield dataclasses.replace(area, state="skipped") if misleading else area


def _drivers(machine: Machine) -> Iterator[str]:
    probe = machine.level_zero
    for driver in unique(adapter.windows_driver for adapter in machine.adapters):
        if driver:
            yield f"Windows {driver}"
    if machine.host.system != "windows" and machine.linux_driver:
        yield f"build {machine.linux_driver.split('.')[2]}"
    if probe.outcome != "no-loader":
        yield f"Level Zero {probe.loader or 'loader'} with {count(len(probe.devices), 'GPU')}"


def _live(live: LiveResult) -> Area:
    if live.outcome == "passed":
        text = f"a matrix product on {live.devices[0]} matches the CPU's"
        return Area(name="Live test", state="ok", text=text)
    text = "no GPU was listed" if live.outcome == "no-device" else f"failed at {live.step}"
    return Area(name="Live test", state="error", text=text)
