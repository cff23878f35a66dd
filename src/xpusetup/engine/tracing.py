"""Where an installed package can be had again. Its name and its version do not tell."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from xpusetup.engine.manifest import Manifest, Origin
from xpusetup.engine.resolver import Resolver
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.model.variables import MASK, VARIABLE
from xpusetup.model.versions import is_valid
from xpusetup.uv.jobs import Python


@dataclass(frozen=True, kw_only=True)
class Traced:
    here: dict[str, Package] = field(default_factory=dict)  # The sources in use have its files.
    elsewhere: dict[str, PackageIndex] = field(default_factory=dict)  # They lack them: its origin.
    untraced: dict[str, str] = field(default_factory=dict)  # Neither has, and why not.
    # What the sources have under the name and the version of an untraced one.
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
    indexes = [index_of(name, origins[name], sources) for name in sorted(origins.keys() - same)]
    elsewhere = dict(_within_reach(filter(None, indexes), sources, python, resolver))
    untraced = {
        each.name: _why_not(each, origins.get(each.name), offered.get(each.name))
        for each in valid
        if each.name not in same and each.name not in elsewhere
    }
    return Traced(
        here={name: offered[name] for name in same},
        elsewhere=elsewhere,
        untraced=untraced,
        namesakes={name: offered[name] for name in untraced if name in offered},
    )


def can_be_anothers(installed: Distribution, matrix: Matrix) -> bool:
    """The stack, what has to fit it, and pip's tools are ours to choose. conda has its own indexes."""
    name = installed.name
    has_to_fit = any(fit.package == name for fit in matrix.packages.fit)
    is_ours = matrix.in_stack(name) or has_to_fit or name in names.TOOLS or installed.placeholder
    return not (is_ours or installed.conda)


def unknown_origin(untraced: Mapping[str, str], *, outcome: str, fix: str) -> Iterator[Finding]:
    if untraced:
        summary = f"No index is known to have the installed {listing(untraced)}, so {outcome}"
        yield finding(
            "origin-unknown",
            "warning",
            summary,
            evidence=untraced.values(),
            fix=fix,
            packages=untraced,
        )


def left_as_it_is(untraced: Mapping[str, str]) -> Iterator[Finding]:
    fix = (
        "Give `xpusetup add` its wheel, or a requirements file with its index and its login. "
        "To take another index's package of that name, give it NAME==VERSION."
    )
    return unknown_origin(untraced, outcome="it is left as it is", fix=fix)


def index_of(package: str, origin: Origin, sources: Sources) -> PackageIndex | None:
    """With the login that the sources have for it. None if a secret in its path is not at hand."""
    url = next(filter(origin.is_at, sources.locations), origin.index)
    if not url or MASK in url.address or VARIABLE.search(url.address):
        return None
    return PackageIndex(package=package, url=url, format="flat" if origin.is_flat else "simple")


def _within_reach(
    origins: Iterable[PackageIndex], sources: Sources, python: Python, resolver: Resolver
) -> Iterator[tuple[str, PackageIndex]]:
    """Those that still offer their package. One that is gone must not stop the whole change."""
    by_place: dict[Url, dict[str, PackageIndex]] = {}
    for each in origins:
        by_place.setdefault(each.url, {})[each.package] = each
    for indexes in by_place.values():
        own = Sources(by_package=tuple(indexes.values()))
        with contextlib.suppress(XpusetupError):
            for name in resolver.lookups.offered(indexes, own | sources, python):
                yield name, indexes[name]


def _why_not(installed: Distribution, origin: Origin | None, namesake: Package | None) -> str:
    if origin and origin.index:
        return f"{installed} came from {origin.index}, which is gone, lacks it or wants a login"
    if installed.direct:
        return f"{installed} came from {installed.direct.url}"
    if namesake:
        return f"{installed} of {namesake.index} has other files than the installed one"
    return f"No index in use has {installed}"
