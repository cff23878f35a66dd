"""The packages that a repair takes. What cannot be had is given up, so that the rest is repaired."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from xpusetup.doctor.checks.neighbours import has_a_remedy, misfits
from xpusetup.doctor.faults import packages_with, to_reinstall
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.installed import same_source
from xpusetup.engine.repair.evidence import reasons_for_changes
from xpusetup.engine.repair.goals import goals_of
from xpusetup.engine.repair.meeting import meet
from xpusetup.engine.repair.rebuild import rebuilding
from xpusetup.engine.repair.resolving import not_reinstalling
from xpusetup.engine.repair.stack import application_requirements
from xpusetup.engine.resolver import Resolved
from xpusetup.model.environment import AddOn
from xpusetup.model.findings import ids_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine, Requirements
from xpusetup.stacks.builds import overlapping, superseded
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.installed import displaced
from xpusetup.stacks.neighbours import replacements
from xpusetup.stacks.stack import Pins


@dataclass(frozen=True, kw_only=True)
class Repairs:
    """What a repair does about the packages around the stack. Each has its reason."""

    reinstall: Mapping[str, str] = field(default_factory=dict)
    remove: Mapping[str, str] = field(default_factory=dict)
    lines: tuple[RequirementLine, ...] = ()  # They ask for those to reinstall.


def repairs_around(desired: DesiredState, pins: Pins, matrix: Matrix) -> Repairs:
    """For the stack of these pins, which need not be the installed one."""
    environment = desired.existing
    inventory, fits = environment.inventory, matrix.packages.fits(pins.expected)
    reinstall = dict.fromkeys(misfits(inventory, fits), "it has to match the stack")
    remove = {}
    for build in environment.foreign_builds:
        if not has_a_remedy(build, inventory, fits, matrix):
            continue
        if matrix.is_cuda_only(build.package):
            remove[build.package] = "it works only with CUDA"
        else:
            reinstall[build.package] = "package-wrong-build"
    for name, replacement in replacements(remove, matrix).items():
        # One that is there already loses the files that it shares with the one that goes.
        there = superseded([replacement], inventory.by_name.keys() - remove.keys(), matrix)
        reinstall[there.get(replacement, replacement)] = f"it replaces {name}"
    if "packages-overlap" in ids_of(desired.faults):
        for name, fuller in overlapping(inventory, matrix).items():
            remove[name] = f"{fuller} serves for it"
            reinstall[fuller] = "the other builds have written over its files"
    lines = [
        RequirementLine.of(name + (fits[name].take if name in fits else "")) for name in reinstall
    ]
    for name in sorted(packages_with(desired.faults, ["files-damaged"]).keys() - reinstall.keys()):
        if name in inventory.by_name and not (matrix.in_stack(name) or name in remove):
            lines.append(same_source(inventory.by_name[name]))
    return Repairs(reinstall=reinstall, remove=remove, lines=tuple(lines))


def resolve_repair(
    desired: DesiredState, chooser: Chooser, *, without: Collection[AddOn], upgrade: Collection[str]
) -> Resolved:
    """With as many of its goals as do not stand in the way of the repair, or of one another."""
    environment = desired.existing
    installer = chooser.installer
    matrix = chooser.matrix
    stack, inventory = desired.stack, environment.inventory
    pins = stack.best.pins(inventory.platform) if isinstance(stack, Selection) else stack
    # Whatever is installed anew has to come from where the application takes it.
    files = application_requirements(environment, [], installer)
    chosen = stack.requirements if isinstance(stack, Selection) else Requirements()
    requirements = dataclasses.replace(
        chosen, others=(), sources=files.sources, hashed=files.hashed
    )
    desired = dataclasses.replace(desired, requirements=requirements)
    if environment.stranded:
        desired = rebuilding(desired, environment.stranded, installer)
    around = repairs_around(desired, pins, matrix)
    # What an update brings needs no reason.
    faults = [each for each in desired.faults if each in desired.known or not desired.moves]
    reasons = reasons_for_changes(faults, pins, inventory, matrix, but_for=upgrade)
    desired = not_reinstalling(desired, [*around.reinstall, *around.remove]).requiring(around.lines)
    at_fault = {name: reasons.get(name, "") for name in to_reinstall(desired.faults)}
    desired = dataclasses.replace(
        desired,
        reinstall={**at_fault, **desired.reinstall, **around.reinstall},
        remove={**displaced(pins, inventory), **around.remove},
        reasons=reasons,
        leave=[name for name in desired.leave if name not in around.reinstall],
    )

    goals = goals_of(desired, matrix, without=without, upgrade=upgrade)
    return meet(desired, list(goals), pins, chooser)
