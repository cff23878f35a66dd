"""What a set of installs does to the rest of an environment."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.requirements import Requirement

from xpusetup.model import names
from xpusetup.model.environment import Distribution, Inventory
from xpusetup.model.plan import Change, Package, Plan
from xpusetup.model.versions import allows, applicable


def versions_after(inventory: Inventory, changes: Iterable[Change] = ()) -> dict[str, str]:
    own = {each.name: each.version for each in inventory.own if not each.placeholder}
    after: dict[str, str | None] = {**own, **{change.name: change.new for change in changes}}
    return {name: version for name, version in after.items() if version}


def broken_by(
    changes: Collection[Change], inventory: Inventory
) -> Iterator[tuple[Distribution, Requirement]]:
    """The packages that stay, with each requirement of theirs that the changes stop meeting."""
    moved = {change.name: change for change in changes if change.name not in names.OTHER_TRITONS}
    starts = tuple({name.partition("-")[0] for name in moved})
    for each in inventory.own:
        likely = (text for text in each.requires if text.lower().startswith(starts))
        for name, needed in applicable(likely, inventory.markers) if each.name not in moved else ():
            if (change := moved.get(name)) and change.old != change.new:
                met = change.new and (
                    not change.new[0].isdigit() or allows(needed.specifier, change.new)
                )
                if change.old and not met:
                    yield each, needed


def package_plan(
    install: Collection[Package],
    remove: Collection[str],
    inventory: Inventory,
    reasons: Mapping[str, str],
) -> Plan:
    new: dict[str, str | None] = dict.fromkeys(remove)
    new |= {package.name: package.version or "from its source" for package in install}
    going = [each for each in inventory.own if each.name in new]
    old = {name: [each.version for each in going if each.name == name] for name in new}
    changes = [
        Change(name, " and ".join(old[name]) or None, new[name], reasons.get(name, ""))
        for name in sorted(new)
        if old[name] or new[name]
    ]
    return Plan(tuple(install), tuple(going), tuple(changes))
