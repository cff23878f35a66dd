"""What is left of an environment's stack, and what its application asks, as signs of the stack to repair."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence

from packaging.requirements import Requirement

from xpusetup.doctor.checks.applications import of_the_stack
from xpusetup.doctor.faults import framework_to_repair, package_faults
from xpusetup.engine.manifest import Manifest
from xpusetup.model import fixes, names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, ids_of, with_severity
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix, Release
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import allows, exact_pin, label, minor, public, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.frameworks.interface import Role
from xpusetup.stacks.stack import Choice, Pins, Stack


def has_own_core(inventory: Inventory) -> bool:
    return bool(inventory.core and inventory.core.origin == "environment")


def lacks_sign_of_a_gpu(inventory: Inventory, faults: Iterable[Finding]) -> bool:
    """The core is for other hardware, and nothing says that this is a fault."""
    return _for_other_hardware(inventory) and "torch-wrong-build" not in ids_of(faults)


def as_meant(findings: list[Finding], request: Request) -> list[Finding]:
    """Naming a GPU is the sign that a CPU or CUDA build was not meant."""
    return with_severity(findings, "torch-wrong-build", "error") if request.gpus else findings


def as_repair(request: Request, inventory: Inventory) -> Request:
    """A repair adds nothing unasked. Nor does a GPU that was merely detected stop it."""
    lenient = request.allow_unsupported_gpu or not (request.gpus or _for_other_hardware(inventory))
    return dataclasses.replace(request, exact=True, allow_unsupported_gpu=lenient)


def _for_other_hardware(inventory: Inventory) -> bool:
    is_meant_for_xpu = bool(frameworks.on_xpu(inventory))  # Another framework may have the GPU.
    return bool(inventory.core and inventory.core.for_other_hardware) and not is_meant_for_xpu


def evident_nightly(environment: Environment) -> str | None:
    """The nightly core that this environment has, or had until another build replaced it."""
    inventory, core = environment.inventory, frameworks.DEFAULT.name
    guarded = environment.guard.pins.get(core) if environment.guard else None
    listed = [each.version for each in inventory.own if each.name == core]
    xpu_builds = [each for each in (*listed, guarded) if each and label(each) == names.XPU_LABEL]
    if xpu_builds:
        return public(xpu_builds[0]) if frameworks.is_nightly(xpu_builds[0]) else None
    for each in inventory.own:
        if frameworks.plays(each.name, "companion") and frameworks.is_nightly(each.version):
            needed = inventory.requirements(each).get(core)
            return (needed and exact_pin(needed)) or "nightly"
    return None


def members_to_keep(inventory: Inventory, *, drop_extension: bool) -> list[RequirementLine]:
    framework, installed = framework_to_repair(inventory), inventory.by_name
    roles: list[Role] = ["companion"]
    if framework.extension.name in installed and not drop_extension:
        roles += ["extension", "helper"]
    kept = [framework.anchor.name]
    for role in roles:
        kept += [member.name for member in framework.in_role(role) if member.name in installed]
    return [RequirementLine.of(name, place="installed") for name in unique(kept)]


def evident_choice(selection: Selection, environment: Environment) -> Choice:
    """The choice that agrees best with what is left of the environment's stack."""
    choice = max(
        selection.choices(), key=lambda each: _agreement(each.stack, environment, selection.matrix)
    )
    if choice.stack.releases == selection.best.stack.releases:
        return choice
    option = frameworks.named(choice.stack.framework).release_option
    reason, had = "It goes with what is still installed here.", environment.inventory.core
    reason += f" For the newest instead, add `{option} latest`." if option else ""
    if (
        environment.stranded
        and had
        and public(had.version) != public(choice.stack.core.version or "")
    ):
        reason = f"The {had.name} {public(had.version)} that it had has no stack for this Python."
    return dataclasses.replace(choice, reasons=(reason,))


def _agreement(stack: Stack, environment: Environment, matrix: Matrix) -> tuple[int, ...]:
    """Greater is better, and the strongest evidence comes first."""
    inventory, framework = environment.inventory, frameworks.named(stack.framework)
    present = {(each.name, each.version) for each in inventory.distributions}
    members = sum(
        (pin.name, pin.version) in present for pin in stack.pins(inventory.platform).values()
    )
    sycl = stack.runtime(inventory.platform).get(names.SYCL_RUNTIME)
    same_runtime = (names.SYCL_RUNTIME, sycl) in present
    if framework.extension.required:  # Its core is an ordinary package, and shows no intent.
        return members, same_runtime

    offered = stack.core.version or ""
    imported = inventory.core.version if inventory.core else ""
    guarded = environment.guard.pins.get(framework.name) if environment.guard else None
    signs = framework.signs(inventory, matrix)
    extensions = [each.version for each in signs if each.name == framework.extension.name]
    return (
        imported == offered,
        guarded == offered,
        minor(offered) in map(minor, extensions),
        members,
        same_runtime,
        public(imported) == public(offered),
        minor(imported) == minor(offered),
    )


def reasons_for_changes(
    faults: Sequence[Finding],
    pins: Pins,
    inventory: Inventory,
    matrix: Matrix,
    *,
    but_for: Collection[str] = (),
) -> dict[str, str]:
    """Why each package would change, should uv change it."""
    in_stack = pins.versions.keys() | matrix.runtime_names
    others = [
        each.name for each in inventory.own if not (each.name in in_stack or each.name in but_for)
    ]
    reasons = dict.fromkeys(others, "another package needs another version of it")
    for fault in reversed(package_faults(faults)):
        reasons |= dict.fromkeys(fault.packages, fault.id)
    return reasons


def objection(pins: Pins, environment: Environment, matrix: Matrix) -> RequestError | None:
    """The installed packages that want another core than this, and the nearest one that suits."""
    inventory = environment.inventory
    framework = framework_to_repair(inventory)
    if not framework.release_option:
        return None
    core = pins.versions.get(framework.name) or "0"
    needs = {}
    for each in inventory.own:
        if not matrix.in_stack(each.name) and (
            needed := inventory.requirements(each).get(framework.name)
        ):
            needs[each] = needed
    objectors = [each for each in needs if not allows(needs[each].specifier, core)]
    if not objectors:
        return None
    wants = listing(f"{each} needs {needs[each]}" for each in objectors)
    message = f"The repair would install {framework.name} {public(core)}, but {wants}"
    suitable = _suitable(matrix.releases(framework.name), needs.values(), inventory.python)
    if not suitable:
        uninstall = listing(each.name for each in objectors)
        return RequestError(message, f"Uninstall {uninstall}, and run it again.")
    nearest = min(suitable, key=lambda each: abs(version(each).minor - version(core).minor))
    command = fixes.command(
        "repair", environment.interpreter, framework.release_option, public(nearest)
    )
    hint = f"Move to a {framework.name} that suits: `{command}`. Or uninstall what needs it."
    return RequestError(message, hint)


def _suitable(
    releases: Sequence[Release], needs: Collection[Requirement], python: str
) -> list[str]:
    """Newest first."""
    versions: list[str] = []
    for release in reversed(releases):
        available = minor(python) in release.python and not release.unavailable
        if available and all(allows(needed.specifier, release.version) for needed in needs):
            versions.append(release.version)
    return versions


def members_for(environment: Environment, matrix: Matrix) -> list[RequirementLine]:
    """The parts of the stack that the application needs.

    Its pins count only where the environment shows no Intel GPU stack that the user has chosen.
    """
    if not environment.application:
        return []
    lines = of_the_stack(environment.application.lines, matrix)
    lines = [line for line in lines if not frameworks.plays(line.name, "compiler")]
    return [line.in_any_version() for line in lines] if has_a_chosen_stack(environment) else lines


def has_a_chosen_stack(environment: Environment) -> bool:
    return bool(frameworks.with_xpu_core(environment.inventory) or environment.guard)


def other_lines(environment: Environment, matrix: Matrix) -> list[RequirementLine]:
    lines = environment.application.lines if environment.application else ()
    members = of_the_stack(lines, matrix)
    return [line for line in lines if line not in members]


def moved_by_other_means(environment: Environment, manifest: Manifest) -> Iterator[Finding]:
    """The packages that a failure to load is about, and that xpusetup had installed in another version."""
    modules = [name for load in environment.loads if load.failure for name in load.failure.modules]
    for name in unique(filter(None, map(environment.package_with, modules))):
        installed, origin = environment.inventory.by_name[name], manifest.origins.get(name)
        if (
            origin
            and origin.version != installed.version
            and not (installed.direct or frameworks.member(name))
        ):
            summary = f"Something else has changed {name} from {origin.version} to {installed.version}, and loading fails in it"
            yield finding("package-broken", "warning", summary, packages=[name])
