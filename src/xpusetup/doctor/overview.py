"""One line for each area that `doctor` or `driver` looked at."""

import dataclasses
from collections.abc import Iterator, Sequence

from xpusetup.environment.live import LiveResult
from xpusetup.model import names
from xpusetup.model.catalog import CATALOG, AreaName
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, errors, serious
from xpusetup.model.inventory import Inventory
from xpusetup.model.loads import failed
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Area
from xpusetup.model.text import count, listing, unique
from xpusetup.model.versions import driver_build
from xpusetup.stacks import frameworks
from xpusetup.stacks.gpus import device_name, gpu_names, main_adapters
from xpusetup.stacks.stack import Pin
from xpusetup.stacks.support import title_of, windows_minimum

_MOST_NAMES = 3


def overview(
    environment: Environment,
    findings: Sequence[Finding],
    matrix: Matrix,
    *,
    machine: Machine | None,
    live: LiveResult | None,
) -> tuple[Area, ...]:
    interpreter = environment.interpreter
    packages = _judged("Packages", stack_in_words(environment.inventory), findings)
    at_fault = [name for each in serious(findings) for name in each.packages]
    if packages.state != "ok" and at_fault and not any(map(matrix.in_stack, at_fault)):
        packages = dataclasses.replace(packages, text=f"{packages.text}. The fault is in another")
    areas = [
        _judged("Python", f"{interpreter.version} ({interpreter.kind})", findings),
        _unvouched(packages) if environment.stranded else packages,
        _libraries(environment, findings),
        *_loading(environment, findings),
        *machine_areas(machine, findings, matrix),
    ]
    if live:
        areas += [*_device(machine, matrix), _live(live)]
    return tuple(areas)


def _judged(name: AreaName, text: str, findings: Sequence[Finding]) -> Area:
    severities = {each.severity for each in findings if CATALOG[each.id].area == name}
    if "error" in severities:
        return Area(name=name, state="error", text=text)
    return Area(name=name, state="warning" if "warning" in severities else "ok", text=text)


def _unvouched(area: Area) -> Area:
    """Where there was nothing to look at, "ok" would mislead."""
    return dataclasses.replace(area, state="skipped") if area.state == "ok" else area


def stack_in_words(inventory: Inventory) -> str:
    members = [*frameworks.in_role("core", "extension"), *frameworks.in_role("companion")]
    installed = [inventory.by_name.get(member.name) for member in members]
    return ", ".join(map(str, filter(None, installed))) or "no stack"


def _libraries(environment: Environment, findings: Sequence[Finding]) -> Area:
    if not environment.libraries_read:
        return _unvouched(_judged("Libraries", "none to check", findings))
    area = _judged("Libraries", "", findings)
    text = "all that the GPU needs are there" if area.state == "ok" else "see below"
    if sycl := environment.inventory.version(names.SYCL_RUNTIME):
        text = f"Intel's oneAPI {sycl}: {text}"
    return dataclasses.replace(area, text=text)


def _loading(environment: Environment, findings: Sequence[Finding]) -> Iterator[Area]:
    loads = environment.loads
    failing = unique(each.package or each.name for each in failed(loads))
    if failing:
        more = len(failing) - _MOST_NAMES
        shown = [*failing[:_MOST_NAMES], *([f"{more} more"] if more > 0 else [])]
        area = _judged("Loading", f"failed for {listing(shown)}", findings)
        yield dataclasses.replace(area, state="error") if area.state == "ok" else area
    elif loads and not environment.loads_are_remembered:
        packages = {each.package for each in loads if each.package}
        started = [f"{each.name} starts" for each in loads if each.kind == "application"]
        imported = [f"{count(len(packages), 'package')} imported"] if packages else []
        yield Area(name="Loading", state="ok", text=", ".join([*imported, *started]))


def machine_areas(
    machine: Machine | None, findings: Sequence[Finding], matrix: Matrix
) -> Iterator[Area]:
    if not machine:
        yield Area(name="GPU", state="skipped", text="not checked")
        yield Area(name="Driver", state="skipped", text="not checked")
        return
    gpus = gpu_names(machine, matrix)
    none = "hidden by a variable" if machine.hiding_variables else "no Intel GPU"
    driver = _judged("Driver", ", ".join(_drivers(machine)) or "none found", findings)
    if machine.only_the_driver_sees_a_gpu and errors(findings):  # Whichever area the cause is in.
        driver = dataclasses.replace(driver, state="error")
    for area in (_judged("GPU", ", ".join(gpus) or none, findings), driver):
        yield area if gpus else _unvouched(area)


def _drivers(machine: Machine) -> Iterator[str]:
    probe = machine.level_zero
    for driver in unique(adapter.windows_driver for adapter in machine.adapters):
        if driver:
            yield f"Windows {driver}"
    if machine.host.system != "windows" and machine.linux_driver:
        yield f"build {machine.linux_driver.split('.')[2]}"
    if machine.host.system == "wsl" and not (machine.linux_drivers or probe.devices):
        yield "none inside WSL2"
    if probe.outcome != "no-loader":
        yield f"Level Zero {probe.loader or 'loader'} with {count(len(probe.devices), 'GPU')}"
    if machine.runtime:
        yield f"the environment's runtime with {count(len(machine.runtime.devices), 'GPU')}"


def _live(live: LiveResult) -> Area:
    if live.passed:
        verb = "matches" if len(live.worked) == 1 else "match"
        text = f"{listing(live.worked)} on {live.devices[0]} {verb} the CPU's"
        if skipped := [step.name for step in live.steps if step.outcome == "skipped"]:
            text += f". This release lacks what it takes to try {listing(skipped, word='or')}"
        return Area(name="Live test", state="ok", text=text)
    where = [f"{step.name} on the GPU" for step in live.failed_steps[:1]] or [live.step]
    text = "no GPU was listed" if live.outcome == "no-device" else f"failed at {where[0]}"
    return Area(name="Live test", state="error", text=text)


def _device(machine: Machine | None, matrix: Matrix) -> Iterator[Area]:
    """Two limits that programs run into."""
    device = machine.first_device if machine else None
    if not (device and device.largest_allocation):
        return
    facts = [f"at most {device.largest_allocation / 1024**3:.1f} GiB in one allocation"]
    if device.double_precision is not None:
        facts.append("double precision" if device.double_precision else "no double precision")
    yield Area(name="Device", state="ok", text=f"{device_name(device, matrix)}: {', '.join(facts)}")


def driver_overview(
    machine: Machine, findings: Sequence[Finding], cores: Sequence[Pin], matrix: Matrix
) -> tuple[Area, ...]:
    gpu, driver = machine_areas(machine, findings, matrix)
    if driver.state == "ok" and any(each.severity == "note" for each in findings):
        driver = dataclasses.replace(driver, state="note")
    minimums = unique(_minimums(machine, cores, matrix))
    needed = f"at least {listing(minimums)}" if minimums else "no minimum is known"
    return (
        gpu,
        driver,
        Area(name="Needed", state="note", text=needed),
        Area(name="System", state="note", text=_system(machine)),
    )


def _minimums(machine: Machine, cores: Sequence[Pin], matrix: Matrix) -> Iterator[str]:
    system = machine.host.system
    gpus = [gpu for _, gpu in main_adapters(machine.adapters, matrix)]
    if system != "linux":
        for core in cores:
            if minimum := windows_minimum(core, matrix, gpus):
                yield f"Windows {minimum} for {title_of(core)}"
    if system != "windows":
        for gpu in gpus:
            if release := gpu.min_driver:
                yield f"build {driver_build(release)[0]} (release {release}) for the {gpu.name}"
        yield f"Level Zero {matrix.drivers.minimum.loader_advised}"
    if system == "linux":
        yield from (f"kernel {gpu.min_kernel}" for gpu in gpus if gpu.min_kernel)


def _system(machine: Machine) -> str:
    host = machine.host
    where = {"linux": f", kernel {host.kernel}", "wsl": " under WSL2", "windows": ""}[host.system]
    inside = ", in a container" if host.container else ""
    is_unread = host.system == "wsl" and not any(each.windows_driver for each in machine.adapters)
    unread = ". Windows' own driver cannot be read from here" if is_unread else ""
    return f"{host.description}{where}{inside}{unread}"
