"""Variables that hide the GPU, and stacks that need one to choose it."""

from collections.abc import Iterator

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import minor, version
from xpusetup.stacks import frameworks

SELECTOR, MASK, VENDORS = "ONEAPI_DEVICE_SELECTOR", "ZE_AFFINITY_MASK", "OCL_ICD_VENDORS"
_RISKY = {
    "SYCL_CACHE_PERSISTENT": "it crashes newer runtimes on recent GPUs",
    "SYCL_DEVICE_ALLOWLIST": "it hides every device that it does not match",
    "SYCL_DEVICE_FILTER": "it is obsolete, and older runtimes abort on it",
    "SYCL_UR_L0_DRIVER_SKIPLIST": "it can remove the Level Zero backend",
    "SYCL_UR_L0_LOADER_SKIPLIST": "it can remove the Level Zero backend",
    "UR_ADAPTERS_FORCE_LOAD": "it can remove the Level Zero backend",
    "ZE_ENABLE_ALT_DRIVERS": "it replaces the search for drivers",
    "NEOReadDebugKeys": "it switches on the driver's debug settings",
}


def hiding(machine: Machine) -> dict[str, str]:
    """Each variable that leaves the stack with no GPU, and how."""
    tried = dict.fromkeys(machine.hiding_variables, "hides the GPU from the runtime")
    return tried | dict(_hiding_by_value(machine))


def _hiding_by_value(machine: Machine) -> Iterator[tuple[str, str]]:
    variables = machine.host.variables
    selector, mask = variables.get(SELECTOR), variables.get(MASK)
    if selector and not _selects_a_gpu(selector, machine):
        yield SELECTOR, "selects no Level Zero GPU"
    unseen = machine.adapters and not machine.level_zero.devices
    if mask and unseen and not _names_a_gpu(mask, machine):
        yield MASK, "names no GPU of this machine"
    if variables.get("ZE_ENABLE_NULL_DRIVER") == "1":
        yield "ZE_ENABLE_NULL_DRIVER", "puts a fake device in the GPU's place"


def _selects_a_gpu(selector: str, machine: Machine) -> bool:
    """A selector is terms of BACKEND:DEVICES, of which those that start with `!` exclude."""
    includes_any = includes_a_gpu = False
    for term in selector.lower().split(";"):
        backend, _, devices = term.strip().partition(":")
        if backend in ("!level_zero", "!*") and devices in ("*", "gpu"):
            return False
        includes_any |= not backend.startswith("!")
        includes_a_gpu |= backend in ("level_zero", "*") and _names_a_gpu(devices, machine)
    return includes_a_gpu or not includes_any


def _names_a_gpu(devices: str, machine: Machine) -> bool:
    present = len(machine.level_zero.devices or machine.adapters) or 1
    for device in devices.split(","):
        index = device.strip().partition(".")[0]
        if index in ("*", "gpu") or (index.isdecimal() and int(index[:9]) < present):
            return True
    return False


def lists_igpu(inventory: Inventory, matrix: Matrix) -> bool:
    """Whether this stack lists an integrated GPU beside a discrete one."""
    core, framework = inventory.core, frameworks.with_xpu_core(inventory)
    if not (core and framework):
        return False
    if extension := frameworks.extension_release(framework, inventory, matrix):
        return extension.lists_igpu
    series = version(minor(core.version))
    later = [each for each in matrix.releases(core.name) if version(minor(each.version)) >= series]
    return any(release.lists_igpu for release in later)


def discrete_selector(inventory: Inventory, machine: Machine, matrix: Matrix) -> str | None:
    """The selector that such a stack needs, unless the user has chosen a device."""
    devices, variables = machine.level_zero.devices, machine.host.variables
    discrete = [str(index) for index, device in enumerate(devices) if not device.integrated]
    chosen = variables.get(SELECTOR) or variables.get(MASK)
    if 0 < len(discrete) < len(devices) and not chosen and lists_igpu(inventory, matrix):
        return f"level_zero:{','.join(discrete)}"
    return None


def in_the_way(machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    host = machine.host
    hidden = hiding(machine)
    for name, effect in hidden.items():
        summary = f"{name}={host.variables[name]} {effect}"
        yield finding("device-hidden", "error", summary, fix=fixes.unset(name, host))
    if machine.opencl_hidden and machine.opencl_driver:
        summary = f"{VENDORS}={host.variables[VENDORS]} hides the OpenCL GPU driver"
        evidence = ["Matrix products then fail with `could not create an engine`"]
        fix = fixes.unset(VENDORS, host)
        yield finding("opencl-icd-hidden", "error", summary, evidence=evidence, fix=fix)
    for name, why in _RISKY.items():
        if host.variables.get(name, "0") not in ("", "0") and name not in hidden:
            summary = f"{name} is set: {why}"
            yield finding("variable-risky", "note", summary, fix=fixes.unset(name, host))


def lacking(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    if selector := discrete_selector(environment.inventory, machine, matrix):
        summary = "This stack lists the integrated GPU beside the discrete one, and can fail on it"
        evidence = [f"It needs {SELECTOR}={selector}"]
        fix = fixes.run(environment.interpreter)
        yield finding("igpu-conflict", "warning", summary, evidence=evidence, fix=fix)


MACHINE_CHECKS = (in_the_way,)
CHECKS = (lacking,)
