"""The packages that a repair takes. What cannot be had is given up, so that the rest is repaired."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from xpusetup.doctor.checks.neighbours import has_a_remedy, misfits
from xpusetup.doctor.faults import to_reinstall
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.repair.evidence import lines_to_meet, objection, reasons_for_changes
from xpusetup.engine.repair.rebuild import rebuilding
from xpusetup.engine.repair.stack import application_requirements, move_that_helps
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine, Requirements
from xpusetup.model.text import listing
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.installed import displaced
from xpusetup.stacks.neighbours import replacements, superseded
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import ConflictError


@dataclass(frozen=True, kw_only=True)
class Repairs:
    """What a repair does about the packages around the stack. Each has its reason."""

    reinstall: Mapping[str, str] = field(default_factory=dict)
    remove: Mapping[str, str] = field(default_factory=dict)
    lines: tuple[RequirementLine, ...] = ()  # They ask for those to reinstall.


def repairs_around(environment: Environment, pins: Pins, matrix: Matrix) -> Repairs:
    """For the stack of these pins, which need not be the installed one."""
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
    lines = [
        RequirementLine.of(name + (fits[name].take if name in fits else "")) for name in reinstall
    ]
    return Repairs(reinstall=reinstall, remove=remove, lines=tuple(lines))


def resolve_repair(desired: DesiredState, chooser: Chooser) -> Resolved:
    """With as much of what the application lacks as does not stand in the way of the repair."""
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
    around = repairs_around(environment, pins, matrix)
    reasons = reasons_for_changes(desired.faults, pins, inventory, matrix)
    desired = _without(desired, [*around.reinstall, *around.remove]).requiring(around.lines)
    at_fault = {name: reasons.get(name, "") for name in to_reinstall(desired.faults)}
    desired = dataclasses.replace(
        desired,
        reinstall={**at_fault, **desired.reinstall, **around.reinstall},
        remove={**displaced(pins, inventory), **around.remove},
        reasons=reasons,
        leave=[name for name in desired.leave if name not in around.reinstall],
    )

    left_out: list[Finding] = []
    for lines in lines_to_meet(environment, matrix):
        asked = application_requirements(environment, lines, installer).others
        manifest = desired.manifest.replaced_by(asked, ())
        try:
            wider = dataclasses.replace(desired.requiring(asked), manifest=manifest)
            return _resolve(wider.noting(*left_out), pins, chooser, may_overrule=False)
        except XpusetupError as error:
            left_out = left_out or [_not_met(desired, error, chooser)]
    return _resolve(desired.noting(*left_out), pins, chooser, may_overrule=True)


def _resolve(
    desired: DesiredState, pins: Pins, chooser: Chooser, *, may_overrule: bool
) -> Resolved:
    """`may_overrule` lets an earlier request give way, as `add` cannot lift it beside a broken stack."""
    environment = desired.existing
    installer = chooser.installer
    matrix = chooser.matrix
    while True:
        try:
            return resolve(desired, installer, chooser)
        except ConflictError as conflict:
            mentioned = conflict.failure.mentioned
            limited = mentioned.intersection(line.name for line in desired.limits(matrix))
            stuck = {
                name
                for name in mentioned.intersection(desired.reinstall)
                if not matrix.in_stack(name)
            }
            pinned = {
                line.name
                for line in desired.requirements.others
                if line.name in stuck and line.is_pinned
            }
            if limited and may_overrule:
                desired = desired.overruling(limited, matrix)
            elif environment.stranded and pinned:  # They never did agree.
                desired = _unpinned(desired, pinned)
            elif stuck and not limited:  # The check afterwards reports these.
                installer.reporter.progress(
                    f"No release of {listing(sorted(stuck))} fits here: left as it is"
                )
                desired = _without(desired, stuck)
            else:
                raise objection(pins, environment, matrix) or conflict from None


def _unpinned(desired: DesiredState, packages: Collection[str]) -> DesiredState:
    lines = [
        each.in_any_version() if each.name in packages else each
        for each in desired.requirements.others
    ]
    return dataclasses.replace(
        desired, requirements=dataclasses.replace(desired.requirements, others=tuple(lines))
    )


def _without(desired: DesiredState, packages: Collection[str]) -> DesiredState:
    """These are not installed again."""
    lines = tuple(line for line in desired.requirements.others if line.name not in packages)
    return dataclasses.replace(
        desired,
        requirements=dataclasses.replace(desired.requirements, others=lines),
        reinstall={name: why for name, why in desired.reinstall.items() if name not in packages},
        own_indexes=[each for each in desired.own_indexes if each.package not in packages],
        leave=[
            *desired.leave,
            *(each.package for each in desired.own_indexes if each.package in packages),
        ],
    )


def _not_met(desired: DesiredState, error: XpusetupError, chooser: Chooser) -> Finding:
    assert desired.existing.checkout
    summary = f"Not all the requirements of {desired.existing.checkout.title} can be met"
    command = move_that_helps(desired, chooser)
    fix = ["They fit another stack:", command] if command else [error.hint]
    evidence = error.message.splitlines()
    return finding("requirement-left-out", "warning", summary, evidence=evidence, fix=fix)
