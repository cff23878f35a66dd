"""One resolution of a repair, in which an earlier request or a package that cannot be had gives way."""

import dataclasses
from collections.abc import Collection

from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.repair.evidence import objection
from xpusetup.engine.resolve import resolve
from xpusetup.engine.resolver import Resolved
from xpusetup.model.text import listing
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import ConflictError


def resolve_giving_way(
    desired: DesiredState,
    pins: Pins,
    chooser: Chooser,
    *,
    may_overrule: bool,
    explains: bool = True,
) -> Resolved:
    """`may_overrule` lets an earlier request give way, as `add` cannot lift it beside a broken stack."""
    environment = desired.existing
    installer = chooser.installer
    matrix = chooser.matrix
    while True:
        try:
            return resolve(desired, installer, chooser, explains=explains)
        except ConflictError as conflict:
            mentioned = conflict.failure.mentioned
            limited = mentioned.intersection(line.name for line in desired.limits(matrix))
            stuck = {
                name
                for name in mentioned.intersection(desired.reinstall)
                if not matrix.in_stack(name)
            }
            pinned = {
                line.name
                for line in desired.requirements.others
                if line.name in stuck and line.is_pinned
            }
            if limited and may_overrule:
                desired = desired.overruling(limited, matrix)
            elif environment.stranded and pinned:  # They never did agree.
                desired = _unpinned(desired, pinned)
            elif stuck and not limited:  # The check afterwards reports these.
                installer.reporter.progress(
                    f"No release of {listing(sorted(stuck))} fits here: left as it is"
                )
                desired = not_reinstalling(desired, stuck)
            else:
                is_about_the_core = conflict.concerns(frameworks.NAMES)
                refusal = objection(pins, environment, matrix) if is_about_the_core else None
                raise refusal or conflict from None


def _unpinned(desired: DesiredState, packages: Collection[str]) -> DesiredState:
    lines = [
        each.in_any_version() if each.name in packages else each
        for each in desired.requirements.others
    ]
    return dataclasses.replace(
        desired, requirements=dataclasses.replace(desired.requirements, others=tuple(lines))
    )


def not_reinstalling(desired: DesiredState, packages: Collection[str]) -> DesiredState:
    lines = tuple(line for line in desired.requirements.others if line.name not in packages)
    return dataclasses.replace(
        desired,
        requirements=dataclasses.replace(desired.requirements, others=lines),
        reinstall={name: why for name, why in desired.reinstall.items() if name not in packages},
        own_indexes=[each for each in desired.own_indexes if each.package not in packages],
        leave=[
            *desired.leave,
            *(each.package for each in desired.own_indexes if each.package in packages),
        ],
    )
