"""What `repair` says of the faults that it leaves."""

import dataclasses
from collections.abc import Sequence

from xpusetup.doctor.faults import faults_among
from xpusetup.doctor.remembered import remember_left
from xpusetup.doctor.verdict import with_what_is_missing
from xpusetup.model import fixes
from xpusetup.model.catalog import finding, is_of_loading
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding, serious
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import listing, unique

_WHY_IT_STAYS = ("requirement-left-out", "origin-unknown", "add-on-stale")


def add_ons_left_out(
    add_ons: Sequence[AddOn], error: XpusetupError, environment: Environment
) -> Finding:
    titles = listing(each.title for each in add_ons)
    summary = f"Left out what {titles} would need, as the change failed with it"
    evidence = [*(each.summary for each in error.findings), *error.plain_message.splitlines()]
    fix = [f"Update {titles}, or do without:"]
    for folder in filter(None, (each.folder for each in add_ons)):
        fix.append(fixes.on_add_on("remove", folder, environment.interpreter))
    packages = [line.name for each in add_ons for line in each.unmet]
    return finding(
        "requirement-left-out", "warning", summary, evidence=evidence, fix=fix, packages=packages
    )


def without_a_circle(outcome: Outcome, environment: Environment) -> Outcome:
    """What `repair` has had to leave is not sent back to it, but gets the reason and the fix for that."""
    findings = outcome.findings or ()
    reasons = [each for each in serious(findings) if each.id in _WHY_IT_STAYS]
    told: list[Finding] = []

    def with_its_reason(found: Finding) -> Finding:
        own = [each for each in reasons if not set(each.packages).isdisjoint(found.packages)]
        if not (own and faults_among([found])):
            return found
        told.extend(own)
        said = [line for each in own for line in (each.summary, *each.evidence)]
        fix = [line for each in unique(each.fix for each in own) for line in each]
        return dataclasses.replace(found, evidence=unique([*found.evidence, *said]), fix=tuple(fix))

    explained = tuple(map(with_its_reason, findings))
    # A failure to load has taken over the fix of its likely cause.
    now = {old.fix: new.fix for old, new in zip(findings, explained, strict=True) if old != new}
    explained = tuple(
        dataclasses.replace(each, fix=now.get(each.fix, each.fix))
        if each.beyond_repair and is_of_loading(each.id)
        else each
        for each in explained
    )
    remember_left(environment, (each for each in explained if each not in findings))
    return dataclasses.replace(outcome, findings=explained, for_programs_only=tuple(told))


def nothing_to_do(examined: Outcome, *, is_loaded: bool) -> Outcome:
    outcome = dataclasses.replace(examined, changes=())
    findings = outcome.findings or ()
    if any(each.scope == "environment" for each in serious(findings)):
        return outcome.closing_with("`repair` has no remedy for this. The fix is given above.")
    if serious(findings):
        lies = (
            "The environment is whole. What is wrong lies outside it, and the fix is given above."
        )
        return with_what_is_missing(outcome.closing_with(lies))
    if any(each.fix for each in findings):
        return outcome.closing_with("Nothing was changed. What you could still do is given above.")
    if not is_loaded:
        return outcome.closing_with(
            f"Nothing to repair in the files. `{fixes.LIVE_TEST}` also loads them."
        )
    return outcome.closing_with("Nothing to repair.")
