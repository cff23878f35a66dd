"""What a resolution left out, replaced or held back. Only the last takes further resolutions."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from xpusetup.engine.causes import Causes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.downgrades import Downgrade, held_back_warning, no_older
from xpusetup.engine.resolver import Resolver
from xpusetup.engine.tracing import left_as_it_is
from xpusetup.engine.trials import Trial, Trials
from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine, asked_for
from xpusetup.model.sources import ALL
from xpusetup.model.text import listing, unique
from xpusetup.requirements.triage import cuda_only_finding, left_out_note
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.installed import command_to_move
from xpusetup.stacks.neighbours import advice_notes, replaced_notes
from xpusetup.stacks.stack import Pins, Stack
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Resolution


def remarks(
    desired: DesiredState, trial: Trial, resolver: Resolver, chooser: Chooser
) -> Iterator[Finding]:
    resolutions = [result.resolution for result in trial.results.values()]
    is_new = not desired.installed.distributions
    if is_new:
        yield from held_back_warning(trial.held_back)
    yield from left_as_it_is(desired.left_alone)
    left_out = resolver.search.left_out(desired.requirements.sources)
    yield from _substitutions(resolutions, left_out, resolver.matrix)
    for result in trial.results.values():
        other_stack: Callable[[Downgrade], Sequence[str]] = cache(
            partial(_stack_that_avoids, desired, result.resolution, resolver, chooser)
        )
        causes = Causes(result, other_stack)
        yield from causes.of_sparing()
        yield from causes.of_downgrades()
        yield from () if is_new else causes.of_holding_back()
        yield from causes.of_earlier_requests()


def any_stack(desired: DesiredState, resolver: Resolver, chooser: Chooser) -> Stack:
    """The best for these requirements, whichever is installed."""
    selection = chooser.stacks(desired.requirements, chooser.target(need_gpu=False))
    while True:
        afresh = dataclasses.replace(desired, stack=selection, afresh=True, keep=None)
        trial = Trials(afresh, resolver).best()
        member = trial.unpinned_member
        if not (member and frameworks.plays(member.name, "extension")):
            assert trial.choice
            return trial.choice.stack
        selection = selection.also(member)


def with_hints(conflict: ConflictError, desired: DesiredState, matrix: Matrix) -> ConflictError:
    """Name what the user did not ask for this time, and uv's proof rests on."""
    if not desired.environment:
        return conflict
    pins = desired.stack.packages if isinstance(desired.stack, Pins) else ()
    pinned = [str(pin) for pin in pins if conflict.concerns([pin.name])]
    if pinned and frameworks.on_xpu(desired.environment.inventory):
        conflict.hint += f" The stack holds {listing(pinned)}."
    untraced = {name: why for name, why in desired.left_alone.items() if conflict.concerns([name])}
    conflict.findings += tuple(left_as_it_is(untraced))
    limits = [line for line in desired.limits(matrix) if line.name not in untraced]
    if limits := [line for line in limits if conflict.concerns([line.name])]:
        conflict.hint += (
            f" The environment keeps to {listing(map(str, limits))}. To lift that, name the package "
            "too, with the version that you want."
        )
    for index in desired.own_indexes:
        if conflict.concerns([index.package]):
            conflict.hint += (
                f" {index.package} is looked for in {index.url}, where it came from. To take "
                "another's, name that index in a requirements file, or uninstall it first."
            )
    return conflict


def _stack_that_avoids(
    desired: DesiredState,
    resolution: Resolution,
    resolver: Resolver,
    chooser: Chooser,
    downgrade: Downgrade,
) -> Sequence[str]:
    """With none of the user's packages any older for it."""
    requirements, environment = desired.requirements, desired.environment
    was_free = isinstance(desired.stack, Selection) and not desired.stack.is_decided
    if was_free or not environment:
        return ()
    floors = [*no_older(resolution.packages, asked_for(requirements.others)), downgrade.floor]
    try:
        stack = any_stack(desired.requiring(map(RequirementLine.of, floors)), resolver, chooser)
    except XpusetupError:  # None would, or there is no telling.
        return ()
    command = command_to_move(stack, environment)
    if not command:
        return ()
    then = fixes.add([downgrade.floor], environment.interpreter)
    return [f"{stack.title} would allow {downgrade.name} {downgrade.better}:", command, then]


def _substitutions(
    resolutions: Iterable[Resolution], indexes_left_out: Sequence[str], matrix: Matrix
) -> Iterator[Finding]:
    left_out = list(indexes_left_out)
    found: list[Finding] = []
    for resolution in resolutions:
        job = resolution.job
        cuda = [name for name in job.cuda_left_out if name not in job.replaced]
        left_out += resolution.left_out
        left_out += [
            f"{name}, which another package asks for: it works only with CUDA" for name in cuda
        ]
        alternatives = [
            cuda_only_finding(name, "note", matrix)
            for name in cuda
            if _is_used_directly(name, matrix)
        ]
        found += {each.fix: each for each in reversed(alternatives) if each.fix}.values()
        found += _exemptions(resolution)
        found += replaced_notes(job.replaced, matrix)
        stack = {pin.name for pin in job.pins.packages if pin.version}
        found += advice_notes(
            [each.name for each in resolution.packages if each.name not in stack], matrix
        )
    yield from left_out_note(unique(left_out))
    yield from unique(found)


def _exemptions(resolution: Resolution) -> Iterator[Finding]:
    """The user's settings that could not be applied to the stack's packages."""
    policy, routed = resolution.job.sources.policy, resolution.job.pins.routed
    from_xpu = listing(each.name for each in resolution.packages if each.name in routed)
    has_some = any(each.name in routed for each in resolution.packages)
    reasons = []
    if policy.require_hashes and (bare := [p.name for p in resolution.packages if not p.hashes]):
        reasons.append(
            f"No hash of yours covers {listing(sorted(bare))}, which come with the stack"
        )
    if has_some and "exclude-newer" in policy.options:
        reasons.append(f"`exclude-newer` does not cover {from_xpu}, as their index gives no dates")
    if has_some and ALL in policy.no_binary:
        reasons.append(
            "`--no-binary :all:` does not cover the stack, which has only wheels, or pip"
        )
    if reasons:
        summary = "Some of your settings cannot hold for the stack"
        fix = f"{CATALOG['setting-not-applied'].remedy}."
        yield finding("setting-not-applied", "warning", summary, evidence=reasons, fix=fix)


def _is_used_directly(name: str, matrix: Matrix) -> bool:
    """CUDA's own libraries only serve other packages, and need no alternative."""
    row = matrix.packages.row(name)
    return bool(row and row.libraries != ())
