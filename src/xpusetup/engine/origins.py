"""Keep a package from being replaced by another of its name, as a private one by a public one."""

import dataclasses
from collections.abc import Collection, Iterable

from xpusetup.engine.desired import DesiredState
from xpusetup.engine.installed import repairable
from xpusetup.engine.manifest import Origin
from xpusetup.engine.resolver import Resolved, Resolver
from xpusetup.engine.tracing import can_be_anothers, left_as_it_is, trace
from xpusetup.engine.trials import Trial
from xpusetup.model.errors import OperationError, XpusetupError
from xpusetup.model.inventory import Distribution
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.request import asked_for
from xpusetup.model.sources import Sources
from xpusetup.model.urls import Url
from xpusetup.requirements.lines import is_one_place
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Python, Resolution


def for_upgrades(desired: DesiredState, resolver: Resolver) -> DesiredState:
    """A newer release is looked for where the package came from, unless the request names a source."""
    if not desired.upgrade or desired.requirements.sources.locations:
        return desired
    away = _away(desired, desired.upgrade, resolver)
    return _with_their_origins(desired, away, resolver) or desired


def after_a_conflict(
    desired: DesiredState, conflict: ConflictError, resolver: Resolver
) -> DesiredState | None:
    """The release that is needed may be where the installed one came from.

    A repair does not give up for a package that cannot be traced. Its plan says so, and it asks.
    """
    mentioned = conflict.failure.mentioned
    in_the_way = desired.left_alone.keys() & mentioned
    if desired.is_a_repair and in_the_way:
        return desired.overruling(in_the_way, resolver.matrix)
    return _with_their_origins(desired, _away(desired, mentioned, resolver), resolver)


def after_resolving(desired: DesiredState, trial: Trial, resolver: Resolver) -> DesiredState | None:
    """None if no installed package would be replaced by another of its name."""
    suspects, moving = [], []
    for result in trial.results.values():
        packages = {each.name: each for each in result.resolution.packages if not each.direct}
        for installed in _open(desired, packages, resolver.matrix):
            package, origin = packages[installed.name], desired.manifest.origin_of(installed)
            if not origin and package.version != installed.version:
                if _moves_unasked(installed, package, desired, result.resolution):
                    moving.append(installed)
            elif _is_suspect(package, origin, desired):
                suspects.append(installed)
    if amended := _with_their_origins(desired, suspects, resolver):
        return amended
    try:
        return _with_their_origins(desired, moving, resolver)
    except OperationError:  # uv has its cache, and ways to log in that we lack.
        return None


def _is_suspect(package: Package, origin: Origin | None, desired: DesiredState) -> bool:
    """Unless the package comes from where the installed one did, or from where the user says."""
    given = desired.requirements.sources.locations
    is_meant = package.name in asked_for(desired.asked) and _is_from(given, package)
    return not (is_meant or (origin and origin.is_at(package.index)))


def _moves_unasked(
    installed: Distribution, package: Package, desired: DesiredState, resolution: Resolution
) -> bool:
    """To the default index, where anybody can publish. The user has chosen each of the others."""
    chosen = dataclasses.replace(resolution.sources, default=None).locations
    copies = [each for each in desired.installed.own if each.name == installed.name]
    is_meant = package.name in asked_for(desired.asked) or _is_from(chosen, package)
    return len(copies) == 1 and not is_meant


def _is_from(places: Iterable[Url], package: Package) -> bool:
    return any(is_one_place(package.index, each) for each in places)


def with_metadata_restored(resolved: Resolved, resolver: Resolver) -> Resolved:
    """Each package that has lost its METADATA is installed again, if its own files can be had."""
    desired, matrix = resolved.desired, resolver.matrix
    lost = [each for each in repairable(desired.installed) if not matrix.in_stack(each.name)]
    if not (desired.environment and lost):
        return resolved
    ((platform, resolution),) = resolved.resolutions.items()
    decided = {*resolution.remove, *(each.name for each in resolution.packages), *desired.untraced}
    lost = [each for each in lost if each.name not in decided]
    python = Python.of(desired.environment.interpreter)
    try:
        traced = trace(lost, desired.manifest, desired.sources, python, resolver)
        indexes = tuple(traced.elsewhere.values())
        away = [
            Package(name=each.name, version=each.version)
            for each in lost
            if each.name in traced.elsewhere
        ]
        sources = resolution.sources | Sources(by_package=indexes)
        wanted = [each for name, each in traced.namesakes.items() if name in _pinned(desired)]
        from_afar = resolver.lookups.available(away, sources, python)
        restored = [*traced.here.values(), *from_afar, *wanted]
    except XpusetupError:  # The rest of the change may need no network, and the check names these.
        return resolved
    resolution = dataclasses.replace(
        resolution,
        packages=(*resolution.packages, *restored),
        own_indexes=(*resolution.own_indexes, *indexes),
        reasons={**resolution.reasons, **{each.name: "metadata-damaged" for each in restored}},
    )
    left = {name: why for name, why in traced.untraced.items() if name not in resolution.reasons}
    outcome = resolved.outcome.also_finding(left_as_it_is(left))
    return dataclasses.replace(resolved, resolutions={platform: resolution}, outcome=outcome)


def _open(desired: DesiredState, packages: Collection[str], matrix: Matrix) -> list[Distribution]:
    """The installed ones of these packages whose source has not been decided yet."""
    decided = {
        *desired.leave,
        *(desired.reinstall if desired.rebuild else ()),  # A rebuild has traced its own.
        *desired.untraced,
        *(each.package for each in desired.sources.by_package),
    }
    decided |= {line.name for line in desired.requirements.others if not line.is_for_an_index}
    own = (each for each in desired.installed.own if each.name in packages)
    return [each for each in own if each.name not in decided and can_be_anothers(each, matrix)]


def _away(
    desired: DesiredState, packages: Collection[str], resolver: Resolver
) -> list[Distribution]:
    """Those of them that came from a place which is not searched now."""
    away, searched = [], resolver.search.sources(desired.sources).locations
    for installed in _open(desired, packages, resolver.matrix):
        origin = desired.manifest.origin_of(installed)
        if origin and not any(map(origin.is_at, searched)):
            away.append(installed)
    return away


def _pinned(desired: DesiredState) -> set[str]:
    """Typing NAME==VERSION is the way to ask for an index's package, whatever is installed."""
    return {line.name for line in desired.asked if line.is_pinned and not line.file}


def _with_their_origins(
    desired: DesiredState, installed: Collection[Distribution], resolver: Resolver
) -> DesiredState | None:
    """None if the sources in use have these very packages."""
    if not (desired.environment and installed):
        return None
    python = Python.of(desired.environment.interpreter)
    traced = trace(installed, desired.manifest, desired.sources, python, resolver)
    untraced = {name: why for name, why in traced.untraced.items() if name not in _pinned(desired)}
    if not (traced.elsewhere or untraced):
        return None
    return dataclasses.replace(
        desired,
        own_indexes=(*desired.own_indexes, *traced.elsewhere.values()),
        untraced={**desired.untraced, **untraced},
    )
