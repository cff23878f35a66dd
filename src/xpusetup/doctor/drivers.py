"""What `driver` sees, and the steps that supply what the system lacks."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup.doctor.checks.drivers import xpu_core
from xpusetup.doctor.diagnose import diagnose_machine
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.overview import driver_overview
from xpusetup.doctor.verdict import root_causes
from xpusetup.machine.administration import observe_administration
from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, is_about_the_driver
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, Need, serious
from xpusetup.model.machine import Adapter, Administration, Machine
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.outcome import Area
from xpusetup.model.tables import DriverPlan, DriverSteps, SystemSteps, Words, best_for, words_of
from xpusetup.model.text import Command, matches, quote, unique
from xpusetup.model.versions import numbers
from xpusetup.stacks import frameworks
from xpusetup.stacks.gpus import main_adapters
from xpusetup.stacks.matrix.load import load_driver_steps
from xpusetup.stacks.stack import Pin

IF_IT_REMAINS = "Restart the computer. If the error remains, upgrade to a newer Linux release."
_SYMPTOMS = ("no-device", "runtime-sees-no-gpu")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")


def needs_of(findings: Sequence[Finding], machine: Machine) -> set[Need]:
    """A symptom calls for a new driver only where nothing else explains it."""
    needs = {each.need for each in findings if each.need and each.id not in _SYMPTOMS}
    if "kernel" not in needs:
        needs |= {each.need for each in root_causes(findings) if each.need}
    # An image is given its driver where there is no GPU, and so nothing that would miss it.
    has_none = not (machine.linux_drivers or machine.level_zero.devices)
    if machine.host.system != "windows" and has_none:
        needs.add("linux driver")
    return needs if machine.host.supported else set()


def driver_faults(findings: Sequence[Finding]) -> list[Finding]:
    """Those that are about the driver's software, and not about reaching the GPU."""
    return [
        each
        for each in serious(findings)
        if CATALOG[each.id].area != "GPU" and (each.need or each.severity == "error")
    ]


def elevated(command: Words, machine: Machine, administration: Administration) -> Words:
    if administration.is_root or not administration.has_sudo:
        return command
    # sudo would drop them, and the downloads would go around the proxy.
    proxies = sorted(name for name in machine.host.variables if matches(name, _PROXIES))
    keeping = [f"--preserve-env={','.join(proxies)}"] if proxies else []
    return ("sudo", *keeping, *command)


@dataclass(frozen=True, kw_only=True)
class Planner:
    machine: Machine
    administration: Administration
    steps: DriverSteps
    matrix: Matrix

    def plan(self, needs: Collection[Need]) -> DriverPlan:
        system = self._system
        commands: list[Words] = []
        by_hand: list[str] = []
        if "windows driver" in needs:
            by_hand += self._on_windows()
        if "linux driver" in needs:
            commands += self._packages()
            by_hand += self._beside_the_packages()
        if "kernel" in needs:
            by_hand.append(self._kernel())
        if self.machine.host.container and {"access", "passing on"}.intersection(needs):
            by_hand += self._docker_options()
        elif "passing on" in needs:
            by_hand += self._for_wsl()
        elif "access" in needs:
            commands += self._joining()
            by_hand += self._after_joining()
        origin = system.origin if system and "linux driver" in needs else ""
        return DriverPlan(commands=tuple(commands), origin=origin, by_hand=unique(by_hand))

    @property
    def _system(self) -> SystemSteps | None:
        slugs = [gpu.slug for _, gpu in self._gpus]
        rows = [
            row
            for row in self.steps.system
            if not row.gpus or any(matches(slug, row.gpus) for slug in slugs)
        ]
        return best_for(self.machine.host.distributions, rows)

    @property
    def _is_added(self) -> bool:
        words = self._system.apt_source if self._system else ()
        return bool(words) and any(
            each.issuperset(words) for each in self.administration.apt_sources
        )

    @property
    def _other_channel(self) -> str | None:
        """Intel's channels do not mix, and somebody may have chosen this one for its age."""
        if self._is_added or not (self._system and self._system.apt_source):
            return None
        addresses = unique(row.apt_source[0] for row in self.steps.system if row.apt_source)
        present = set().union(*self.administration.apt_sources)
        return next((each for each in addresses if each in present), None)

    @property
    def _gpus(self) -> list[tuple[Adapter, Gpu]]:
        return main_adapters(self.machine.adapters, self.matrix)

    def _packages(self) -> list[Words]:
        system = self._system
        if not system or self._other_channel:
            return []
        # A second entry for one repository, with another key file, would stop apt altogether.
        preparing = () if self._is_added else system.prepare
        return [words_of(each) for each in (*preparing, *system.install)]

    def _beside_the_packages(self) -> Iterator[str]:
        system, host = self._system, self.machine.host
        if not system:
            yield (
                f"xpusetup has no steps for {host.description}. Install the Level Zero loader, "
                "and Intel's compute runtime with its Level Zero and OpenCL drivers and its graphics compiler."
            )
        elif other := self._other_channel:
            yield (
                f"apt has another channel of Intel's driver, at {other}, and they do not mix. Install from "
                f"that one, or delete it from /etc/apt/sources.list.d to use {system.origin}."
            )
        elif system.by_hand:
            yield system.by_hand
        teams = self.matrix.drivers.install_on(host.distributions)
        if teams and teams.driver:
            yield "Your own matrix has these lines for this system. xpusetup does not run them:"
            yield from (Command(f"  {line}") for line in teams.driver)

    def _on_windows(self) -> Iterator[str]:
        drivers = self.matrix.drivers
        is_separate = drivers.is_separate_for([gpu for _, gpu in self._gpus])
        page = (is_separate and drivers.separate_download) or drivers.windows_download
        where = "" if self.machine.host.system == "windows" else " in Windows, outside WSL2"
        yield f"Download Intel's installer from this page, run it{where}, and restart the computer:"
        yield Command(f"  {page}")

    def _for_wsl(self) -> Iterator[str]:
        yield from self._on_windows()
        yield "Update WSL2 from a Windows terminal. It takes Windows 11:"
        yield Command("  wsl --update")
        yield Command("  wsl --shutdown")

    def _kernel(self) -> str:
        wanted = max((gpu.min_kernel or "" for _, gpu in self._gpus), key=numbers)
        if self.machine.host.container:
            return f"Update the kernel of the container's host to {wanted} or later."
        newest = max(self.administration.kernels, key=numbers, default="")
        if numbers(newest) >= numbers(wanted):
            return f"Restart the computer: kernel {newest} is installed, and is not running yet."
        where = self._system.kernel if self._system else ""
        return f"Install kernel {wanted} or later, and restart the computer. {where}".strip()

    def _docker_options(self) -> Iterator[str]:
        yield "Start the container again, with these options of `docker run`:"
        if self.machine.host.system == "wsl":
            yield Command("  --device /dev/dxg -v /usr/lib/wsl:/usr/lib/wsl")
            return
        node = next((each.node for each in self._closed), "/dev/dri/renderD128")
        yield Command(f'  --device /dev/dri --group-add "$(stat -c %g {quote(node, "posix")})"')

    @property
    def _closed(self) -> list[Adapter]:
        return [adapter for adapter, _ in self._gpus if adapter.node and not adapter.node_usable]

    def _joining(self) -> Iterator[Words]:
        user, joined = self.administration.user, self.administration.groups
        for group in unique(adapter.node_group for adapter in self._closed):
            if user and group in self.steps.groups and group not in joined:
                yield ("usermod", "-aG", group, user)

    def _after_joining(self) -> Iterator[str]:
        for adapter in self._closed:
            group = adapter.node_group
            if group in self.steps.groups and self.administration.user:
                yield f"Log out and in again, or restart: the group {group} counts from the next login."
            else:
                yield (
                    f"Ask the administrator for access to {adapter.node}. "
                    f"It belongs to the group {group}, which xpusetup does not add you to."
                )


@dataclass(frozen=True, kw_only=True)
class DriverLook:
    areas: tuple[Area, ...]
    findings: tuple[Finding, ...]
    plan: DriverPlan
    planner: Planner

    @property
    def can_run(self) -> bool:
        return self.planner.administration.is_root or self.planner.administration.has_sudo


def look_at_driver(
    doctor: Doctor, environment: Environment | None, matrix_folder: Path | None
) -> DriverLook:
    """It is judged for the environment's stack or, where that has none, for the newest."""
    matrix = doctor.matrix
    newest = Pin(frameworks.DEFAULT.name, matrix.latest(frameworks.DEFAULT.name))
    core = xpu_core(environment) if environment else None
    if environment and frameworks.on_xpu(environment.inventory):
        machine = doctor.machine_for(environment.interpreter)
        pointer = fixes.driver(environment.interpreter)
        found = [
            dataclasses.replace(each, fix=tuple(line for line in each.fix if line != pointer))
            for each in doctor.diagnose(environment, machine)
        ]
    else:
        machine = doctor.computer.machine
        found = diagnose_machine(machine, newest, matrix)
    planner = Planner(
        machine=machine,
        administration=observe_administration(doctor.computer.host, doctor.computer.root),
        steps=load_driver_steps(matrix_folder),
        matrix=matrix,
    )
    findings = tuple(filter(is_about_the_driver, root_causes(found)))
    return DriverLook(
        areas=driver_overview(machine, findings, unique([core or newest, newest]), matrix),
        findings=findings,
        plan=planner.plan(needs_of(found, machine)),
        planner=planner,
    )
