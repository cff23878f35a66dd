"""Packages that are builds of one library and write one folder, so that one has to serve for all."""

import dataclasses
from collections.abc import Collection

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import unique


def serving(name: str, inventory: Inventory, matrix: Matrix) -> Distribution | None:
    """The installed package that meets a requirement for this name: itself, or a fuller build."""
    if name in inventory.by_name:
        return inventory.by_name[name]
    row = matrix.packages.row(name)
    fuller = [build for build, served in matrix.packages.builds.items() if name in served]
    names = [*fuller, row.replacement] if row and row.replacement else fuller
    return next(filter(None, map(inventory.by_name.get, names)), None)


def for_build(requirement: Requirement, build: str, matrix: Matrix) -> Requirement:
    """The same, asked of another build. Its versions carry over where the builds share them."""
    if canonicalize_name(requirement.name) == build:
        return requirement
    row, carried = matrix.packages.row(build), Requirement(build)
    carried.marker = requirement.marker
    carried.specifier = requirement.specifier if row and row.same_versions else SpecifierSet()
    return carried


def as_served(line: RequirementLine, inventory: Inventory, matrix: Matrix) -> RequirementLine:
    """The line, for the installed build that stands for its package."""
    build = serving(line.name, inventory, matrix)
    if not (build and line.requirement) or build.name == line.name:
        return line
    requirement = for_build(line.requirement, build.name, matrix)
    return dataclasses.replace(line, text=str(requirement), requirement=requirement, hashes=())


def superseded(new: Collection[str], present: Collection[str], matrix: Matrix) -> dict[str, str]:
    """Each build that has to give way, with the one that serves for all. That may be a further one."""
    builds, giving_way = matrix.packages.builds, dict[str, str]()
    for name in new:
        family = set[str]().union(*(served for served in builds.values() if name in served))
        wanted = [each for each in unique([*new, *present]) if each in family]
        # Nothing but the user's word brings in a build for the GPU.
        further = [] if any(map(matrix.is_cuda_only, wanted)) else list(builds)
        candidates = [*wanted, *sorted(further, key=lambda build: len(builds[build]))]
        serving_all = (each for each in candidates if builds.get(each, {each}).issuperset(wanted))
        if winner := next(serving_all, None):
            giving_way |= {each: winner for each in wanted if each != winner}
    return giving_way


def overlapping(inventory: Inventory, matrix: Matrix) -> dict[str, str]:
    """The installed builds that have to give way. conda's, and the user's own, are not ours to choose."""
    own = [each.name for each in inventory.own if not (each.conda or each.direct)]
    return superseded(own, (), matrix)
