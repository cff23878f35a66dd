"""Do the packages around the stack work with it?"""

from collections.abc import Iterator, Mapping

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, ForeignBuild, chain_in_words
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Fit
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import allows
from xpusetup.stacks import frameworks
from xpusetup.stacks.builds import overlapping


def misfits(inventory: Inventory, fits: Mapping[str, Fit]) -> dict[str, Fit]:
    """The packages that are in another release than the table's. A user's own build may differ."""
    return {
        name: fits[name]
        for name, each in inventory.by_name.items()
        if name in fits and _from_an_index(each) and not allows(fits[name].take, each.version)
    }


def installed_fits(inventory: Inventory, matrix: Matrix) -> dict[str, Fit]:
    return matrix.packages.fits(inventory.versions)


def has_a_remedy(
    build: ForeignBuild, inventory: Inventory, fits: Mapping[str, Fit], matrix: Matrix
) -> bool:
    """Whether the table says what to do with it."""
    name = build.package
    if inventory.by_name[name].conda or inventory.by_name[name].origin != "environment":
        return False
    if matrix.is_cuda_only(name):
        return not build.can_load  # Otherwise it may be there for an NVIDIA card.
    elsewhere = name in fits and inventory.platform in fits[name].index
    return name in misfits(inventory, fits) or (elsewhere and build.made_for == "cuda")


def wrong_builds(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    inventory = environment.inventory
    fits, core = installed_fits(inventory, matrix), frameworks.main(inventory).name
    tried = {load.package: load for load in environment.loads}
    for build in environment.foreign_builds:
        made_for = {"cuda": "CUDA", "core": f"another {core}", "runtime": "another oneAPI runtime"}
        load, is_known = (
            tried.get(build.package),
            build.on_import or matrix.is_cuda_only(build.package),
        )
        # Such a library is often an optional one. An import that works, or fails, settles that.
        if not (is_known or (load.failure if load else build.is_all)):
            continue
        fails = build.on_import and not build.can_load
        summary = f"{inventory.by_name[build.package]} was built for {made_for[build.made_for]}"
        repairable = has_a_remedy(build, inventory, fits, matrix)
        yield finding(
            "package-wrong-build",
            "error" if fails else "warning",
            f"{summary}, and cannot be imported" if fails else summary,
            evidence=[_lack(build)],
            fix=()
            if repairable
            else list(_by_hand(build.package, matrix, is_sure=is_known or bool(load))),
            packages=[build.package],
            beyond_repair=not repairable,
        )


def wrong_releases(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """Where no library shows it."""
    inventory = environment.inventory
    shown = {name for each in wrong_builds(environment, host, matrix) for name in each.packages}
    for problem in environment.link_problems:
        if problem.entry_point.owner == "addon" and problem.kind in ("missing", "symbol"):
            shown.add(problem.entry_point.package or "")
    for name, fit in misfits(inventory, installed_fits(inventory, matrix)).items():
        if name not in shown:
            beside = listing(str(inventory.by_name[each]) for each in fit.beside)
            summary = f"{inventory.by_name[name]} was not made for {beside}"
            evidence = [f"What fits is {name}{fit.take}"]
            yield finding(
                "package-wrong-build", "warning", summary, evidence=evidence, packages=[name]
            )


def undeclared(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    inventory, checkout = environment.inventory, environment.checkout
    settled = {*inventory.by_name, *(checkout.application.does_without if checkout else ())}
    for name, each in inventory.by_name.items():
        row = matrix.packages.row(name)
        need = row and row.undeclared
        if need and allows(need.releases, each.version) and need.package not in settled:
            summary = f"{each} needs {need.package} for {need.purpose}, and it is not installed"
            fix = fixes.add([need.package], environment.interpreter)
            yield finding("torchcodec-missing", "warning", summary, fix=fix)


def several_builds(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    giving_way = overlapping(environment.inventory, matrix)
    told = {build.package for build in environment.foreign_builds}
    for build in unique(giving_way.values()):
        names = [name for name in sorted(giving_way) if giving_way[name] == build]
        names += [build] if build in environment.inventory.by_name else []
        if told.isdisjoint(names):
            summary = f"{listing(names)} write the same folder, so each damages the others"
            evidence = [f"{build} alone serves for them all"]
            yield finding("packages-overlap", "warning", summary, evidence=evidence, packages=names)


def system_libraries(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    inventory = environment.inventory
    for name in environment.lack_a_system_library:
        row = matrix.packages.row(name)
        assert row and row.system_library
        library = row.system_library
        summary = (
            f"{inventory.by_name[name]} needs {library.title}, and finds no release that it can use"
        )
        fix = library.install.get(inventory.platform, ())
        yield finding("library-missing", "warning", summary, fix=fix, packages=[name])


def _from_an_index(distribution: Distribution) -> bool:
    is_own = distribution.origin == "environment"
    return is_own and not distribution.direct and not distribution.conda


def _lack(build: ForeignBuild) -> str:
    if build.symbol:  # On Linux a symbol does not say which library should have it.
        return f"{chain_in_words(build.chain[:-1])} needs {build.symbol}, which nothing here has"
    chain = chain_in_words(build.chain)
    return chain if build.can_load else f"{chain}, which is missing"


def _by_hand(name: str, matrix: Matrix, *, is_sure: bool) -> Iterator[str]:
    if not is_sure:
        yield from (fixes.LIVE_TEST, "That shows whether it imports all the same. If it does not:")
    yield f"Install a build of {name} for this stack or for the CPU, or uninstall it."
    if (row := matrix.packages.row(name)) and row.advice:
        yield row.advice


CHECKS = (wrong_builds, wrong_releases, undeclared, several_builds, system_libraries)
