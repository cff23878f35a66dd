"""Packages that go down, or that stay behind their newest release, and what is said of them."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine, Requirements, asked_for
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import allows, is_valid, public, version
from xpusetup.stacks.stack import Choice, Pins

Gap = tuple[int, int]  # In major releases and, within one major release, in minor ones.
FAR: Gap = (0, 5)
Cost = tuple[int, list[tuple[int, ...]]]


@dataclass(frozen=True, kw_only=True)
class Downgrade:
    name: str
    taken: str
    better: str
    installed: bool  # `better` is what is installed now, and otherwise the newest release.
    for_this_python: bool = False  # `better` is only for a newer one.

    @property
    def gap(self) -> Gap:
        taken, better = version(self.taken), version(self.better)
        majors = better.major - taken.major
        return (majors, 0) if majors else (0, better.minor - taken.minor)

    @property
    def series(self) -> str:
        """The requirement for the major release that is taken."""
        return f"{self.name}=={version(self.taken).major}.*"

    @property
    def floor(self) -> str:
        """The requirement that would prevent it."""
        return f"{self.name}>={public(self.better)}"


def downgrades(
    packages: Iterable[Package], inventory: Inventory, requirements: Requirements
) -> list[Downgrade]:
    """Those that nobody asked for, the largest first."""
    lines = [
        line
        for line in (*requirements.others, *requirements.stack)
        if line.applies(inventory.markers)
    ]
    found = [
        downgrade
        for downgrade in _below(packages, inventory.versions, installed=True)
        if all(
            allows(line.specifier, downgrade.better)
            for line in lines
            if line.name == downgrade.name
        )
    ]
    return sorted(found, key=lambda downgrade: downgrade.gap, reverse=True)


def far_behind(packages: Iterable[Package], newest: Iterable[Package]) -> list[Downgrade]:
    versions = {each.name: each.version for each in newest if each.version}
    return [
        downgrade
        for downgrade in _below(packages, versions, installed=False)
        if downgrade.gap >= FAR
    ]


def no_older(packages: Iterable[Package], names: Collection[str]) -> list[str]:
    """The requirements that keep these of them from falling."""
    named = [each for each in packages if each.name in names]
    return [f"{each.name}>={public(each.version)}" for each in named if each.version]


def is_worth_avoiding(
    downgrade: Downgrade, *, new_downgrades: Sequence[Downgrade], set_back: Sequence[Downgrade]
) -> bool:
    """Not if other packages would then lose more: an ancient release often only lacks the cap."""
    return all(each.gap < downgrade.gap for each in new_downgrades) and all(
        each.gap <= downgrade.gap for each in set_back
    )


def downgrade_warning(
    downgrade: Downgrade, *, forced_by: Sequence[str], fix: Sequence[str] = ()
) -> Finding:
    if downgrade.installed:
        summary = f"{downgrade.name} goes down from {downgrade.better} to {downgrade.taken}"
    else:
        summary = f"{downgrade.name} {downgrade.taken} is taken, far behind its newest release, {downgrade.better}"
    otherwise = f"`xpusetup why {downgrade.name}` names the package that holds it down, which you can remove"
    if downgrade.for_this_python:
        otherwise = "choose a newer Python, with the `--python` of `create` or `lock`"
    fix = fix or [
        f"Nothing, if your program works with {downgrade.name} {downgrade.taken}. If not, {otherwise}."
    ]
    return finding("package-downgraded", "warning", summary, evidence=forced_by, fix=fix)


def fit_note(downgrade: Downgrade) -> Finding:
    summary = f"{downgrade.name} {downgrade.taken} is taken in place of {downgrade.better}, as it fits this stack"
    return finding("package-downgraded", "note", summary)


def _below(
    packages: Iterable[Package], versions: Mapping[str, str], *, installed: bool
) -> Iterator[Downgrade]:
    for package in packages:
        taken, better = package.version, versions.get(package.name)
        if not (taken and better and is_valid(better)) or package.direct:
            continue
        if version(public(taken)) < version(public(better)):
            yield Downgrade(name=package.name, taken=taken, better=better, installed=installed)


def watched(resolved: Sequence[Package], pins: Pins, requirements: Requirements) -> set[str]:
    """The stack's own requirements may be capped by it. Its users and the user's packages may not."""
    stack = pins.versions.keys()
    names = set(asked_for(requirements.others))
    for package in resolved:
        if package.name in stack:
            names.update(package.via)
    return names - _with_requirements(stack, resolved)


def held_back(
    resolved: Sequence[Package],
    *,
    without_stack: Sequence[Package],
    pins: Pins,
    requirements: Requirements,
) -> list[Downgrade]:
    """Compare two resolutions of one request: around these pins, and with no stack."""
    names = watched(resolved, pins, requirements)
    newest = {package.name: package.version for package in without_stack}
    found = []
    for package in resolved:
        taken, best = package.version, newest.get(package.name)
        if package.name in names and taken and best and version(taken) < version(best):
            found.append(Downgrade(name=package.name, taken=taken, better=best, installed=False))
    return found


def cost(packages: Sequence[Downgrade]) -> Cost:
    """Less is better: fewer packages held back, and then newer ones."""
    ages = [tuple(-part for part in version(each.taken).release) for each in packages]
    return len(packages), ages


def held_back_warning(
    packages: Sequence[Downgrade], fix: Sequence[str] = ()
) -> tuple[Finding, ...]:
    return _warning("does not accept this stack", packages, fix)


def keeping_warning(
    packages: Sequence[Downgrade], in_the_way: Sequence[Distribution], interpreter: Interpreter
) -> tuple[Finding, ...]:
    fix = [
        "To take it all the same:",
        fixes.add([each.floor for each in packages], interpreter),
    ]
    cause = [f"That would change {listing(map(str, in_the_way))}"] if in_the_way else []
    return _warning("would change one that is installed", packages, fix, cause=cause)


def limits_warning(
    packages: Sequence[Downgrade], limits: Mapping[RequirementLine, str], interpreter: Interpreter
) -> tuple[Finding, ...]:
    """`limits` are the earlier requests that are in the way, each with the version that it bars."""
    lifting = [
        f"{line.name}{'>=' if _is_above(barred, line) else '<='}{public(barred)}"
        for line, barred in limits.items()
    ]
    floors = unique([*(each.floor for each in packages), *lifting])
    fix = ["To take it all the same:", fixes.add(list(floors), interpreter)]
    cause = [f"The environment keeps to {line}" for line in limits]
    found = _warning("does not meet an earlier request", packages, fix, cause=cause)
    is_as_asked = {line.name for line in limits}.issuperset(each.name for each in packages)
    return tuple(
        dataclasses.replace(each, severity="note") if is_as_asked else each for each in found
    )


def _is_above(release: str, line: RequirementLine) -> bool:
    return (line.specifier & f">={public(release)}").is_unsatisfiable()


def sparing_warning(
    resolved: Sequence[Package],
    wanted: Sequence[Package],
    requirements: Requirements,
    inventory: Inventory,
) -> tuple[Finding, ...]:
    """`wanted` is what uv would have taken, had it been free to harm installed packages."""
    staying = {each.name for each in wanted} - {each.name for each in resolved}
    kept = [Package(name=name, version=inventory.version(name)) for name in sorted(staying)]
    older = held_back(
        [*resolved, *kept], without_stack=wanted, pins=Pins(), requirements=requirements
    )
    return _warning("would break or downgrade one that is installed", older)


def _warning(
    why: str, packages: Sequence[Downgrade], fix: Sequence[str] = (), *, cause: Sequence[str] = ()
) -> tuple[Finding, ...]:
    if not packages:
        return ()
    summary = f"The newest release of a package {why}"
    evidence = unique(
        f"{each.name} {each.taken} is taken, although {each.better} exists" for each in packages
    )
    return (
        finding("package-held-back", "warning", summary, evidence=[*evidence, *cause], fix=fix),
    )


def explained(choice: Choice, *, preferred: Choice, objectors: Sequence[str]) -> Choice:
    """The choice that was taken, with the reason if it is not the preferred one."""
    if choice is preferred:
        return choice
    who = listing(unique(objectors)) if objectors else "your packages"
    reason = f"It is the newest stack that {who} can use; {preferred.stack.title} does not suit."
    return dataclasses.replace(choice, reasons=(reason,))


def _with_requirements(roots: Iterable[str], resolved: Sequence[Package]) -> set[str]:
    needed = set(roots)
    while more := {each.name for each in resolved if needed.intersection(each.via)} - needed:
        needed |= more
    return needed
