"""Install what an application's add-ons require. One that fails costs none of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.needs import add_on_files, in_another_version, missing, read_add_on
from xpusetup.applications.requirements import Gathered
from xpusetup.commands.context import Context
from xpusetup.commands.steps.adding import add_to
from xpusetup.commands.steps.checking import observe_environment
from xpusetup.commands.steps.choosing import read_wishes
from xpusetup.commands.steps.opening import opened
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.request import Line, Request
from xpusetup.planning.applications import downgrades_for, limits_of
from xpusetup.selection.triage import not_taken_note
from xpusetup.transaction import journal

# Of an addition's findings, those that a later look at the environment cannot make.
_OF_THE_MOMENT = (
    *("requirement-left-out", "cuda-only-package", "package-replaced", "package-advice"),
    *("package-downgraded", "package-held-back", "package-broken"),
)


def install_add_ons(
    context: Context, request: Request, environment: Environment
) -> tuple[Environment, Sequence[Finding]]:
    assert context.checkout
    for_the_gpu = Request(gpus=request.gpus, allow_unsupported_gpu=request.allow_unsupported_gpu)
    earlier = list(environment.application.lines if environment.application else ())
    findings: list[Finding] = []
    for file in add_on_files(context.checkout):
        try:
            gathered = read_add_on(file, context.matrix)
        except RequestError:  # The check of the result reports it.
            continue
        add_on = _AddOn(context, for_the_gpu, environment, file, gathered, earlier=tuple(earlier))
        if attempts := add_on.attempts():
            context.reporter.progress(f"Adding {file}")
            findings += add_on.install(attempts)
            environment = observe_environment(context, environment.interpreter)
        findings += not_taken_note(gathered.remarks)
        earlier += gathered.lines
    root = environment.interpreter.root
    if backup := journal.last_done(root):  # A new environment has no past to go back to.
        journal.discard(backup)
        journal.tidy(root)
    return environment, findings


@dataclass(frozen=True)
class _AddOn:
    context: Context
    request: Request
    environment: Environment
    file: Path
    gathered: Gathered
    earlier: Sequence[Line]  # The application's lines, and those of the add-ons before it.

    def attempts(self) -> list[Sequence[Line]]:
        """All its lines, and then only what is missing. None if it has all that it asks for."""
        lines, inventory, matrix = (
            self.gathered.lines,
            self.environment.inventory,
            self.context.matrix,
        )
        absent = [*missing(lines, inventory, matrix)]
        absent += [line for line in lines if not line.name and line not in absent]
        if any(in_another_version(lines, inventory, matrix)):
            return [lines, absent]
        return [lines] if absent else []

    def install(self, attempts: Sequence[Sequence[Line]]) -> list[Finding]:
        failures: list[XpusetupError] = []
        for lines in attempts:
            try:
                found = self._add(lines)
            except XpusetupError as error:
                failures.append(error)
                continue
            summary = f"{self.file} did not get the versions that it asks for"
            return [*found, *(_left_out(summary, each) for each in failures)]
        return [_left_out(f"Left out {self.file}, which cannot be installed", failures[-1])]

    def _add(self, lines: Sequence[Line]) -> list[Finding]:
        context, environment = self.context, self.environment
        # Beside the core, no other framework that an add-on asks for is taken for the stack.
        core = Line.of(frameworks.main(environment.inventory).name, place="installed")
        held = [core, *limits_of(self.earlier, environment.inventory, context.matrix)]
        gathered = Gathered(lines=lines, sources=self.gathered.sources)
        wishes = read_wishes(context, self.request, held, after=gathered)
        with opened(context, environment.interpreter, dry_run=False):
            outcome = add_to(context, environment, self.request, wishes)
        told = [each for each in outcome.findings or () if each.id in _OF_THE_MOMENT]
        return [*told, *downgrades_for(self.file, outcome.changes or ())]


def _left_out(summary: str, error: XpusetupError) -> Finding:
    evidence = error.message.splitlines()
    return finding("requirement-left-out", "warning", summary, evidence=evidence, fix=error.hint)
