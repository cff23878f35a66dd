"""Is there a GPU, does the stack support it, and can this user reach it?"""

import dataclasses
from collections.abc import Iterator

from xpusetup.doctor.checks.packages import newest_versions
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, Need
from xpusetup.model.machine import KERNEL_DRIVERS, Adapter, Host, Machine, Withheld
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.versions import minor, numbers, platform_of, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.gpus import main_adapters, withheld_adapters, working_adapters
from xpusetup.stacks.stack import Pin
from xpusetup.stacks.support import REFUSED, support_findings, title_of

_WITHHELD: dict[Withheld, str] = {
    "virtual machine": "One {} is kept for a virtual machine",
    "virtual function": "The {} has virtual functions (SR-IOV) that are kept for virtual machines",
    "no node": "One {} has no render node here, as when a container is not given it",
    "disabled": "One {} is disabled in Device Manager",
}


def presence(machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    host = machine.host
    driver_answers = machine.linux_drivers and not machine.level_zero.broke_down
    if not host.supported:
        summary = f"Intel GPU stacks need x86-64 Linux or Windows, and this is {host.description}"
        yield finding("os-unsupported", "error", summary)
    elif machine.wsl_missing:
        summary = "WSL2 does not pass the GPU on"
        evidence = [f"{part} is missing" for part in machine.wsl_missing]
        yield finding("gpu-not-passed", "error", summary, evidence=evidence, need="passing on")
    elif host.system == "wsl" and not driver_answers:
        return  # There a missing or broken driver looks the same as a missing GPU.
    elif not (machine.adapters or machine.level_zero.devices or machine.hiding_variables):
        outside: Need | None = "windows driver" if host.system == "wsl" else None
        yield finding("gpu-not-found", "error", "This machine shows no Intel GPU", need=outside)


def support(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    inventory, system = environment.inventory, machine.host.system
    core, framework = inventory.core, frameworks.with_xpu_core(inventory)
    if not (core and framework):
        return
    newest_stack = newest_versions(environment, matrix)
    newest = newest_stack[core.name]
    versions, title = {core.name: core.version}, f"{core.name} {core.version}"
    upgrade = [framework.release_option, minor(newest)]
    extension = framework.extension
    if extension_version := inventory.version(extension.name):
        versions[extension.name] = extension_version
        title = f"{extension.title} {extension_version}"
        upgrade += [] if extension.name in newest_stack else [extension.drop_option]
    for _, gpu in main_adapters(machine.adapters, matrix):
        # Judged on Linux, as WSL2 left the lists for some releases that work there.
        unlisted = framework.gpu_status(gpu, versions, platform_of(system), matrix) == "unlisted"
        with_newest = framework.gpu_status(gpu, newest_stack, system, matrix)
        if unlisted and with_newest == "validated" and version(core.version) < version(newest):
            summary = f"The {gpu.name} is newer than {title}"
            fix = fixes.command("repair", environment.interpreter, *upgrade)
            yield finding("torch-too-old-for-gpu", "warning", summary, fix=fix)
        else:
            status = framework.gpu_status(gpu, versions, system, matrix)
            yield from support_findings(gpu, title, {system: status}, refusal="error")


def support_for(core: Pin, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    framework, system = frameworks.named(core.name), machine.host.system
    for _, gpu in main_adapters(machine.adapters, matrix):
        status = framework.gpu_status(gpu, {core.name: core.version or ""}, system, matrix)
        if status in REFUSED:
            yield from support_findings(gpu, title_of(core), {system: status}, refusal="error")


def access(machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    for adapter, gpu in withheld_adapters(machine.adapters, matrix):
        assert adapter.withheld
        yield finding("gpu-unavailable", "note", _WITHHELD[adapter.withheld].format(gpu.name))
    one_works = machine.level_zero.devices and working_adapters(machine.adapters, matrix)
    for adapter, gpu in main_adapters(machine.adapters, matrix):
        for found in _access(adapter, gpu, machine):
            is_excused = one_works and found.severity == "error"
            yield dataclasses.replace(found, severity="warning") if is_excused else found


def _access(adapter: Adapter, gpu: Gpu, machine: Machine) -> Iterator[Finding]:
    if machine.host.system == "linux":
        yield from _linux_access(adapter, gpu, machine)
    elif adapter.stopped:
        summary = f"The {gpu.name} is disabled, or is waiting for a restart"
        fix = "Restart, and enable it in Device Manager if it is still off."
        yield finding("gpu-driver-missing", "error", summary, fix=fix)
    elif machine.host.system == "windows" and not adapter.windows_driver:
        summary = f"The {gpu.name} has no Intel driver"
        yield finding("gpu-driver-missing", "error", summary, need="windows driver")


def _linux_access(adapter: Adapter, gpu: Gpu, machine: Machine) -> Iterator[Finding]:
    host = machine.host
    old_kernel = gpu.min_kernel and numbers(host.kernel) < numbers(gpu.min_kernel)
    update = f"Update the kernel to {gpu.min_kernel} or later."
    if adapter.kernel_driver not in KERNEL_DRIVERS:
        summary = f"No kernel driver has taken the {gpu.name}"
        fix = "Check `sudo dmesg` for i915 or xe, and the firmware package."
        need: Need | None = None
        if adapter.kernel_driver:
            summary = f"The {gpu.name} is bound to {adapter.kernel_driver}, not to i915 or xe"
            fix = "Give the card back to the host, or run inside the virtual machine that has it."
        elif old_kernel:
            fix, need = update, "kernel"
        evidence = [f"Kernel {host.kernel}"]
        yield finding("gpu-driver-missing", "error", summary, evidence=evidence, fix=fix, need=need)
        return
    yield from _render_node(adapter, gpu, host)
    if old_kernel and not machine.lists(adapter):
        summary = f"Kernel {host.kernel} is older than the {gpu.name}"
        yield finding("kernel-too-old", "warning", summary, fix=update, need="kernel")
    if adapter.small_bar and not gpu.integrated:
        summary = f"Resizable BAR is off for the {gpu.name}"
        fix = "Turn on Above 4G Decoding and Resizable BAR in the firmware."
        yield finding("rebar-disabled", "warning", summary, fix=fix)


def _render_node(adapter: Adapter, gpu: Gpu, host: Host) -> Iterator[Finding]:
    if not adapter.node:
        summary = f"The {gpu.name} has no render node under /dev/dri"
        need: Need | None = "passing on" if host.container else None
        fix = () if need else "Restart. If it stays so, check `sudo dmesg` for i915 or xe."
        yield finding("gpu-not-passed", "error", summary, fix=fix, need=need)
    elif not adapter.node_usable:
        summary = f"You may not open {adapter.node}"
        yield finding("render-permission", "error", summary, need="access")


MACHINE_CHECKS = (presence, access)
CHECKS = (support,)
