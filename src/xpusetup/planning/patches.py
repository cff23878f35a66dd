"""Which packages a few files would mend."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.plan import Plan
from xpusetup.planning.faults import to_reinstall

MOST_FILES = 50  # Each takes requests of its own.


def patchable(plan: Plan, environment: Environment, faults: Sequence[Finding]) -> list[str]:
    """Those that the plan installs again as they are, and only for a few damaged files."""
    otherwise_wrong = to_reinstall(each for each in faults if each.id != "files-damaged")
    names = []
    for package in plan.install:
        copies = [each for each in plan.remove if each.name == package.name]
        is_the_same = [(each.version, each.direct) for each in copies] == [(package.version, None)]
        has_a_few = 0 < len(environment.damage.get(package.name, ())) <= MOST_FILES
        is_sound = package.name not in otherwise_wrong and not any(each.lacks for each in copies)
        if is_the_same and has_a_few and is_sound and not package.direct:
            names.append(package.name)
    return [] if environment.stranded or not faults else names


def patch_steps(packages: Sequence[str]) -> list[str]:
    return [
        f"Fetch only the damaged files of {name}, if its index allows that" for name in packages
    ]


def with_patches(plan: Plan, name: str, files: Mapping[Path, Path]) -> Plan:
    """The package stays, and gets these files. Its row among the changes stays too."""
    return dataclasses.replace(
        plan,
        install=tuple(each for each in plan.install if each.name != name),
        remove=tuple(each for each in plan.remove if each.name != name),
        patches={**plan.patches, **files},
    )
