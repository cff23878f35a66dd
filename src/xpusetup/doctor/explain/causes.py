"""The causes that a text proves or suggests."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from xpusetup.doctor.checks import packages
from xpusetup.doctor.explain.clues import stack_clues, written_clues
from xpusetup.doctor.explain.listings import Listing, Squashed, line_at, read_listing
from xpusetup.doctor.verdict import root_causes
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.findings import Finding, Severity, errors, ids_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import unique
from xpusetup.model.versions import Platform
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.signatures import Signature, Signatures
from xpusetup.stacks.stack import Pin
from xpusetup.stacks.support import outdated_windows_driver

_MOST_GUESSES = 5
_WEIGHT_OF_VERSIONS = 50
_WINDOWS_DRIVER = re.compile(r"\.0\.101\.\d{4}\b")  # After two digits.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Explanation:
    proved: Sequence[Finding]
    guesses: Sequence[Finding]  # The likeliest first.
    notes: Sequence[Finding]
    unexplained: str = ""  # The error that ended the program, if no finding is about it.

    @property
    def findings(self) -> tuple[Finding, ...]:
        shown = [
            dataclasses.replace(each, summary=f"Possibly: {each.summary}")
            for each in self.guesses[:_MOST_GUESSES]
        ]
        return (*self.proved, *shown, *self.notes)


def explain(text: str, signatures: Signatures, matrix: Matrix) -> tuple[Finding, ...]:
    return read(text, signatures, matrix).findings


def read(
    text: str, signatures: Signatures, matrix: Matrix, *, platform: Platform = "linux"
) -> Explanation:
    """`platform` is taken for the text's own, unless that shows another."""
    squashed = Squashed(text)
    clues = dict(written_clues(squashed, signatures, matrix))
    clues |= dict.fromkeys(clues.keys() & signatures.unquoted, "")
    if platform == "windows" and "linux" not in clues:
        clues.setdefault("windows", "")
    listed = read_listing(squashed.text, "windows" if "windows" in clues else "linux", matrix)
    clues |= stack_clues(squashed, listed, matrix)

    found = [
        *_from_versions(listed, clues, matrix),
        *_from_driver(listed, clues, squashed.text, matrix),
    ]
    weights = Counter({each.id: _WEIGHT_OF_VERSIONS for each in found})
    proved = errors(found)
    holding = [each for each in signatures.signature if each.holds(clues)]
    for signature in sorted(holding, key=lambda each: -each.weight):
        quotes = unique(filter(None, map(clues.get, (*signature.when, *signature.any))))
        for position, cause in enumerate(signature.causes):
            summary = CATALOG[cause].meaning if position else signature.summary
            severity = _severity(cause, signature)
            each = finding(cause, severity, summary or CATALOG[cause].meaning, evidence=quotes)
            (proved if signature.proves else found).append(each)
            weights[cause] += signature.weight - position

    # Once a fault is proved, the guesses that its symptoms raise are noise.
    guesses = [each for each in found if each.severity == "warning" and not errors(proved)]
    guesses = [each for each in _merged(guesses) if each.id not in ids_of(proved)]
    return Explanation(
        proved=[_with_remedy(each, signatures) for each in root_causes(proved)],
        guesses=[
            _with_remedy(each, signatures)
            for each in sorted(guesses, key=lambda guess: -weights[guess.id])
        ],
        notes=_merged([each for each in found if each.severity == "note"]),
    )


def _severity(cause: str, signature: Signature) -> Severity:
    if cause == "harmless-output":
        return "note"
    return "error" if signature.proves and CATALOG[cause].is_a_fault else "warning"


def _merged(findings: Sequence[Finding]) -> list[Finding]:
    """One for each cause, in the words of its first, with the evidence of all."""
    merged: dict[str, Finding] = {}
    for each in findings:
        first = merged.setdefault(each.id, each)
        merged[each.id] = dataclasses.replace(
            first, evidence=unique(first.evidence + each.evidence)
        )
    return list(merged.values())


def _with_remedy(found: Finding, signatures: Signatures) -> Finding:
    remedy = signatures.advice_for(found.id).remedy or CATALOG[found.id].remedy
    return dataclasses.replace(found, fix=(f"{remedy}.",))


def _from_versions(listed: Listing, clues: Collection[str], matrix: Matrix) -> Iterator[Finding]:
    """`doctor`'s own package checks, on the versions that the text lists."""
    # The GPU is there, but was it meant?
    may_want_arc = "arc" in clues and "nvidia-in-use" not in clues
    for check in packages.CHECKS:
        for found in check(listed.inventory, matrix):
            severity = found.severity
            if found.id == "torch-wrong-build" and "xpu-works" in clues:
                continue
            if severity == "note" and not (found.id == "torch-wrong-build" and may_want_arc):
                continue
            if severity == "note" or not listed.certain:
                severity = "warning"
            yield dataclasses.replace(found, severity=severity, evidence=_quotes(found, listed))


def _quotes(found: Finding, listed: Listing) -> tuple[str, ...]:
    shown = [*found.packages, frameworks.DEFAULT.name]
    if found.id == "torch-wrong-build":  # An extension shows that a GPU was meant.
        shown.append(frameworks.DEFAULT.extension.name)
    return unique(listed.quotes[name] for name in shown if name in listed.quotes)


def _from_driver(
    listed: Listing, clues: Collection[str], text: str, matrix: Matrix
) -> Iterator[Finding]:
    match, framework = _WINDOWS_DRIVER.search(text), frameworks.with_xpu_core(listed.inventory)
    if not (match and framework) or "arc" not in clues or "old-igpu" in clues:
        return
    driver = text[max(0, match.start() - 2) : match.end()]
    core = Pin(framework.name, listed.inventory.version(framework.name))
    if outdated := outdated_windows_driver(driver, core, (), matrix):
        yield dataclasses.replace(outdated, evidence=(line_at(text, match.start()),))
