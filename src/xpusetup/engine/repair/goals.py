"""What a repair tries for besides a whole stack: that everybody has what they require."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from xpusetup.doctor.checks.disagreements import Disagreement, disagreement, giving_up
from xpusetup.doctor.faults import packages_with, providers_for
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.repair.evidence import other_lines
from xpusetup.engine.repair.stack import application_requirements, move_that_helps
from xpusetup.engine.request import read_requirements
from xpusetup.model.catalog import finding
from xpusetup.model.environment import AddOn, Needs
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.sources import Sources
from xpusetup.model.text import unique
from xpusetup.requirements.files import Gathered
from xpusetup.stacks import dependencies, frameworks
from xpusetup.stacks.dependencies import Dependency
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.installer import Installer

Lines = Sequence[RequirementLine]


@dataclass(frozen=True, kw_only=True)
class Goal:
    of: Literal["application", "package", "add-on", "import"]
    title: str
    unmet: Sequence[Dependency]
    ways: Sequence[Lines]  # The first meets it in full, and each other in part.
    sources: Sources = field(default_factory=Sources)

    def added_to(self, desired: DesiredState, lines: Lines, installer: Installer) -> DesiredState:
        if self.of == "application":  # It wins over whatever else has been asked for.
            asked = application_requirements(desired.existing, list(lines), installer).others
            manifest = desired.manifest.replaced_by(asked, ())
            return dataclasses.replace(desired.requiring(asked), manifest=manifest)
        gathered = Gathered(lines=list(lines), sources=self.sources)
        sorted_out = read_requirements(
            Request(), installer.matrix, installer.mirrors, after=gathered
        )
        companions = [line for line in sorted_out.stack if frameworks.plays(line.name, "companion")]
        requirements = dataclasses.replace(
            desired.requirements,
            sources=desired.requirements.sources | sorted_out.sources,
            hashed=(*desired.requirements.hashed, *sorted_out.hashed),
        )
        # Nothing else would keep a package that is only imported.
        remembered = [*desired.asked, *(sorted_out.others if self.of == "import" else ())]
        desired = dataclasses.replace(desired, requirements=requirements, asked=remembered)
        return desired.requiring([*sorted_out.others, *companions])


def goals_of(
    desired: DesiredState, matrix: Matrix, *, without: Collection[AddOn]
) -> Iterator[Goal]:
    """Where not all can be met, the earlier win."""
    environment, needs = desired.existing, desired.existing.application
    if needs:
        yield from _of_the_application(needs, other_lines(environment, matrix))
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
    for line in providers_for(desired.faults, matrix):
        unmet = list(dependencies.of_lines([line], "the program"))
        yield Goal(of="import", title="the program", unmet=unmet, ways=[[line]])
    for name in packages_with(desired.faults, ["package-broken"]):
        line = RequirementLine.of(f"{name}=={desired.manifest.origins[name].version}")
        unmet = list(dependencies.of_lines([line], "the program"))
        yield Goal(of="package", title="the program", unmet=unmet, ways=[[line]])
    for add_on in needs.add_ons if needs else ():
        lines = add_on.unmet
        if add_on not in without and any((line.name or line.text) in at_fault for line in lines):
            constraints = [line for line in add_on.lines if line.constraint]
            yield Goal(
                of="add-on",
                title=add_on.title,
                unmet=list(dependencies.of_lines(lines, add_on.title, add_on)),
                ways=unique(_ways([*lines, *constraints], add_on.missing)),
                sources=add_on.sources,
            )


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


def not_met(goal: Goal, error: XpusetupError, desired: DesiredState, chooser: Chooser) -> Finding:
    """With the two that disagree, and the choice between them, where there are such."""
    environment, matrix = desired.existing, chooser.matrix
    summary = f"Not all the requirements of {goal.title} can be met"
    evidence, fix = error.plain_message.splitlines(), [error.hint]
    found = _disagreement(goal, error, desired, matrix)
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
