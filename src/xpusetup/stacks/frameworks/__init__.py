"""All that differs between frameworks, behind `interface.Framework`.

Other code asks what part a package plays, and never which package it is.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from xpusetup.model import names, versions
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix, Release
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.tables import IndexName
from xpusetup.model.text import unique
from xpusetup.model.versions import label
from xpusetup.stacks.frameworks.interface import Checks, Extension, Framework, Member, Role
from xpusetup.stacks.frameworks.jax import Jax, JaxOnOpenXla
from xpusetup.stacks.frameworks.pytorch.framework import PyTorch
from xpusetup.stacks.frameworks.tensorflow import TensorFlow

# What a request gets when it names none. Its index alone is searched for newer releases.
DEFAULT: Framework = PyTorch()
ALL: tuple[Framework, ...] = (DEFAULT, TensorFlow(), Jax(), JaxOnOpenXla())
NAMES = unique(framework.name for framework in ALL)
MEMBERS = unique(itertools.chain.from_iterable(framework.members for framework in ALL))
MAIN_INDEX = DEFAULT.core.index or ""
CHECKS = sum((framework.checks for framework in ALL), Checks())

_HERE = Path(__file__).parent
# These run in the user's interpreter. They are no part of this package, and it never imports them.
LIVE_SCRIPT = _HERE / "scripts/live_script.py"
HOOK_SCRIPT = _HERE / "scripts/hook_script.py"
SYMPTOMS = _HERE / "symptoms"  # The data of `explain`.
# What the hook hides of the per-user packages, as it would load itself into another core.
HIDDEN_BY_HOOK = DEFAULT.extension.name


def named(name: str) -> Framework:
    return next(each for each in ALL if each.name == name)


@cache
def member(package: str) -> Member | None:
    return next((each for each in MEMBERS if fnmatchcase(package, each.name)), None)


def owner(package: str) -> Framework | None:
    """The framework that a package is a member of."""
    return next((each for each in ALL if member(package) in each.members), None)


def plays(package: str, *roles: Role) -> bool:
    found = member(package)
    return bool(found and found.role in roles)


def in_role(*roles: Role) -> list[Member]:
    return [each for each in MEMBERS if each.role in roles]


def is_optional(package: str) -> bool:
    found = member(package)
    return bool(found and found.installed != "always")


def is_ordinary(package: str, beside: Collection[str] = ()) -> bool:
    """Whether this is a core that only an extension makes a stack of, with none beside it."""
    extensions = [each.extension for each in ALL if member(package) in each.in_role("core", "base")]
    return bool(extensions) and all(
        each.required and each.name not in beside for each in extensions
    )


def extension_to_drop(inventory: Inventory) -> Extension | None:
    """The installed extension that its core can do without."""
    extensions = [each.extension for each in ALL if each.extension.drop_option]
    return next((each for each in extensions if each.name in inventory.by_name), None)


def overwritten_by(package: str) -> Member | None:
    """The member that this package is a rival of."""
    return next((each for each in MEMBERS if package in each.rivals), None)


def rivals(pinned: Collection[str]) -> tuple[str, ...]:
    """What must stay out of an environment that holds these packages."""
    found: list[str] = []
    for framework in ALL:
        if framework.name in pinned:
            for each in framework.members:
                found += each.rivals
    return tuple(found)


def routed() -> list[Member]:
    """The cores and extensions of which the default index has another build under the same name."""
    return [each for each in in_role("core", "extension") if each.index]


def is_nightly(version: str) -> bool:
    return label(version) == names.XPU_LABEL and versions.version(version).is_devrelease


def index_of(package: str, version: str) -> IndexName | None:
    """The index that an installed version came from, if not the default one."""
    found = member(package)
    is_nightly_compiler = plays(package, "compiler") and label(version).startswith("git")
    if is_nightly_compiler or is_nightly(version):
        return DEFAULT.nightly_index
    if label(version) not in ("", names.XPU_LABEL):  # Intel's own builds have labels of all kinds.
        return "intel"
    if found and found.index and not found.labelled:
        return found.index
    return "pytorch" if label(version) else None


def on_xpu(inventory: Inventory) -> list[Framework]:
    """The frameworks that can use an Intel GPU here."""
    return [each for each in ALL if each.runs_on_xpu(inventory)]


def main(inventory: Inventory) -> Framework:
    """The framework that an environment is for. Another than the default is there on purpose."""
    return [DEFAULT, *on_xpu(inventory)][-1]


def with_xpu_core(inventory: Inventory) -> Framework | None:
    """The framework whose core is itself a build for Intel GPUs."""
    if inventory.core and named(inventory.core.name).runs_on_xpu(inventory):
        return named(inventory.core.name)
    return None


def linked(packages: Collection[str]) -> list[Framework]:
    """The frameworks among these packages that find their runtime through a link."""
    return [each for each in ALL if each.extension.runtime_link and each.extension.name in packages]


def option_lines(request: Request, given: Sequence[RequirementLine] = ()) -> list[RequirementLine]:
    lines: list[RequirementLine] = []
    for framework in ALL:
        lines += framework.option_lines(request, given)
    return lines


def overrides(installed: Mapping[str, str], matrix: Matrix) -> dict[str, str]:
    """The runtime versions that the extensions among these take in place of their metadata's."""
    found: dict[str, str] = {}
    for extension in in_role("extension"):
        if release := matrix.products[extension.name].find(installed.get(extension.name)):
            found |= release.overrides
    return found


def extension_release(framework: Framework, inventory: Inventory, matrix: Matrix) -> Release | None:
    """The matrix's record of the framework's extension, if that is installed."""
    name = framework.extension.name
    return matrix.products[name].find(inventory.version(name))
