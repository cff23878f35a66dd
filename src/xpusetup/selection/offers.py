"""Every stack that some GPUs can use, and where."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xpusetup.model.matrix import Gpu, Matrix, Status
from xpusetup.model.stack import Stack
from xpusetup.model.versions import System
from xpusetup.selection.stacks import all_stacks
from xpusetup.selection.support import REFUSED, stack_status, windows_minimum


@dataclass(frozen=True, kw_only=True)
class Offer:
    stack: Stack
    statuses: dict[System, list[Status]]  # Of the GPUs, on each system that it can be installed on.
    windows_driver: str | None
    unavailable: str | None  # Why it cannot be installed, on one of its systems or on all.


def offers_for(gpus: Sequence[Gpu], matrix: Matrix) -> Iterator[Offer]:
    for stack in all_stacks(matrix):
        supported = {}
        for system in stack.systems:
            statuses = {stack_status(gpu, stack, system, matrix) for gpu in gpus}
            if statuses.isdisjoint(REFUSED):
                supported[system] = sorted(statuses)
        if supported:
            yield Offer(
                stack=stack,
                statuses={
                    each: supported[each] for each in supported if not stack.unavailable(each)
                },
                windows_driver=windows_minimum(stack.core, matrix),
                unavailable=stack.unavailable(*stack.systems),
            )
