"""From a desired state to the packages that meet it."""

import dataclasses

from xpusetup.engine import origins, pythons
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.remarks import remarks, with_hints
from xpusetup.engine.resolver import Resolved, Resolver
from xpusetup.engine.summary import describe, for_application
from xpusetup.engine.trials import Trial, Trials
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import RequirementLine, asked_for
from xpusetup.model.text import unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.jobs import Job, Python


def resolve(
    desired: DesiredState, resolver: Resolver, chooser: Chooser, *, explains: bool = True
) -> Resolved:
    """Without `explains` it only shows whether that can be had, which takes fewer resolutions."""
    desired, trial = best_trial(desired, resolver, chooser, explains=explains)
    resolutions = {platform: each.resolution for platform, each in trial.results.items()}
    outcome = Outcome(findings=desired.requirements.findings)
    if not explains:
        return Resolved(desired=desired, resolutions=resolutions, outcome=outcome)
    if trial.choice and isinstance(desired.stack, Selection):
        selection = dataclasses.replace(desired.stack, requirements=desired.requirements)
        outcome = describe(selection, trial.choice, chooser.indexes)
    needed = desired.environment.needed if desired.environment else desired.needed
    outcome = for_application(outcome, needed)
    outcome = outcome.also_finding(unique(remarks(desired, trial, resolver, chooser)))
    resolved = Resolved(
        desired=desired,
        resolutions=resolutions,
        outcome=outcome,
        choice=trial.choice,
    )
    return origins.with_metadata_restored(resolved, resolver)


def best_trial(
    desired: DesiredState, resolver: Resolver, chooser: Chooser, *, explains: bool = True
) -> tuple[DesiredState, Trial]:
    """Some needs show only in uv's answer. Each is added to the desired state, and uv asked again."""
    desired = origins.for_upgrades(pythons.with_wheels(desired, resolver), resolver)
    while True:
        try:
            trial = Trials(desired, resolver, explains=explains).best()
        except ConflictError as conflict:
            amended = (
                pythons.after_a_conflict(desired, conflict)
                or _with_sources_named(desired, conflict, resolver)
                or origins.after_a_conflict(desired, conflict, resolver)
            )
            if not amended:
                raise with_hints(conflict, desired, resolver.matrix) from None
        else:
            member = trial.unpinned_member
            amended = _with_member(desired, member, chooser) if member else None
            amended = amended or origins.after_resolving(desired, trial, resolver)
            if not amended:
                return desired, trial
        desired = amended


def _with_member(
    desired: DesiredState, member: RequirementLine, chooser: Chooser
) -> DesiredState | None:
    """uv would take it from the default index, which has other builds."""
    if member.name in asked_for(desired.requirements.stack):
        return None  # Its marker keeps it out of the stack.
    requirements = desired.requirements.also(member)
    if not isinstance(desired.stack, Selection):
        stack = chooser.beside(requirements, desired.existing)
    elif desired.environment or frameworks.plays(member.name, "extension"):
        stack = desired.stack.also(member)
    else:
        return None
    return dataclasses.replace(desired, stack=stack, requirements=requirements)


def _with_sources_named(
    desired: DesiredState, conflict: ConflictError, resolver: Resolver
) -> DesiredState | None:
    """A path or a URL replaces what was asked of its package too, and only uv can tell which that is."""
    unnamed = tuple(line.text for line in desired.asked if not line.name)
    limited = {line.name for line in desired.limits(resolver.matrix)} & conflict.failure.mentioned
    if not (desired.environment and unnamed and limited):
        return None
    job = Job(lines=unnamed, sources=resolver.search.sources(desired.sources))
    python = Python.of(desired.environment.interpreter)
    replaced = limited.intersection(resolver.lookups.names(job, python))
    return dataclasses.replace(desired, lifted=(*desired.lifted, *replaced)) if replaced else None
