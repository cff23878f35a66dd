"""Level Zero, the GPU driver and the OpenCL driver, against the matrix."""

from collections.abc import Callable, Iterator

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.machine import Adapter, Machine
from xpusetup.model.matrix import Gpu, Matrix, Ranges
from xpusetup.model.versions import allows, driver_build, numbers, public
from xpusetup.selection.gpus import main_adapters
from xpusetup.selection.stacks import takes_arc_driver, windows_minimum


def is_windows_driver(driver: str) -> bool:
    """Its build is a branch and a number, where Linux has a five-digit build first."""
    build = driver_build(driver)
    return len(build) == 2 and build[0] < 1000


def too_old_for(
    driver: str | None, torch: str | None, gpus: tuple[Gpu, ...], matrix: Matrix
) -> str | None:
    """The Windows driver that this torch asks for, if the given one is older."""
    minimum = windows_minimum(torch, matrix)
    if driver and minimum and is_windows_driver(driver) and takes_arc_driver(gpus, matrix):
        return minimum if driver_build(driver) < driver_build(minimum) else None
    return None


def outdated_windows_driver(
    driver: str | None, torch: str | None, gpus: tuple[Gpu, ...], matrix: Matrix
) -> Finding | None:
    if not (minimum := too_old_for(driver, torch, gpus, matrix)):
        return None
    summary = f"torch {public(torch or '')} asks for driver {minimum} or later, not {driver}"
    return finding("driver-too-old", "warning", summary, fix=fixes.windows_driver(matrix))


def linux_driver(machine: Machine) -> str | None:
    named = [path.name.partition(".so.")[2] for path in machine.linux_drivers]
    listed = [device.driver for device in machine.level_zero.devices]
    return next((each for each in listed + named if len(numbers(each)) > 2), None)


def level_zero(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    host, probe = machine.host, machine.level_zero
    fix, evidence = fixes.install_driver(host, matrix), probe.detail.splitlines()
    if probe.outcome == "no-loader":
        summary = "The Level Zero loader is not installed"
        yield finding("level-zero-missing", "error", summary, evidence, fix)
        return
    if probe.outcome in ("crashed", "hung"):
        summary = f"The GPU driver {probe.outcome} when it was asked for its devices"
        yield finding("no-device", "error", summary, evidence, fix)
    elif host.system != "windows" and not probe.devices and not machine.linux_drivers:
        if machine.adapters or host.system == "wsl":
            summary = "Intel's Level Zero GPU driver is not installed"
            yield finding("gpu-driver-missing", "error", summary, evidence, fix)
    elif not probe.devices:
        yield finding("no-device", "error", "Level Zero lists no GPU", evidence, fix)
    if not machine.opencl_driver and machine.adapters:
        summary = "The OpenCL GPU driver is not installed, so matrix products can fail"
        yield finding("opencl-missing", "warning", summary, fix=fix)
    minimum = matrix.drivers.minimum
    if probe.loader and numbers(probe.loader) < numbers(minimum.loader_advised):
        summary = f"The Level Zero loader {probe.loader} is older than {minimum.loader_advised}"
        fatal = numbers(probe.loader) < numbers(minimum.loader)
        yield finding("driver-too-old", "error" if fatal else "note", summary, fix=fix)
    kinds = {path.name.partition(".so")[0] for path in machine.linux_drivers}
    if len(kinds) < len(machine.linux_drivers):
        summary = "More than one copy of the Level Zero GPU driver is installed"
        yield finding("driver-known-bad", "note", summary, map(str, machine.linux_drivers))


def versions(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    copy = environment.inventory.torch
    torch = copy.version if copy and copy.build == "XPU" else None
    for adapter, gpu in main_adapters(machine.adapters, matrix):
        if outdated := outdated_windows_driver(adapter.windows_driver, torch, (gpu,), matrix):
            yield outdated
        driver = (
            adapter.windows_driver if machine.host.system == "windows" else linux_driver(machine)
        )
        yield from judge_driver(driver, adapter, gpu, torch, machine, matrix)


def judge_driver(
    driver: str | None,
    adapter: Adapter,
    gpu: Gpu,
    torch: str | None,
    machine: Machine,
    matrix: Matrix,
) -> Iterator[Finding]:
    host, probe = machine.host, machine.level_zero
    # A driver that lists the GPU has evidently been patched, or is not failing yet.
    unseen = probe.outcome in ("ok", "failed") and not probe.devices
    severity: Severity = "error" if unseen else "warning"
    build = driver_build(driver)[:1] if driver and not is_windows_driver(driver) else ()
    if build and build < driver_build(gpu.min_driver or "")[:1]:
        summary = f"The {gpu.names[0]} needs driver {gpu.min_driver} or later, not build {build[0]}"
        yield finding("driver-too-old", severity, summary, fix=fixes.install_driver(host, matrix))
    for bad in matrix.drivers.bad:
        if (
            host.system in bad.systems
            and _within(driver, bad.drivers, driver_build)
            and _within(host.kernel, bad.kernels, numbers)
            and _within(probe.loader, bad.loaders, numbers)
            and (not bad.families or gpu.torch in bad.families)
            and bad.kernel_driver in (None, adapter.kernel_driver)
            and (not bad.small_bar or (adapter.small_bar and not gpu.integrated))
            and (not bad.torch or (torch and allows(bad.torch, torch)))
            and (bad.finding == "driver-known-bad" or not probe.devices)
        ):
            summary = (
                f"The driver{f' {driver}' if driver else ''} of the {gpu.names[0]} {bad.symptom}"
            )
            evidence = [f"Source: {bad.source} ({bad.confidence})"]
            fatal = bad.finding != "driver-known-bad"
            yield finding(bad.finding, severity if fatal else "warning", summary, evidence, bad.fix)


def _within(value: str | None, ranges: Ranges, key: Callable[[str], tuple[int, ...]]) -> bool:
    return not ranges or any(value and key(low) <= key(value) < key(high) for low, high in ranges)


def compiler(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    torch = environment.inventory.torch
    if not torch or torch.build != "XPU":
        return
    if machine.compile_missing:
        summary = (
            f"torch.compile needs {' and '.join(machine.compile_missing)}; all else works without"
        )
        fix = fixes.install_compiler(machine.host, matrix)
        yield finding("compile-toolchain-missing", "note", summary, fix=fix)
    icpx = machine.toolkit_compiler
    if icpx and not icpx.is_relative_to(environment.interpreter.prefix):
        summary = "A oneAPI compiler on PATH makes torch.compile build against its own runtime"
        yield finding("runtime-shadowed", "note", summary, [f"It is {icpx}"], "Take it off PATH.")
    if machine.toolkit_startup_files:
        summary = "A start-up file sources oneAPI's setvars, which can override the wheels' runtime"
        evidence = map(str, machine.toolkit_startup_files)
        yield finding("runtime-shadowed", "note", summary, evidence, "Remove that line.")


CHECKS = (level_zero, versions, compiler)
