"""What uv is told of the packages that an environment already has."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator

from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine
from xpusetup.model.versions import applicable, is_valid, numbers, version
from xpusetup.requirements.lines import parse_line


def staying(
    inventory: Inventory, interpreter: Interpreter, *, reinstall: Collection[str]
) -> dict[str, Distribution]:
    """Those that can stay as they are. Any other is installed anew if something needs it."""
    copies = defaultdict(list)
    for each in _present(inventory, interpreter):
        copies[each.name].append(each)
    found = {}
    for name in copies.keys() - reinstall:
        readable = [each for each in copies[name] if "METADATA" not in each.lacks]
        with_files = [each for each in copies[name] if "RECORD" not in each.lacks]
        candidates = readable or with_files
        if len({_usable(each.version) for each in candidates}) == 1:
            found[name] = dataclasses.replace(candidates[0], version=_usable(candidates[0].version))
    return found


def versions_to_restore(inventory: Inventory, *, staying: Collection[str]) -> dict[str, str]:
    """A package that is installed anew keeps its version, where that is possible."""
    anew = [each for each in inventory.own if each.name not in staying]
    return {each.name: each.version for each in anew if is_valid(each.version)}


def same_source(installed: Distribution) -> RequirementLine:
    """The line that installs it again. From an index, uv is told to prefer the installed version."""
    text = installed.direct.requirement(installed.name) if installed.direct else installed.name
    return parse_line(text, place="installed")


def is_installed(package: Package, installed: Distribution | None, *, edited: bool) -> bool:
    """`edited` says that the local source of the installed one has changed."""
    if not installed:
        return False
    if not package.direct:
        return version(package.version or "") == version(installed.version)
    same_source = installed.direct and package.direct.is_same(installed.direct)
    return bool(same_source) and not edited and "METADATA" not in installed.lacks


def is_from_no_index(distribution: Distribution) -> bool:
    """An index's package of the same name is then other code, and no release to move it to."""
    return bool(distribution.direct) or distribution.origin == "elsewhere"


def as_it_works(distribution: Distribution, inventory: Inventory) -> Distribution:
    """With only the requirements that are met now. The others are no business of this change."""
    met = []
    for name, needed in applicable(distribution.requires, inventory.markers):
        if not inventory.fails(needed, inventory.version(name)):
            met.append(str(needed))
    return dataclasses.replace(distribution, requires=tuple(met))


def repairable(inventory: Inventory) -> Iterator[Distribution]:
    """Those that have lost their METADATA, and that may have come from an index."""
    for name in sorted({each.name for each in inventory.own if "METADATA" in each.lacks}):
        best = inventory.by_name.get(name)
        if not best or best.origin != "environment" or not is_valid(best.version):
            continue
        if "RECORD" not in best.lacks and not best.direct and not best.conda:
            yield best


def _present(inventory: Inventory, interpreter: Interpreter) -> Iterator[Distribution]:
    """The environment's own, and the projects that `setup.py develop` has linked into it."""
    own = {each.name for each in inventory.own}
    for each in inventory.distributions:
        if each.origin == "environment":
            yield each
        elif each.origin == "elsewhere" and each.info and each.name not in own:
            is_the_systems = each.info.is_relative_to(interpreter.base_prefix)
            if each.info.suffix == ".egg-info" and not is_the_systems:
                yield each


def _usable(text: str) -> str:
    """uv takes only a version of PEP 440, so another counts as its leading numbers."""
    return str(version(text)) if is_valid(text) else ".".join(map(str, numbers(text))) or "0"
