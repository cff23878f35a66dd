"""Ask the indexes which of another Python's packages can be had for this one."""

from xpusetup.applications.lines import parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import read_wishes
from xpusetup.installer.jobs import Python
from xpusetup.installer.paths import local_path
from xpusetup.model import names
from xpusetup.model.environment import Environment
from xpusetup.model.plan import Package
from xpusetup.model.request import Request
from xpusetup.model.sources import Sources
from xpusetup.planning.neighbours import Mending
from xpusetup.planning.rebuild import around_the_stack, later_release, moving_with, same_release


def bringing_over(context: Context, environment: Environment) -> Mending:
    """Each keeps its release, unless that has no wheel for this Python."""
    stranded, python = environment.stranded, Python.of(environment.interpreter)
    if not stranded:
        return Mending()
    sources = environment.application.sources if environment.application else Sources()
    packages = {each.name: each for each in around_the_stack(stranded, context.matrix)}
    lines = {name: same_release(each) for name, each in packages.items() if not each.direct}

    unchecked, without_wheel = [line for line in lines.values() if line.specifier], []
    while unchecked and (line := context.installer.without_wheel(unchecked, sources, python)):
        unchecked.remove(line)
        release = Package(name=line.name, version=packages[line.name].version)
        if line.name in stranded.compiled:
            without_wheel.append(line.name)
        elif not context.installer.has(release, sources, python):
            del lines[line.name]  # An index's package of that name may be somebody else's.
    moving = moving_with(without_wheel, stranded).intersection(lines)
    lines |= {name: later_release(packages[name]) for name in moving}

    for name, each in packages.items():
        if each.direct:
            line = parse_line(each.direct.requirement(name), place="installed")
            if not (path := local_path(line)) or path.exists():
                lines[name] = line
    coming = [
        each.name for each in stranded.packages if each.name in lines or each.name not in packages
    ]
    why = dict.fromkeys(coming, f"it was installed for Python {stranded.python}")
    why |= dict.fromkeys(moving, "the old release cannot be had for this Python")
    why |= dict.fromkeys(why.keys() & names.TOOLS, "an older one may not start on this Python")
    wishes = read_wishes(context, Request(), list(lines.values()))
    return Mending(reinstall=why, lines=wishes.others, upgrade=frozenset(moving))
