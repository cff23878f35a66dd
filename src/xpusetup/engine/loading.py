"""What to load of an environment, which its manifest decides."""

import contextlib
from collections.abc import Collection

from xpusetup.apps.checkouts import has_a_load_check
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.loads import Load
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import asked_for
from xpusetup.model.tables import Checkout
from xpusetup.model.text import unique
from xpusetup.stacks import dependencies, frameworks
from xpusetup.stacks.builds import serving
from xpusetup.stacks.frameworks.interface import Role

_IMPORTED_ROLES: tuple[Role, ...] = ("core", "extension", "companion")


def load_asked(
    environment: Environment,
    doctor: Doctor,
    *,
    also: Collection[str] = (),
    checkout: Checkout | None = None,
    is_new: bool = False,
) -> Environment:
    """With the stack, what the user has asked for, these packages and the application loaded."""
    asked: list[str] = []
    with contextlib.suppress(RequestError):  # `doctor` goes on beside a damaged manifest.
        asked = asked_for(read_manifest(environment, doctor.matrix).own_lines)
    checkout = environment.checkout or checkout
    for_the_application = () if has_a_load_check(checkout) else environment.needed
    others = [*also, *for_the_application]
    modules = _modules_to_load(environment, doctor.matrix, essential=asked, others=others)
    return doctor.load(environment, modules, checkout, writes_bytecode=is_new)


def load_all(environment: Environment, doctor: Doctor) -> Environment:
    return load_asked(environment, doctor, also=of_interest(environment))


def of_interest(environment: Environment) -> set[str]:
    """The packages that no other needs, and those that there is cause to doubt."""
    needs = environment.application
    listed = asked_for([*needs.lines, *needs.of_add_ons]) if needs else []
    in_doubt = {build.package for build in environment.foreign_builds if build.is_all}
    in_doubt |= {load.package for load in environment.loads}
    return dependencies.top_level(environment.inventory).difference(listed) | in_doubt


def _modules_to_load(
    environment: Environment, matrix: Matrix, *, essential: Collection[str], others: Collection[str]
) -> list[Load]:
    """Of the stack and of these packages. If an essential one fails, that is an error."""
    inventory, loads = environment.inventory, list[Load]()
    stack = [name for name in environment.modules if frameworks.plays(name, *_IMPORTED_ROLES)]
    stack = [name for name in stack if not frameworks.is_ordinary(name, inventory.by_name)]
    served = (serving(name, inventory, matrix) for name in essential)
    essential = [*stack, *(each.name for each in served if each)]
    for name in unique([*essential, *sorted(others)]):
        if name in matrix.runtime_names or frameworks.plays(name, "plugin"):
            continue
        row, main = matrix.packages.row(name), environment.modules.get(name, ())[:1]
        for module in (*main, *(row.imports if row and main else ())):
            is_essential = name in essential and module in main
            loads.append(Load(kind="module", name=module, package=name, is_essential=is_essential))
    return loads
