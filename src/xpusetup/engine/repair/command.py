"""What `repair` wants: the manifest as it is, with what is damaged to be installed again."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterable, Sequence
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
from xpusetup.doctor.remembered import remember_loads
from xpusetup.doctor.verdict import root_causes, with_what_is_missing
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.loading import load_all
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.plan import make_plan
from xpusetup.engine.repair.evidence import as_meant, has_own_core, moved_by_other_means
from xpusetup.engine.repair.packages import resolve_repair
from xpusetup.engine.repair.remaining import add_ons_left_out, nothing_to_do, without_a_circle
from xpusetup.engine.repair.stack import new_stack
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.stranded import has_lost_its_stack, left_behind, settings_update
from xpusetup.engine.verify import IncompleteRepairError, NoLongerLoadsError
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding, ids_of, with_id, without_fixes
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Checkout
from xpusetup.model.text import listing, unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.frameworks.interface import Extension
from xpusetup.stacks.installed import installed_pins
from xpusetup.stacks.stack import Pins
from xpusetup.transaction.managed.hook import hook_for, with_user_site_last
from xpusetup.uv.failures import BuildError
from xpusetup.uv.jobs import Job, Resolution

_SPOILERS = (NoLongerLoadsError, BuildError)
_MOST_TRIED_ALONE = 3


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
    repair = _Repair(chooser, doctor, checkout, drop_extension, deep, dry_run, guard)
    now = repair.look_at(doctor.observe(interpreter, checkout, deep=deep))
    outcome, remarks = repair.carry_out(now)
    if not outcome and doctor.verifies and not dry_run:  # The files show nothing that it can mend.
        known, now = now.faults, repair.look_at(load_all(now.environment, doctor))
        remember_loads(now.environment)
        if any(fault not in known for fault in now.faults):
            outcome, remarks = repair.carry_out(now)
    if outcome:
        return (
            outcome if dry_run else with_what_is_missing(without_a_circle(outcome, now.environment))
        )
    examined = without_a_circle(
        doctor.examine(now.environment).also_finding(remarks), now.environment
    )
    return nothing_to_do(examined, is_loaded=not now.environment.loads_are_remembered)


@dataclass(frozen=True)
class _Repair:
    chooser: Chooser
    doctor: Doctor
    checkout: Checkout | None
    drop_extension: bool
    deep: bool
    dry_run: bool
    guard: bool | None

    def look_at(self, environment: Environment) -> _Look:
        doctor = self.doctor
        findings = as_meant(
            doctor.diagnose(environment, doctor.computer.machine), self.chooser.request
        )
        faults = faults_among(findings)
        if not faults:  # Where the files show a cause, that comes first.
            faults += moved_by_other_means(environment, read_manifest(environment, doctor.matrix))
        return _Look(environment=environment, findings=findings, faults=faults)

    def carry_out(self, now: _Look) -> tuple[Outcome | None, Sequence[Finding]]:
        """With no outcome if there is nothing to change, and then with what the resolution remarked."""
        needs, further = now.environment.application, list[Finding]()
        unmet = [each for each in (needs.add_ons if needs else ()) if each.unmet]
        try:
            return self._completely(now, further, without=())
        except _SPOILERS as error:
            first = error
        # An add-on's package may not build, or may break another. That must not cost the rest.
        for without in _likely_spoilers(unmet, first):
            names = listing(each.title for each in without)
            self.doctor.reporter.progress(f"Trying again without what {names} would need")
            with contextlib.suppress(*_SPOILERS):
                outcome, remarks = self._completely(now, further, without=without)
                left_out = add_ons_left_out(without, first, now.environment)
                return outcome and outcome.also_finding([left_out]), [*remarks, left_out]
        raise first

    def _completely(
        self, now: _Look, further: list[Finding], *, without: Collection[AddOn]
    ) -> tuple[Outcome | None, Sequence[Finding]]:
        """`further` grows by the faults that show only when a repair's result is loaded."""
        while True:
            try:
                return self._once(now, further, without=without)
            except IncompleteRepairError as error:
                self.doctor.reporter.progress("Loading the result showed that more is needed")
                further += error.findings

    def _once(
        self, now: _Look, further: Sequence[Finding], *, without: Collection[AddOn]
    ) -> tuple[Outcome | None, Sequence[Finding]]:
        chooser, doctor, guard = self.chooser, self.doctor, self.guard
        interpreter, later = now.environment.interpreter, now
        environment, inventory, known = now.environment, now.environment.inventory, now.findings
        installed = environment.stranded.inventory if environment.stranded else inventory
        dropped = frameworks.extension_to_drop(installed) if self.drop_extension else None
        if dropped:
            require_droppable(dropped, environment)
        moving = bool(dropped or frameworks.option_lines(chooser.request))
        if now.faults or moving or (environment.guard and guard is False):
            require_changeable(environment, doctor.computer)
        if not inventory.core:
            require_a_suitable_python(now.findings)
        # Plan for the environment as it will be once the per-user packages are out of the way.
        if user_site_in_the_way(now.faults, inventory, moving=moving):
            later = self.look_at(
                doctor.observe(with_user_site_last(interpreter), self.checkout, deep=self.deep)
            )
            known = now.findings + later.findings

        desired = DesiredState(
            environment=later.environment,
            manifest=read_manifest(environment, doctor.matrix),
            known=known,
            faults=[*later.faults, *further],
            files=leftovers_removal(environment) | settings_update(environment),
            guard=guard,
            is_a_repair=True,
        )
        stack = _stack(desired, now, chooser, moving=moving, drop_extension=bool(dropped))
        if stack:
            resolved = resolve_repair(
                dataclasses.replace(desired, stack=stack), chooser, without=without
            )
        else:
            nothing = {interpreter.platform: Resolution(job=Job(), packages=())}
            resolved = Resolved(desired=desired, resolutions=nothing, outcome=Outcome())
        resolved = _completed(resolved, environment, doctor)

        causes = [
            *root_causes(without_fixes(unique([*faults_among(known), *now.faults, *further]))),
            *with_id(now.findings, "application-python"),
        ]
        outcome = carry_out(
            resolved,
            chooser.installer,
            doctor,
            command="repair",
            dry_run=self.dry_run,
            confirm=causes,
        )
        if outcome and dropped and not self.dry_run:
            outcome = outcome.closing_with(*dropped.after_drop, *outcome.closing)
        return outcome, resolved.outcome.findings or ()


def _likely_spoilers(add_ons: Sequence[AddOn], error: XpusetupError) -> list[Sequence[AddOn]]:
    """A few of them alone, first those that name what failed to build, and then all."""
    named = error.mentioned if isinstance(error, BuildError) else frozenset()
    ordered = sorted(add_ons, key=lambda each: named.isdisjoint(line.name for line in each.unmet))
    alone: list[Sequence[AddOn]] = [[each] for each in ordered[:_MOST_TRIED_ALONE]]
    return [*alone, add_ons] if len(add_ons) > 1 else alone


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


def require_a_suitable_python(findings: Iterable[Finding]) -> None:
    for found in with_id(findings, "application-python"):
        raise RequestError(found.summary, " ".join(found.fix))


def require_droppable(extension: Extension, environment: Environment) -> None:
    if environment.application and extension.name in environment.needed:
        title = environment.application.checkout.title
        message = f"{title} imports {extension.title}, and would use the CPU without it"
        raise RequestError(message, "To remove it all the same, add `--app none`.")
