"""Run every check, and give each finding its fix."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from xpusetup.diagnosis import drivers, gpus, layout, libraries, packages, runtime, variables
from xpusetup.model import fixes, names
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Host, Machine
from xpusetup.model.matrix import Matrix


def diagnose(
    environment: Environment, host: Host, machine: Machine | None, matrix: Matrix
) -> list[Finding]:
    """Every finding, consequences included. Without a machine, none about the machine."""
    inventory = environment.inventory
    has_gpu = bool(machine and machine.adapters)
    found = [_crashed(failure) for failure in environment.failures]
    found += _guarded(packages.torch_build, inventory, matrix, has_gpu)
    for check in (
        *packages.CHECKS,
        *runtime.CHECKS,
        packages.ipex_not_needed,
        packages.newer_than_matrix,
    ):
        found += _guarded(check, inventory, matrix)
    for inspect in (*layout.CHECKS, *libraries.CHECKS):
        found += _guarded(inspect, environment, host, matrix)
    if machine:
        for judge in (*gpus.CHECKS, *drivers.CHECKS, *variables.CHECKS):
            found += _guarded(judge, environment, machine, matrix)
    else:
        found = [f for f in found if f.scope != "machine" or f.id.startswith(("msvc", "check"))]
    if not has_gpu and not _wants_gpu(environment, matrix):
        # Nothing here is meant for an Intel GPU, so the lack of one is no fault.
        found = [each for each in found if each.id != "level-zero-missing"]
        found = [_as_note(each) if each.id == "gpu-not-found" else each for each in found]
        found = [each for each in found if each.id not in ("no-device", "driver-too-old")]
    return [_with_fix(each, environment) for each in found]


def wrong_build_as_error(findings: Iterable[Finding]) -> list[Finding]:
    return [
        dataclasses.replace(f, severity="error") if f.id == "torch-wrong-build" else f
        for f in findings
    ]


def _wants_gpu(environment: Environment, matrix: Matrix) -> bool:
    inventory = environment.inventory
    signs = packages.xpu_signs(inventory, matrix)
    return bool(signs or packages.runs_on_xpu(inventory) or names.ITEX in inventory.by_name)


def _guarded(check: Callable[..., Iterable[Finding]], *facts: object) -> Iterator[Finding]:
    try:
        yield from check(*facts)
    except Exception as error:
        yield _crashed(f"The check `{check.__name__}` failed: {error!r}")


def _crashed(what: str) -> Finding:
    return finding(
        "check-failed", "warning", "A check crashed, so this report is incomplete", [what]
    )


def _as_note(found: Finding) -> Finding:
    return dataclasses.replace(found, severity="note")


def _with_fix(found: Finding, environment: Environment) -> Finding:
    python, cause = environment.interpreter, CATALOG[found.id]
    if found.fix or (found.severity == "note" and found.id != "torch-wrong-build"):
        return found
    if found.id == "no-stack":
        fix = fixes.command("add torch", python)
    elif found.scope != "environment" or not cause.repairs:
        fix = f"{cause.remedy}."
    elif python.externally_managed:
        fix = "xpusetup create"
    else:
        fix = fixes.command("repair", python, *(["--gpu NAME"] if found.severity == "note" else []))
    return dataclasses.replace(found, fix=fix)
