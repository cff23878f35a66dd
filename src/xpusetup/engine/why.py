"""Who needs a package, and what holds it below its newest release."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import Requirement

from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.resolve import best_trial
from xpusetup.engine.tracing import can_be_anothers, trace
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.request import RequirementLine, Requirements
from xpusetup.model.sources import Sources, package_in
from xpusetup.model.text import Command, unique
from xpusetup.model.versions import allows, applicable, minor, public, version
from xpusetup.stacks import frameworks
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Python


@dataclass(frozen=True, kw_only=True)
class Dependent:
    name: str
    version: str
    requirement: Requirement
    extra: str | None = None  # It needs the package only for that extra, which was asked for.

    def __str__(self) -> str:
        extra = f"[{self.extra}]" if self.extra else ""
        return f"{self.name}{extra} {self.version} needs {self.requirement}"


@dataclass(frozen=True, kw_only=True)
class Why:
    package: Distribution
    origin: str | None  # None if it is unknown.
    asked: tuple[RequirementLine, ...]
    dependents: tuple[Dependent, ...]
    newest: str | None = None  # None if no index could say.
    held_back_by: tuple[str, ...] = ()
    upgrade: Command | None = None  # It takes the newest, where nothing is in the way.


def why(
    package: Distribution, environment: Environment, manifest: Manifest, chooser: Chooser
) -> Why:
    matrix, name, origin = chooser.matrix, package.name, manifest.origin_of(package)
    source = package.direct.url if package.direct else origin and origin.index
    found = Why(
        package=package,
        origin="conda" if package.conda else str(source) if source else None,
        asked=tuple(
            line
            for line in manifest.lines
            if line.name == name and line.applies(environment.inventory.markers)
        ),
        dependents=unique(_dependents(name, environment.inventory, manifest)),
    )
    if package.placeholder:
        held = "It is empty. The guard keeps it there, so that no other package overwrites the stack's files"
        return dataclasses.replace(found, origin="xpusetup", held_back_by=(held,))
    inventory = environment.inventory
    is_of_the_stack = matrix.in_stack(name) and not frameworks.is_ordinary(name, inventory.by_name)
    if is_of_the_stack and frameworks.on_xpu(inventory):
        return _of_the_stack(found, environment, chooser)
    if package.direct:
        return found
    try:
        return _with_its_newest(found, environment, manifest, chooser)
    except XpusetupError:  # The indexes are out of reach.
        return found


def _dependents(name: str, inventory: Inventory, manifest: Manifest) -> Iterator[Dependent]:
    for each in inventory.own:
        texts = [text for text in each.requires if package_in(text) == name]
        extras = {
            extra for line in manifest.lines if line.name == each.name for extra in line.extras
        }
        seen = set()
        for extra in ("", *sorted(extras)) if texts else ():
            for _, needed in applicable(texts, {**inventory.markers, "extra": extra}):
                needed.marker = None
                if needed not in seen:
                    seen.add(needed)
                    yield Dependent(
                        name=each.name,
                        version=each.version,
                        requirement=needed,
                        extra=extra or None,
                    )


def _of_the_stack(found: Why, environment: Environment, chooser: Chooser) -> Why:
    framework, matrix = frameworks.main(environment.inventory), chooser.matrix
    core = environment.inventory.version(framework.name) or ""
    held = f"It is a part of the Intel GPU stack of {framework.name} {core}, which moves as a whole"
    found = dataclasses.replace(found, held_back_by=(held,))
    if not framework.release_option:
        return found
    latest = matrix.latest(framework.name)
    is_behind = version(public(core)) < version(public(latest))
    move = fixes.command("repair", environment.interpreter, framework.release_option, "latest")
    newest = public(latest) if found.package.name == framework.name else None
    return dataclasses.replace(found, newest=newest, upgrade=move if is_behind else None)


def _with_its_newest(
    found: Why, environment: Environment, manifest: Manifest, chooser: Chooser
) -> Why:
    installer = chooser.installer
    package = found.package
    python = Python.of(environment.interpreter)
    desired = DesiredState(environment=environment, manifest=manifest)
    if can_be_anothers(package, installer.matrix):
        traced = trace([package], manifest, desired.sources, python, installer)
        if traced.untraced:  # An index's newest release of that name may be other code.
            return dataclasses.replace(found, held_back_by=tuple(traced.untraced.values()))
        desired = dataclasses.replace(desired, own_indexes=list(traced.elsewhere.values()))
    sources = installer.search.sources(desired.sources)
    # The user's own constraints are among the things that can hold it back.
    free = dataclasses.replace(
        sources, policy=dataclasses.replace(sources.policy, constraints={}, overrides={})
    )
    newest = installer.lookups.newest_anywhere([package.name], free, python).get(package.name)
    found = dataclasses.replace(found, newest=newest)
    if not newest or version(public(newest)) <= version(public(package.version)):
        return found
    causes = tuple(_plain_causes(found, newest, desired, sources, chooser))
    causes = causes or tuple(_deeper_causes(package.name, newest, desired, sources, chooser))
    upgrade = None if causes else fixes.add(["-U", package.name], environment.interpreter)
    return dataclasses.replace(found, held_back_by=causes, upgrade=upgrade)


def _plain_causes(
    found: Why, newest: str, desired: DesiredState, sources: Sources, chooser: Chooser
) -> Iterator[str]:
    """Those that name the package itself, and so take no resolution."""
    name = found.package.name
    for line in desired.limits(chooser.matrix):
        if line.name == name and not allows(line.specifier, newest):
            yield f"{line} was asked for"
    for each in found.dependents:
        if not (each.extra or allows(each.requirement.specifier, newest)):
            yield str(each)
    for text, place in sources.policy.limits.items():
        if package_in(text) == name and not allows(RequirementLine.of(text).specifier, newest):
            yield f"`{text}` is set in {place}"


def _deeper_causes(
    name: str, newest: str, desired: DesiredState, sources: Sources, chooser: Chooser
) -> Iterator[str]:
    """uv is asked for the newest release, and its proof that it cannot is the reason."""
    environment, installer = desired.existing, chooser.installer
    floor = RequirementLine.of(f"{name}>={public(newest)}")
    python = Python.of(environment.interpreter)
    if not installer.lookups.newest([floor.text], sources, python):
        yield f"{name} {newest} is not for Python {minor(python.version)} on this system"
        return
    requirements = Requirements(others=(floor,))
    try:
        stack = chooser.beside(requirements, environment)
        best_trial(
            dataclasses.replace(desired, requirements=requirements, stack=stack), installer, chooser
        )
    except ConflictError as conflict:
        yield from conflict.failure.requirements or [conflict.failure.said]
        limits = [
            line for line in desired.limits(installer.matrix) if conflict.concerns([line.name])
        ]
        yield from (f"{line} was asked for" for line in limits)
        stack_held = [
            each for each in environment.inventory.own if frameworks.plays(each.name, "core")
        ]
        yield from (
            f"The stack holds {each}" for each in stack_held if conflict.concerns([each.name])
        )
    except XpusetupError as error:  # Such as a build that fails.
        yield error.message
