"""Level Zero, the GPU driver and the OpenCL driver, against the matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xpusetup.doctor.checks.variables import MASK, SELECTOR
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, Severity, without_fixes
from xpusetup.model.machine import Adapter, Machine, own_driver
from xpusetup.model.matrix import BadDriver, Gpu, Matrix, Ranges
from xpusetup.model.text import listing
from xpusetup.model.versions import allows, driver_build, is_windows_driver, numbers
from xpusetup.stacks.gpus import can_run_a_stack, device_name, main_adapters, with_pci_id
from xpusetup.stacks.stack import Pin
from xpusetup.stacks.support import outdated_windows_driver


def level_zero(machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    host, probe = machine.host, machine.level_zero
    has_no_driver = host.system != "windows" and not machine.linux_drivers
    if probe.outcome == "no-loader":
        id = "level-zero-missing"
        summary = "A part of the GPU's driver, the Level Zero loader, is not installed"
    elif probe.broke_down:
        id = "no-device"
        summary = f"The GPU driver {probe.outcome} when it was asked for its devices"
    elif probe.devices:
        return
    elif not has_no_driver:
        id, summary = "no-device", "Level Zero lists no GPU"
    elif machine.adapters or host.system == "wsl":
        id, summary = "gpu-driver-missing", "Intel's Level Zero GPU driver is not installed"
    else:
        return
    yield finding(id, "error", summary, evidence=probe.detail.splitlines(), need=own_driver(host))


def left_out(machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    """A driver that is older than a new card still lists the integrated GPU beside it."""
    devices, host = machine.level_zero.devices, machine.host
    if not devices or any(map(host.variables.get, (MASK, SELECTOR))):  # The user has chosen.
        return
    listed = [gpu for device in devices for gpu in with_pci_id(device.pci_id, matrix)]
    one_works = any(can_run_a_stack(gpu, matrix) for gpu in listed)
    for adapter, gpu in main_adapters(machine.adapters, matrix):
        if adapter.usable and not machine.lists(adapter):
            others = listing(device_name(device, matrix) for device in devices)
            summary = f"The driver does not list the {gpu.name}, only the {others}"
            severity: Severity = "warning" if one_works else "error"
            yield finding("no-device", severity, summary, need=own_driver(host))


def installation(machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    probe, minimum = machine.level_zero, matrix.drivers.minimum
    if probe.outcome == "no-loader":
        return
    need = own_driver(machine.host)
    if machine.adapters and not machine.opencl_driver:
        summary = "The OpenCL GPU driver is not installed, so matrix products can fail"
        yield finding("opencl-missing", "warning", summary, need=need)
    if probe.loader and numbers(probe.loader) < numbers(minimum.loader_advised):
        summary = f"The Level Zero loader {probe.loader} is older than {minimum.loader_advised}"
        fatal = numbers(probe.loader) < numbers(minimum.loader)
        yield finding("driver-too-old", "error" if fatal else "note", summary, need=need)
    kinds = {path.name.partition(".so")[0] for path in machine.linux_drivers}
    if len(kinds) < len(machine.linux_drivers):
        summary = "More than one copy of the Level Zero GPU driver is installed"
        yield finding("driver-known-bad", "note", summary, evidence=map(str, machine.linux_drivers))


def versions(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    return versions_for(xpu_core(environment), machine, matrix)


def xpu_core(environment: Environment) -> Pin | None:
    copy = environment.inventory.core
    return Pin(copy.name, copy.version) if copy and copy.build == "XPU" else None


def versions_for(core: Pin | None, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    for adapter, gpu in main_adapters(machine.adapters, matrix):
        driver = adapter.windows_driver
        if core and (outdated := outdated_windows_driver(driver, core, [gpu], matrix)):
            yield from without_fixes([outdated])  # A diagnosis names the environment in it.
        if machine.host.system != "windows":
            driver = machine.linux_driver
        setup = DriverSetup(driver=driver, adapter=adapter, gpu=gpu, core=core, machine=machine)
        yield from judge_driver(setup, matrix)


@dataclass(frozen=True, kw_only=True)
class DriverSetup:
    """A driver, and all that decides whether it works."""

    driver: str | None
    adapter: Adapter
    gpu: Gpu
    core: Pin | None
    machine: Machine


def judge_driver(setup: DriverSetup, matrix: Matrix) -> Iterator[Finding]:
    driver, gpu, probe = setup.driver, setup.gpu, setup.machine.level_zero
    # A driver that lists the GPU has evidently been patched, or is not failing yet.
    unseen = probe.outcome in ("ok", "failed") and not probe.devices
    severity: Severity = "error" if unseen else "warning"
    if driver and not is_windows_driver(driver):
        build = driver_build(driver)[:1]
        if build and build < driver_build(gpu.min_driver or "")[:1]:
            summary = f"The {gpu.name} needs driver {gpu.min_driver} or later, not build {build[0]}"
            yield finding("driver-too-old", severity, summary, need="linux driver")
    named = f"The driver {driver}" if driver else "The driver"
    for bad in matrix.drivers.bad:
        hides_the_gpu = bad.finding != "driver-known-bad"
        if _describes(bad, setup) and not (hides_the_gpu and setup.machine.lists(setup.adapter)):
            yield finding(
                bad.finding,
                severity if hides_the_gpu else "warning",
                f"{named} of the {gpu.name} {bad.symptom}",
                evidence=[f"Source: {bad.source} ({bad.confidence})"],
                fix=bad.fix or (),
                need=own_driver(setup.machine.host) if bad.ends_with_an_update else None,
            )


def _describes(bad: BadDriver, setup: DriverSetup) -> bool:
    host, adapter, gpu, core = setup.machine.host, setup.adapter, setup.gpu, setup.core
    for name, releases in bad.releases.items():
        if not (core and core.name == name and core.version and allows(releases, core.version)):
            return False
    return (
        host.system in bad.systems
        and _within(setup.driver, bad.drivers, driver_build)
        and _within(host.kernel, bad.kernels, numbers)
        and _within(setup.machine.level_zero.loader, bad.loaders, numbers)
        and (not bad.families or gpu.family in bad.families)
        and bad.kernel_driver in (None, adapter.kernel_driver)
        and (not bad.small_bar or (adapter.small_bar and not gpu.integrated))
    )


def _within(value: str | None, ranges: Ranges, key: Callable[[str], tuple[int, ...]]) -> bool:
    return not ranges or any(value and key(low) <= key(value) < key(high) for low, high in ranges)


MACHINE_CHECKS = (level_zero, left_out, installation)
CHECKS = (versions,)
