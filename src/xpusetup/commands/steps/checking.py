"""The check that `doctor` shows, and with which the other commands end."""

import dataclasses

from xpusetup.commands.context import Context
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.diagnose import diagnose, wrong_build_as_error
from xpusetup.diagnosis.overview import overview
from xpusetup.environment.live import live_test
from xpusetup.model import names
from xpusetup.model.environment import Environment, LiveResult
from xpusetup.model.findings import Finding, errors
from xpusetup.model.outcome import Outcome, PackageSummary
from xpusetup.planning.recipes import index_of


def examine(
    context: Context, environment: Environment, run: bool = False, skip_machine: bool = False
) -> Outcome:
    """The status is that of the commands that change things: only the environment's faults count."""
    matrix, inventory = context.matrix, environment.inventory
    try:
        machine = None if skip_machine else context.survey().result()
    except Exception as error:
        failures = (*environment.failures, f"Reading the machine failed: {error!r}")
        machine, environment = None, dataclasses.replace(environment, failures=failures)
    found = diagnose(environment, context.host, machine, matrix)
    live = None
    if run and (inventory.torches or names.ITEX in inventory.by_name):
        context.reporter.progress("Running the live test")
        live = live_test(environment)
        found = wrong_build_as_error(found)  # Asking for the test shows that a GPU is meant.
        found += _from_live(context, live, found)
    findings = root_causes(found)
    return Outcome(
        status=1 if errors(findings, "environment") else 0,
        environment=str(environment.interpreter.address),
        packages=_installed_stack(context, environment),
        areas=overview(environment, machine, live, findings, matrix),
        findings=findings,
    )


def _installed_stack(context: Context, environment: Environment) -> tuple[PackageSummary, ...]:

    inventory, matrix = environment.inventory, context.matrix
    return tuple(
        PackageSummary(
            name,
            each.version,
            (inventory.platform,),
            context.indexes[index] if (index := index_of(name, each.version)) else None,
            name in matrix.runtime_names,
        )
        for name, each in inventory.by_name.items()
        if matrix.in_stack(name)
    )


def _from_live(context: Context, live: LiveResult, known: list[Finding]) -> list[Finding]:
    from xpusetup.diagnosis.live import live_findings
    from xpusetup.diagnosis.text.explain import explain
    from xpusetup.matrix.load import load_signatures

    # What was seen on disk beats what can be read from a message.
    explained = () if errors(known) else explain(live.output, load_signatures(), context.matrix)
    return list(live_findings(live, explained))


def after(before: Outcome, check: Outcome) -> Outcome:
    """A command's own outcome, completed by the check of what it made."""
    said = {each.summary for each in before.findings or () if each.id == "project-archived"}
    checked = [each for each in check.findings or () if each.summary not in said]
    earlier = [f for f in before.findings or () if f.id not in {each.id for each in checked}]
    return dataclasses.replace(
        before,
        status=check.status,
        environment=check.environment,
        packages=check.packages,
        areas=check.areas,
        findings=root_causes([*earlier, *checked]),
    )
