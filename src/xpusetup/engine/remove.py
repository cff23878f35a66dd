"""What `remove` wants: the manifest, without some packages."""

import dataclasses
import difflib
import itertools
from collections.abc import Collection, Sequence

from packaging.utils import canonicalize_name

from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.installed import same_source
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved, unresolved
from xpusetup.engine.stranded import require_rebuilt
from xpusetup.environment.changes import leftover_warnings
from xpusetup.environment.files import owned_files, shared_files
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Distribution
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import listing, unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.builds import serving
from xpusetup.stacks.installed import installed_pins


def removing(
    typed: Sequence[str], environment: Environment, chooser: Chooser, doctor: Doctor
) -> Resolved:
    """There is nothing to resolve, unless a build that stays has to get its own files back."""
    require_changeable(environment, doctor.computer)
    going, inventory = removal(typed, environment, doctor.matrix), environment.inventory
    for each in inventory.own:
        if each.name in going and not owned_files(each, environment.interpreter):
            hint = f"Delete {each.info} and the package's own folder by hand."
            raise RequestError(f"{each} has no record of its files", hint)
    desired = DesiredState(
        environment=environment,
        known=doctor.diagnose(environment),
        manifest=read_manifest(environment, doctor.matrix).without(going),
        protect=False,
    )
    shared = shared_files(inventory.own, involving=going)
    builds = set[str]().union(*doctor.matrix.packages.builds.values())
    if staying := sorted(builds.intersection(itertools.chain(*shared)).difference(going)):
        restoring = dataclasses.replace(
            desired.requiring(same_source(inventory.by_name[name]) for name in staying),
            stack=installed_pins(inventory, doctor.matrix),
            remove=dict.fromkeys(going, ""),
            reinstall=dict.fromkeys(staying, f"it shares files with {listing(going)}"),
        )
        return resolve(restoring, chooser.installer, chooser)
    outcome = Outcome().also_finding(leftover_warnings(shared, going, environment.interpreter))
    return dataclasses.replace(unresolved(desired, dict.fromkeys(going, "")), outcome=outcome)


def removal(typed: Sequence[str], environment: Environment, matrix: Matrix) -> Sequence[str]:
    names = unique(canonicalize_name(each.strip()) for each in typed)
    for name in names:
        build = serving(name, environment.inventory, matrix)
        if build and build.name != name:
            raise RequestError(
                f"{build} is installed in place of {name}", f"To remove that, name {build.name}."
            )
    for each in typed:
        _require_removable(installed_as(each, environment), environment, matrix)
    for name in names:
        _require_unneeded(name, names, environment, matrix)
    return names


def installed_as(typed: str, environment: Environment) -> Distribution:
    name = canonicalize_name(typed.strip())
    inventory, address = environment.inventory, environment.interpreter.address
    own = {each.name: each for each in inventory.own}
    if name in own:
        return own[name]
    if (elsewhere := inventory.by_name.get(name)) and elsewhere.info:
        message = f"{elsewhere} is not in {address}, which only sees it in {elsewhere.info.parent}"
        raise RequestError(message, "Remove it with the Python that it was installed for.")
    require_rebuilt(environment)
    near = difflib.get_close_matches(name, own, 1)
    hint = f"Did you mean `{near[0]}`?" if near else "Give an installed package's name alone."
    raise RequestError(f"`{typed}` is not installed in {address}", hint)


def _require_removable(package: Distribution, environment: Environment, matrix: Matrix) -> None:
    inventory, interpreter, name = environment.inventory, environment.interpreter, package.name
    is_member = matrix.in_stack(name) and not frameworks.is_ordinary(name, inventory.by_name)
    shares_files = frameworks.overwritten_by(name) or frameworks.plays(name, "compiler")
    if frameworks.on_xpu(inventory) and (is_member or shares_files):
        hint = f"Its parts only work together. If one is at fault: `{fixes.command('repair', interpreter)}`"
        extension = frameworks.extension_to_drop(inventory)
        if extension and extension.name == name and name not in environment.needed:
            hint = f"Use `{fixes.command('repair', interpreter, extension.drop_option)}`."
        raise RequestError(f"{name} is a part of the Intel GPU stack", hint)
    if package.conda:
        raise RequestError(f"conda installed {package}", f"Use `conda remove {name}`.")


def _require_unneeded(
    name: str, going: Collection[str], environment: Environment, matrix: Matrix
) -> None:
    inventory = environment.inventory
    staying = [each for each in inventory.own if each.name not in going]
    after = dataclasses.replace(inventory, distributions=tuple(staying))
    # The names that it serves for, and that no build which stays does.
    served = matrix.packages.builds.get(name, {name})
    lost = {each for each in served if not serving(each, after, matrix)}
    users = [each for each in staying if not lost.isdisjoint(inventory.requirements(each))]
    if of_the_stack := [each for each in users if matrix.in_stack(each.name)]:
        raise RequestError(
            f"{name} is needed by {listing(map(str, of_the_stack))}",
            "Leave it: the stack needs it.",
        )
    if users:
        hint = f"To remove {'it' if len(users) == 1 else 'them'} too, name {listing(each.name for each in users)} as well."
        raise RequestError(f"{name} is needed by {listing(map(str, users))}", hint)
    if environment.application and not lost.isdisjoint(environment.needed):
        message = f"{name} is needed by {environment.application.checkout.title}"
        raise RequestError(message, "To remove it all the same, add `--app none`.")
