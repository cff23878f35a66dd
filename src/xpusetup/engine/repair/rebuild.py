"""Which of another Python's packages can be had for this one, and from where."""

import dataclasses

from xpusetup.engine.desired import DesiredState
from xpusetup.engine.request import read_requirements
from xpusetup.engine.stranded import around_the_stack, later_release, moving_with, same_release
from xpusetup.engine.tracing import can_be_anothers, left_as_it_is, trace
from xpusetup.model import names
from xpusetup.model.environment import Stranded
from xpusetup.model.inventory import Direct
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.sources import Sources
from xpusetup.requirements.lines import local_path, parse_line
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job, Python


def rebuilding(desired: DesiredState, stranded: Stranded, installer: Installer) -> DesiredState:
    """Each keeps its release, unless that has no wheel for this Python."""
    matrix, python = installer.matrix, Python.of(desired.existing.interpreter)
    packages = {each.name: each for each in around_the_stack(stranded, matrix)}
    in_doubt = [
        each for each in packages.values() if can_be_anothers(each, matrix) and not each.direct
    ]
    traced = trace(in_doubt, desired.manifest, desired.sources, Python(stranded.python), installer)
    left = {each.name for each in in_doubt} - traced.here.keys() - traced.elsewhere.keys()
    desired = dataclasses.replace(desired, own_indexes=tuple(traced.elsewhere.values()))
    sources = installer.search.sources(desired.sources)

    def without_wheel(lines: list[RequirementLine]) -> list[str]:
        lacking = []
        while lines and (line := installer.lookups.without_wheel(lines, sources, python)):
            lines.remove(line)
            lacking.append(line.name)
        return lacking

    from_an_index = [each for each in packages.values() if not (each.direct or each.name in left)]
    lines = {each.name: same_release(each) for each in from_an_index}
    compiled = [
        line for line in lines.values() if line.specifier and line.name in stranded.compiled
    ]
    moving = moving_with(without_wheel(compiled), stranded).intersection(lines)
    lines |= {name: later_release(packages[name]) for name in moving}
    limited = [line for line in desired.limits(matrix) if line.name in moving]
    within_limits = [
        RequirementLine.of(f"{lines[line.name].text},{line.specifier}") for line in limited
    ]
    desired = desired.overruling(without_wheel(within_limits), matrix)

    for name, each in packages.items():
        if each.direct:
            line = parse_line(each.direct.requirement(name), place="installed")
            if _can_be_had(line, each.direct, sources, python, installer):
                lines[name] = line
    coming = [
        each.name for each in stranded.packages if each.name in lines or each.name not in packages
    ]
    why = dict.fromkeys(coming, f"it was installed for Python {stranded.python}")
    why |= dict.fromkeys(moving, "the old release cannot be had for this Python")
    why |= dict.fromkeys(why.keys() & names.TOOLS, "an older one may not start on this Python")
    requirements = read_requirements(
        Request(), installer.matrix, installer.mirrors, list(lines.values())
    )
    return dataclasses.replace(
        desired.requiring(requirements.others),
        rebuild=True,
        reinstall=why,
        upgrade=moving,
        # An index's package of its name is another's.
        leave=sorted(packages.keys() - lines.keys()),
    ).noting(*left_as_it_is(traced.untraced))


def _can_be_had(
    line: RequirementLine, direct: Direct, sources: Sources, python: Python, installer: Installer
) -> bool:
    if path := local_path(line):
        return path.exists()
    if not direct.is_a_wheel:  # It cannot be tried without a build.
        return True
    return bool(installer.lookups.names(Job(lines=(line.text,), sources=sources), python))
