"""Do the packages around the stack work with it?"""

from collections.abc import Iterator, Mapping

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment, ForeignBuild, UnmetImport, chain_in_words
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Fit
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import allows
from xpusetup.stacks import frameworks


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
    for build in environment.foreign_builds:
        made_for = {"cuda": "CUDA", "core": f"another {core}", "runtime": "another oneAPI runtime"}
        fails = build.on_import and not build.can_load
        summary = f"{inventory.by_name[build.package]} was built for {made_for[build.made_for]}"
        repairable = has_a_remedy(build, inventory, fits, matrix)
        yield finding(
            "package-wrong-build",
            "error" if fails else "warning",
            f"{summary}, and cannot be imported" if fails else summary,
            evidence=[_lack(build)],
            fix=() if repairable else _by_hand(build.package, matrix),
            packages=[build.package],
            beyond_repair=not repairable,
        )


def wrong_releases(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    """Where no library shows it."""
    inventory = environment.inventory
    shown = {build.package for build in environment.foreign_builds}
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
    inventory = environment.inventory
    for name, each in inventory.by_name.items():
        row = matrix.packages.row(name)
        need = row and row.undeclared
        if need and allows(need.releases, each.version) and need.package not in inventory.by_name:
            summary = f"{each} needs {need.package} for {need.purpose}, and it is not installed"
            fix = fixes.add([need.package], environment.interpreter)
            yield finding("torchcodec-missing", "warning", summary, fix=fix)


def unmet_imports(environment: Environment, host: Host, matrix: Matrix) -> Iterator[Finding]:
    for unmet in environment.unmet_imports:
        name, lacking = unmet.package, listing([*unmet.modules, *unmet.submodules])
        summary = f"{environment.inventory.by_name[name]} cannot be imported, as it lacks {lacking}"
        absent = unmet.absent if unmet.modules else ()
        evidence = [f"Required, and not installed: {listing(absent)}"] if absent else []
        id = "package-broken"
        if not unmet.modules:
            fix = _for_a_dropped_submodule(unmet, matrix)
        elif not absent:
            fix = _for_undeclared_modules(unmet, environment, matrix)
        elif all(map(matrix.is_cuda_only, absent)):
            id, fix = "cuda-only-package", f"What it lacks works only with CUDA. Do without {name}."
        else:
            fix = fixes.add([name], environment.interpreter)
        yield finding(id, "warning", summary, evidence=evidence, fix=[fix], packages=[name])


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


def _for_undeclared_modules(unmet: UnmetImport, environment: Environment, matrix: Matrix) -> str:
    """A module's name is no safe guess at a package's."""
    providers = matrix.packages.providers
    if all(module in providers for module in unmet.modules):
        return fixes.add([providers[module] for module in unmet.modules], environment.interpreter)
    return f"It does not ask for that. Add the package that has {listing(unmet.modules)}."


def _for_a_dropped_submodule(unmet: UnmetImport, matrix: Matrix) -> str:
    row = matrix.packages.row(unmet.package)
    if row and row.imports and row.advice:
        return row.advice
    owners = listing(unique(module.partition(".")[0] for module in unmet.submodules))
    return f"It was written for another release of {owners}. Look for releases that go together."


def _from_an_index(distribution: Distribution) -> bool:
    is_own = distribution.origin == "environment"
    return is_own and not distribution.direct and not distribution.conda


def _lack(build: ForeignBuild) -> str:
    if build.symbol:  # On Linux a symbol does not say which library should have it.
        return f"{chain_in_words(build.chain[:-1])} needs {build.symbol}, which nothing here has"
    chain = chain_in_words(build.chain)
    return chain if build.can_load else f"{chain}, which is missing"


def _by_hand(name: str, matrix: Matrix) -> list[str]:
    row = matrix.packages.row(name)
    general = f"Install a build of {name} for this stack or for the CPU, or uninstall it."
    return [general, row.advice] if row and row.advice else [general]


CHECKS = (wrong_builds, wrong_releases, undeclared, unmet_imports, system_libraries)
