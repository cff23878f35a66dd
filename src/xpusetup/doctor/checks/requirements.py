"""Does each package, and each add-on, have what it requires?"""

from collections import defaultdict
from collections.abc import Iterator

from xpusetup.doctor.checks.disagreements import disagreement, stale_choice
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import is_valid
from xpusetup.stacks import dependencies
from xpusetup.stacks.dependencies import Dependency


def of_packages(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """A package that the environment only sees, such as a per-user one, may have no part in it."""
    by_name: defaultdict[tuple[str, bool], list[Dependency]] = defaultdict(list)
    for each in dependencies.unmet(environment.inventory, matrix):
        is_own = bool(each.package and each.package.origin == "environment")
        by_name[each.name, is_own].append(each)
    for (name, is_own), (first, *others) in by_name.items():
        fix = [fixes.add([first.wanted], environment.interpreter)]
        yield finding(
            "requirement-unmet",
            "error" if is_own else "warning",
            _in_words(first, environment),
            evidence=map(str, others),
            fix=_with_the_choice([first, *others], environment, matrix) if is_own else fix,
            packages=[name],
            beyond_repair=not is_own,
        )


def of_add_ons(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """The application starts all the same. A guessed Python is not the one that they are for."""
    if not environment.application or environment.interpreter.guessed:
        return
    for add_on in environment.application.add_ons:
        for each in dependencies.of_lines(add_on.in_another_version, add_on.title, add_on):
            summary = _in_words(each, environment)
            yield finding(
                "requirement-unmet",
                "warning",
                summary.replace("the add-on", "The add-on", 1),
                fix=_with_the_choice([each], environment, matrix)
                or _if_stale(each, environment, matrix),
                packages=[each.name],
            )


def _if_stale(unmet: Dependency, environment: Environment, matrix: Matrix) -> list[str]:
    """`repair` would not take that package down unasked."""
    installed = environment.inventory.version(unmet.name)
    if not (unmet.add_on and installed and is_valid(installed) and unmet.is_below(installed)):
        return []
    if unmet.name in dependencies.of_one_add_on_alone(environment, matrix):
        return []
    return stale_choice(unmet.add_on, [unmet.name], environment.interpreter)


def _in_words(unmet: Dependency, environment: Environment) -> str:
    installed = environment.inventory.version(unmet.name)
    return f"{unmet}, but {f'{installed} is' if installed else 'it is not'} installed"


def _with_the_choice(
    unmet: list[Dependency], environment: Environment, matrix: Matrix
) -> list[str]:
    """Nothing if no two disagree. A package, unlike a file, may have a release that agrees."""
    found = disagreement(unmet, dependencies.of_all(environment, matrix))
    if not found:
        return []
    choice = found.choice(environment, matrix)
    if not (found.first.package or found.second.package):
        return [f"You have to choose, as {found.second}.", *choice]
    repair = fixes.command("repair", environment.interpreter)
    looks = f"That looks for releases which agree, as {found.second}. If there are none:"
    return [repair, looks, *choice]


CHECKS = (of_packages, of_add_ons)
