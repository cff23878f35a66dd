"""Clues from a text, and the causes that they prove or suggest."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from xpusetup import frameworks
from xpusetup.diagnosis import packages
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.text.listings import Listing, read_listing
from xpusetup.diagnosis.text.squashed import Squashed, line_at, squash
from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, WRONG_BUILD, finding
from xpusetup.model.findings import Finding, errors
from xpusetup.model.matrix import Matrix
from xpusetup.model.signatures import Signatures
from xpusetup.model.stack import Pin
from xpusetup.model.text import matches, unique
from xpusetup.selection.support import outdated_windows_driver

_MOST_CANDIDATES, _MOST_LIBRARIES = 5, 1000
_WEIGHT_OF_VERSIONS = 50
_MISSING = re.compile(rb":cannotopensharedobject|(?<=\.dll)(wasnotfound|\(whichisneeded)")
_WINDOWS_DRIVER = re.compile(r"\.0\.101\.\d{4}\b")  # After two digits.


def explain(text: str, signatures: Signatures, matrix: Matrix) -> tuple[Finding, ...]:
    squashed = Squashed(text)
    clues = dict(_clues(squashed, signatures, matrix))
    listed = read_listing(squashed.text, "windows" if "windows" in clues else "linux", matrix)
    if packages.toolkit_needed(listed.inventory, matrix):
        clues["toolkit-stack"] = listed.quotes.get(frameworks.DEFAULT.extension.name, "")
    elif framework := frameworks.with_xpu_core(listed.inventory):
        clues["wheel-stack"] = listed.quotes[framework.name]

    found = [
        *_from_versions(listed, clues, matrix),
        *_from_driver(listed, clues, squashed.text, matrix),
    ]
    weights = Counter({each.id: _WEIGHT_OF_VERSIONS for each in found})
    for signature in signatures.signature:
        if clues.keys() >= set(signature.when) and clues.keys().isdisjoint(signature.unless):
            quotes = unique(clues[name] for name in signature.when if clues[name])
            for position, cause in enumerate(signature.causes):
                summary = signature.summary or CATALOG[cause].meaning
                found.append(finding(cause, signature.severity, summary, evidence=quotes))
                weights[cause] += 10 * signature.weight - position
    return tuple(_verdict(found, weights))


def _verdict(found: Sequence[Finding], weights: Counter[str]) -> Iterator[Finding]:
    proved = root_causes(errors(found))
    for each in proved:
        yield dataclasses.replace(each, fix=(f"{CATALOG[each.id].remedy}.",))
    if not proved:  # Once a cause is proved, the guesses that its symptoms raise are noise.
        guesses = root_causes(each for each in found if each.severity == "warning")
        for each in sorted(guesses, key=lambda guess: -weights[guess.id])[:_MOST_CANDIDATES]:
            yield dataclasses.replace(
                each, summary=f"Possibly: {each.summary}", fix=(fixes.LIVE_TEST,)
            )
    yield from root_causes(each for each in found if each.severity == "note")


def _clues(text: Squashed, signatures: Signatures, matrix: Matrix) -> Iterator[tuple[str, str]]:
    """Each clue that is present, with the line that shows it."""
    for name, words in signatures.words.items():
        if word := re.search(rf"(?i)(?<![a-z])({'|'.join(words)})(?![a-z])", text.text):
            yield name, line_at(text.text, word.start())
    for name, phrases in signatures.phrases.items():
        for phrase in phrases:
            if (offset := text.data.find(squash(phrase))) >= 0:
                yield name, text.quote(offset)
                break
    for name, pattern in signatures.patterns.items():
        if match := re.search(pattern.encode(), text.data):
            yield name, text.quote(match.start())
    if quote := _missing_runtime_library(text, matrix):
        yield "runtime-library-missing", quote


def _missing_runtime_library(text: Squashed, matrix: Matrix) -> str | None:
    patterns = itertools.chain.from_iterable(matrix.libraries.packages.values())
    squashed_patterns = [f"*{pattern.replace('_', '')}" for pattern in patterns]
    for match in itertools.islice(_MISSING.finditer(text.data), _MOST_LIBRARIES):
        before = text.data[max(0, match.start() - 40) : match.start()].decode()
        if matches(before.rpartition(":")[2], squashed_patterns):
            return text.quote(match.start())
    return None


def _from_versions(listed: Listing, clues: Collection[str], matrix: Matrix) -> Iterator[Finding]:
    """`doctor`'s own package checks, on the versions that the text lists."""
    # The GPU is there, but was it meant?
    may_want_arc = "arc" in clues and "nvidia-in-use" not in clues
    for check in packages.CHECKS:
        for found in check(listed.inventory, matrix):
            severity = found.severity
            if found.id == WRONG_BUILD and "xpu-works" in clues:
                continue
            if severity == "note" and not (found.id == WRONG_BUILD and may_want_arc):
                continue
            if severity == "note" or not listed.certain:
                severity = "warning"
            yield dataclasses.replace(found, severity=severity, evidence=_quotes(found, listed))


def _quotes(found: Finding, listed: Listing) -> tuple[str, ...]:
    shown = [*found.packages, frameworks.DEFAULT.name]
    if found.id == WRONG_BUILD:  # An extension shows that a GPU was meant.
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
