"""What a set of installs does to the rest of an environment."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.requirements import Requirement

from xpusetup import frameworks
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.plan import FROM_ITS_SOURCE, Change, Package, Plan
from xpusetup.model.versions import allows, applicable


def package_plan(
    install: Collection[Package],
    remove: Collection[str],
    inventory: Inventory,
    reasons: Mapping[str, str],
) -> Plan:
    new: dict[str, str | None] = dict.fromkeys(remove)
    new |= {package.name: package.version or FROM_ITS_SOURCE for package in install}
    going = [each for each in inventory.own if each.name in new]
    changes = []
    for name in sorted(new):
        old = " and ".join(each.version for each in going if each.name == name) or None
        if old or new[name]:
            changes.append(Change(name, old=old, new=new[name], reason=reasons.get(name, "")))
    return Plan(install=tuple(install), remove=tuple(going), changes=tuple(changes))


def versions_after(inventory: Inventory, changes: Iterable[Change] = ()) -> dict[str, str]:
    versions = {each.name: each.version for each in inventory.own if not each.placeholder}
    for change in changes:
        versions[change.name] = change.new or ""
    return {name: version for name, version in versions.items() if version}


def broken_by(
    changes: Iterable[Change], inventory: Inventory
) -> Iterator[tuple[Distribution, Requirement]]:
    """The packages that stay, with each requirement of theirs that the changes stop meeting."""
    moved = {each.name: each for each in changes if not frameworks.overwritten_by(each.name)}
    first_words = tuple({name.partition("-")[0] for name in moved})
    for staying in inventory.own:
        if staying.name in moved:
            continue
        # An environment has thousands of requirements, and parsing one is slow.
        likely = [text for text in staying.requires if text.lower().startswith(first_words)]
        for name, needed in applicable(likely, inventory.markers):
            if name in moved and _breaks(moved[name], needed):
                yield staying, needed


def bystanders_broken(
    plan: Plan, inventory: Inventory, *, resolved: Collection[str]
) -> dict[str, str]:
    """The packages that a plan breaks and that uv was not told of, each with what it needs."""
    return {
        staying.name: f"{staying} needs {needed}"
        for staying, needed in broken_by(plan.changes, inventory)
        if staying.name not in resolved
    }


def _breaks(change: Change, needed: Requirement) -> bool:
    if not change.old or change.new in (change.old, FROM_ITS_SOURCE):
        return False
    return not change.new or not allows(needed.specifier, change.new)
