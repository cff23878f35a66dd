"""Is there a GPU, does the stack support it, and can this user reach it?"""

from collections.abc import Iterator, Mapping

from xpusetup.diagnosis.packages import runs_on_xpu
from xpusetup.model import fixes, names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.machine import Adapter, Machine
from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.text import listing
from xpusetup.model.versions import SYSTEM_NAMES, System, minor, numbers, version
from xpusetup.selection.gpus import REFUSED, main_adapters, status


def support_findings(
    gpu: Gpu, title: str, statuses: Mapping[System, Status], severity: Severity
) -> Iterator[Finding]:
    name = gpu.names[0]
    if refused := [SYSTEM_NAMES[system] for system, each in statuses.items() if each in REFUSED]:
        summary = f"{title} does not support the {name} on {listing(refused)}"
        evidence = ["It may be listed as available, and still fail on simple operations"]
        yield finding("gpu-unsupported", severity, summary, evidence)
    elif other := [
        SYSTEM_NAMES[system] for system, each in statuses.items() if each != "validated"
    ]:
        summary = f"The {name} is not on the validated list of {title} on {listing(other)}"
        if "unknown" in statuses.values():
            summary = f"{title} has no list of supported GPUs, so the {name} is unconfirmed"
        elif not gpu.torch:
            summary = f"The matrix does not know the {name}"
        yield finding("gpu-untested", "warning", summary, fix="xpusetup doctor --run")


def presence(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    host = machine.host
    if not host.supported:
        summary = f"Intel GPU stacks need x86-64 Linux or Windows, and this is {host.description}"
        yield finding("os-unsupported", "error", summary)
    elif machine.wsl_missing:
        evidence = [f"{part} is missing" for part in machine.wsl_missing]
        fix = "Run `wsl --update` on Windows 11, with Intel's Windows driver installed."
        if host.container:
            fix = "docker run --device /dev/dxg -v /usr/lib/wsl:/usr/lib/wsl ..."
        yield finding("gpu-not-passed", "error", "WSL2 does not pass the GPU on", evidence, fix)
    elif host.system == "wsl" and not machine.linux_drivers:
        return  # There a missing driver looks the same as a missing GPU.
    elif not machine.adapters and not machine.level_zero.devices:
        yield finding("gpu-not-found", "error", "This machine shows no Intel GPU")


def support(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    inventory, system = environment.inventory, machine.host.system
    if not (inventory.torch and runs_on_xpu(inventory)):
        return
    torch, ipex = inventory.torch.version, inventory.version(names.IPEX)
    newest = matrix.torch.release[-1].version
    title = f"IPEX {ipex}" if ipex else f"torch {torch}"
    for _, gpu in main_adapters(machine.adapters, matrix):
        now = status(gpu, torch, ipex, system, matrix)
        # Judged on Linux, as WSL2 left the lists for some releases that work there.
        before = status(gpu, torch, ipex, "linux" if system == "wsl" else system, matrix)
        later = status(gpu, newest, None, system, matrix) == "validated"
        if before == "unlisted" and later and version(torch) < version(newest):
            options = ["--torch", minor(newest), *(["--drop-ipex"] if ipex else [])]
            fix = fixes.command("repair", environment.interpreter, *options)
            summary = f"The {gpu.names[0]} is newer than {title}"
            yield finding("torch-too-old-for-gpu", "warning", summary, fix=fix)
        else:
            yield from support_findings(gpu, title, {system: now}, "error")


def access(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    for adapter, gpu in main_adapters(machine.adapters, matrix):
        name = gpu.names[0]
        if machine.host.system == "linux":
            yield from _linux_access(adapter, gpu, machine)
        elif adapter.stopped:
            summary = f"The {name} is disabled, or is waiting for a restart"
            fix = "Restart, and enable it in Device Manager if it is still off."
            yield finding("gpu-driver-missing", "error", summary, fix=fix)
        elif machine.host.system == "windows" and not adapter.windows_driver:
            summary = f"The {name} has no Intel driver"
            yield finding("gpu-driver-missing", "error", summary, fix=fixes.windows_driver(matrix))


def _linux_access(adapter: Adapter, gpu: Gpu, machine: Machine) -> Iterator[Finding]:
    host, name = machine.host, gpu.names[0]
    old_kernel = gpu.min_kernel and numbers(host.kernel) < numbers(gpu.min_kernel)
    update = f"Update the kernel to {gpu.min_kernel} or later."
    if adapter.kernel_driver not in ("i915", "xe"):
        summary = f"No kernel driver has taken the {name}"
        fix = (
            update if old_kernel else "Check `sudo dmesg` for i915 or xe, and the firmware package."
        )
        if adapter.kernel_driver:
            summary = f"The {name} is bound to {adapter.kernel_driver}, not to i915 or xe"
            fix = "Give the card back to the host, or run inside the virtual machine that has it."
        yield finding("gpu-driver-missing", "error", summary, [f"Kernel {host.kernel}"], fix)
        return
    if not adapter.node:
        fix = 'docker run --device /dev/dri --group-add "$(stat -c %g /dev/dri/renderD128)" ...'
        summary = f"The {name} has no render node under /dev/dri"
        yield finding("gpu-not-passed", "error", summary, fix=fix if host.container else "")
    elif not adapter.node_usable:
        fix = f"sudo usermod -aG {adapter.node_group} $USER\nThen log out and in again."
        if host.container:
            fix = f'docker run --group-add "$(stat -c %g {adapter.node})" ...'
        yield finding("render-permission", "error", f"You may not open {adapter.node}", fix=fix)
    if old_kernel and not machine.level_zero.devices:
        summary = f"Kernel {host.kernel} is older than the {name}"
        yield finding("kernel-too-old", "warning", summary, fix=update)
    if adapter.small_bar and not gpu.integrated:
        fix = "Turn on Above 4G Decoding and Resizable BAR in the firmware."
        yield finding("rebar-disabled", "warning", f"Resizable BAR is off for the {name}", fix=fix)


CHECKS = (presence, support, access)
