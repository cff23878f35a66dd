"""Put root causes first, and fold their consequences into them."""

import dataclasses
from collections.abc import Iterable

from xpusetup.model.catalog import CATALOG
from xpusetup.model.findings import Finding

_CATALOG_ORDER = {name: position for position, name in enumerate(CATALOG)}
_SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}
_BREAK_THE_RUNTIME = (
    "files-damaged",
    "duplicate-install",
    "user-site-leak",
    "operation-unfinished",
)


def root_causes(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Order findings, merge those of one cause, and turn consequences into evidence."""
    causes: list[Finding] = []
    for found in sorted(findings, key=_rank):
        for position, cause in enumerate(causes):
            if _explains(cause, found):
                causes[position] = _with_consequence(cause, found)
                break
        else:
            causes.append(found)
    return tuple(causes)


def _rank(found: Finding) -> tuple[int, int]:
    return _SEVERITY_ORDER[found.severity], _CATALOG_ORDER[found.id]


def _explains(cause: Finding, other: Finding) -> bool:
    if cause.id == other.id:
        return cause.scope == other.scope and (cause.fix == other.fix or not other.fix)
    if cause.severity != "error":
        return False
    if other.id == "live-test-failed":
        return True
    if other.id == "runtime-sees-no-gpu" and other.scope == "machine":  # No culprit was proved.
        return CATALOG[cause.id].area in ("Libraries", "Driver") or cause.id in _BREAK_THE_RUNTIME
    if other.id == "runtime-sees-no-gpu":
        return cause.id == "libstdcxx-too-old"
    same_package = not set(cause.packages).isdisjoint(other.packages)
    if cause.packages and other.id == "files-damaged":
        return same_package
    if same_package and other.id == "runtime-missing":
        return True
    return other.id in CATALOG[cause.id].explains


def _with_consequence(cause: Finding, consequence: Finding) -> Finding:
    if consequence.severity == "note" and consequence.id != cause.id:
        return cause
    detail = consequence.evidence
    if consequence.id not in (cause.id, "live-test-failed"):
        detail = detail[:1]
    lines = dict.fromkeys([*cause.evidence, consequence.summary, *detail])
    evidence = tuple(line for line in lines if line != cause.summary)
    packages = cause.packages + consequence.packages
    return dataclasses.replace(cause, evidence=evidence, packages=packages)
