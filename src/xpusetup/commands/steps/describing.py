"""A chosen stack as an outcome: its pins, its reasons and its warnings."""

import datetime
import itertools
from collections.abc import Iterator

from xpusetup.commands.context import Context
from xpusetup.commands.steps.choosing import Selection
from xpusetup.diagnosis.drivers import is_windows_driver, judge_driver
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Adapter, Host, Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, PackageSummary, StackSummary
from xpusetup.model.stack import Choice
from xpusetup.model.versions import Platform, minor

_MATRIX_LIFE = datetime.timedelta(days=90)


def describe(
    context: Context, selection: Selection, choice: Choice, provisional: bool = False
) -> Outcome:
    stack, matrix = choice.stack, context.matrix
    untested = (
        stack.product.package == names.TORCH and stack.releases[0] not in matrix.torch.release
    )
    rows: dict[tuple[str, str, str | None, bool], list[Platform]] = {}
    for platform in choice.platforms:
        pins = choice.recipe(platform).pins
        for name, pinned, index in itertools.chain(
            (
                (pin.name, pin.version or "", pin.index and context.indexes[pin.index])
                for pin in pins
            ),
            ((name, pinned, None) for name, pinned in stack.runtime(platform).items()),
        ):
            rows.setdefault(
                (name, pinned, index, name in selection.matrix.runtime_names), []
            ).append(platform)
    findings = [*choice.findings, *_driver_findings(selection, choice), *selection.wishes.findings]
    if untested:
        summary = f"{stack.title} is newer than the matrix, so this stack is untested"
        findings.append(finding("stack-untested", "warning", summary, fix="xpusetup doctor --run"))
    return Outcome(
        stack=StackSummary(
            stack.title,
            stack.framework,
            minor(choice.python),
            choice.systems,
            tuple(gpu.slug for gpu in choice.gpus),
            matrix.header.revision,
            ("It was read from the index's own metadata.",) if untested else choice.reasons,
            provisional,
            untested,
        ),
        packages=tuple(PackageSummary(n, v, tuple(on), i, r) for (n, v, i, r), on in rows.items()),
        findings=(*findings, *matrix_age(matrix)),
    )


def _driver_findings(selection: Selection, choice: Choice) -> Iterator[Finding]:
    """What is known against the driver that `--driver` names."""
    driver, torch = selection.request.driver, choice.stack.version(names.TORCH)
    for gpu in choice.gpus if driver else ():
        for system in choice.systems:
            if driver and (system == "windows") == is_windows_driver(driver):
                adapter, machine = Adapter(gpu.pci_ids[0]), Machine(Host(system))
                yield from judge_driver(driver, adapter, gpu, torch, machine, selection.matrix)


def matrix_age(matrix: Matrix) -> tuple[Finding, ...]:
    age = datetime.date.today() - matrix.header.date
    summary = f"The matrix is {age.days} days old: upgrade xpusetup for newer releases"
    return (finding("matrix-old", "note", summary),) if age > _MATRIX_LIFE else ()
