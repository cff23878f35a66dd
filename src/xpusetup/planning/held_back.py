"""Notice when a stack makes uv settle on an old release of the user's package."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import Line, Wishes, asked_for
from xpusetup.model.stack import Choice, Recipe
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import public, version
from xpusetup.planning.losses import Loss

Cost = tuple[int, list[tuple[int, ...]]]


def watched(resolved: Sequence[Package], recipe: Recipe, wishes: Wishes) -> set[str]:
    """The stack's own requirements may be capped by it. Its users and the user's packages may not."""
    stack = recipe.versions.keys()
    names = set(asked_for(wishes.others))
    for package in resolved:
        if package.name in stack:
            names.update(package.via)
    return names - _with_requirements(stack, resolved)


def held_back(
    resolved: Sequence[Package], *, without_stack: Sequence[Package], recipe: Recipe, wishes: Wishes
) -> list[Loss]:
    """Compare two resolutions of one request: around this recipe, and with no stack."""
    names = watched(resolved, recipe, wishes)
    newest = {package.name: package.version for package in without_stack}
    found = []
    for package in resolved:
        taken, best = package.version, newest.get(package.name)
        if package.name in names and taken and best and version(taken) < version(best):
            found.append(Loss(name=package.name, taken=taken, better=best, installed=False))
    return found


def cost(packages: Sequence[Loss]) -> Cost:
    """Less is better: fewer packages held back, and then newer ones."""
    ages = [tuple(-part for part in version(each.taken).release) for each in packages]
    return len(packages), ages


def held_back_warning(packages: Sequence[Loss], fix: Sequence[str] = ()) -> tuple[Finding, ...]:
    return _warning("does not accept this stack", packages, fix)


def keeping_warning(
    packages: Sequence[Loss], in_the_way: Sequence[Distribution], interpreter: Interpreter
) -> tuple[Finding, ...]:
    fix = [
        "To take it all the same:",
        fixes.add([each.floor for each in packages], interpreter),
    ]
    cause = [f"That would change {listing(map(str, in_the_way))}"] if in_the_way else []
    return _warning("would change one that is installed", packages, fix, cause=cause)


def limits_warning(
    packages: Sequence[Loss], limits: Mapping[Line, str], interpreter: Interpreter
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


def _is_above(release: str, line: Line) -> bool:
    return (line.specifier & f">={public(release)}").is_unsatisfiable()


def sparing_warning(
    resolved: Sequence[Package], wanted: Sequence[Package], wishes: Wishes, inventory: Inventory
) -> tuple[Finding, ...]:
    """`wanted` is what uv would have taken, had it been free to harm installed packages."""
    staying = {each.name for each in wanted} - {each.name for each in resolved}
    kept = [Package(name=name, version=inventory.version(name)) for name in sorted(staying)]
    older = held_back([*resolved, *kept], without_stack=wanted, recipe=Recipe(), wishes=wishes)
    return _warning("would break or downgrade one that is installed", older)


def _warning(
    why: str, packages: Sequence[Loss], fix: Sequence[str] = (), *, cause: Sequence[str] = ()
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
    """The choice that was settled on, with the reason if it is not the preferred one."""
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
