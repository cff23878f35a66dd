"""Where the Python is still open, prefer one that the user's pinned packages have wheels for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xpusetup.commands.context import Context
from xpusetup.commands.steps.settling import Settled
from xpusetup.installer.failures import ConflictError
from xpusetup.installer.jobs import Python
from xpusetup.model.request import Line, PythonLimit
from xpusetup.model.sources import Sources
from xpusetup.model.text import unique
from xpusetup.model.versions import Platform, version
from xpusetup.planning.wheels import fits, is_tied_to_a_release, wheel_named_by
from xpusetup.selection.choose import Selection


def with_wheels(context: Context, selection: Selection, *, for_a_lock: bool = False) -> Selection:
    lines = [line for line in selection.wishes.others if is_tied_to_a_release(line)]
    if selection.target.python or not lines:
        return selection
    wheels = _Wheels(context, selection.wishes.sources, selection.best.platforms, for_a_lock)
    while line := wheels.lacking(lines, selection.best.python):
        lines.remove(line)
        others = _other_pythons(selection)
        if having := tuple(each for each in others if not wheels.lacking([line], each)):
            selection = _moved(selection, str(line), having)
    return selection


def on_a_python_that_resolves(
    selection: Selection, settle: Callable[[Selection], Settled]
) -> tuple[Selection, Settled]:
    """A pin deeper down shows only when uv fails on it."""
    try:
        return selection, settle(selection)
    except ConflictError as conflict:
        if selection.target.python or not conflict.failure.wheels_for:
            raise
        name, pythons = conflict.failure.wheels_for
        having = tuple(each for each in _other_pythons(selection) if each in pythons)
        if not having:
            raise
    return on_a_python_that_resolves(_moved(selection, name, having), settle)


def _moved(selection: Selection, package: str, having: tuple[str, ...]) -> Selection:
    """To one of the Pythons that this package has wheels for."""
    why = f"{package} has a wheel for it, and none for {selection.best.python}"
    return selection.within(PythonLimit(allowed=having, text=package, why=why))


def _other_pythons(selection: Selection) -> list[str]:
    offered = unique(each for choice in selection.choices() for each in choice.stack.pythons)
    others = [each for each in offered if each != selection.best.python]
    return sorted(selection.target.within_limits(others), key=version)


@dataclass(frozen=True)
class _Wheels:
    context: Context
    sources: Sources
    platforms: Sequence[Platform]
    for_a_lock: bool

    def lacking(self, lines: Sequence[Line], python: str) -> Line | None:
        """One of these lines that has no wheel for this Python."""
        files = {line: wheel_named_by(line) for line in lines}
        for line, file in files.items():
            if file and not any(fits(file, platform, python) for platform in self.platforms):
                return line
        from_an_index = [line for line in lines if not files[line]]
        for platform in self.platforms if from_an_index else ():
            target = Python(python, platform=platform if self.for_a_lock else None)
            if found := self.context.installer.without_wheel(from_an_index, self.sources, target):
                return found
        return None
