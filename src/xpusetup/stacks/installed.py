"""The stack that an environment has: its pins, and what more requirements mean for it."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.requirements import Requirement

from xpusetup.model import fixes, names
from xpusetup.model.environment import Environment
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine, Requirements, asked_for
from xpusetup.model.tables import IndexName
from xpusetup.model.text import Command
from xpusetup.model.versions import Platform, allows, exact_pin, public, version
from xpusetup.stacks import frameworks
from xpusetup.stacks.known import all_stacks
from xpusetup.stacks.stack import Pin, Pins, Stack, as_requirements


def installed_pins(inventory: Inventory, matrix: Matrix, *, misfits: Collection[str] = ()) -> Pins:
    """The installed stack, whether the matrix knows it or not. `misfits` are companions to replace."""
    own = {
        name: each.version
        for name, each in inventory.by_name.items()
        if each.origin == "environment"
    }
    members = {
        name: own[name]
        for name in own
        if name in matrix.member_names and not frameworks.plays(name, "compiler")
    }
    framework = frameworks.with_xpu_core(inventory)
    if not framework or framework.name not in members:
        runtime = {name: own[name] for name in own if name in matrix.runtime_names}
        pins = _as_it_is(members, own, matrix)
        return dataclasses.replace(pins, platform=inventory.platform, runtime=runtime)

    core = _live_core(inventory)
    members[core.name] = core.version
    fitting = _fitting(Pin(core.name, core.version), inventory.platform, matrix)
    nightly = framework.nightly_index if frameworks.is_nightly(core.version) else None
    replaced, constraints = [], []
    for companion in framework.in_role("companion"):
        pin = fitting.get(
            companion.name, Pin(companion.name, None, index=nightly or companion.index)
        )
        copies = [each for each in inventory.own if each.name == pin.name]
        if pin.name in misfits or len(copies) > 1:
            members.pop(pin.name, None)
            replaced.append(pin)
        elif pin.name not in members:
            constraints.append(pin)
    kept = [
        Pin(name, each, index=frameworks.index_of(name, each)) for name, each in members.items()
    ]
    extension = matrix.products[framework.extension.name].find(own.get(framework.extension.name))
    return Pins(
        packages=(
            *kept,
            *_compilers(inventory.requirements(core), own, fitting, index=nightly),
            *replaced,
        ),
        requires=extension.requires if extension else (),
        overrides=as_requirements(extension.overrides) if extension else (),
        constraints=tuple(constraints),
        platform=inventory.platform,
        runtime=_runtime_of(core, inventory, matrix),
    )


def companion_pins(
    versions: Mapping[str, str], platform: Platform, matrix: Matrix
) -> dict[str, str]:
    """The companions' versions that go with the cores among these packages."""
    found = {}
    for core in versions.keys() & frameworks.NAMES:
        for name, pin in _fitting(Pin(core, versions[core]), platform, matrix).items():
            if pin.version and frameworks.plays(name, "companion"):
                found[name] = pin.version
    return found


def _fitting(core: Pin, platform: Platform, matrix: Matrix) -> dict[str, Pin]:
    """The pins of the matrix's stacks that have this core."""
    pins: dict[str, Pin] = {}
    for stack in all_stacks(matrix):
        if stack.core == core:
            pins |= stack.pins(platform)
    return pins


def _as_it_is(members: Mapping[str, str], own: Mapping[str, str], matrix: Matrix) -> Pins:
    """For a stack that is all from the default index."""
    versions = dict(members)
    extensions = [framework.extension for framework in frameworks.ALL]
    if any(each.name in own and not each.declares_runtime for each in extensions):
        versions |= {name: own[name] for name in own if name in matrix.runtime_names}
    extras = {each.name: each.extras for each in extensions}
    pins = (Pin(name, each, extras=extras.get(name, ())) for name, each in versions.items())
    return Pins(packages=tuple(pins))


def _runtime_of(core: Distribution, inventory: Inventory, matrix: Matrix) -> dict[str, str]:
    """What the core asks for. Another runtime may have been installed over that."""
    pins = {name: exact_pin(needed) for name, needed in inventory.requirements(core).items()}
    return {name: pin for name, pin in pins.items() if pin and name in matrix.runtime_names}


def _live_core(inventory: Inventory) -> Distribution:
    """Of several dist-infos, the files tell which one is live."""
    core = inventory.core
    assert core
    listed = [each for each in inventory.own if each.name == core.name]
    live = next((each for each in listed if each.version == core.version), listed[0])
    if "METADATA" not in live.lacks:
        return live
    compilers = [each.name for each in inventory.own if frameworks.plays(each.name, "compiler")]
    return dataclasses.replace(live, requires=tuple(compilers))  # It will have asked for these.


def _compilers(
    required: Mapping[str, Requirement],
    own: Mapping[str, str],
    fitting: Mapping[str, Pin],
    *,
    index: IndexName | None,
) -> Iterator[Pin]:
    """The compiler that the core asks for: the installed version, else the matrix's, else any."""
    for name, needed in required.items():
        member = frameworks.member(name)
        if member and member.role == "compiler":
            offered = (own.get(name), fitting[name].version if name in fitting else None)
            suitable = (each for each in offered if each and allows(needed.specifier, each))
            yield Pin(name, next(suitable, None), index=index or member.index)


def needing_index(pins: Pins, inventory: Inventory, *, reinstall: Collection[str]) -> Pins:
    """Leave the index out of it for what is installed already: that index may be gone."""
    installed = {(each.name, each.version) for each in inventory.own if each.name not in reinstall}

    def routed(pin: Pin) -> Pin:
        if (pin.name, pin.version) in installed:
            return dataclasses.replace(pin, index=None)
        member = frameworks.member(pin.name)
        # The default index's would be a CUDA build.
        if member and member.labelled and not pin.index and frameworks.with_xpu_core(inventory):
            labelled = f"{public(pin.version or '')}+{names.XPU_LABEL}"
            return Pin(pin.name, labelled, index=frameworks.index_of(pin.name, labelled))
        return pin

    return dataclasses.replace(pins, packages=tuple(map(routed, pins.packages)))


def from_the_wrong_index(packages: Iterable[Package], pins: Pins) -> list[Package]:
    """The cores and extensions that uv would take from the default index, which has other builds."""
    by_name = {package.name: package for package in packages}
    unpinned = [each.name for each in frameworks.routed() if each.name not in pins.versions]
    return [by_name[name] for name in unpinned if name in by_name]


def displaced(pins: Pins, inventory: Inventory) -> dict[str, str]:
    """What cannot stay beside this stack, and why."""
    pinned = pins.versions
    pinned_members = [frameworks.member(name) for name in pinned]
    reasons = {}
    for each in inventory.own:
        if each.name in pinned or each.placeholder:
            continue
        overwritten = frameworks.overwritten_by(each.name)
        member = (
            overwritten
            if overwritten and overwritten in pinned_members
            else frameworks.member(each.name)
        )
        framework = member and frameworks.owner(member.name)
        if not (member and framework and framework.name in pinned):
            continue
        if member.role == "compiler":
            reasons[each.name] = f"it writes over the {member.module} that {framework.name} needs"
        elif member.role in ("extension", "helper"):
            reasons[each.name] = f"plain {framework.name} replaces it"
    return reasons


def members_asked(requirements: Requirements, inventory: Inventory, matrix: Matrix) -> set[str]:
    lines = [line for line in requirements.stack if line.applies(inventory.markers)]
    return set(asked_for(lines)) & matrix.member_names


def stack_meets(
    requirements: Requirements, pins: Pins, inventory: Inventory, matrix: Matrix
) -> bool:
    """Whether the installed stack, of which these are the pins, needs no further member."""
    on_a_nightly = bool(inventory.core and frameworks.is_nightly(inventory.core.version))

    def meets(line: RequirementLine) -> bool:
        if line.channel:
            return False
        installed = pins.versions.get(line.name) or inventory.version(line.name)
        if installed and not frameworks.plays(line.name, "library"):
            return allows(line.specifier, installed)
        # Of a nightly's companions, only the index can tell which is of the same night.
        is_constrained = frameworks.plays(line.name, "companion") and not on_a_nightly
        left_to_uv = line.name in matrix.runtime_names or is_constrained
        return line.constraint or left_to_uv

    return all(meets(line) for line in requirements.stack if line.applies(inventory.markers))


def holding(requirements: Requirements, pins: Pins) -> Requirements:
    """The requirements and the installed stack together. Here no option overrides what is installed."""
    versions = pins.versions
    present = [each for each in frameworks.ALL if each.anchor.name in versions]
    anchor = [frameworks.DEFAULT, *present][-1].anchor.name
    kept = [f"{anchor}=={public(versions.get(anchor) or '0')}"]
    kept += [
        each.name for each in frameworks.in_role("companion", "helper") if each.name in versions
    ]
    for framework in frameworks.ALL:
        if not framework.extension.required and framework.extension.name in versions:
            kept.append(framework.extension.name)
    asked = [dataclasses.replace(line, option="", overrides=False) for line in requirements.stack]
    installed = [RequirementLine.of(text, place="installed") for text in kept]
    return dataclasses.replace(requirements, stack=(*asked, *installed), exact=True)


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


def newer_core(inventory: Inventory, matrix: Matrix) -> str | None:
    """The matrix's newest, in words. An extension holds its core where it is."""
    framework = frameworks.with_xpu_core(inventory)
    if (
        not (framework and framework.release_option)
        or framework.extension.name in inventory.by_name
    ):
        return None
    latest = matrix.latest(framework.name)
    is_behind = version(inventory.version(framework.name) or latest) < version(public(latest))
    return f"{framework.name} {public(latest)}" if is_behind else None


def without_ordinary(pins: Pins) -> Pins:
    """Less the pins of a framework that is installed here as an ordinary package."""
    others = [pin for pin in pins.packages if not frameworks.is_ordinary(pin.name, pins.versions)]
    return dataclasses.replace(pins, packages=tuple(others))
