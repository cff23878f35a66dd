"""Each thing that a stack has to satisfy, in one form."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from packaging.utils import canonicalize_name

from xpusetup.model import names
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.request import Line, Request, Target
from xpusetup.model.stack import Pin, Stack
from xpusetup.model.versions import (
    SYSTEM_NAMES,
    Platform,
    System,
    allows,
    markers,
    minor,
    platform_of,
)
from xpusetup.selection.gpus import REFUSED, stack_status
from xpusetup.selection.stacks import versions_of
from xpusetup.selection.triage import name_of

Kind = Literal["package", "python", "system", "gpu", "glibc", "availability"]


@dataclass(frozen=True, eq=False)
class Demand:
    kind: Kind
    subject: str  # Demands on one subject have to agree on its value.
    offer: Callable[[Stack], tuple[Hashable, ...]]
    allows: Callable[[Any], bool]
    text: str  # What was asked, or for a yes-or-no demand what is wrong.
    option: str = ""
    line: Line | None = None

    def met_by(self, stack: Stack) -> bool:
        return any(map(self.allows, self.offer(stack)))

    @property
    def package(self) -> str:
        return name_of(self.line) if self.line else ""


def package_demands(
    lines: tuple[Line, ...], target: Target, python: str, matrix: Matrix
) -> Iterator[Demand]:
    for line in lines:
        for platform in dict.fromkeys(map(platform_of, target.systems)):
            if line.applies(markers(platform, python)):
                yield _package(line, platform, matrix)


def machine_demands(request: Request, target: Target, matrix: Matrix) -> Iterator[Demand]:
    if target.python:
        yield _python(target.python, request)
    for system in target.systems:
        yield from _system(system, bool(request.platforms))
        if not request.allow_unsupported_gpu:
            yield from (_gpu(gpu, system, matrix) for gpu in target.gpus)
    if glibc := target.glibc:
        problem = f"work with this system's glibc {glibc}"
        yield _fact(
            "glibc", problem, lambda s: all(allows(r.glibc or "", glibc) for r in s.releases)
        )


def any_version(demand: Demand) -> Demand:
    """The same package, in whichever version."""
    return dataclasses.replace(demand, allows=lambda pin: pin is not None)


def _package(line: Line, platform: Platform, matrix: Matrix) -> Demand:
    assert line.requirement
    name, specifier = name_of(line), line.requirement.specifier
    extras = set(map(canonicalize_name, line.requirement.extras)) if name == names.IPEX_LLM else ()

    def accepts(pin: Pin | None) -> bool:
        if pin is None:  # A stack with no opinion on a runtime package leaves it to uv.
            return line.constraint or name in matrix.runtime_names
        return allows(specifier, pin.version or "") and (not extras or pin.extras[0] in extras)

    def offer(stack: Stack) -> tuple[Pin | None, ...]:
        return versions_of(name, stack, platform, matrix) or (None,)

    return Demand("package", f"{name} on {platform}", offer, accepts, str(line), line.option, line)


def _python(python: str, request: Request) -> Demand:
    def offer(stack: Stack) -> tuple[str, ...]:
        excluded = any(python in release.python_excluded for release in stack.releases)
        return tuple(each for each in stack.pythons if not (excluded and each == minor(python)))

    option = f"--python {python}" if request.python else ""
    text = f"`{option}`" if option else f"Python {python}"
    return Demand("python", "Python", offer, lambda each: each == minor(python), text, option)


def _fact(kind: Kind, problem: str, holds: Callable[[Stack], bool], option: str = "") -> Demand:
    return Demand(kind, problem, lambda stack: (holds(stack),), bool, problem, option)


def _system(system: System, explicit: bool) -> Iterator[Demand]:
    name = SYSTEM_NAMES[system]
    option = f"--platform {system}" if explicit else ""
    native = "native " if system == "windows" else ""
    yield _fact("system", f"run on {native}{name}", lambda stack: system in stack.systems, option)
    yield _fact("availability", system, lambda stack: not stack.unavailable(system))


def _gpu(gpu: Gpu, system: System, matrix: Matrix) -> Demand:
    problem = f"support the {gpu.names[0]} on {SYSTEM_NAMES[system]}"
    return _fact("gpu", problem, lambda s: stack_status(gpu, s, system, matrix) not in REFUSED)
