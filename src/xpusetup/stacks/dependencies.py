"""What the installed packages, an application and its add-ons require of one another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.versions import allows, applicable, public, without_labels
from xpusetup.stacks import frameworks
from xpusetup.stacks.builds import as_served, serving


@dataclass(frozen=True, kw_only=True)
class Dependency:
    requirement: Requirement
    needer: str  # In words.
    # With none of these three, it is the application that needs it.
    package: Distribution | None = None
    add_on: AddOn | None = None
    request: RequirementLine | None = None  # An earlier one of the user's.

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def wanted(self) -> str:
        return f"{self.name}{self.requirement.specifier}"

    def contradicts(self, other: "Dependency") -> bool:
        both = self.requirement.specifier & other.requirement.specifier
        return self.name == other.name and both.is_unsatisfiable()

    def is_below(self, release: str) -> bool:
        return (self.requirement.specifier & f">={public(release)}").is_unsatisfiable()

    def __str__(self) -> str:
        return f"{self.needer} needs {self.wanted}"


def of_packages(inventory: Inventory) -> Iterator[Dependency]:
    """As in `pip check`, what only an extra needs does not count."""
    markers = inventory.markers
    for package in inventory.by_name.values():
        # Most requirements are of extras, and parsing one is slow.
        likely = [text for text in package.requires if not _is_of_an_extra(text)]
        for _, requirement in applicable(likely, markers):
            yield Dependency(requirement=requirement, needer=str(package), package=package)


def _is_of_an_extra(requirement: str) -> bool:
    marker = requirement.partition(";")[2]
    return "extra ==" in marker and (" or " not in marker or "(" in marker)


def of_lines(
    lines: Iterable[RequirementLine], needer: str, add_on: AddOn | None = None
) -> Iterator[Dependency]:
    for line in lines:
        if line.requirement:
            yield Dependency(requirement=line.requirement, needer=needer, add_on=add_on)


def of_all(environment: Environment, matrix: Matrix) -> Iterator[Dependency]:
    inventory, needs = environment.inventory, environment.application

    def served(lines: Iterable[RequirementLine]) -> list[RequirementLine]:
        here = [line for line in lines if line.applies(inventory.markers)]
        return [as_served(line, inventory, matrix) for line in here]

    if needs:
        yield from of_lines(served([*needs.lines, *needs.constraints]), needs.checkout.title)
        for add_on in needs.add_ons:
            yield from of_lines(served(add_on.lines), add_on.title, add_on)
    yield from of_packages(inventory)


def of_one_add_on_alone(environment: Environment, matrix: Matrix) -> set[str]:
    """The packages for which nobody else has a use."""
    users: defaultdict[str, set[Path | None]] = defaultdict(set)
    for each in of_all(environment, matrix):
        users[each.name].add(each.add_on.file if each.add_on else None)
    return {name for name, files in users.items() if len(files) == 1 and None not in files}


def unmet(inventory: Inventory, matrix: Matrix) -> Iterator[Dependency]:
    """Less the substitutions that xpusetup makes on purpose, and what the stack's own checks judge."""
    for dependency in of_packages(inventory):
        name, specifier = dependency.name, dependency.requirement.specifier
        installed = serving(name, inventory, matrix)
        if installed and (installed.name != name or allows(specifier, installed.version)):
            continue
        assert dependency.package
        is_within_the_stack = matrix.in_stack(name) and matrix.in_stack(dependency.package.name)
        is_substituted = frameworks.overwritten_by(name) or matrix.is_left_out(name)
        if is_within_the_stack or is_substituted:
            continue
        # A package that is installed twice has the files of either.
        copies = [each.version for each in inventory.own if each.name == name]
        wanted = without_labels(specifier) if matrix.in_stack(name) else specifier
        if not any(allows(wanted, version) for version in copies):
            yield dependency


def dependents(packages: Iterable[str], inventory: Inventory, matrix: Matrix) -> set[str]:
    """The installed packages that need one of these, be it through others."""
    needers: dict[str, set[str]] = {}
    for dependency in of_packages(inventory):
        assert dependency.package
        build = serving(dependency.name, inventory, matrix)
        needers.setdefault(build.name if build else dependency.name, set()).add(
            dependency.package.name
        )
    found, queue = set[str](), list(packages)
    for name in queue:
        queue += needers.get(name, set()) - found
        found |= needers.get(name, set())
    return found


def needed_by(lines: Iterable[RequirementLine], inventory: Inventory, matrix: Matrix) -> set[str]:
    """The installed packages that these lines ask for, be it through others."""
    wanted = [line for line in lines if line.applies(inventory.markers) and not line.constraint]
    queue = [(line.name, extra) for line in wanted for extra in ("", *line.extras)]
    seen, found = set(queue), set[str]()
    for name, extra in queue:
        if installed := serving(name, inventory, matrix):
            found.add(installed.name)
            for other, requirement in inventory.requirements(installed, extra).items():
                further = {(other, each) for each in ("", *requirement.extras)} - seen
                queue += further
                seen |= further
    return found


def top_level(inventory: Inventory) -> set[str]:
    """The environment's own packages that no other needs, and that somebody therefore has asked for."""
    return {each.name for each in inventory.own} - {each.name for each in of_packages(inventory)}
