"""An add-on's own install script. It can do anything, so it runs only if the user agrees, and under the guard."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.apply import apply
from xpusetup.engine.loading import load_asked
from xpusetup.engine.plan import make_plan
from xpusetup.engine.restore import restoring
from xpusetup.engine.states import contents_now, history_until_now, record
from xpusetup.files import absolute
from xpusetup.machine import process
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.loads import failed
from xpusetup.model.plan import Change
from xpusetup.model.text import listing
from xpusetup.transaction.history import History
from xpusetup.uv.installer import Installer

_TIME_LIMIT = 3600  # Seconds. Some download models.
_LAST_LINES = 5


@dataclasses.dataclass(frozen=True)
class Scripts:
    new: Collection[Path] = ()  # The add-ons that have just come, or have been updated.
    of_failing: bool = False  # Offer that of any add-on which does not load, too.
    are_agreed: bool = False  # For the new ones, so that nobody is asked.

    def run(
        self, environment: Environment, installer: Installer, doctor: Doctor
    ) -> tuple[Environment, list[Finding]]:
        findings: list[Finding] = []
        for script in self._of_interest(environment):
            is_new, name = script.parent in self.new, script.parent.name
            question = f"The add-on {name} has its own installer, which can do all that you can. Run {script}?"
            if not environment.guard:
                guard = fixes.command("repair", environment.interpreter, "--guard")
                why = "Nothing would keep it from replacing the stack. Put the guard back first:"
                findings += _not_run(script, environment, why, guard) if is_new else ()
            elif (is_new and self.are_agreed) or doctor.reporter.allows(question):
                environment, found = _run(script, environment, installer, doctor)
                findings += found
            elif is_new:
                findings += _not_run(
                    script, environment, "If the add-on needs it, and you trust it:"
                )
        return environment, findings

    def _of_interest(self, environment: Environment) -> list[Path]:
        loads = failed(environment.loads) if self.of_failing else ()
        failing = {each.name for each in loads if each.kind == "add-on"}
        scripts = environment.application.scripts if environment.application else ()
        return [each for each in scripts if each.parent in self.new or each.parent.name in failing]


def _not_run(script: Path, environment: Environment, *fix: str) -> Iterator[Finding]:
    command = fixes.on_add_on("add", script.parent, environment.interpreter, "--run-scripts")
    yield finding("add-on-script", "note", f"{script} was not run", fix=[*fix, command])


def _run(
    script: Path, before: Environment, installer: Installer, doctor: Doctor
) -> tuple[Environment, list[Finding]]:
    """What it does to the packages is a state of its own, and is taken back if less loads after it."""
    interpreter, checkout, matrix = before.interpreter, before.checkout, doctor.matrix
    assert checkout
    earlier = history_until_now(before, matrix)
    if doctor.verifies and before.loads_are_remembered:
        before = load_asked(before, doctor)
    own = {
        name: value.replace("{folder}", str(absolute(checkout.folder)))
        for name, value in checkout.application.add_on_variables.items()
    }
    variables = doctor.launch(interpreter, before.inventory, checkout).variables | own
    doctor.reporter.progress(f"Running {script}")
    with doctor.reporter.working(f"Waiting for {script.name}"):
        finished = process.run(
            [*interpreter.command, script.name],
            timeout=_TIME_LIMIT,
            variables=variables | {"PYTHONIOENCODING": "utf-8"},
            folder=script.parent,
        )
    findings = []
    if finished.status != 0:
        how = "did not finish within an hour" if finished.status is None else "has failed"
        said = finished.output.strip().splitlines()[-_LAST_LINES:]
        fix = "Nothing, if the add-on works. Otherwise show that to its makers."
        findings.append(
            finding("add-on-script", "warning", f"{script} {how}", evidence=said, fix=fix)
        )
    after = doctor.observe(interpreter, checkout)
    assert earlier.now
    changes = contents_now(after, matrix, earlier).changes_from(earlier.now.contents)
    if changes:
        findings.append(_its_changes(script, changes, after))
        record(after, f"{script.parent.name}/{script.name}", matrix, earlier)
    if not doctor.verifies:
        return after, findings
    after = load_asked(after, doctor, also=[each.package for each in before.loads])
    worked = {each.key for each in before.loads if not each.failure}
    lost = [each.package or each.name for each in failed(after.loads) if each.key in worked]
    if lost and changes:
        return _taken_back(script, listing(lost), after, earlier, installer, doctor)
    return after, findings


def _its_changes(script: Path, changes: Sequence[Change], environment: Environment) -> Finding:
    """These are no pins of the add-on, and so do not leave with it."""
    has_replaced = any(change.old for change in changes)
    undo = fixes.command("undo", environment.interpreter)
    return finding(
        "add-on-script",
        "warning" if has_replaced else "note",
        f"{script} has changed the packages, which stay so if the add-on is removed",
        evidence=map(str, changes),
        fix=["Nothing, if all works. To take that back:", undo],
    )


def _taken_back(
    script: Path,
    lost: str,
    environment: Environment,
    earlier: History,
    installer: Installer,
    doctor: Doctor,
) -> tuple[Environment, list[Finding]]:
    assert earlier.now
    summary, now = (
        f"After {script}, {lost} no longer loaded",
        contents_now(environment, doctor.matrix, earlier),
    )
    try:
        resolved = restoring(earlier.now, now, environment, installer, doctor, steps_back=True)
        plan = make_plan(resolved, doctor.matrix)
        environment = load_asked(
            apply(plan, resolved, installer, doctor, command="undo").environment, doctor
        )
        summary, evidence = f"{summary}, so the packages were put back", []
    except XpusetupError as error:
        evidence = [f"The packages could not be put back: {error.plain_message}"]
    fix = [
        "To do without the add-on:",
        fixes.on_add_on("remove", script.parent, environment.interpreter),
    ]
    return environment, [finding("add-on-script", "warning", summary, evidence=evidence, fix=fix)]
