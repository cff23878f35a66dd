"""Outcomes as text for people."""

import itertools
from collections.abc import Iterator, Sequence

from xpusetup.cli.page import Page, safe
from xpusetup.model import names
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Area, Outcome, PackageSummary, StackSummary
from xpusetup.model.plan import Change
from xpusetup.model.text import count, listing
from xpusetup.model.versions import SYSTEM_NAMES

_MOST_EVIDENCE = 8


def show(page: Page, outcome: Outcome, *, proposal_shown: bool = False) -> None:
    if not proposal_shown:
        _stack(page, outcome)
        _changes(page, outcome)
    _table(page, outcome.table)
    _areas(page, outcome)
    show_findings(page, outcome.findings or ())
    if outcome.verbatim:
        page.gap()
        page.write(outcome.verbatim.rstrip("\n"), wrap=False)
    _closing(page, outcome)


def show_proposal(page: Page, proposal: Outcome) -> None:
    _areas(page, proposal)
    show_findings(page, proposal.findings or ())
    _stack(page, proposal)
    _changes(page, proposal)
    _closing(page, proposal)


def show_error(page: Page, error: XpusetupError, *, verbose: bool = False) -> None:
    if not error.states_its_findings:
        show_findings(page, error.findings)
    page.gap()
    headline, _, rest = (error.message if verbose else error.plain_message).partition("\n")
    if error.states_its_findings:
        headline += "".join(f" [{found.id}]" for found in error.findings)
    page.write(f"{headline}\n{rest}".rstrip(), label="error: ", tone="error", indent=2)
    for command in error.commands:
        page.write(command)
    page.write(error.hint, label="hint: ", tone="hint", indent=2)


def _areas(page: Page, outcome: Outcome) -> None:
    page.gap()
    width = max([10, *(len(area.name) for area in outcome.areas)])
    add_ons = [
        Area(
            name="Add-on",
            state="ok" if loads else "warning",
            text=f"{name} {'loads' if loads else 'does not load'}",
        )
        for name, loads in (outcome.add_ons or {}).items()
    ]
    for area in (*outcome.areas, *add_ons):
        label, name = f"  {area.state:<8}", f"{area.name:<{width}} "
        page.write(name + area.text, label=label, tone=area.state, indent=len(label + name))


def _closing(page: Page, outcome: Outcome) -> None:
    page.gap()
    for line in outcome.closing:
        page.write(line, indent=4 if line.startswith(" ") else 0)


def _stack(page: Page, outcome: Outcome) -> None:
    stack = outcome.stack
    if not stack:
        return
    page.gap()
    page.write(_headline(stack), label="Stack: ", indent=2)
    for reason in stack.reasons:
        page.write(reason, label="  ")
    if stack.provisional:
        caveat = "Your own packages are checked only when it is built, and may need another stack."
        page.write(caveat, label="  ")
    if not outcome.areas and not outcome.changes:
        _table(page, list(_package_rows(outcome.packages)))


def _headline(stack: StackSummary) -> str:
    title = stack.title
    if stack.provisional:
        title += " (provisional)"
    if stack.untested:
        title += " (untested)"
    systems = listing(SYSTEM_NAMES[each] for each in stack.platforms)
    headline = f"{title}, with Python {stack.python} on {systems}"
    return f"{headline}, for {listing(stack.gpus)}" if stack.gpus else headline


def _package_rows(packages: Sequence[PackageSummary]) -> Iterator[tuple[str, str, str]]:
    """A row for each member, and one for the whole runtime."""
    platforms = set(itertools.chain.from_iterable(package.platforms for package in packages))
    for package in packages:
        if not package.runtime:
            only_on = "" if set(package.platforms) == platforms else f" ({package.platforms[0]})"
            yield (
                f"  {package.name}",
                package.version + only_on,
                str(package.index or "default index"),
            )
    if runtime := [package for package in packages if package.runtime]:
        sycl = [each for each in runtime if each.name == names.SYCL_RUNTIME] or runtime[:1]
        versions = " / ".join(each.version for each in sycl)
        total = count(len({each.name for each in runtime}), "package")
        yield "  oneAPI runtime", versions, f"default index, {total}"


def _changes(page: Page, outcome: Outcome) -> None:
    if not outcome.changes and not outcome.steps:
        return
    page.gap()
    page.write("Changes:")
    for change in outcome.changes or ():
        sign, text = _describe(change)
        page.write(f"{text} ({change.reason})" if change.reason else text, label=f"  {sign} ")
    for step in outcome.steps:
        page.write(step, label="  * ")


def _describe(change: Change) -> tuple[str, str]:
    if not change.new:
        return "-", f"{change.name} {change.old}"
    if not change.old:
        return "+", f"{change.name} {change.new}"
    if change.old == change.new:
        return "~", f"{change.name} {change.old}, reinstalled"
    return "~", f"{change.name} {change.old} -> {change.new}"


def _table(page: Page, rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    page.gap()
    widths = [max(map(len, map(safe, column))) for column in zip(*rows, strict=True)]
    too_wide = page.width and sum(widths) + 2 * (len(widths) - 1) > page.width
    for row in rows:
        if too_wide:
            page.write(row[0], indent=4)
            page.write("; ".join(filter(None, row[1:])), label="    ")
        else:
            page.write("  ".join(map(str.ljust, row, widths)).rstrip(), wrap=False)


def show_findings(page: Page, findings: Sequence[Finding]) -> None:
    # Candidates for one symptom share their evidence, which is then shown once.
    for _, group in itertools.groupby(findings, lambda each: (each.evidence or each.id, each.fix)):
        page.gap()
        for found in group:
            page.write(
                f"{found.summary} [{found.id}]",
                label=f"{found.severity}: ",
                tone=found.severity,
                indent=2,
            )
        for line in _evidence(found):
            page.write(line, label="  - ")
        for position, line in enumerate(found.fix):
            page.write(line, label=" " * 7 if position else "  Fix: ")


def _evidence(found: Finding) -> Sequence[str]:
    is_a_list_to_work_through = found.id == "cuda-hard-coded"
    if (
        found.severity == "note"
        or is_a_list_to_work_through
        or len(found.evidence) <= _MOST_EVIDENCE
    ):
        return found.evidence
    shown = found.evidence[: _MOST_EVIDENCE - 1]
    return [*shown, f"and {len(found.evidence) - len(shown)} more, which `--json` lists"]
