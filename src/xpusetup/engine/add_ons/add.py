"""What `add --node` wants: the add-on's folder, and all that its files require."""

import dataclasses
from collections.abc import Sequence

from xpusetup.apps.needs import previewed
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.add import require_a_clear_stack
from xpusetup.engine.change import as_it_stands, carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.repair.goals import add_on_goals, import_goals, left_out_of
from xpusetup.engine.repair.meeting import meet
from xpusetup.engine.repair.remaining import without_a_circle
from xpusetup.engine.repair.retries import Retries
from xpusetup.engine.resolver import Resolved, unresolved
from xpusetup.engine.scripts import Scripts
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.findings import Finding
from xpusetup.model.moves import Move
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import listing
from xpusetup.stacks.installed import installed_pins, without_ordinary
from xpusetup.uv.failures import BuildError


def resolve_add_ons(
    desired: DesiredState, add_ons: Sequence[AddOn], retries: Retries, chooser: Chooser
) -> Resolved:
    """All their lines, and what loading has shown to be imported. The stack stays as it is."""
    environment, matrix = desired.existing, chooser.matrix
    pins = without_ordinary(installed_pins(environment.inventory, matrix))
    desired = dataclasses.replace(
        desired,
        stack=pins,
        manifest=read_manifest(environment, matrix),
        faults=list(retries.further),
    )
    wanted = [each for each in add_ons if each not in retries.without]
    goals = [*import_goals(desired, matrix), *add_on_goals(wanted)]
    resolved = meet(desired, goals, pins, chooser) if goals else unresolved(desired)
    remarks = left_out_of(wanted, chooser.installer)
    return dataclasses.replace(resolved, outcome=resolved.outcome.also_finding(remarks))


def add_add_ons(
    environment: Environment,
    moves: Sequence[Move],
    scripts: Scripts,
    chooser: Chooser,
    doctor: Doctor,
    *,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    """`scripts.new` are their folders."""
    known = doctor.diagnose(environment)
    require_a_clear_stack(known, environment.interpreter)
    after = previewed(environment, moves, doctor.matrix)
    assert after.application
    add_ons = [each for each in after.application.add_ons if each.folder in scripts.new]
    retries = Retries(after, doctor.reporter)
    desired = DesiredState(environment=after, known=known, moves=moves, guard=guard, completes=True)
    remarks: list[Finding] = []

    def once() -> Outcome | None:
        resolved = resolve_add_ons(desired, add_ons, retries, chooser)
        remarks[:] = resolved.outcome.findings or ()
        return carry_out(
            resolved, chooser.installer, doctor, command="add", dry_run=dry_run, scripts=scripts
        )

    outcome = retries.sparing_the_rest(once, add_ons, (BuildError,))
    if not outcome:
        outcome = as_it_stands(
            environment, remarks, scripts, chooser.installer, doctor, dry_run=dry_run
        )
    outcome = outcome.also_finding(retries.left_out)
    if dry_run:
        return outcome
    outcome = without_a_circle(outcome, after)
    failing = [
        each.name for each in scripts.new if not (outcome.add_ons or {}).get(each.name, True)
    ]
    if not failing:
        return outcome
    said = f"{listing(failing)} is there, but does not load: see the warning above."
    return dataclasses.replace(outcome, status=1).closing_with(said, *outcome.closing[1:])
