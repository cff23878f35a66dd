"""Which findings `repair` can end, and what each of them calls for."""

from collections.abc import Collection, Iterable, Sequence

from xpusetup.model.catalog import CATALOG
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, errors, ids_of, with_id
from xpusetup.model.inventory import Inventory
from xpusetup.model.plan import ManagedFiles
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Framework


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


def misfits(faults: Iterable[Finding]) -> set[str]:
    """The companions whose installed version cannot stay."""
    return set(packages_with(faults, ["companion-mismatch"]))


def framework_to_repair(inventory: Inventory) -> Framework:
    return frameworks.with_xpu_core(inventory) or frameworks.main(inventory)


def needs_new_stack(faults: Sequence[Finding], inventory: Inventory) -> bool:
    if ids_of(faults) & framework_to_repair(inventory).stack_faults:
        return True
    if with_id(errors(faults), "application-incomplete"):
        return True
    borrowed = inventory.core and inventory.core.origin != "environment"
    return bool(borrowed and any(each.packages for each in faults))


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
