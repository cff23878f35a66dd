"""Complete a new environment: what its add-ons require, and what is imported and never asked for.

One addition that fails costs none of the others.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from xpusetup.apps.needs import add_on_files, in_another_version, missing, read_add_on
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.faults import lacking_modules, providers_for
from xpusetup.engine.add import adding, resolve_beside_the_stack
from xpusetup.engine.apply import Applied, apply
from xpusetup.engine.change import described
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import opened
from xpusetup.engine.plan import make_plan
from xpusetup.engine.request import asking_for, read_requirements
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.plan import Change
from xpusetup.model.request import Request, RequirementLine
from xpusetup.model.text import listing
from xpusetup.model.versions import version
from xpusetup.requirements.files import Gathered
from xpusetup.requirements.triage import not_taken_note
from xpusetup.stacks import frameworks
from xpusetup.transaction import journal
from xpusetup.uv.installer import Installer

# Of an addition's findings, those that are not about the choice of the stack.
_OF_THE_MOMENT = (
    *("requirement-left-out", "cuda-only-package", "package-replaced", "package-advice"),
    *("package-downgraded", "package-held-back"),
)


class AddOns:
    """Those of a new environment's application, in the order of their names."""

    def __init__(self, request: Request, installer: Installer, doctor: Doctor) -> None:
        self.request = Request(
            gpus=request.gpus, allow_unsupported_gpu=request.allow_unsupported_gpu
        )
        self.installer, self.matrix = installer, doctor.matrix
        self.doctor = dataclasses.replace(doctor, verifies=False)  # It is loaded once, at the end.

    def install(self, created: Applied) -> Applied:
        environment, findings = created.environment, list(created.findings)
        for file in add_on_files(environment.checkout) if environment.checkout else ():
            try:
                gathered = read_add_on(file, self.matrix)
            except RequestError:  # The check of the result reports it.
                continue
            environment, found = self._one(file, gathered, environment)
            findings += [*found, *not_taken_note(gathered.remarks)]
        return dataclasses.replace(created, environment=environment, findings=findings)

    def supply(self, created: Applied, load: Callable[[Environment], Environment]) -> Applied:
        """Python stops at the first module that is missing, so the next shows only afterwards."""
        environment, findings, tried = created.environment, list(created.findings), set[str]()
        while faults := [
            each
            for each in lacking_modules(self.doctor.diagnose(environment))
            if not tried.issuperset(each.packages)
        ]:
            lines = providers_for(faults, self.matrix)
            tried.update(line.name for line in lines)
            names = listing(line.name for line in lines)
            self.doctor.reporter.progress(f"Adding {names}")
            try:
                result, found = self._add(names, Gathered(lines=lines), environment)
            except XpusetupError as error:
                findings.append(_left_out(f"Left out {names}, which cannot be installed", error))
                break
            summary = f"Added {names}, as it is imported and nothing asks for it"
            evidence = [f"{each.summary}: {each.evidence[0]}" for each in faults]
            findings += [*found, finding("requirement-unmet", "note", summary, evidence=evidence)]
            environment = load(result)
        return dataclasses.replace(created, environment=environment, findings=findings)

    def _one(
        self, file: Path, gathered: Gathered, environment: Environment
    ) -> tuple[Environment, list[Finding]]:
        """All its lines or, if those cannot be met, only what is missing."""
        lines, inventory = gathered.lines, environment.inventory
        absent = [*missing(lines, inventory, self.matrix)]
        absent += [line for line in lines if not line.name and line not in absent]
        wants_other_versions = any(in_another_version(lines, inventory, self.matrix))
        if not (absent or wants_other_versions):
            return environment, []
        self.doctor.reporter.progress(f"Adding {file}")
        failures: list[XpusetupError] = []
        for some in [lines, absent] if wants_other_versions else [lines]:
            try:
                result, found = self._add(
                    file, Gathered(lines=some, sources=gathered.sources), environment
                )
            except XpusetupError as error:
                failures.append(error)
                continue
            summary = f"{file} did not get the versions that it asks for"
            return result, [*found, *(_left_out(summary, each) for each in failures)]
        return environment, [_left_out(f"Left out {file}, which cannot be installed", failures[-1])]

    def _add(
        self, what: object, gathered: Gathered, environment: Environment
    ) -> tuple[Environment, Sequence[Finding]]:
        installer, doctor, interpreter = self.installer, self.doctor, environment.interpreter
        # Beside the core, no other framework that an add-on asks for is taken for the stack.
        core = RequirementLine.of(frameworks.main(environment.inventory).name, place="installed")
        requirements = read_requirements(
            self.request, installer.matrix, installer.mirrors, [core], after=gathered
        )
        # Only those before it have a say, and nobody has asked that it overrule them.
        earlier = read_manifest(dataclasses.replace(environment, application=None), self.matrix)
        asked = asking_for(requirements, self.request, earlier, self.matrix)
        asked = dataclasses.replace(asked, manifest=earlier.with_sources(asked.manifest.sources))
        chooser = Chooser(self.request, doctor.computer, installer, interpreter)
        with opened(interpreter, doctor.reporter, dry_run=False):
            desired = adding(asked, environment, chooser, doctor)
            resolved = resolve_beside_the_stack(desired, installer, chooser)
            plan = make_plan(resolved, self.matrix)
            applied = apply(plan, resolved, installer, doctor, command="add")
            # A new environment has no past to go back to.
            if backup := journal.last_done(interpreter.root):
                journal.discard(backup)
        outcome = described(applied.plan, resolved.outcome, environment, self.matrix)
        of_the_change = [each for each in outcome.findings or () if each.id in _OF_THE_MOMENT]
        found = [*of_the_change, *applied.findings, *downgrades_for(what, applied.plan.changes)]
        return applied.environment, found


def _left_out(summary: str, error: XpusetupError) -> Finding:
    evidence = error.plain_message.splitlines()
    return finding("requirement-left-out", "warning", summary, evidence=evidence, fix=error.hint)


def downgrades_for(what: object, changes: Iterable[Change]) -> Iterator[Finding]:
    """The user has not typed an add-on's pin, and so does not expect what it does."""
    down = [
        f"{each.name} {each.old} -> {each.new}"
        for each in changes
        if each.old and each.new and version(each.new) < version(each.old)
    ]
    if down:
        yield finding("package-downgraded", "note", f"{what} takes packages down", evidence=down)
