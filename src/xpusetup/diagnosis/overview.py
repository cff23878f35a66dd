"""One line for each area that `doctor` looked at."""

import dataclasses
from collections.abc import Iterator, Sequence

from xpusetup.diagnosis.drivers import linux_driver
from xpusetup.model import names
from xpusetup.model.catalog import CATALOG
from xpusetup.model.environment import Environment, LiveResult
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Area
from xpusetup.model.text import count
from xpusetup.selection.gpus import main_adapters


def overview(
    environment: Environment,
    machine: Machine | None,
    live: LiveResult | None,
    findings: Sequence[Finding],
    matrix: Matrix,
) -> tuple[Area, ...]:
    def area(name: str, text: str | None) -> Area:
        found = {each.severity for each in findings if CATALOG[each.id].area == name}
        if text is None:
            return Area(
                name, "skipped", "nothing to follow" if name == "Libraries" else "not checked"
            )
        return Area(
            name, "error" if "error" in found else "warning" if "warning" in found else "ok", text
        )

    python, inventory = environment.interpreter, environment.inventory
    shown = (names.TORCH, names.IPEX, names.TENSORFLOW, names.ITEX, *names.COMPANIONS)
    listed = [str(inventory.by_name[name]) for name in shown if name in inventory.by_name]
    sycl = inventory.version(names.SYCL_RUNTIME)
    read = f"{environment.libraries_read} followed" + (f", oneAPI {sycl}" if sycl else "")
    areas = [
        area("Python", f"{python.version} ({python.kind})"),
        area("Packages", ", ".join(listed) or "no stack"),
        area("Libraries", read if environment.libraries_read else None),
        area("GPU", (", ".join(_gpus(machine, matrix)) or "no Intel GPU") if machine else None),
        area("Driver", (", ".join(_drivers(machine)) or "none found") if machine else None),
    ]
    if machine and not machine.adapters:  # With no GPU and no need of one, "ok" would mislead.
        areas[3:] = [
            dataclasses.replace(a, state="skipped")
            if a.state == "ok" and not machine.level_zero.devices
            else a
            for a in areas[3:]
        ]
    if live:
        passed = live.outcome == "passed"
        failure = "no GPU was listed" if live.outcome == "no-device" else f"failed at {live.step}"
        text = f"a matrix product on {live.devices[0]} matches the CPU's" if passed else failure
        areas.append(Area("Live test", "ok" if passed else "error", text))
    return tuple(areas)


def _gpus(machine: Machine, matrix: Matrix) -> list[str]:
    named = [gpu.names[0] for _, gpu in main_adapters(machine.adapters, matrix)]
    return named or [device.name for device in machine.level_zero.devices]


def _drivers(machine: Machine) -> Iterator[str]:
    probe = machine.level_zero
    yield from {f"Windows {a.windows_driver}": 0 for a in machine.adapters if a.windows_driver}
    if machine.host.system != "windows" and (driver := linux_driver(machine)):
        yield f"build {driver.split('.')[2]}"
    if probe.outcome != "no-loader":
        yield f"Level Zero {probe.loader or 'loader'} with {count(len(probe.devices), 'GPU')}"
