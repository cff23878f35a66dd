"""Clues from a text, and the causes that they prove or suggest."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from xpusetup.diagnosis import packages, runtime
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.drivers import outdated_windows_driver
from xpusetup.diagnosis.libraries import toolkit_needed
from xpusetup.diagnosis.text.listings import Listing, read_listing
from xpusetup.diagnosis.text.squashed import Squashed, line_at, squash
from xpusetup.model import names
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.findings import Finding, errors
from xpusetup.model.matrix import Matrix
from xpusetup.model.signatures import Signatures
from xpusetup.model.text import matches

SETTLE = "xpusetup doctor --run"
_MOST_CANDIDATES, _MOST_LIBRARIES = 5, 1000
_MISSING = re.compile(rb":cannotopensharedobject|(?<=\.dll)(wasnotfound|\(whichisneeded)")


def explain(text: str, signatures: Signatures, matrix: Matrix) -> tuple[Finding, ...]:
    squashed = Squashed(text)
    clues = dict(_clues(squashed, signatures, matrix))
    listing = read_listing(squashed.text, "windows" if "windows" in clues else "linux", matrix)
    if toolkit_needed(listing.inventory, matrix):
        clues["toolkit-stack"] = listing.quotes.get(names.IPEX, "")
    elif packages.runs_on_xpu(listing.inventory):
        clues["wheel-stack"] = listing.quotes[names.TORCH]

    found = list(_from_versions(listing, clues, squashed.text, matrix))
    weights = Counter({each.id: 50 for each in found})
    for signature in signatures.signature:
        if clues.keys() >= set(signature.when) and clues.keys().isdisjoint(signature.unless):
            quotes = dict.fromkeys(filter(None, (clues[name] for name in signature.when)))
            for position, cause in enumerate(signature.causes):
                summary = signature.summary or CATALOG[cause].meaning
                found.append(finding(cause, signature.severity, summary, quotes))
                weights[cause] += 10 * signature.weight - position

    # Once a cause is proved, the guesses that its symptoms raise are noise.
    proved = root_causes(errors(found))
    guesses = root_causes(each for each in found if each.severity == "warning" and not proved)
    likeliest = sorted(guesses, key=lambda each: -weights[each.id])[:_MOST_CANDIDATES]
    notes = root_causes(each for each in found if each.severity == "note")
    return (
        *(dataclasses.replace(each, fix=f"{CATALOG[each.id].remedy}.") for each in proved),
        *(
            dataclasses.replace(each, summary=f"Possibly: {each.summary}", fix=SETTLE)
            for each in likeliest
        ),
        *notes,
    )


def _clues(text: Squashed, signatures: Signatures, matrix: Matrix) -> Iterator[tuple[str, str]]:
    """Each clue that is present, with the line that shows it."""
    for name, words in signatures.words.items():
        if word := re.search(rf"(?i)(?<![a-z])({'|'.join(words)})(?![a-z])", text.text):
            yield name, line_at(text.text, word.start())
    for name, phrases in signatures.phrases.items():
        offsets = (text.data.find(squash(phrase)) for phrase in phrases)
        if (offset := next((each for each in offsets if each >= 0), None)) is not None:
            yield name, text.quote(offset)
    for name, pattern in signatures.patterns.items():
        if match := re.search(pattern.encode(), text.data):
            yield name, text.quote(match.start())
    libraries = [
        f"*{p.replace('_', '')}" for each in matrix.libraries.packages.values() for p in each
    ]
    for match in itertools.islice(_MISSING.finditer(text.data), _MOST_LIBRARIES):
        before = text.data[max(0, match.start() - 40) : match.start()].decode()
        if matches(before.rpartition(":")[2], libraries):
            yield "runtime-library-missing", text.quote(match.start())
            return


def _from_versions(
    listing: Listing, clues: dict[str, str], text: str, matrix: Matrix
) -> Iterator[Finding]:
    """`doctor`'s own package checks, on the versions that the text lists."""
    inventory = listing.inventory
    found = (
        [] if "xpu-works" in clues else [*packages.torch_build(inventory, matrix, has_gpu=False)]
    )
    if "arc" in clues and "nvidia-in-use" not in clues:  # The GPU is there, but was it meant?
        found = [
            dataclasses.replace(f, severity="warning") if f.severity == "note" else f for f in found
        ]
    checks = (*packages.CHECKS, *runtime.CHECKS)
    found += (each for check in checks for each in check(inventory, matrix))
    for each in found:
        if each.severity != "note":
            shown = (*each.packages, names.TORCH, *([names.IPEX] if "torch" in each.id else []))
            quotes = [
                listing.quotes[name] for name in dict.fromkeys(shown) if name in listing.quotes
            ]
            severity = each.severity if listing.certain else "warning"
            yield dataclasses.replace(
                each, severity=severity, evidence=tuple(dict.fromkeys(quotes))
            )
    driver = re.search(r"\.0\.101\.\d{4}\b", text)
    if driver and "arc" in clues and "old-igpu" not in clues and packages.runs_on_xpu(inventory):
        number = text[max(0, driver.start() - 2) : driver.end()]
        if old := outdated_windows_driver(number, inventory.version(names.TORCH), (), matrix):
            yield dataclasses.replace(old, evidence=(line_at(text, driver.start()),))
