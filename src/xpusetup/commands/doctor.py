"""`doctor`"""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import examine
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.environment.observe import observe
from xpusetup.model.findings import errors
from xpusetup.model.outcome import Outcome


def doctor(
    context: Context, path: Path | None, run: bool, deep: bool, skip_machine: bool, as_report: bool
) -> Outcome:
    asked = ThreadPoolExecutor(1).submit(query, locate(path))
    if not skip_machine:
        context.survey()
    matrix, python = context.matrix, asked.result()  # The two children work while this loads.
    if not as_report:
        context.reporter.environment(str(python.address))
    environment = observe(python, context.host, matrix, deep)
    outcome = examine(context, environment, run, skip_machine)
    findings = outcome.findings or ()
    outcome = dataclasses.replace(outcome, status=1 if errors(findings) else 0)
    if as_report:
        from xpusetup.diagnosis.report import report

        text = report(environment, context.host, outcome.areas, findings, matrix)
        return Outcome(outcome.status, verbatim=text, data={"report": text})
    serious = [each for each in findings if each.severity != "note"]
    return dataclasses.replace(outcome, closing=() if serious else ("No problems found.",))
