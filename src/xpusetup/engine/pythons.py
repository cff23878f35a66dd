"""Where the Python is still open, prefer one that the user's pinned packages have wheels for."""

import dataclasses
from collections.abc import Sequence

from xpusetup.engine.desired import DesiredState
from xpusetup.engine.resolver import Resolver
from xpusetup.model.request import PythonLimit, RequirementLine
from xpusetup.model.text import unique
from xpusetup.model.versions import version
from xpusetup.model.wheels import fits, is_tied_to_a_release, wheel_named_by
from xpusetup.stacks.choose import Selection
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Python


def with_wheels(desired: DesiredState, resolver: Resolver) -> DesiredState:
    selection = desired.stack
    lines = [line for line in desired.requirements.others if is_tied_to_a_release(line)]
    if not isinstance(selection, Selection) or selection.target.python or not lines:
        return desired
    sources, platforms = resolver.search.sources(desired.sources), selection.best.platforms

    def lacking(lines: Sequence[RequirementLine], python: str) -> RequirementLine | None:
        """One of these lines that has no wheel for this Python."""
        files = {line: wheel_named_by(line) for line in lines}
        for line, file in files.items():
            if file and not any(fits(file, platform, python) for platform in platforms):
                return line
        from_an_index = [line for line in lines if not files[line]]
        for platform in platforms if from_an_index else ():
            target = Python(python, platform=platform if desired.pythons is None else None)
            if found := resolver.lookups.without_wheel(from_an_index, sources, target):
                return found
        return None

    while line := lacking(lines, selection.best.python):
        lines.remove(line)
        if having := tuple(each for each in _others(selection) if not lacking([line], each)):
            selection = _moved(selection, str(line), having)
    return dataclasses.replace(desired, stack=selection)


def after_a_conflict(desired: DesiredState, conflict: ConflictError) -> DesiredState | None:
    """A pin deeper down shows only when uv fails on it."""
    selection, wheels_for = desired.stack, conflict.failure.wheels_for
    if not isinstance(selection, Selection) or selection.target.python or not wheels_for:
        return None
    name, pythons = wheels_for
    having = tuple(each for each in _others(selection) if each in pythons)
    return dataclasses.replace(desired, stack=_moved(selection, name, having)) if having else None


def _moved(selection: Selection, package: str, having: tuple[str, ...]) -> Selection:
    """To one of the Pythons that this package has wheels for."""
    why = f"{package} has a wheel for it, and none for {selection.best.python}"
    return selection.within(PythonLimit(allowed=having, text=package, why=why))


def _others(selection: Selection) -> list[str]:
    offered = unique(each for choice in selection.choices() for each in choice.stack.pythons)
    others = [each for each in offered if each != selection.best.python]
    return sorted(selection.target.within_limits(others), key=version)
