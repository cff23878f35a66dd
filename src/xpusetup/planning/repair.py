"""From findings to what a repair has to bring about."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xpusetup.diagnosis.packages import is_gpu_ipex, requirements
from xpusetup.model import fixes, names
from xpusetup.model.catalog import CATALOG
from xpusetup.model.environment import Environment, Hook, Interpreter, Inventory
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.stack import Choice, Recipe
from xpusetup.model.text import listing
from xpusetup.model.versions import allows, minor, public, version

_NEED_A_STACK = ("torch-wrong-build", "torch-missing", "ipex-wrong-build", "ipex-torch-mismatch")
_REINSTALL = ("duplicate-install", "files-damaged", "triton-conflict", "torch-missing")


def faults(findings: Iterable[Finding], matrix: Matrix) -> list[Finding]:
    """The findings that `repair` has a remedy for."""
    return [
        each
        for each in findings
        if each.scope == "environment"
        and each.severity != "note"
        and CATALOG[each.id].repairs
        and not set(each.packages) & matrix.libraries.addons.keys()
    ]


def package_faults(found: Sequence[Finding]) -> list[Finding]:
    return [each for each in found if each.packages and each.id != "user-site-leak"]


def needs_new_stack(found: Sequence[Finding], inventory: Inventory) -> bool:
    ids = {each.id for each in found}
    foreign = inventory.torch and inventory.torch.origin != "environment"
    if names.ITEX in inventory.by_name and not inventory.torch:
        return bool(ids & {"tensorflow-mismatch", "runtime-missing", "runtime-mismatch"})
    leaks = any(each.id == "user-site-leak" and each.packages for each in found)
    return bool(ids & set(_NEED_A_STACK) or (foreign and (leaks or package_faults(found))))


def user_site_in_the_way(found: Sequence[Finding], inventory: Inventory, moving: bool) -> bool:
    stack = (names.TORCH, names.IPEX)
    per_user = any(d.origin == "user-site" and d.name in stack for d in inventory.distributions)
    shadows = any(
        f.id == "torch-shadowed" or (f.id == "user-site-leak" and f.packages) for f in found
    )
    return shadows or (per_user and (moving or bool(package_faults(found))))


def behind(python: Interpreter) -> Interpreter:
    """This interpreter, as it will be once its per-user packages come last."""
    path = sorted(python.path, key=lambda entry: entry == python.user_site)
    hook = dataclasses.replace(python.hook, user_site_last=True)
    return dataclasses.replace(python, path=tuple(path), hook=hook)


def members_to_keep(inventory: Inventory, drop_ipex: bool, matrix: Matrix) -> list[str]:
    installed = inventory.by_name
    if names.ITEX in installed and not inventory.torch:
        return [names.ITEX]
    kept = [names.TORCH, *(name for name in names.COMPANIONS if name in installed)]
    if names.IPEX in installed and not drop_ipex:
        kept += [names.IPEX, *([names.TORCH_CCL] if names.TORCH_CCL in installed else [])]
    return kept


def evidence_for(choice: Choice, environment: Environment, matrix: Matrix) -> tuple[int, ...]:
    """How well a stack agrees with what the user evidently meant. Greater is better."""
    inventory, stack = environment.inventory, choice.stack
    pins = {name: pin.version for name, pin in stack.pins(inventory.platform).items()}
    torch, have = pins.get(names.TORCH) or "", inventory.torch.version if inventory.torch else ""
    present = {(each.name, each.version) for each in inventory.distributions}
    ipex = inventory.version(names.IPEX)
    return (
        bool(torch) and have == torch,
        bool(environment.guard and torch and environment.guard.pins.get(names.TORCH) == torch),
        bool(ipex and is_gpu_ipex(ipex, matrix) and minor(ipex) == minor(torch)),
        sum(pin in present for pin in pins.items()),
        sum(
            pin in present
            for pin in stack.runtime(inventory.platform).items()
            if pin[0] == names.SYCL_RUNTIME
        ),
        public(have) == public(torch),
        minor(have) == minor(torch),
    )


def to_reinstall(found: Sequence[Finding]) -> set[str]:
    misfits = ("torch-wrong-build", "companion-mismatch", "runtime-mismatch", "runtime-missing")
    return {name for each in found if each.id in (*_REINSTALL, *misfits) for name in each.packages}


def to_remove(recipe: Recipe, inventory: Inventory) -> Iterator[tuple[str, str]]:
    """What cannot stay beside this stack, and why."""
    pinned = {pin.name for pin in recipe.pins}
    has_triton = any(map(names.is_xpu_triton, pinned))
    for each in inventory.own:
        if each.name in pinned or each.placeholder or names.TORCH not in pinned:
            continue
        if names.is_xpu_triton(each.name) or (has_triton and each.name in names.OTHER_TRITONS):
            yield each.name, "it writes over the triton that torch needs"
        elif each.name in (names.IPEX, names.TORCH_CCL):
            yield each.name, "plain torch replaces it"


def objection(recipe: Recipe, environment: Environment, matrix: Matrix) -> RequestError | None:
    """The installed packages that want another torch than this, and the nearest one that suits."""
    inventory = environment.inventory
    torch = next((pin.version for pin in recipe.pins if pin.name == names.TORCH), None) or "0"
    needs = {
        each: needed
        for each in inventory.own
        if not matrix.in_stack(each.name)
        and (needed := requirements(each, inventory).get(names.TORCH))
    }
    if not (against := {d: r for d, r in needs.items() if not allows(r.specifier, torch)}):
        return None
    suited = [
        release.version
        for release in matrix.torch.release
        if minor(inventory.python) in release.python and not release.unavailable
        if all(allows(needed.specifier, release.version) for needed in needs.values())
    ]
    nearest = min(
        reversed(suited), key=lambda v: abs(version(v).minor - version(torch).minor), default=None
    )
    hint = f"Uninstall {listing(each.name for each in against)}, and run it again."
    if nearest:
        command = fixes.command("repair", environment.interpreter, "--torch", public(nearest))
        hint = f"Move to a torch that suits: `{command}`. Or uninstall what needs it."
    wants = listing(f"{each} needs {needed}" for each, needed in against.items())
    return RequestError(f"The repair would install torch {public(torch)}, but {wants}", hint)


def hook_for(environment: Environment, found: Sequence[Finding]) -> Hook:
    """The present hook, with what it takes to reach the libraries that are out of reach."""
    python, ids = environment.interpreter, {each.id for each in found}

    folders, preload = list(python.hook.folders), list(python.hook.preload)

    def stored(path: Path) -> str:
        return str(path.relative_to(python.root) if path.is_relative_to(python.root) else path)

    for problem in environment.link_problems:
        if not problem.found or problem.entry.role == "addon":
            continue
        place = problem.found.place
        linked = problem.entry.package == names.ITEX and place == "environment"
        wanted = "library-off-path" if place != "toolkit" else "oneapi-not-activated"
        if problem.kind == "off-path" and not linked and wanted in ids:
            if python.windows:
                folders.append(stored(problem.found.path.parent))
            else:
                preload.append(stored(problem.found.path))
        elif problem.own and place != "variable" and ids & {"runtime-shadowed", "user-site-leak"}:
            preload.append(stored(problem.own))
    return Hook(
        python.hook.user_site_last, tuple(dict.fromkeys(folders)), tuple(dict.fromkeys(preload))
    )
