"""What new requirements mean for the stack that an environment has, or lacks."""

import dataclasses
from collections.abc import Iterable, Iterator

from xpusetup import frameworks
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Channel, Line, Wishes, asked_for
from xpusetup.model.stack import Recipe, Stack
from xpusetup.model.text import Command, listing, unique
from xpusetup.model.versions import allows, public, version
from xpusetup.planning.faults import faults_among, packages_with

# With one of these there is no telling which stack to hold.
_REPAIR_FIRST = ("torch-wrong-build", "duplicate-install", "user-site-leak", "triton-conflict")


def require_a_clear_stack(findings: Iterable[Finding], interpreter: Interpreter) -> None:
    for found in errors(findings):
        if found.id in _REPAIR_FIRST:
            hint = f"Run `{fixes.command('repair', interpreter)}` first."
            raise RequestError(f"The stack is broken: {found.summary}", hint)


def members_asked(wishes: Wishes, inventory: Inventory, matrix: Matrix) -> set[str]:
    lines = [line for line in wishes.stack if line.applies(inventory.markers)]
    return set(asked_for(lines)) & matrix.member_names


def stack_meets(wishes: Wishes, recipe: Recipe, inventory: Inventory, matrix: Matrix) -> bool:
    """Whether the installed stack, of which this is the recipe, needs no further member."""
    on_a_nightly = bool(inventory.core and frameworks.is_nightly(inventory.core.version))

    def meets(line: Line) -> bool:
        if line.channel:
            return False
        installed = recipe.versions.get(line.name) or inventory.version(line.name)
        if installed and not frameworks.plays(line.name, "library"):
            return allows(line.specifier, installed)
        # Of a nightly's companions, only the index can tell which is of the same night.
        is_spare = frameworks.plays(line.name, "companion") and not on_a_nightly
        left_to_uv = line.name in matrix.runtime_names or is_spare
        return line.constraint or left_to_uv

    return all(meets(line) for line in wishes.stack if line.applies(inventory.markers))


def holding(wishes: Wishes, recipe: Recipe) -> Wishes:
    """The wishes and the installed stack together. Here no option overrides what is installed."""
    versions = recipe.versions
    present = [each for each in frameworks.ALL if each.anchor.name in versions]
    anchor = [frameworks.DEFAULT, *present][-1].anchor.name
    kept = [f"{anchor}=={public(versions.get(anchor) or '0')}"]
    kept += [
        each.name for each in frameworks.in_role("companion", "helper") if each.name in versions
    ]
    for framework in frameworks.ALL:
        if not framework.extension.required and framework.extension.name in versions:
            kept.append(framework.extension.name)
    asked = [dataclasses.replace(line, option="", overrides=False) for line in wishes.stack]
    installed = [Line.of(text, place="installed") for text in kept]
    return dataclasses.replace(wishes, stack=(*asked, *installed), exact=True)


def command_to_move(stack: Stack, environment: Environment) -> Command | None:
    """What gets an environment to this stack, if its core is not the installed one."""
    framework, inventory = frameworks.named(stack.framework), environment.inventory
    name, needed = framework.name, stack.core.version
    installed = inventory.version(name)
    if not (framework.release_option and needed and installed) or needed == installed:
        return None
    options = [framework.release_option, public(needed)]
    extension = framework.extension
    if extension.name in inventory.by_name and extension.name not in stack.versions:
        if extension.name in environment.needed:
            return None
        options.append(extension.drop_option)
    return fixes.command("repair", environment.interpreter, *options)


def needs_another_core(stack: Stack, environment: Environment) -> RequestError | None:
    command = command_to_move(stack, environment)
    if not command:
        return None
    name, needed = stack.framework, public(stack.core.version or "")
    installed = environment.inventory.version(name)
    message = f"That needs {name} {needed}, and this environment has {name} {installed}"
    return RequestError(message, f"Move the stack first: `{command}`")


def stack_stays(wishes: Wishes, environment: Environment, matrix: Matrix) -> Iterator[Finding]:
    """`--upgrade` leaves the stack's packages as they are, as they only work together."""
    inventory = environment.inventory
    framework = frameworks.main(inventory)
    named = [name for name in unique(asked_for(wishes.stack)) if name in inventory.by_name]
    if not (named and framework.release_option and frameworks.on_xpu(inventory)):
        return
    installed = inventory.version(framework.name) or ""
    channel: Channel = "nightly" if version(installed).is_devrelease else "latest"
    is_newest = channel == "latest" and version(installed) >= version(matrix.latest(framework.name))
    summary = f"`add` does not upgrade {listing(named)}: the whole stack moves together"
    if is_newest:
        summary += ", and this one is the newest that xpusetup knows"
    fix = fixes.command("repair", environment.interpreter, framework.release_option, channel)
    yield finding("package-held-back", "note" if is_newest else "warning", summary, fix=fix)


def to_replace(wishes: Wishes, findings: Iterable[Finding]) -> set[str]:
    """Asking for a package that is there in the wrong build is asking for the right one."""
    wrong = packages_with(faults_among(findings), ["package-wrong-build", "runtime-mismatch"])
    return wrong.keys() & asked_for(wishes.others)


def without_ordinary(recipe: Recipe) -> Recipe:
    """Less the pins of a framework that is installed here as an ordinary package."""
    pins = [pin for pin in recipe.pins if not frameworks.is_ordinary(pin.name, recipe.versions)]
    return dataclasses.replace(recipe, pins=tuple(pins))
