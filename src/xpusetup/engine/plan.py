"""From a resolution to a plan, by comparing it with what is installed. Nothing here does I/O."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from xpusetup.engine.manifest import Manifest, Origin, named
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.stranded import replacing
from xpusetup.environment.changes import package_changes
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Change, Plan
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import listing
from xpusetup.requirements.lines import names_the_source
from xpusetup.uv.jobs import Resolution


def make_plan(resolved: Resolved, matrix: Matrix) -> Plan:
    desired, resolution = resolved.desired, resolved.resolution
    reasons = {**desired.reasons, **desired.reinstall, **resolution.reasons, **resolution.remove}
    changes = package_changes(resolution.packages, resolution.remove, desired.installed, reasons)
    changing = {change.name for change in changes}
    going = tuple(each for each in desired.installed.own if each.name in changing)
    plan = Plan(install=resolution.packages, remove=going, changes=changes, managed=desired.files)
    stranded = desired.environment and desired.environment.stranded
    return replacing(plan, stranded, matrix) if stranded and desired.rebuild else plan


def manifest_after(resolved: Resolved, plan: Plan) -> Manifest:
    """The new origins lack their fingerprints, which only the installed files give."""
    desired = resolved.desired
    from_sources = list(_named_sources(resolved))
    manifest = desired.manifest.replaced_by(from_sources, ())
    manifest = manifest.with_lines([*(line for line in desired.asked if line.name), *from_sources])
    changing = {*resolved.resolution.remove, *(package.name for package in plan.install)}
    origins = {name: each for name, each in manifest.origins.items() if name not in changing}
    return dataclasses.replace(
        manifest, origins=origins | dict(_origins(resolved.resolution, plan))
    )


def _named_sources(resolved: Resolved) -> Iterator[RequirementLine]:
    """The user's lines that give only a path or a URL, each with its package."""
    sources = [(each.name, each.direct) for each in resolved.resolution.packages if each.direct]
    sources += [(each.name, each.direct) for each in resolved.desired.installed.own if each.direct]
    for line in resolved.desired.asked:
        found = (name for name, direct in sources if names_the_source(line, direct))
        if not line.name and (name := next(found, None)):
            yield named(line, name)


def _origins(resolution: Resolution, plan: Plan) -> Iterator[tuple[str, Origin]]:
    """A package from a path or a URL has its own record of that."""
    sources = resolution.sources
    flat = [*sources.links, *(each.url for each in sources.by_package if each.format == "flat")]
    for package in plan.install:
        if package.version and not package.direct:
            origin = Origin(version=package.version, index=package.index, hashes=package.hashes)
            is_flat = package.is_from_links or any(map(origin.is_at, flat))
            yield package.name, dataclasses.replace(origin, is_flat=is_flat)


def with_conda_notes(
    plan: Plan, conda_packages: Collection[str], matrix: Matrix
) -> Iterator[Change]:
    """The plan's changes, with what each means for conda added to its reason."""
    notes = {}
    for package in plan.install:
        twins = matrix.libraries.conda_twins.get(package.name, ())
        if present := sorted(twin for twin in twins if twin in conda_packages):
            notes[package.name] = f"it shares files with conda's {listing(present)}"
    for leaving in plan.remove:
        if leaving.conda:
            notes[leaving.name] = "conda owns it, and will still list it"
    for change in plan.changes:
        reason = "; ".join(filter(None, [change.reason, notes.get(change.name)]))
        yield dataclasses.replace(change, reason=reason)


def conda_overlap(replaced: Sequence[str]) -> Iterator[Finding]:
    if replaced:
        summary = f"Files of conda's {listing(replaced)} were replaced"
        yield finding(
            "conda-overlap", "warning", summary, fix=f"{CATALOG['conda-overlap'].remedy}."
        )
