"""Run every check, and give each finding its fix."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from xpusetup.doctor.checks import (
    applications,
    drivers,
    gpus,
    layout,
    libraries,
    neighbours,
    packages,
    requirements,
    runtime,
    variables,
)
from xpusetup.doctor.checks.loading import load_findings
from xpusetup.doctor.verdict import root_causes
from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, errors, ids_of, with_severity
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Host, Machine
from xpusetup.model.matrix import Matrix
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pin

# These have the machine's scope, and are found without looking at its GPUs.
_WITHOUT_MACHINE = ("msvc-runtime-missing", "msvc-runtime-old", "check-failed")
_ABOUT_THE_DRIVER = ("level-zero-missing", "no-device", "driver-too-old")
_MACHINE_CHECKS = (*gpus.MACHINE_CHECKS, *drivers.MACHINE_CHECKS, *variables.MACHINE_CHECKS)


def diagnose(
    environment: Environment, host: Host, machine: Machine | None, matrix: Matrix
) -> list[Finding]:
    """Every finding, consequences included. Without a machine, none about the machine."""
    inventory = environment.inventory
    found = [_crashed(failure) for failure in environment.failures]
    found += _run(packages.CHECKS, inventory, matrix)
    for checks in (
        frameworks.CHECKS.environment,
        layout.CHECKS,
        libraries.CHECKS,
        applications.CHECKS,
        requirements.CHECKS,
    ):
        found += _run(checks, environment, host, matrix)
    if frameworks.on_xpu(inventory):
        found += _run(neighbours.CHECKS, environment, host, matrix)
    if machine:
        found += _run(_MACHINE_CHECKS, machine, matrix)
        for machine_checks in (
            gpus.CHECKS,
            drivers.CHECKS,
            runtime.CHECKS,
            frameworks.CHECKS.machine,
            variables.CHECKS,
        ):
            found += _run(machine_checks, environment, machine, matrix)
    else:
        found = [each for each in found if each.scope != "machine" or each.id in _WITHOUT_MACHINE]

    has_gpu = bool(machine and machine.adapters)
    if has_gpu and not frameworks.on_xpu(inventory):
        found = with_severity(found, "torch-wrong-build", "error")
    elif environment.application and not frameworks.on_xpu(inventory):
        found = _as_meant_by_the_application(found)
    if not has_gpu and not packages.meant_for_xpu(inventory, matrix):
        # Nothing here is meant for an Intel GPU, so the lack of one is no fault.
        found = [each for each in found if each.id not in _ABOUT_THE_DRIVER]
        found = with_severity(found, "gpu-not-found", "note")
    found = applications.without_advice_to_drop(found, environment.needed)
    found = [_with_fix(each, environment.interpreter) for each in found]
    return [*found, *_run([load_findings], environment, found, matrix)]


def diagnose_machine(machine: Machine, core: Pin, matrix: Matrix) -> list[Finding]:
    """What would stand in the way of a core that is not installed yet."""
    found = [
        *_run(_MACHINE_CHECKS, machine, matrix),
        *_run([gpus.support_for, drivers.versions_for], core, machine, matrix),
    ]
    return [
        each if each.fix or each.need or each.severity == "note" else _with_remedy(each)
        for each in found
    ]


def at_a_glance(
    environment: Environment, host: Host, matrix: Matrix, *, has_gpu: bool
) -> list[Finding]:
    """What the packages' versions alone tell of a program that will not reach the GPU."""
    found = [
        *_run(packages.CHECKS, environment.inventory, matrix),
        *_run([applications.requirements, layout.changed_python], environment, host, matrix),
    ]
    if has_gpu or environment.application:
        found = with_severity(found, "torch-wrong-build", "error")
    serious = [
        _with_fix(each, environment.interpreter)
        for each in found
        if each.severity == "error" or each.id in ("torch-wrong-build", "application-incomplete")
    ]
    return [dataclasses.replace(each, severity="warning") for each in root_causes(serious)]


def _as_meant_by_the_application(found: list[Finding]) -> list[Finding]:
    """Another build is no mere note in an application's environment, even where no GPU shows."""
    is_an_error = "torch-wrong-build" in ids_of(errors(found))
    return found if is_an_error else with_severity(found, "torch-wrong-build", "warning")


def _run(checks: Iterable[Callable[..., Iterable[Finding]]], *facts: object) -> Iterator[Finding]:
    for check in checks:
        try:
            yield from check(*facts)
        except Exception as error:
            yield _crashed(f"The check `{check.__name__}` failed: {error!r}")


def _crashed(what: str) -> Finding:
    summary = "A check crashed, so this report is incomplete"
    return finding("check-failed", "warning", summary, evidence=[what])


def _with_fix(found: Finding, interpreter: Interpreter) -> Finding:
    cause = CATALOG[found.id]
    is_note = found.severity == "note"
    if found.need:
        return fixes.pointing_to(fixes.driver(interpreter), found)
    if found.fix or (is_note and found.id != "torch-wrong-build"):
        return found
    fix: str
    if found.id == "no-stack":
        fix = (
            fixes.CREATE
            if interpreter.guessed
            else fixes.add([frameworks.DEFAULT.name], interpreter)
        )
    elif found.scope != "environment" or not cause.repairs:
        return _with_remedy(found)
    elif interpreter.externally_managed:
        fix = fixes.CREATE
    elif is_note:  # Naming a GPU tells `repair` that one is meant.
        fix = fixes.command("repair", interpreter, "--gpu NAME")
    else:
        fix = fixes.command("repair", interpreter)
    return dataclasses.replace(found, fix=(fix,))


def _with_remedy(found: Finding) -> Finding:
    return dataclasses.replace(found, fix=(f"{CATALOG[found.id].remedy}.",))
