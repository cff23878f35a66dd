"""What a set of installs does to the rest of an environment: its dependents, and shared files."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.environment import Environment, Needs
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.plan import FROM_ITS_SOURCE, Change, Package, Plan
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import count, listing
from xpusetup.model.versions import allows, applicable
from xpusetup.stacks import frameworks


def package_changes(
    install: Collection[Package],
    remove: Collection[str],
    inventory: Inventory,
    reasons: Mapping[str, str] | None = None,
) -> tuple[Change, ...]:
    new: dict[str, str | None] = dict.fromkeys(remove)
    new |= {package.name: package.version or FROM_ITS_SOURCE for package in install}
    going = [each for each in inventory.own if each.name in new]
    changes = []
    for name in sorted(new):
        old = " and ".join(each.version for each in going if each.name == name) or None
        if old or new[name]:
            reason = reasons.get(name, "") if reasons else ""
            changes.append(Change(name, old=old, new=new[name], reason=reason))
    return tuple(changes)


def with_versions(plan: Plan, staged: Iterable[Distribution]) -> Plan:
    """The plan, with the versions that were not known until the packages were built."""
    built = {each.name: each.version for each in staged}
    changes = [
        dataclasses.replace(each, new=built[each.name])
        if each.new == FROM_ITS_SOURCE and each.name in built
        else each
        for each in plan.changes
    ]
    return dataclasses.replace(plan, changes=tuple(changes))


def versions_after(inventory: Inventory, changes: Iterable[Change] = ()) -> dict[str, str]:
    versions = {each.name: each.version for each in inventory.own if not each.placeholder}
    for change in changes:
        versions[change.name] = change.new or ""
    return {name: version for name, version in versions.items() if version}


def broken_by(
    changes: Iterable[Change], inventory: Inventory
) -> Iterator[tuple[Distribution, Requirement]]:
    """The packages that stay, with each requirement of theirs that the changes stop meeting."""
    for staying, needed, change in _concerned(changes, inventory):
        if not change.new or (change.new != FROM_ITS_SOURCE and not _meets(change.new, needed)):
            yield staying, needed


def _concerned(
    changes: Iterable[Change], inventory: Inventory
) -> Iterator[tuple[Distribution, Requirement, Change]]:
    """Each requirement of a package that stays, which is met now by one that changes."""
    moved = {each.name: each for each in changes if not frameworks.overwritten_by(each.name)}
    first_words = tuple({name.partition("-")[0] for name in moved})
    for staying in inventory.own:
        if staying.name in moved:
            continue
        # An environment has thousands of requirements, and parsing one is slow.
        likely = [text for text in staying.requires if text.lower().startswith(first_words)]
        for name, needed in applicable(likely, inventory.markers):
            if name in moved and _meets(moved[name].old, needed):
                yield staying, needed, moved[name]


def dependents_at_risk(
    changes: Iterable[Change], inventory: Inventory, *, resolved: Collection[str]
) -> dict[str, str]:
    """The packages that a plan may break and that uv was not told of, each with what it needs."""
    at_risk = {}
    for staying, needed, change in _concerned(changes, inventory):
        safe = not needed.specifier if change.new == FROM_ITS_SOURCE else _meets(change.new, needed)
        if not safe and staying.name not in resolved:
            at_risk[staying.name] = f"{staying} needs {needed}"
    return at_risk


def broken_warning(plan: Plan, environment: Environment) -> Iterator[Finding]:
    inventory, needs = environment.inventory, environment.application
    installs = [change for change in plan.changes if change.new]
    leaving = {each.name for each in plan.remove}
    broken = {
        f"{staying} needs {needed}": canonicalize_name(needed.name)
        for staying, needed in broken_by(installs, inventory)
        if staying.name not in leaving
    }
    if broken:
        summary = "This leaves an installed package without the version that it needs"
        fix = f"{CATALOG['package-broken'].remedy}."
        yield finding(
            "package-broken", "warning", summary, evidence=broken, fix=fix, packages=broken.values()
        )
    if needs and (unmet := list(_no_longer_met(needs, installs, inventory))):
        summary = f"This leaves {needs.checkout.title}, or an add-on of it, without the version that it asks for"
        fix = "Check that it still works. `xpusetup undo` takes the change back."
        yield finding(
            "package-broken",
            "warning",
            summary,
            evidence=map(str, unmet),
            fix=fix,
            packages=[line.name for line in unmet],
        )


def _no_longer_met(
    needs: Needs, installs: Iterable[Change], inventory: Inventory
) -> Iterator[RequirementLine]:
    """The stack's release may be the user's own choice."""
    moved = {change.name: change for change in installs if change.new != FROM_ITS_SOURCE}
    for line in (*needs.lines, *needs.of_add_ons):
        change, needed = moved.get(line.name), line.requirement
        if not (change and needed and line.applies(inventory.markers)) or frameworks.member(
            line.name
        ):
            continue
        if _meets(change.old, needed) and not _meets(change.new, needed):
            yield line


def _meets(versions: str | None, needed: Requirement) -> bool:
    """A package that is installed twice has both versions, with `and` between."""
    installed = versions.split(" and ") if versions else []
    return any(allows(needed.specifier, each) for each in installed)


def overlap_warnings(shared: Mapping[tuple[str, ...], Sequence[str]]) -> Iterator[Finding]:
    """`shared` has the files that each set of packages disagrees on."""
    for packages, files in sorted(shared.items()):
        yield finding(
            "packages-overlap",
            "warning",
            f"{listing(packages)} overlap in {count(len(files), 'file')}, and only one's can stay",
            evidence=files[:3],
            fix="If your program needs only one of them, remove the others with `xpusetup remove`.",
        )


def leftover_warnings(
    shared: Mapping[tuple[str, ...], Sequence[str]],
    going: Collection[str],
    interpreter: Interpreter,
) -> Iterator[Finding]:
    """A file stays while any package claims it, whichever package wrote it last."""
    for packages, files in sorted(shared.items()):
        if staying := [name for name in packages if name not in going]:
            summary = (
                f"{count(len(files), 'file')} of {listing(staying)} may be the removed package's"
            )
            fix = fixes.add(["--reinstall", *staying], interpreter)
            yield finding("packages-overlap", "warning", summary, evidence=files[:3], fix=fix)
