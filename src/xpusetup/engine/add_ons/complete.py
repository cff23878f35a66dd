"""Complete a new environment: what its add-ons require, and what is imported and never asked for."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.faults import lacking_modules, providers_for
from xpusetup.engine.add_ons.add import resolve_add_ons
from xpusetup.engine.apply import Applied, apply
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.opening import opened
from xpusetup.engine.plan import make_plan
from xpusetup.engine.repair.retries import Retries
from xpusetup.model.catalog import finding
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.text import count, listing
from xpusetup.transaction import journal
from xpusetup.uv.failures import BuildError


class Completion:
    """One addition that fails costs none of the others."""

    def __init__(self, chooser: Chooser, doctor: Doctor) -> None:
        self.chooser, self.installer = chooser, chooser.installer
        self.doctor = dataclasses.replace(doctor, verifies=False)  # It is loaded once, at the end.

    def with_add_ons(self, created: Applied) -> Applied:
        needs = created.environment.application
        add_ons = needs.add_ons if needs else ()
        if not add_ons:
            return created
        self.doctor.reporter.progress(f"Adding the packages of {count(len(add_ons), 'add-on')}")
        retries = Retries(created.environment, self.doctor.reporter)
        once = partial(self._add, created, add_ons, retries)
        applied = retries.sparing_the_rest(once, add_ons, (BuildError,))
        return dataclasses.replace(applied, findings=[*applied.findings, *retries.left_out])

    def with_imports(self, created: Applied, load: Callable[[Environment], Environment]) -> Applied:
        """Python stops at the first module that is missing, so the next shows only afterwards."""
        tried = set[str]()
        while faults := [
            each
            for each in lacking_modules(self.doctor.diagnose(created.environment))
            if not tried.issuperset(each.packages)
        ]:
            packages = [line.name for line in providers_for(faults, self.doctor.matrix)]
            tried.update(packages)
            self.doctor.reporter.progress(f"Adding {listing(packages)}")
            retries = Retries(created.environment, self.doctor.reporter)
            retries.further += faults
            try:
                applied = self._add(created, (), retries)
            except XpusetupError as error:
                summary = f"Left out {listing(packages)}, which cannot be installed"
                evidence = error.plain_message.splitlines()
                found = finding(
                    "requirement-left-out", "warning", summary, evidence=evidence, fix=error.hint
                )
                return dataclasses.replace(created, findings=[*created.findings, found])
            if applied.environment is created.environment:
                return applied
            summary = f"Added {listing(packages)}, as it is imported and nothing asks for it"
            evidence = [f"{each.summary}: {each.evidence[0]}" for each in faults]
            found = finding("requirement-unmet", "note", summary, evidence=evidence)
            created = dataclasses.replace(
                applied, environment=load(applied.environment), findings=[*applied.findings, found]
            )
        return created

    def _add(self, created: Applied, add_ons: Sequence[AddOn], retries: Retries) -> Applied:
        environment, doctor = created.environment, self.doctor
        interpreter = environment.interpreter
        chooser = dataclasses.replace(self.chooser, interpreter=interpreter)
        with opened(interpreter, doctor.reporter, dry_run=False):
            desired = DesiredState(environment=environment, known=doctor.diagnose(environment))
            resolved = resolve_add_ons(desired, add_ons, retries, chooser)
            findings = [*created.findings, *(resolved.outcome.findings or ())]
            if plan := make_plan(resolved, doctor.matrix):
                applied = apply(plan, resolved, self.installer, doctor, command="create")
                environment, findings = applied.environment, [*findings, *applied.findings]
            # A new environment has no past to go back to.
            if backup := journal.last_done(interpreter.root):
                journal.discard(backup)
        return dataclasses.replace(created, environment=environment, findings=findings)
