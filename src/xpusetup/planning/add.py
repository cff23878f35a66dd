"""What new requirements mean for the stack that an environment has, or lacks."""

import dataclasses
from collections.abc import Iterable

from xpusetup import frameworks
from xpusetup.model import fixes
from xpusetup.model.catalog import RIVAL_INSTALLED, WRONG_BUILD
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Line, Wishes, asked_for
from xpusetup.model.stack import Recipe, Stack
from xpusetup.model.versions import allows, public

# With one of these there is no telling which stack to hold.
_REPAIR_FIRST = (WRONG_BUILD, "duplicate-install", "user-site-leak", RIVAL_INSTALLED)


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

    def meets(line: Line) -> bool:
        installed = recipe.versions.get(line.name) or inventory.version(line.name)
        if installed and not frameworks.plays(line.name, "library"):
            return allows(line.specifier, installed)
        left_to_uv = line.name in matrix.runtime_names or frameworks.plays(line.name, "companion")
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


def needs_another_core(stack: Stack, environment: Environment) -> RequestError | None:
    """The refusal that tells how to get to this stack, if its core is not the installed one."""
    framework, inventory = frameworks.named(stack.framework), environment.inventory
    name, needed = framework.name, stack.core.version
    installed = inventory.version(name)
    if not (framework.release_option and needed and installed) or needed == installed:
        return None
    options = [framework.release_option, public(needed)]
    extension = framework.extension
    if extension.name in inventory.by_name and extension.name not in stack.versions:
        options.append(extension.drop_option)
    command = fixes.command("repair", environment.interpreter, *options)
    message = f"That needs {name} {public(needed)}, and this environment has {name} {installed}"
    return RequestError(message, f"Move the stack first: `{command}`")
