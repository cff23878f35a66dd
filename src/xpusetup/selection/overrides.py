"""An option that names a release wins over the lines that pin another."""

import dataclasses

from packaging.requirements import Requirement

from xpusetup import frameworks
from xpusetup.model.catalog import finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Line, Target, Wishes
from xpusetup.selection.demands import package_demands
from xpusetup.selection.solver import solve
from xpusetup.selection.stacks import installable


def override_pins(wishes: Wishes, target: Target, matrix: Matrix) -> Wishes:
    """Drop the pins of the core, its companions and its runtime that the option contradicts."""
    options = [line for line in wishes.stack if line.overrides]
    python, stacks = target.python or matrix.header.python.prefer, installable(matrix)

    def possible(*lines: Line) -> bool:
        demands = package_demands([*options, *lines], target, python, matrix)
        return bool(solve(stacks, list(demands)))

    if not options or not possible():
        return wishes
    pins = [
        line for line in wishes.stack if not frameworks.plays(line.name, "extension", "library")
    ]
    beaten = [line for line in pins if not possible(line)]
    if not beaten:
        return wishes
    stack = [line for line in wishes.stack if line not in beaten]
    for line in beaten:
        if frameworks.is_optional(line.name):  # It is still wanted, in the version that fits.
            stack.append(dataclasses.replace(line, requirement=Requirement(line.name)))
    summary = f"{options[0]} overrides {'this pin' if len(beaten) == 1 else 'these pins'}"
    note = finding("pin-overridden", "note", summary, evidence=map(str, beaten))
    return dataclasses.replace(
        wishes,
        stack=tuple(stack),
        others=tuple(line for line in wishes.others if line not in beaten),
        findings=(*wishes.findings, note),
    )
