"""A chosen stack as an outcome: its pins, its reasons and its warnings."""

import dataclasses
import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from xpusetup.doctor.checks.applications import without_advice_to_drop
from xpusetup.doctor.checks.drivers import DriverSetup, judge_driver
from xpusetup.doctor.verdict import package_summary
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Adapter, Host, Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, PackageSummary, StackSummary
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform, is_windows_driver, minor
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.reasons import python_reasons
from xpusetup.stacks.stack import Choice, Pin

_MATRIX_LIFE = datetime.timedelta(days=90)


def describe(
    selection: Selection,
    choice: Choice,
    indexes: Mapping[IndexName, Url],
    *,
    provisional: bool = False,
) -> Outcome:
    stack, matrix = choice.stack, selection.matrix
    reasons = choice.reasons
    findings = [
        *choice.findings,
        *_named_driver(selection, choice),
        *selection.requirements.findings,
    ]
    untested = stack.releases[0] in selection.untested
    if untested:
        reasons = ("It was read from the index's own metadata.",)
        what = "a nightly" if stack.releases[0].index else "newer than xpusetup knows"
        summary = f"{stack.title} is {what}, so this stack is untested"
        findings.append(finding("stack-untested", "warning", summary, fix=fixes.LIVE_TEST))
    return Outcome(
        stack=StackSummary(
            title=stack.title,
            framework=stack.framework,
            python=minor(choice.python),
            platforms=choice.systems,
            gpus=tuple(gpu.slug for gpu in choice.gpus),
            matrix=matrix.header.revision,
            reasons=(*reasons, *python_reasons(choice, selection.target)),
            provisional=provisional,
            untested=untested,
        ),
        packages=tuple(_chosen_packages(choice, indexes, matrix)),
        findings=(*findings, *matrix_age(matrix)),
    )


def matrix_age(matrix: Matrix) -> tuple[Finding, ...]:
    summary = f"The list of releases is {matrix.age.days} days old: upgrade xpusetup for newer ones"
    return (finding("matrix-old", "note", summary),) if matrix.age > _MATRIX_LIFE else ()


def _chosen_packages(
    choice: Choice, indexes: Mapping[IndexName, Url], matrix: Matrix
) -> Iterator[PackageSummary]:
    platforms: defaultdict[Pin, list[Platform]] = defaultdict(list)
    for platform in choice.platforms:
        runtime = [Pin(name, pinned) for name, pinned in choice.stack.runtime(platform).items()]
        for pin in (*choice.pins(platform).packages, *runtime):
            platforms[dataclasses.replace(pin, extras=())].append(platform)
    for pin, having_it in platforms.items():
        yield package_summary(pin, having_it, indexes, matrix)


def _named_driver(selection: Selection, choice: Choice) -> Iterator[Finding]:
    """What is known against the driver that `--driver` names."""
    driver = selection.target.driver
    if not (driver and selection.target.driver_named):
        return
    for gpu, system in itertools.product(choice.gpus, choice.systems):
        if (system == "windows") == is_windows_driver(driver):
            setup = DriverSetup(
                driver=driver,
                adapter=Adapter(gpu.pci_ids[0]),
                gpu=gpu,
                core=choice.stack.core,
                machine=Machine(Host(system)),
            )
            for found in judge_driver(setup, selection.matrix):
                yield fixes.pointing_to(fixes.DRIVER, found)


def for_application(planned: Outcome, needed: Sequence[str]) -> Outcome:
    findings = without_advice_to_drop(planned.findings or (), needed)
    return dataclasses.replace(planned, findings=tuple(findings))
