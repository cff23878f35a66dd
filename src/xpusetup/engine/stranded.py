"""Install again, for the Python that starts now, what was installed for another."""

import dataclasses
from collections.abc import Collection, Iterator

from xpusetup.model import fixes, names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, Stranded
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Change, ManagedFiles, Plan
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import unique
from xpusetup.model.versions import exact_pin, is_valid, public
from xpusetup.stacks import frameworks


def around_the_stack(stranded: Stranded, matrix: Matrix) -> list[Distribution]:
    """The others come with the stack."""
    beside = stranded.inventory.by_name
    return [
        each
        for each in stranded.packages
        if not each.placeholder
        and (not matrix.in_stack(each.name) or frameworks.is_ordinary(each.name, beside))
    ]


def has_lost_its_stack(stranded: Stranded) -> bool:
    anchors = [framework.anchor.name for framework in frameworks.ALL]
    return any(each.name in anchors for each in stranded.packages)


def same_release(distribution: Distribution) -> RequirementLine:
    if distribution.name in names.TOOLS or not is_valid(distribution.version):
        return RequirementLine.of(distribution.name)
    return RequirementLine.of(f"{distribution.name}=={distribution.version}")


def later_release(distribution: Distribution) -> RequirementLine:
    return RequirementLine.of(f"{distribution.name}>={public(distribution.version)}")


def moving_with(without_wheel: Collection[str], stranded: Stranded) -> set[str]:
    """These packages, and those that hold one of them at one release."""
    moving = set(without_wheel)
    for each in stranded.packages:
        needs = stranded.inventory.requirements(each)
        if any(name in without_wheel and exact_pin(needs[name]) for name in needs):
            moving.add(each.name)
    return moving


def settings_update(environment: Environment) -> ManagedFiles:
    """It also marks the rebuild as done, as the old folder stays."""
    stranded, interpreter = environment.stranded, environment.interpreter
    if not (stranded and stranded.settings):
        return ManagedFiles()
    return ManagedFiles(
        files={interpreter.root / "pyvenv.cfg": stranded.settings.encode(errors="surrogateescape")},
        steps=(f"Record Python {interpreter.version} in pyvenv.cfg",),
    )


def replacing(plan: Plan, stranded: Stranded, matrix: Matrix) -> Plan:
    """The plan, which also takes out the old copies, and says which release each was."""
    left = _left(stranded, plan, matrix)
    old = {each.name: each for each in stranded.packages if each not in left}
    changes = {name: Change(name, reason="the old stack brought it") for name in old}
    changes |= {change.name: change for change in plan.changes}
    for name in old:
        changes[name] = dataclasses.replace(changes[name], old=old[name].version)
    return dataclasses.replace(
        plan,
        remove=unique([*plan.remove, *old.values()]),
        changes=tuple(changes[name] for name in sorted(changes) if not _is_ours(old.get(name))),
    )


def _is_ours(distribution: Distribution | None) -> bool:
    return bool(distribution and distribution.placeholder)


def left_behind(stranded: Stranded, plan: Plan, matrix: Matrix) -> Iterator[Finding]:
    left = [
        f"{each}, in {each.info and each.info.parent}" for each in _left(stranded, plan, matrix)
    ]
    left += map(str, stranded.loose)
    if left:
        summary = f"Not all that Python {stranded.python} had can be brought over"
        fix = "If you need one, give `xpusetup add` its source or its index, or copy the file."
        yield finding("requirement-left-out", "warning", summary, evidence=left, fix=fix)


def _left(stranded: Stranded, plan: Plan, matrix: Matrix) -> list[Distribution]:
    installed = {package.name for package in plan.install}
    members = [
        each for each in stranded.packages if frameworks.plays(each.name, "core", "companion")
    ]
    return [
        each
        for each in unique([*members, *around_the_stack(stranded, matrix)])
        if each.name not in installed and not matrix.is_left_out(each.name)
    ]


def require_rebuilt(environment: Environment) -> None:
    """Installing anything first would make it look like an environment that was set up anew."""
    stranded, interpreter = environment.stranded, environment.interpreter
    if (
        stranded
        and not environment.inventory.core
        and (stranded.settings or has_lost_its_stack(stranded))
    ):
        message = f"The packages of {interpreter.address} were installed for Python {stranded.python}, and it now starts {interpreter.version}"
        raise RequestError(message, f"Run `{fixes.command('repair', interpreter)}` first.")
