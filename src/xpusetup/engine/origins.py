"""Keep a package from being replaced by another of its name, as a private one by a public one."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from xpusetup.engine.desired import DesiredState
from xpusetup.engine.installed import repairable
from xpusetup.engine.manifest import Manifest, Origin
from xpusetup.engine.resolver import Resolved, Resolver
from xpusetup.engine.trials import Trial
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.request import asked_for
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.text import listing
from xpusetup.model.variables import MASK, VARIABLE
from xpusetup.model.versions import is_valid
from xpusetup.requirements.lines import is_one_place
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Python


@dataclass(frozen=True, kw_only=True)
class Traced:
    """Where some installed packages can be had again. One that is in none of these cannot."""

    here: dict[str, Package] = field(default_factory=dict)  # The sources in use have its files.
    elsewhere: dict[str, PackageIndex] = field(default_factory=dict)  # They lack them: its origin.
    # Its origin is unknown, and the sources have other files under its name and version.
    namesakes: dict[str, Package] = field(default_factory=dict)


def trace(
    installed: Collection[Distribution],
    manifest: Manifest,
    sources: Sources,
    python: Python,
    resolver: Resolver,
) -> Traced:
    """`python` is the one that they were installed for."""
    sources, lookups = resolver.search.sources(sources), resolver.lookups
    valid = [each for each in installed if is_valid(each.version)]
    releases = [Package(name=each.name, version=each.version) for each in valid]
    offered = {each.name: each for each in lookups.available(releases, sources, python)}
    origins = {each.name: origin for each in valid if (origin := manifest.origin_of(each))}
    same = {name for name in offered.keys() & origins if origins[name].is_at(offered[name].index)}
    in_doubt = [each for each in valid if each.name in offered.keys() - same]
    same |= {entry.name for entry in lookups.with_the_same_files(in_doubt, sources, python)}
    indexes = {name: index_of(name, origin, sources) for name, origin in origins.items()}
    elsewhere = {name: index for name, index in indexes.items() if index and name not in same}
    return Traced(
        here={name: offered[name] for name in same},
        elsewhere=elsewhere,
        namesakes={
            name: offered[name] for name in sorted(offered.keys() - same - elsewhere.keys())
        },
    )


def index_of(package: str, origin: Origin, sources: Sources) -> PackageIndex | None:
    """With the login that the sources have for it. None if a secret in its path is not at hand."""
    url = next(filter(origin.is_at, sources.locations), origin.index)
    if not url or MASK in url.address or VARIABLE.search(url.address):
        return None
    return PackageIndex(package=package, url=url, format="flat" if origin.is_flat else "simple")


def can_be_anothers(installed: Distribution, matrix: Matrix) -> bool:
    """The stack, what has to fit it, and pip's tools are ours to choose. conda has its own indexes."""
    name = installed.name
    has_to_fit = any(fit.package == name for fit in matrix.packages.fit)
    is_ours = matrix.in_stack(name) or has_to_fit or name in names.TOOLS or installed.placeholder
    return not (is_ours or installed.direct or installed.conda)


def unknown_origin(namesakes: Iterable[Package], *, outcome: str, fix: str) -> Iterator[Finding]:
    if packages := list(namesakes):
        yield finding(
            "origin-unknown",
            "warning",
            f"It is not known where {listing(each.name for each in packages)} came from, so {outcome}",
            evidence=[
                f"{each.name} {each.version} of {each.index} has other files than the installed one"
                for each in packages
            ],
            fix=fix,
        )


def left_as_it_is(namesakes: Iterable[Package]) -> Iterator[Finding]:
    fix = (
        "Give `xpusetup add` its wheel, or a requirements file with its index. "
        "If you want that index's, delete the package's dist-info folder and add it by name."
    )
    return unknown_origin(namesakes, outcome="it is left as it is", fix=fix)


def for_upgrades(desired: DesiredState, resolver: Resolver) -> DesiredState:
    """A newer release is looked for where the package came from, unless the request names a source."""
    if not desired.upgrade or desired.requirements.sources.locations:
        return desired
    away = _away(desired, desired.upgrade, resolver)
    from_an_index = [each for each, origin in away if not origin.is_flat]
    return _with_their_origins(desired, from_an_index, resolver) or desired


def after_a_conflict(
    desired: DesiredState, conflict: ConflictError, resolver: Resolver
) -> DesiredState | None:
    """The release that is needed may be where the installed one came from."""
    away = _away(desired, conflict.failure.mentioned, resolver)
    return _with_their_origins(desired, [each for each, _ in away], resolver)


def after_resolving(desired: DesiredState, trial: Trial, resolver: Resolver) -> DesiredState | None:
    """None if no installed package would be replaced by another of its name."""
    named, given = asked_for(desired.asked), desired.requirements.sources.locations
    packages = {
        package.name: package
        for result in trial.results.values()
        for package in result.resolution.packages
        if not package.direct
    }
    suspects = []
    for installed in _open(desired, packages, resolver.matrix):
        package, origin = packages[installed.name], desired.manifest.origin_of(installed)
        is_the_same_release = package.version == installed.version
        if not origin:  # Another release of it is taken as uv takes it.
            is_suspect = is_the_same_release and "RECORD" not in installed.lacks
        else:
            is_from_a_given_one = any(is_one_place(package.index, each) for each in given)
            outgrows_its_links = origin.is_flat and not is_the_same_release
            is_meant = package.name in named and (is_from_a_given_one or outgrows_its_links)
            is_suspect = not (is_meant or origin.is_at(package.index))
        if is_suspect:
            suspects.append(installed)
    return _with_their_origins(desired, suspects, resolver)


def with_metadata_restored(resolved: Resolved, resolver: Resolver) -> Resolved:
    """Each package that has lost its METADATA is installed again, if its own files can be had."""
    desired, matrix = resolved.desired, resolver.matrix
    lost = [each for each in repairable(desired.installed) if not matrix.in_stack(each.name)]
    if not (desired.environment and lost):
        return resolved
    ((platform, resolution),) = resolved.resolutions.items()
    changing = {*resolution.remove, *(package.name for package in resolution.packages)}
    lost = [each for each in lost if each.name not in changing]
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
        restored = [*traced.here.values(), *resolver.lookups.available(away, sources, python)]
    except XpusetupError:  # The rest of the change may need no network, and the check names these.
        return resolved
    resolution = dataclasses.replace(
        resolution,
        packages=(*resolution.packages, *restored),
        own_indexes=(*resolution.own_indexes, *indexes),
        reasons={**resolution.reasons, **{each.name: "metadata-damaged" for each in restored}},
    )
    outcome = resolved.outcome.also_finding(left_as_it_is(traced.namesakes.values()))
    return dataclasses.replace(resolved, resolutions={platform: resolution}, outcome=outcome)


def _open(desired: DesiredState, packages: Collection[str], matrix: Matrix) -> list[Distribution]:
    """The installed ones of these packages whose source has not been decided yet."""
    decided = {
        *desired.leave,
        *desired.reinstall,
        *(each.package for each in desired.sources.by_package),
    }
    decided |= {line.name for line in desired.requirements.others if not line.is_for_an_index}
    own = (each for each in desired.installed.own if each.name in packages)
    return [each for each in own if each.name not in decided and can_be_anothers(each, matrix)]


def _away(
    desired: DesiredState, packages: Collection[str], resolver: Resolver
) -> Iterator[tuple[Distribution, Origin]]:
    """Those of them that came from an index which is not searched now."""
    for installed in _open(desired, packages, resolver.matrix):
        origin = desired.manifest.origin_of(installed)
        if origin and not any(
            map(origin.is_at, resolver.search.sources(desired.sources).locations)
        ):
            yield installed, origin


def _with_their_origins(
    desired: DesiredState, installed: Collection[Distribution], resolver: Resolver
) -> DesiredState | None:
    """None if the sources in use have these very packages."""
    if not (desired.environment and installed):
        return None
    python = Python.of(desired.environment.interpreter)
    traced = trace(installed, desired.manifest, desired.sources, python, resolver)
    if not (traced.elsewhere or traced.namesakes):
        return None
    return dataclasses.replace(
        desired,
        own_indexes=(*desired.own_indexes, *traced.elsewhere.values()),
        leave=(*desired.leave, *traced.namesakes),
    ).noting(*left_as_it_is(traced.namesakes.values()))
