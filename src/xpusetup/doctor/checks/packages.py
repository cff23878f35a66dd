"""Is there a stack, and does its runtime fit? These checks serve `doctor` and `explain` alike."""

from collections.abc import Iterator

from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import listing, unique
from xpusetup.stacks import frameworks


def meant_for_xpu(inventory: Inventory, matrix: Matrix) -> bool:
    return bool(frameworks.on_xpu(inventory) or _signs(inventory, matrix))


def newest_versions(environment: Environment, matrix: Matrix) -> dict[str, str]:
    """The core's, or those of the last extension and its core where the application needs that."""
    core, extension = frameworks.DEFAULT.name, frameworks.DEFAULT.extension.name
    if extension not in environment.needed:
        return {core: matrix.products[core].newest.version}
    last = matrix.products[extension].newest
    return {core: str(last.packages[core]), extension: last.version}


def toolkit_needed(inventory: Inventory, matrix: Matrix) -> str | None:
    """The oneAPI toolkit that an old stack needs, because it has no runtime wheels."""
    packages = [member.name for member in frameworks.in_role("extension")]
    packages += [framework.anchor.name for framework in frameworks.on_xpu(inventory)]
    for name in packages:
        if release := matrix.products[name].find(inventory.version(name)):
            return release.toolkit
    return None


def no_stack(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    anchors = [framework.anchor for framework in frameworks.ALL]
    has_anchor = inventory.core or any(anchor.name in inventory.by_name for anchor in anchors)
    has_member = any(sign.name != names.SYCL_RUNTIME for sign in _signs(inventory, matrix))
    if inventory.complete and not has_anchor and not has_member:
        any_one = listing(unique(framework.title for framework in frameworks.ALL), word="or")
        yield finding("no-stack", "warning", f"This environment has no {any_one} for Intel GPUs")


def runtime(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    """Follow the stack's own metadata through the runtime, so that any release can be judged."""
    overrides = frameworks.overrides(inventory.versions, matrix)
    missing: dict[str, str] = {}
    wrong: dict[str, str] = {}
    queue = _runtime_users(inventory, matrix)
    for needer in queue:
        member = frameworks.member(needer.name)
        extras = member.extras if member else ()
        for name, needed in inventory.requirements(needer, *extras).items():
            if name not in matrix.runtime_names:
                continue
            found = inventory.by_name.get(name)
            if not found:
                missing.setdefault(name, f"{needer} needs {needed.name}{needed.specifier}")
            elif inventory.fails(needed, found.version) and overrides.get(name) != found.version:
                wrong.setdefault(
                    name, f"{needer} needs {name}{needed.specifier}, not {found.version}"
                )
            elif found not in queue:
                queue.append(found)
    if wrong:
        summary = "The oneAPI runtime is not the set that the stack was built for"
        yield finding("runtime-mismatch", "error", summary, evidence=wrong.values(), packages=wrong)
    if missing and inventory.complete:
        summary = "Parts of the oneAPI runtime are not installed"
        yield finding(
            "runtime-missing", "error", summary, evidence=missing.values(), packages=missing
        )


def _runtime_users(inventory: Inventory, matrix: Matrix) -> list[Distribution]:
    """The packages whose metadata leads into the runtime."""
    users: list[str] = []
    for framework in frameworks.on_xpu(inventory):
        if framework.extension.declares_runtime:
            users += [framework.name, framework.extension.name]
        elif release := frameworks.extension_release(framework, inventory, matrix):
            users += [name for name in release.packages if name in matrix.runtime_names]
    return [inventory.by_name[name] for name in users if name in inventory.by_name]


def _signs(inventory: Inventory, matrix: Matrix) -> list[Distribution]:
    signs = []
    for framework in frameworks.ALL:
        signs += framework.signs(inventory, matrix)
    return signs


CHECKS = (no_stack, *frameworks.CHECKS.packages, runtime)
