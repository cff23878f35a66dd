"""What `repair` wants: the manifest as it is, with what is damaged to be installed again."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.faults import (
    faults_among,
    leftovers_removal,
    misfits,
    needs_managed_files,
    needs_new_stack,
    package_faults,
    user_site_in_the_way,
)
from xpusetup.doctor.verdict import root_causes, with_what_is_missing
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.plan import make_plan
from xpusetup.engine.repair.evidence import as_meant, has_own_core
from xpusetup.engine.repair.packages import resolve_repair
from xpusetup.engine.repair.stack import new_stack
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.stranded import has_lost_its_stack, left_behind, settings_update
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, ids_of, serious, with_id, without_fixes
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Checkout
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.frameworks.interface import Extension
from xpusetup.stacks.installed import installed_pins
from xpusetup.stacks.stack import Pins
from xpusetup.transaction.managed.hook import hook_for, with_user_site_last
from xpusetup.uv.jobs import Job, Resolution


@dataclass(frozen=True, kw_only=True)
class _Look:
    environment: Environment
    findings: list[Finding]
    faults: list[Finding]


def repair_environment(
    interpreter: Interpreter,
    checkout: Checkout | None,
    chooser: Chooser,
    doctor: Doctor,
    *,
    drop_extension: bool,
    deep: bool,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    def look_at(interpreter: Interpreter) -> _Look:
        environment = doctor.observe(interpreter, checkout, deep=deep)
        findings = as_meant(doctor.diagnose(environment, doctor.computer.machine), chooser.request)
        return _Look(environment=environment, findings=findings, faults=faults_among(findings))

    now = later = look_at(interpreter)
    environment, inventory, known = now.environment, now.environment.inventory, now.findings
    installed = environment.stranded.inventory if environment.stranded else inventory
    dropped = frameworks.extension_to_drop(installed) if drop_extension else None
    if dropped:
        require_droppable(dropped, environment)
    moving = bool(dropped or frameworks.option_lines(chooser.request))
    if now.faults or moving or (environment.guard and guard is False):
        require_changeable(environment, doctor.computer)
    if not inventory.core:
        require_a_suitable_python(now.findings)
    # Plan for the environment as it will be once the per-user packages are out of the way.
    if user_site_in_the_way(now.faults, inventory, moving=moving):
        later = look_at(with_user_site_last(interpreter))
        known = now.findings + later.findings

    desired = DesiredState(
        environment=later.environment,
        manifest=read_manifest(environment, doctor.matrix),
        known=known,
        faults=later.faults,
        files=leftovers_removal(environment) | settings_update(environment),
        guard=guard,
        is_a_repair=True,
    )
    stack = _stack(desired, now, chooser, moving=moving, drop_extension=bool(dropped))
    if stack:
        resolved = resolve_repair(dataclasses.replace(desired, stack=stack), chooser)
    else:
        nothing = {interpreter.platform: Resolution(job=Job(), packages=())}
        resolved = Resolved(desired=desired, resolutions=nothing, outcome=Outcome())
    resolved = _completed(resolved, environment, doctor)

    causes = [
        *root_causes(without_fixes(faults_among(known))),
        *with_id(now.findings, "application-python"),
    ]
    outcome = carry_out(
        resolved, chooser.installer, doctor, command="repair", dry_run=dry_run, confirm=causes
    )
    if not outcome:
        return _nothing_to_do(doctor.examine(environment), resolved.outcome.findings or ())
    after_drop = dropped.after_drop if dropped else ()
    return (
        outcome
        if dry_run
        else with_what_is_missing(outcome.closing_with(*after_drop, *outcome.closing))
    )


def _stack(
    desired: DesiredState, now: _Look, chooser: Chooser, *, moving: bool, drop_extension: bool
) -> Selection | Pins | None:
    """A new stack, the installed one, or none if no package has to change."""
    environment, faults = desired.existing, desired.faults
    inventory, stranded = environment.inventory, environment.stranded
    if stranded and has_lost_its_stack(stranded):
        evidence = dataclasses.replace(environment, inventory=stranded.inventory)
    elif moving or needs_new_stack(faults, inventory):
        # With no core of its own, the per-user one shows which stack the environment had.
        evidence = environment if has_own_core(inventory) else now.environment
    elif stranded or package_faults(faults) or "metadata-damaged" in ids_of(faults):
        return installed_pins(inventory, chooser.matrix, misfits=misfits(faults))
    else:
        return None
    return new_stack(evidence, desired, chooser, drop_extension=drop_extension)


def _completed(resolved: Resolved, now: Environment, doctor: Doctor) -> Resolved:
    """With the hook, and for the environment as it is now. One that needs no repair gets no guard unasked."""
    desired, outcome, plan = resolved.desired, resolved.outcome, make_plan(resolved, doctor.matrix)
    if now.stranded:
        outcome = outcome.also_finding(left_behind(now.stranded, plan, doctor.matrix))
    hook = hook_for(desired.existing, desired.faults, new_stack=bool(resolved.choice))
    is_at_fault = hook != now.interpreter.hook or needs_managed_files(desired.faults)
    protect = bool(plan or is_at_fault or desired.guard is not None)
    desired = dataclasses.replace(desired, environment=now, hook=hook, protect=protect)
    return dataclasses.replace(resolved, desired=desired, outcome=outcome)


def _nothing_to_do(examined: Outcome, remarks: Sequence[Finding]) -> Outcome:
    outcome = dataclasses.replace(examined, changes=()).also_finding(remarks)
    findings = outcome.findings or ()
    if any(each.scope == "environment" for each in serious(findings)):
        return outcome.closing_with("`repair` has no remedy for this. The fix is given above.")
    if serious(findings):
        lies = (
            "The environment is whole. What is wrong lies outside it, and the fix is given above."
        )
        return with_what_is_missing(outcome.closing_with(lies))
    if any(each.fix for each in findings):
        return outcome.closing_with("Nothing was changed. What you could still do is given above.")
    return outcome.closing_with("Nothing to repair.")


def require_a_suitable_python(findings: Iterable[Finding]) -> None:
    for found in with_id(findings, "application-python"):
        raise RequestError(found.summary, " ".join(found.fix))


def require_droppable(extension: Extension, environment: Environment) -> None:
    if environment.application and extension.name in environment.needed:
        title = environment.application.checkout.title
        message = f"{title} imports {extension.title}, and would use the CPU without it"
        raise RequestError(message, "To remove it all the same, add `--app none`.")
