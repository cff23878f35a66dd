"""What `repair` wants: the manifest as it is, with what is damaged to be installed again."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from xpusetup.apps.needs import previewed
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
from xpusetup.engine.repair.remaining import nothing_to_do, without_a_circle
from xpusetup.engine.repair.retries import SPOILERS, Retries
from xpusetup.engine.repair.stack import new_stack
from xpusetup.engine.resolver import Resolved, unresolved
from xpusetup.engine.scripts import Scripts
from xpusetup.engine.stranded import has_lost_its_stack, left_behind, settings_update
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding, ids_of, with_id, without_fixes
from xpusetup.model.moves import Move
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.frameworks.interface import Extension
from xpusetup.stacks.installed import installed_pins
from xpusetup.stacks.stack import Pins
from xpusetup.transaction.managed.hook import hook_for, with_user_site_last


@dataclass(frozen=True, kw_only=True)
class _Look:
    environment: Environment
    findings: list[Finding]
    faults: list[Finding]


@dataclass(frozen=True, kw_only=True)
class Repair:
    chooser: Chooser
    doctor: Doctor
    dry_run: bool
    guard: bool | None
    drop_extension: bool = False
    deep: bool = False
    # An update is a repair that also moves and upgrades.
    command: str = "repair"
    moves: Sequence[Move] = ()
    upgrade: Collection[str] = ()
    scripts: Scripts = dataclasses.field(default_factory=partial(Scripts, of_failing=True))

    def of(self, environment: Environment) -> Outcome:
        doctor, now = self.doctor, environment
        outcome, remarks = self.carry_out(now, Retries(now, doctor.reporter), SPOILERS)
        if not outcome and doctor.verifies and not self.dry_run:  # The files show nothing to mend.
            now = load_all(now, doctor)
            known = self._look_at(environment).faults
            if any(fault not in known for fault in self._look_at(now).faults):
                outcome, remarks = self.carry_out(now, Retries(now, doctor.reporter), SPOILERS)
            if not outcome:
                now, found = self.scripts.run(now, self.chooser.installer, doctor)
                remarks = [*remarks, *found]
                remember_loads(now)
        if outcome:
            return outcome if self.dry_run else with_what_is_missing(without_a_circle(outcome, now))
        examined = without_a_circle(doctor.examine(now).also_finding(remarks), now)
        return nothing_to_do(examined, is_loaded=not now.loads_are_remembered)

    def carry_out(
        self, environment: Environment, retries: Retries, spoilers: tuple[type[XpusetupError], ...]
    ) -> tuple[Outcome | None, Sequence[Finding]]:
        """With no outcome if there is nothing to change, and then with what the resolution remarked."""
        needs = previewed(environment, self.moves, self.doctor.matrix).application
        unmet = [each for each in (needs.add_ons if needs else ()) if each.unmet]
        once = partial(self._once, environment, retries)
        outcome, remarks = retries.sparing_the_rest(once, unmet, spoilers)
        return outcome and outcome.also_finding(retries.left_out), [*remarks, *retries.left_out]

    def resolve(self, environment: Environment, retries: Retries) -> tuple[Resolved, list[Finding]]:
        """With the faults that it is for."""
        chooser, doctor, guard = self.chooser, self.doctor, self.guard
        now = later = self._look_at(environment)
        interpreter, inventory, known = environment.interpreter, environment.inventory, now.findings
        dropped = self._dropped(environment)
        if dropped:
            require_droppable(dropped, environment)
        moving = bool(dropped or frameworks.option_lines(chooser.request))
        if now.faults or moving or (environment.guard and guard is False):
            require_changeable(environment, doctor.computer)
        if not inventory.core:
            require_a_suitable_python(now.findings)
        # Plan for the environment as it will be once the per-user packages are out of the way.
        if user_site_in_the_way(now.faults, inventory, moving=moving):
            environment = doctor.observe(
                with_user_site_last(interpreter), environment.checkout, deep=self.deep
            )
            later = self._look_at(environment)
            known = now.findings + later.findings
        if self.moves:  # And as the application and its add-ons will be.
            later = self._look_at(previewed(environment, self.moves, doctor.matrix))
        planned = dataclasses.replace(now.environment, application=later.environment.application)

        desired = DesiredState(
            environment=later.environment,
            manifest=read_manifest(planned, doctor.matrix),
            known=known,
            faults=[*later.faults, *retries.further],
            files=leftovers_removal(planned) | settings_update(planned),
            guard=guard,
            is_a_repair=True,
            completes=True,
            moves=self.moves,
        )
        stack = _stack(desired, now, chooser, moving=moving, drop_extension=bool(dropped))
        if not stack and (self.moves or self.upgrade):
            stack = installed_pins(inventory, doctor.matrix)
        resolved = unresolved(desired)
        if stack:
            desired = dataclasses.replace(desired, stack=stack)
            resolved = resolve_repair(
                desired, chooser, without=retries.without, upgrade=self.upgrade
            )
        causes = [
            *root_causes(
                without_fixes(unique([*faults_among(known), *now.faults, *retries.further]))
            ),
            *with_id(now.findings, "application-python"),
        ]
        return _completed(resolved, planned, doctor), causes

    def _once(
        self, environment: Environment, retries: Retries
    ) -> tuple[Outcome | None, Sequence[Finding]]:
        resolved, causes = self.resolve(environment, retries)
        outcome = carry_out(
            resolved,
            self.chooser.installer,
            self.doctor,
            command=self.command,
            dry_run=self.dry_run,
            confirm=causes,
            scripts=self.scripts,
        )
        if outcome and (dropped := self._dropped(environment)) and not self.dry_run:
            outcome = outcome.closing_with(*dropped.after_drop, *outcome.closing)
        return outcome, resolved.outcome.findings or ()

    def _look_at(self, environment: Environment) -> _Look:
        doctor = self.doctor
        findings = as_meant(
            doctor.diagnose(environment, doctor.computer.machine), self.chooser.request
        )
        faults = faults_among(findings)
        if not faults:  # Where the files show a cause, that comes first.
            faults += moved_by_other_means(environment, read_manifest(environment, doctor.matrix))
        return _Look(environment=environment, findings=findings, faults=faults)

    def _dropped(self, environment: Environment) -> Extension | None:
        installed = (
            environment.stranded.inventory if environment.stranded else environment.inventory
        )
        return frameworks.extension_to_drop(installed) if self.drop_extension else None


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
    protect = bool(plan or desired.moves or is_at_fault or desired.guard is not None)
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
