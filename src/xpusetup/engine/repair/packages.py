"""The packages that a repair takes. What cannot be had is given up, so that the rest is repaired."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from xpusetup.doctor.checks.neighbours import has_a_remedy, misfits
from xpusetup.doctor.faults import packages_with, to_reinstall
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.installed import same_source
from xpusetup.engine.repair.evidence import objection, reasons_for_changes
from xpusetup.engine.repair.goals import Goal, goals_of, not_met
from xpusetup.engine.repair.rebuild import rebuilding
from xpusetup.engine.repair.stack import application_requirements
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
from xpusetup.model.environment import AddOn
from xpusetup.model.errors import OperationError, RequestError, XpusetupError
from xpusetup.model.findings import Finding, ids_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine, Requirements
from xpusetup.model.text import listing
from xpusetup.model.versions import public
from xpusetup.stacks import frameworks
from xpusetup.stacks.builds import overlapping, superseded
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.installed import displaced
from xpusetup.stacks.neighbours import replacements
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import BuildError, ConflictError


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
    desired: DesiredState, chooser: Chooser, *, without: Collection[AddOn]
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

    goals = list(goals_of(desired, matrix, without=without))
    if not goals:
        return _resolve(desired, pins, chooser, may_overrule=True)
    whole = desired
    for goal in goals:
        whole = goal.added_to(whole, goal.ways[0], installer)
    try:
        resolved = _resolve(whole, pins, chooser, may_overrule=False)
    except XpusetupError:
        resolved = _one_by_one(desired, goals, pins, chooser)
    return _smallest(resolved, goals, pins, chooser)


def _one_by_one(
    desired: DesiredState, goals: Sequence[Goal], pins: Pins, chooser: Chooser
) -> Resolved:
    resolved, left_out = _resolve(desired, pins, chooser, may_overrule=True), list[Finding]()
    for goal in goals:
        errors: list[XpusetupError] = []
        for lines in goal.ways:
            try:
                wider = goal.added_to(resolved.desired, lines, chooser.installer)
                resolved = _resolve(wider, pins, chooser, may_overrule=False)
                break
            except (RequestError, BuildError) as error:
                errors.append(error)
            except OperationError as error:  # A file may name an index of its own, which is gone.
                if goal.of not in ("application", "add-on"):
                    raise
                errors.append(error)
        left_out += [not_met(goal, each, desired, chooser) for each in errors[:1]]
    return dataclasses.replace(resolved, outcome=resolved.outcome.also_finding(left_out))


def _smallest(resolved: Resolved, goals: Sequence[Goal], pins: Pins, chooser: Chooser) -> Resolved:
    """uv may have moved a package to suit a wrong version, where moving that version changes no more."""
    desired, changing = resolved.desired, {each.name for each in resolved.resolution.packages}
    needers = {each.package for goal in goals for each in goal.unmet if each.package}
    moved = [each for each in needers if each.name in changing - desired.reinstall.keys()]
    if not moved:
        return resolved
    held = [RequirementLine.of(f"{each.name}=={public(each.version)}") for each in moved]
    try:
        other = _resolve(desired.requiring(held), pins, chooser, may_overrule=False)
    except XpusetupError:
        return resolved
    if len(other.resolution.packages) > len(changing):
        return resolved
    left_out = [
        each
        for each in resolved.outcome.findings or ()
        if each.id == "requirement-left-out" and each.packages
    ]
    return dataclasses.replace(other, outcome=other.outcome.also_finding(left_out))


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
                is_about_the_core = conflict.concerns(frameworks.NAMES)
                refusal = objection(pins, environment, matrix) if is_about_the_core else None
                raise refusal or conflict from None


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
