"""Hold what a text suggests against what `doctor` finds in an environment."""

import dataclasses
from collections.abc import Callable, Sequence

from xpusetup.doctor.explain.causes import Explanation, read
from xpusetup.doctor.explain.clues import LIMIT_IN_GIB
from xpusetup.doctor.explain.failures import about_the_end, failures_in, fatal_first, with_failures
from xpusetup.doctor.verdict import root_causes
from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, is_of_loading
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, ids_of, serious
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.loads import Load
from xpusetup.model.machine import Device
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Application
from xpusetup.model.text import Command, quote
from xpusetup.model.versions import Platform
from xpusetup.stacks.matrix.load import load_signatures
from xpusetup.stacks.matrix.signatures import Signatures

# Within each of these, different faults give the same messages.
_LAYERS = (("Libraries",), ("GPU", "Driver"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Look:
    """What `doctor` has seen of an environment."""

    environment: Environment
    findings: Sequence[Finding]  # Not merged, so that each failure can name its own cause.
    device: Device | None

    @property
    def interpreter(self) -> Interpreter:
        return self.environment.interpreter

    def rules_out(self, cause: str, signatures: Signatures) -> bool:
        if is_of_loading(cause):  # The text itself shows it.
            return False
        if self.device and cause == "fp64-unsupported":
            return bool(self.device.double_precision)
        if self.device and cause == "allocation-limit":
            return self.device.largest_allocation > LIMIT_IN_GIB * 1024**3
        is_checked = signatures.advice_for(cause).confirm == fixes.DOCTOR
        return is_checked and cause not in ids_of(self.findings)


def explain_beside(
    text: str,
    applications: Sequence[Application],
    matrix: Matrix,
    platform: Platform,
    looking: Callable[[Sequence[Load]], Look | None],
    *,
    is_whole: bool = False,
) -> tuple[Explanation, Look | None]:
    """The environment is looked at only if the text leaves something to explain."""
    signatures, failures = load_signatures(), failures_in(text, applications, is_whole=is_whole)
    explanation = fatal_first(read(text, signatures, matrix, platform=platform), failures)
    explanation = about_the_end(explanation, failures, text) if is_whole else explanation
    look = looking(failures) if explanation.proved or explanation.guesses or failures else None
    if not look:
        return with_failures(explanation, failures, matrix, None, ()), None
    found = [each for each in look.findings if not is_of_loading(each.id)]
    explanation = ranked_by(explanation, look, signatures)
    return with_failures(explanation, failures, matrix, look.environment, found), look


def ranked_by(explanation: Explanation, look: Look, signatures: Signatures) -> Explanation:
    """What is seen and accounts for the text comes first, and what is ruled out comes last."""
    suspects, place = explanation.proved or explanation.guesses, look.interpreter.address
    real = [each for each in serious(root_causes(look.findings)) if _accounts_for(each, suspects)]
    found = [_also(each, f"Found in {place}, and it fits the text") for each in real]

    def is_ruled_out(suspect: Finding) -> bool:
        return look.rules_out(suspect.id, signatures)

    def remaining(findings: Sequence[Finding], remark: str) -> list[Finding]:
        others = sorted(
            (each for each in findings if each.id not in ids_of(real)), key=is_ruled_out
        )
        return [_also(each, remark) if is_ruled_out(each) else each for each in others]

    elsewhere = f"{place} does not show this, so the text may come from another environment"
    return dataclasses.replace(
        explanation,
        proved=[*found, *remaining(explanation.proved, elsewhere)],
        guesses=remaining(explanation.guesses, f"{place} does not show this"),
    )


def _accounts_for(seen: Finding, suspects: Sequence[Finding]) -> bool:
    cause = CATALOG[seen.id]
    if not ids_of(suspects).isdisjoint([seen.id, *cause.explains]):
        return True
    areas = {CATALOG[each.id].area for each in suspects if each.severity == "warning"}
    is_alike = any(cause.area in layer and not areas.isdisjoint(layer) for layer in _LAYERS)
    return is_alike and seen.severity == "error"


def _also(found: Finding, line: str) -> Finding:
    return dataclasses.replace(found, evidence=(*found.evidence, line))


def with_confirmation(
    found: Finding, signatures: Signatures, interpreter: Interpreter | None
) -> Finding:
    """`interpreter` is an environment that the command has to name."""
    if found.severity == "note" or is_of_loading(found.id):
        return found
    advice = signatures.advice_for(found.id)
    command, lead = advice.confirm, f"To confirm {advice.confirms}".strip()
    if interpreter:
        place = quote(interpreter.address, interpreter.shell)
        for start, naming in ((fixes.DOCTOR, place), ("xpusetup run", f"--env {place}")):
            command = command.replace(start, f"{start} {naming}")
    return dataclasses.replace(found, fix=(*found.fix, Command(f"{lead}: {command}")))
