"""`why`"""

from collections.abc import Iterable, Iterator
from typing import Annotated

from xpusetup.apps.needs import needs_of
from xpusetup.cli import options
from xpusetup.cli.indexes import WithIndexes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.remove import installed_as
from xpusetup.engine.why import Why
from xpusetup.engine.why import why as find_out
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.stranded import find_stranded
from xpusetup.machine.computer import Computer
from xpusetup.model.environment import Environment
from xpusetup.model.inventory import Distribution
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.text import Command
from xpusetup.model.versions import allows, public, version


def why(
    package: Annotated[str, options.argument(metavar="PACKAGE", help="An installed package.")],
    *,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    general: WithIndexes,
) -> Outcome:
    """Say who needs a package, and what holds it below its newest release."""
    matrix, computer = general.matrix, Computer()
    interpreter, checkout = general.finder(app).interpreter(env)
    inventory = take_inventory(interpreter, computer.host.variables)
    needs = needs_of(checkout, inventory, matrix) if checkout else None
    stranded = find_stranded(interpreter, inventory)
    environment = Environment(
        interpreter=interpreter, inventory=inventory, application=needs, stranded=stranded
    )
    installed, manifest = installed_as(package, environment), read_manifest(environment, matrix)
    with general.installer(interpreter.prefix) as installer:
        chooser = Chooser(Request(), computer, installer, interpreter)
        found = find_out(installed, environment, manifest, chooser)
    outcome = Outcome(environment=str(interpreter.address), data=_data(found))
    return outcome.closing_with(*_in_words(found))


def _in_words(found: Why) -> Iterator[str]:
    package, newest = found.package, found.newest
    yield f"{package}, from {found.origin}" if found.origin else f"{package}, of unknown origin"
    yield from _section("Asked for:", (_asked(line, package) for line in found.asked))
    yield from _section("Needed by:", found.dependents)
    if not (found.asked or found.dependents or found.held_back_by):
        yield from ("", "No installed package needs it, and xpusetup was not asked for it.")
    is_behind = newest and version(public(package.version)) < version(public(newest))
    if found.held_back_by:
        title = f"Held below its newest release, {newest}:" if is_behind else "Held:"
        yield from _section(title, found.held_back_by)
    elif is_behind:
        yield from ("", f"Nothing holds it below its newest release, {newest}.")
    elif not package.direct:
        yield from (
            "",
            "It is the newest release." if newest else "No index could name its newest release.",
        )
    if found.upgrade:
        yield from ("To upgrade:", Command(f"  {found.upgrade}"))


def _asked(line: RequirementLine, package: Distribution) -> str:
    kind = ", as a constraint" if line.constraint else ""
    unmet = "" if allows(line.specifier, package.version) else ", which is not met"
    return f"{line}{kind}{unmet}"


def _section(title: str, items: Iterable[object]) -> list[str]:
    lines = [f"  {each}" for each in items]
    return ["", title, *lines] if lines else []


def _data(found: Why) -> dict[str, object]:
    return {
        "package": found.package.name,
        "version": found.package.version,
        "origin": found.origin,
        "asked_for": [
            {"requirement": line.text, "place": line.place, "constraint": line.constraint}
            for line in found.asked
        ],
        "needed_by": [
            {"name": each.name, "version": each.version, "requirement": str(each.requirement)}
            for each in found.dependents
        ],
        "newest": found.newest,
        "held_back_by": found.held_back_by,
    }
