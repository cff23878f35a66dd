"""The look at the GPU and its driver that `driver` takes, with or without an environment."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from xpusetup import frameworks
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.diagnose import diagnose_machine
from xpusetup.diagnosis.driver_overview import driver_overview
from xpusetup.diagnosis.drivers import xpu_core
from xpusetup.doctor.doctor import Doctor
from xpusetup.machine.administration import observe_administration
from xpusetup.matrix.load import load_driver_steps
from xpusetup.model import fixes
from xpusetup.model.catalog import is_about_the_driver
from xpusetup.model.driver_steps import DriverPlan
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Area
from xpusetup.model.stack import Pin
from xpusetup.model.text import unique
from xpusetup.planning.driver import Planner, needs_of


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
