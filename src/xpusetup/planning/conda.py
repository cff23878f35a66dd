"""Where a change meets what conda owns."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Change, Plan
from xpusetup.model.text import listing


def with_conda_notes(
    plan: Plan, conda_packages: Collection[str], matrix: Matrix
) -> Iterator[Change]:
    """The plan's changes, with what each means for conda added to its reason."""
    notes = {}
    for package in plan.install:
        twins = matrix.libraries.conda_twins.get(package.name, ())
        if present := sorted(twin for twin in twins if twin in conda_packages):
            notes[package.name] = f"it shares files with conda's {listing(present)}"
    for leaving in plan.remove:
        if leaving.conda:
            notes[leaving.name] = "conda owns it, and will still list it"
    for change in plan.changes:
        reason = "; ".join(filter(None, [change.reason, notes.get(change.name)]))
        yield dataclasses.replace(change, reason=reason)


def conda_overlap(replaced: Sequence[str]) -> Iterator[Finding]:
    if replaced:
        summary = f"Files of conda's {listing(replaced)} were replaced"
        yield finding(
            "conda-overlap", "warning", summary, fix=f"{CATALOG['conda-overlap'].remedy}."
        )
