"""Variables that hide the GPU, and stacks that need one to choose it."""

from collections.abc import Iterator

from xpusetup.diagnosis.packages import runs_on_xpu
from xpusetup.model import fixes, names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, Inventory
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import minor, version

SELECTOR, MASK = "ONEAPI_DEVICE_SELECTOR", "ZE_AFFINITY_MASK"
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


def hiding(machine: Machine) -> Iterator[tuple[str, str]]:
    """Each variable that leaves torch with no GPU, and how."""
    variables = machine.host.variables
    if selector := variables.get(SELECTOR):
        terms = [term.strip().partition(":") for term in selector.lower().split(";")]
        chosen = [which for backend, _, which in terms if backend in ("level_zero", "*")]
        barred = any(b in ("!level_zero", "!*") and w in ("*", "gpu") for b, _, w in terms)
        only_excludes = all(backend.startswith("!") for backend, _, _ in terms)
        if barred or not (only_excludes or any(_names_a_gpu(each, machine) for each in chosen)):
            yield SELECTOR, "selects no Level Zero GPU"
    mask, unseen = variables.get(MASK), machine.adapters and not machine.level_zero.devices
    if mask and unseen and not _names_a_gpu(mask, machine):
        yield MASK, "names no GPU of this machine"
    if variables.get("ZE_ENABLE_NULL_DRIVER") == "1":
        yield "ZE_ENABLE_NULL_DRIVER", "puts a fake device in the GPU's place"


def _names_a_gpu(devices: str, machine: Machine) -> bool:
    present = len(machine.level_zero.devices or machine.adapters) or 1
    indexes = (each.strip().partition(".")[0] for each in devices.split(","))
    return any(i in ("*", "gpu") or (i.isdecimal() and int(i[:9]) < present) for i in indexes)


def lists_igpu(inventory: Inventory, matrix: Matrix) -> bool:
    """Whether this stack lists an integrated GPU beside a discrete one."""
    if not (inventory.torch and runs_on_xpu(inventory)):
        return False
    ipex = matrix.ipex.find(inventory.version(names.IPEX) or "0")
    torch = version(minor(inventory.torch.version))
    later = (r for r in matrix.torch.release if version(minor(r.version)) >= torch)
    return ipex.lists_igpu if ipex else any(release.lists_igpu for release in later)


def discrete_selector(inventory: Inventory, machine: Machine, matrix: Matrix) -> str | None:
    """The selector that such a stack needs, unless the user has chosen a device."""
    devices, variables = machine.level_zero.devices, machine.host.variables
    discrete = [str(n) for n, device in enumerate(devices) if not device.integrated]
    chosen = variables.get(SELECTOR) or variables.get(MASK)
    if 0 < len(discrete) < len(devices) and not chosen and lists_igpu(inventory, matrix):
        return f"level_zero:{','.join(discrete)}"
    return None


def check(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    host = machine.host
    for name, effect in hiding(machine):
        summary = f"{name}={host.variables[name]} {effect}"
        yield finding("device-hidden", "error", summary, fix=fixes.unset(name, host))
    if machine.opencl_hidden and machine.opencl_driver:
        name = "OCL_ICD_VENDORS"
        summary = f"{name}={host.variables[name]} hides the OpenCL GPU driver"
        evidence = ["Matrix products then fail with `could not create an engine`"]
        yield finding("opencl-icd-hidden", "error", summary, evidence, fixes.unset(name, host))
    for name, why in _RISKY.items():
        if host.variables.get(name, "0") not in ("", "0"):
            yield finding(
                "variable-risky", "note", f"{name} is set: {why}", fix=fixes.unset(name, host)
            )
    if selector := discrete_selector(environment.inventory, machine, matrix):
        summary = "This stack lists the integrated GPU beside the discrete one, and can fail on it"
        run = fixes.command("run", environment.interpreter, "--", "python")
        yield finding("igpu-conflict", "warning", summary, [f"It needs {SELECTOR}={selector}"], run)


CHECKS = (check,)
