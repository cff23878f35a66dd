"""Which findings `repair` can end, and what each of them calls for."""

from collections.abc import Collection, Iterable, Sequence

from xpusetup.model.catalog import CATALOG, is_of_loading
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, errors, ids_of
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import ManagedFiles
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import package_in
from xpusetup.model.text import unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Framework

_OF_ANY_PACKAGE = ("requirement-unmet", "import-failed", "add-on-failed", "packages-overlap")


def faults_among(findings: Iterable[Finding]) -> list[Finding]:
    faults = []
    for found in findings:
        repairable = CATALOG[found.id].repairs and found.scope == "environment"
        if repairable and found.severity != "note" and not found.beyond_repair:
            faults.append(found)
    return faults


def package_faults(faults: Iterable[Finding]) -> list[Finding]:
    """Those that are fixed by installing something."""
    return [each for each in faults if each.packages and each.id != "user-site-leak"]


def packages_with(faults: Iterable[Finding], ids: Collection[str]) -> dict[str, str]:
    """Each package that has one of these faults, with the last such id."""
    found: dict[str, str] = {}
    for fault in faults:
        if fault.id in ids:
            found |= dict.fromkeys(fault.packages, fault.id)
    return found


def to_reinstall(faults: Iterable[Finding]) -> set[str]:
    ids = [id for id, cause in CATALOG.items() if cause.reinstalls]
    return set(packages_with(faults, ids))


def lacking_modules(findings: Iterable[Finding]) -> list[Finding]:
    """The failures to load for which the matrix names a package."""
    return [each for each in faults_among(findings) if is_of_loading(each.id)]


def providers_for(faults: Iterable[Finding], matrix: Matrix) -> list[RequirementLine]:
    names = {name for fault in lacking_modules(faults) for name in fault.packages}
    texts = unique(each for each in matrix.packages.providers.values() if package_in(each) in names)
    return [RequirementLine.of(text, place="imported, and not asked for") for text in texts]


def misfits(faults: Iterable[Finding]) -> set[str]:
    """The companions whose installed version cannot stay."""
    return set(packages_with(faults, ["companion-mismatch"]))


def framework_to_repair(inventory: Inventory) -> Framework:
    return frameworks.with_xpu_core(inventory) or frameworks.main(inventory)


def needs_new_stack(faults: Sequence[Finding], inventory: Inventory) -> bool:
    if ids_of(faults) & framework_to_repair(inventory).stack_faults:
        return True
    lacking = packages_with(errors(faults), ["application-incomplete"])
    if any(frameworks.member(name) and not frameworks.is_ordinary(name) for name in lacking):
        return True
    borrowed = inventory.core and inventory.core.origin != "environment"
    return bool(
        borrowed and any(each.packages and each.id not in _OF_ANY_PACKAGE for each in faults)
    )


def needs_managed_files(faults: Iterable[Finding]) -> bool:
    """Whether the guard or a runtime link is at fault."""
    return bool(ids_of(faults) & {"guard-stale", "library-off-path"})


def leftovers_removal(environment: Environment) -> ManagedFiles:
    steps = tuple(f"Remove {each.name}, which pip left behind" for each in environment.leftovers)
    return ManagedFiles(remove=environment.leftovers, steps=steps)


def user_site_in_the_way(faults: Sequence[Finding], inventory: Inventory, *, moving: bool) -> bool:
    leaks = any(each.id == "user-site-leak" and each.packages for each in faults)
    if leaks or "torch-shadowed" in ids_of(faults):
        return True
    per_user = {each.name for each in inventory.distributions if each.origin == "user-site"}
    has_a_stack_there = any(member.name in per_user for member in frameworks.routed())
    return has_a_stack_there and (moving or bool(package_faults(faults)))
