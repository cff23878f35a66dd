"""Outcomes as text for people."""

import itertools
from collections.abc import Sequence

from xpusetup.cli.console import Page, safe
from xpusetup.model import names
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Change
from xpusetup.model.text import Command, count, listing
from xpusetup.model.versions import SYSTEM_NAMES

_MOST_EVIDENCE = 8


def show(page: Page, outcome: Outcome, plan_shown: bool = False) -> None:
    if not plan_shown:
        _stack(page, outcome)
        _changes(page, outcome)
    _table(page, outcome.table)
    page.gap()
    for area in outcome.areas:
        page.write(f"{area.name:<10} {area.text}", f"  {area.state:<8}", indent=21)
    _findings(page, outcome.findings or ())
    if outcome.verbatim:
        page.gap()
        page.write(outcome.verbatim.rstrip("\n"), wrap=False)
    page.gap()
    for line in outcome.closing:
        page.write(
            line, indent=4 if line.startswith(" ") else 0, wrap=not isinstance(line, Command)
        )


def show_plan(page: Page, plan: Outcome) -> None:
    _findings(page, plan.findings or ())
    _stack(page, plan)
    _changes(page, plan)


def show_error(page: Page, error: XpusetupError) -> None:
    _findings(page, [each for each in error.findings if each.summary != error.message])
    page.gap()
    page.write(error.message, "error: ", indent=2)
    page.write(error.hint, "hint: ", indent=2)


def _stack(page: Page, outcome: Outcome) -> None:
    if not (stack := outcome.stack):
        return
    page.gap()
    systems = listing(SYSTEM_NAMES[each] for each in stack.platforms)
    marks = " (provisional)" * stack.provisional + " (untested)" * stack.untested
    gpus = f", for {listing(stack.gpus)}" if stack.gpus else ""
    page.write(
        f"{stack.title}{marks}, with Python {stack.python} on {systems}{gpus}", "Stack: ", indent=2
    )
    for reason in stack.reasons:
        page.write(reason, "  ")
    if stack.provisional:
        page.write(
            "Your own packages are checked only when it is built, and may need another stack.", "  "
        )
    if outcome.areas or outcome.changes:
        return
    every = {each for package in outcome.packages for each in package.platforms}
    rows = [
        (
            f"  {p.name}",
            p.version + ("" if set(p.platforms) == every else f" ({p.platforms[0]})"),
            p.index or "default index",
        )
        for p in outcome.packages
        if not p.runtime
    ]
    if runtime := [package for package in outcome.packages if package.runtime]:
        sycl = [each for each in runtime if each.name == names.SYCL_RUNTIME] or runtime[:1]
        total = count(len({each.name for each in runtime}), "package")
        rows.append(
            (
                "  oneAPI runtime",
                " / ".join(each.version for each in sycl),
                f"default index, {total}",
            )
        )
    _table(page, rows)


def _changes(page: Page, outcome: Outcome) -> None:
    if outcome.changes or outcome.steps:
        page.gap()
        page.write("Changes:")
        for change in outcome.changes or ():
            sign, text = _describe(change)
            page.write(text + (f" ({change.reason})" if change.reason else ""), f"  {sign} ")
        for step in outcome.steps:
            page.write(step, "  * ")


def _describe(change: Change) -> tuple[str, str]:
    if change.old and change.new:
        then = ", reinstalled" if change.old == change.new else f" -> {change.new}"
        return "~", f"{change.name} {change.old}{then}"
    return (
        ("+", f"{change.name} {change.new}") if change.new else ("-", f"{change.name} {change.old}")
    )


def _table(page: Page, rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    page.gap()
    widths = [max(len(safe(cell)) for cell in column) for column in zip(*rows, strict=True)]
    narrow = page.width and sum(widths) + 2 * len(widths) - 2 > page.width
    for row in rows:
        if narrow:
            page.write(row[0], indent=4)
            page.write("; ".join(filter(None, row[1:])), "    ")
        else:
            page.write("  ".join(map(str.ljust, row, widths)).rstrip(), wrap=False)


def _findings(page: Page, findings: Sequence[Finding]) -> None:
    # Candidates for one symptom share their evidence, which is then shown once.
    for _, group in itertools.groupby(findings, lambda each: (each.evidence or each.id, each.fix)):
        page.gap()
        for finding in group:
            page.write(f"{finding.summary} [{finding.id}]", f"{finding.severity}: ", indent=2)
        evidence = list(finding.evidence)
        if finding.severity != "note" and len(evidence) > _MOST_EVIDENCE:
            evidence[_MOST_EVIDENCE - 1 :] = [
                f"and {len(evidence) - _MOST_EVIDENCE + 1} more, which `--json` lists"
            ]
        for line in evidence:
            page.write(line, "  - ")
        for position, line in enumerate(finding.fix):
            page.write(line, " " * 7 if position else "  Fix: ", wrap=not isinstance(line, Command))
