"""What a repair tries for besides a whole stack: that everybody has what they require."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from xpusetup.doctor.checks.disagreements import Disagreement, disagreement, giving_up
from xpusetup.doctor.faults import packages_with, providers_for
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.repair.evidence import other_lines
from xpusetup.engine.repair.stack import application_requirements, move_that_helps
from xpusetup.engine.request import read_requirements
from xpusetup.model.catalog import finding
from xpusetup.model.environment import AddOn, Needs
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request, RequirementLine, Requirements
from xpusetup.model.sources import Sources
from xpusetup.model.text import unique
from xpusetup.requirements.files import Gathered
from xpusetup.requirements.triage import not_taken_note
from xpusetup.stacks import dependencies, frameworks
from xpusetup.stacks.builds import serving
from xpusetup.stacks.dependencies import Dependency
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.installer import Installer

Lines = Sequence[RequirementLine]


@dataclass(frozen=True, kw_only=True)
class Goal:
    of: Literal["application", "package", "add-on", "import", "update"]
    title: str
    unmet: Sequence[Dependency]
    ways: Sequence[Lines]  # The first meets it in full, and each other in part.
    sources: Sources = field(default_factory=Sources)
    add_on: AddOn | None = None
    upgrade: Collection[str] = ()
    is_required: bool = False  # Without it there is no change at all.

    def added_to(self, desired: DesiredState, installer: Installer) -> DesiredState:
        """By its first way."""
        lines = self.ways[0]
        if self.of == "application":  # It wins over whatever else has been asked for.
            asked = application_requirements(desired.existing, list(lines), installer).others
            manifest = desired.manifest.replaced_by(asked, ())
            return dataclasses.replace(desired.requiring(asked), manifest=manifest)
        sorted_out = _sorted_out(lines, self.sources, installer)
        companions = [line for line in sorted_out.stack if frameworks.plays(line.name, "companion")]
        requirements = dataclasses.replace(
            desired.requirements,
            sources=desired.requirements.sources | sorted_out.sources,
            hashed=(*desired.requirements.hashed, *sorted_out.hashed),
        )
        # Nothing else would keep a package that is only imported.
        remembered = [*desired.asked, *(sorted_out.others if self.of == "import" else ())]
        upgrade = {*desired.upgrade, *self.upgrade}
        desired = dataclasses.replace(
            desired, requirements=requirements, asked=remembered, upgrade=upgrade
        )
        known = {line.text for line in requirements.others if not (line.constraint or line.hashes)}
        return desired.requiring(
            line for line in [*sorted_out.others, *companions] if line.text not in known
        )


def _sorted_out(lines: Lines, sources: Sources, installer: Installer) -> Requirements:
    """Beside the core, no other framework that they name is taken for the stack."""
    core = RequirementLine.of(frameworks.DEFAULT.name, place="installed")
    gathered = Gathered(lines=list(lines), sources=sources)
    return read_requirements(Request(), installer.matrix, installer.mirrors, [core], after=gathered)


def left_out_of(add_ons: Sequence[AddOn], installer: Installer) -> list[Finding]:
    """What is not taken of their files: pins of the stack, and what works only with CUDA."""
    lines = [line for add_on in add_ons for line in add_on.lines]
    remarks = [remark for add_on in add_ons for remark in add_on.remarks]
    return [*_sorted_out(lines, Sources(), installer).findings, *not_taken_note(remarks)]


def goals_of(
    desired: DesiredState, matrix: Matrix, *, without: Collection[AddOn], upgrade: Collection[str]
) -> Iterator[Goal]:
    """Where not all can be met, the earlier win."""
    environment, needs = desired.existing, desired.existing.application
    if needs:
        # A new release has to get what it needs, unless the present one lacks that too.
        lacking = packages_with(desired.known, ["application-incomplete"])
        for goal in _of_the_application(needs, other_lines(environment, matrix)):
            is_new = any(move.path == needs.checkout.folder for move in desired.moves)
            is_required = is_new and all(each.name not in lacking for each in goal.unmet)
            yield dataclasses.replace(goal, is_required=is_required)
    at_fault = packages_with(desired.faults, ["requirement-unmet", "application-incomplete"])
    by_needer: defaultdict[str, list[Dependency]] = defaultdict(list)
    for each in dependencies.unmet(environment.inventory, matrix):
        assert each.package
        # What the stack needs comes with it, and it may be about to change.
        if each.package.origin == "environment" and not matrix.in_stack(each.package.name):
            by_needer[each.package.name].append(each)
    for name, unmet in by_needer.items():
        if name not in desired.remove and any(each.name in at_fault for each in unmet):
            ways = [[RequirementLine.of(name, place="installed")]]
            yield Goal(of="package", title=unmet[0].needer, unmet=unmet, ways=ways)
    yield from import_goals(desired, matrix)
    for name in packages_with(desired.faults, ["package-broken"]):
        line = RequirementLine.of(f"{name}=={desired.manifest.origins[name].version}")
        unmet = list(dependencies.of_lines([line], "the program"))
        yield Goal(of="package", title="the program", unmet=unmet, ways=[[line]])
    if upgrade:
        lines = to_update(desired.manifest, environment.inventory, matrix)
        yield Goal(of="update", title="the update", unmet=(), ways=[lines], upgrade=upgrade)
    moved = {move.path for move in desired.moves}
    yield from add_on_goals(
        each
        for each in (needs.add_ons if needs else ())
        if each not in without
        and (
            each.folder in moved or any((line.name or line.text) in at_fault for line in each.unmet)
        )
    )


def import_goals(desired: DesiredState, matrix: Matrix) -> Iterator[Goal]:
    for line in providers_for(desired.faults, matrix):
        unmet = list(dependencies.of_lines([line], "the program"))
        yield Goal(of="import", title="the program", unmet=unmet, ways=[[line]])


def add_on_goals(add_ons: Iterable[AddOn]) -> Iterator[Goal]:
    """Only uv can tell whether a line with extras is met. An address may need git, which may be absent."""
    for add_on in add_ons:
        with_extras = [line for line in add_on.lines if line.extras and line not in add_on.unmet]
        wanted = [*add_on.unmet, *with_extras]
        if not (wanted or add_on.unchecked):
            continue
        constraints = [line for line in add_on.lines if line.constraint]
        of_its_first_file = [
            line for line in add_on.missing if line.file and line.file.name == add_on.file.name
        ]
        ways = [
            (*wanted, *add_on.unchecked, *constraints),
            *_ways([*wanted, *constraints], add_on.missing),
        ]
        ways += _ways(of_its_first_file, of_its_first_file)
        yield Goal(
            of="add-on",
            title=add_on.title,
            unmet=list(dependencies.of_lines(add_on.unmet, add_on.title, add_on)),
            ways=unique(filter(None, ways)),
            sources=add_on.sources,
            add_on=add_on,
        )


def to_update(manifest: Manifest, inventory: Inventory, matrix: Matrix) -> Lines:
    """What was asked for and is there, in any version. The manifest's limits hold by themselves."""
    texts = []
    for line in manifest.lines:
        installed = serving(line.name, inventory, matrix)
        if line.constraint or not (installed and line.applies(inventory.markers)):
            continue
        if not matrix.in_stack(installed.name):
            extras = f"[{','.join(sorted(line.extras))}]" if line.extras else ""
            texts.append(installed.name + extras)
    return [RequirementLine.of(text, place="installed") for text in unique(texts)]


def _of_the_application(needs: Needs, lines: Lines) -> Iterator[Goal]:
    missing, title = [line for line in lines if line in needs.missing], needs.checkout.title
    if missing or needs.in_another_version:
        unmet = list(dependencies.of_lines([*missing, *needs.in_another_version], title))
        yield Goal(of="application", title=title, unmet=unmet, ways=unique(_ways(lines, missing)))


def _ways(lines: Lines, missing: Lines) -> Iterator[Lines]:
    """All of them, then the missing ones, and then those in any version."""
    yield tuple(lines)
    if missing:
        yield tuple(missing)
        may_move = [line for line in missing if line.is_for_an_index and not line.hashes]
        yield tuple(line.in_any_version() if line in may_move else line for line in missing)


def not_met(
    goal: Goal,
    error: XpusetupError,
    desired: DesiredState,
    chooser: Chooser,
    *,
    found: Disagreement | None,
) -> Finding:
    """With the two that disagree, and the choice between them, where there are such."""
    environment, matrix = desired.existing, chooser.matrix
    summary = f"Not all the requirements of {goal.title} can be met"
    evidence, fix = error.plain_message.splitlines(), [error.hint]
    found = found or _disagreement(goal, error, desired, matrix)
    if goal.of == "application" and (command := move_that_helps(desired, chooser)):
        fix = ["They fit another stack:", command]
    elif found:
        first, second = found.first, found.second
        summary = f"No versions suit both {first.needer} and {second.needer}"
        chain = error.failure.requirements if isinstance(error, ConflictError) else ()
        evidence = [str(first), str(second), *(() if first.name == second.name else chain)]
        fix = found.choice(environment, matrix)
    elif goal.unmet and (commands := giving_up(goal.unmet[0], environment, matrix)):
        fix += [f"To do without {goal.title}:", *commands]
    packages = [each.name for each in goal.unmet]
    return finding(
        "requirement-left-out", "warning", summary, evidence=evidence, fix=fix, packages=packages
    )


def _disagreement(
    goal: Goal, error: XpusetupError, desired: DesiredState, matrix: Matrix
) -> Disagreement | None:
    """Of those that uv's proof names. A file comes before a package, which uv is free to move."""
    if not (isinstance(error, ConflictError) and error.failure.kind == "conflict" and goal.unmet):
        return None
    manifest, inventory = desired.manifest, desired.existing.inventory
    requests = [
        Dependency(requirement=line.requirement, needer="what you asked for earlier", request=line)
        for line in dataclasses.replace(manifest, lines=manifest.own_lines).limits(
            inventory, matrix
        )
        if line.requirement
    ]
    everybody = [*requests, *dependencies.of_all(desired.existing, matrix)]
    named = [
        each
        for each in everybody
        if each.needer != goal.title
        and error.concerns([each.name])
        and (not each.package or error.concerns([each.package.name]))
    ]
    unmet = [each for each in goal.unmet if error.concerns([each.name])] or goal.unmet
    through_others = (
        Disagreement(unmet[0], each)
        for each in named
        if each.requirement.specifier and not (each.package or matrix.in_stack(each.name))
    )
    return disagreement(unmet, named) or next(through_others, None)
