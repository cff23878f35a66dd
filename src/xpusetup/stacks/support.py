"""What a stack's makers say of a GPU and of its driver, and so which stacks a GPU can use."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.request import Target
from xpusetup.model.text import listing
from xpusetup.model.versions import (
    SYSTEM_NAMES,
    System,
    driver_build,
    is_windows_driver,
    public,
    version,
)
from xpusetup.stacks import frameworks
from xpusetup.stacks.known import all_stacks
from xpusetup.stacks.stack import Pin, Stack

REFUSED: frozenset[Status] = frozenset(["unsupported", "jit_partial", "dropped"])


def stack_status(gpu: Gpu, stack: Stack, system: System, matrix: Matrix) -> Status:
    return frameworks.named(stack.framework).gpu_status(gpu, stack.versions, system, matrix)


def validator(packages: Collection[str]) -> str:
    """Who publishes the list of GPUs for a stack: the makers of its extension, or else of its core."""
    has_extension = any(frameworks.plays(name, "extension") for name in packages)
    return "Intel" if has_extension else frameworks.DEFAULT.makers


def is_newer_than(gpu: Gpu, inventory: Inventory, system: System, matrix: Matrix) -> bool:
    """Whether the installed stack does not list this GPU, and the newest one does."""
    framework = frameworks.with_xpu_core(inventory)
    if not (framework and inventory.core):
        return False
    versions = inventory.versions | {framework.name: inventory.core.version}
    newest = {framework.name: matrix.latest(framework.name)}
    statuses = [framework.gpu_status(gpu, each, system, matrix) for each in (versions, newest)]
    return statuses == ["unlisted", "validated"]


def support_findings(
    gpu: Gpu, title: str, statuses: Mapping[System, Status], *, refusal: Severity
) -> Iterator[Finding]:
    refused = [SYSTEM_NAMES[system] for system in statuses if statuses[system] in REFUSED]
    unlisted = [SYSTEM_NAMES[system] for system in statuses if statuses[system] != "validated"]
    if refused:
        summary = f"{title} does not support the {gpu.name} on {listing(refused)}"
        evidence = ["It may be listed as available, and still fail on simple operations"]
        yield finding("gpu-unsupported", refusal, summary, evidence=evidence)
    elif unlisted:
        if "unknown" in statuses.values():
            summary = f"{title} has no list of supported GPUs, so the {gpu.name} is unconfirmed"
        elif not gpu.family:
            summary = f"xpusetup does not know the {gpu.name}"
        else:
            summary = f"The makers of {title} have not validated it for the {gpu.name} on {listing(unlisted)}"
        yield finding("gpu-untested", "warning", summary, fix=fixes.LIVE_TEST)


def title_of(core: Pin) -> str:
    return f"{core.name} {public(core.version or '')}"


def windows_minimum(core: Pin, matrix: Matrix, gpus: Sequence[Gpu] = ()) -> str | None:
    """A release that states no minimum driver inherits the previous one's."""
    if matrix.drivers.is_separate_for(gpus):
        return None
    for release in reversed(matrix.releases(core.name)):
        if release.windows_driver and version(public(release.version)) <= version(
            core.version or "0"
        ):
            return release.windows_driver
    return None


def unmet_minimum(driver: str | None, core: Pin, gpus: Sequence[Gpu], matrix: Matrix) -> str | None:
    """The Windows driver that this core asks for, if the given one is older."""
    minimum = windows_minimum(core, matrix, gpus)
    if not (driver and minimum and is_windows_driver(driver)):
        return None
    return minimum if driver_build(driver) < driver_build(minimum) else None


def outdated_windows_driver(
    driver: str | None, core: Pin, gpus: Sequence[Gpu], matrix: Matrix
) -> Finding | None:
    minimum = unmet_minimum(driver, core, gpus, matrix)
    if not minimum:
        return None
    summary = f"{title_of(core)} asks for driver {minimum} or later, not {driver}"
    return finding("driver-too-old", "warning", summary, fix=fixes.DRIVER, need="windows driver")


def not_validated(stack: Stack, target: Target, matrix: Matrix) -> list[str]:
    """Each GPU and system of the target that the stack is not validated for, in words."""
    found = []
    for gpu, system in itertools.product(target.gpus, target.systems):
        if stack_status(gpu, stack, system, matrix) != "validated":
            found.append(f"the {gpu.name} on {SYSTEM_NAMES[system]}")
    return found


@dataclass(frozen=True, kw_only=True)
class Offer:
    stack: Stack
    statuses: dict[System, list[Status]]  # Of the GPUs, on each system that it can be installed on.
    windows_driver: str | None
    unavailable: str | None  # Why it cannot be installed, on one of its systems or on all.


def offers_for(gpus: Sequence[Gpu], matrix: Matrix) -> Iterator[Offer]:
    for stack in all_stacks(matrix):
        supported = {}
        for system in stack.systems:
            statuses = {stack_status(gpu, stack, system, matrix) for gpu in gpus}
            if statuses.isdisjoint(REFUSED):
                supported[system] = sorted(statuses)
        if supported:
            yield Offer(
                stack=stack,
                statuses={
                    each: supported[each] for each in supported if not stack.unavailable(each)
                },
                windows_driver=windows_minimum(stack.core, matrix),
                unavailable=stack.unavailable(*stack.systems),
            )
