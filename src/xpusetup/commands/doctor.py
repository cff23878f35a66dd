"""`doctor`"""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.commands.steps.finding import announce, ask, find
from xpusetup.diagnosis.report import report
from xpusetup.environment.search import environments_in
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import errors, serious
from xpusetup.model.outcome import Area, Outcome
from xpusetup.model.text import count


def doctor(
    context: Context,
    path: Path | None,
    *,
    code: Path | None,
    run: bool,
    compiling: bool,
    deep: bool,
    skip_machine: bool,
    as_report: bool,
) -> Outcome:
    try:
        found = find(context, path)
        if (
            code and found.guessed and environments_in(code)
        ):  # The program's own is the better guess.
            found = find(context, code)
    except RequestError as error:
        if path or as_report or not code:
            raise
        return _with_code(context, Outcome(), code).closing_with(
            f"No environment was checked. {error.message}."
        )
    # The interpreter and the driver answer from child processes, while this one loads the checks.
    # The runtime's turn comes after the driver's, or both threads would ask the driver.
    with ThreadPoolExecutor() as background, ThreadPoolExecutor(max_workers=1) as in_turn:
        asked = background.submit(ask, found)
        if not skip_machine:
            in_turn.submit(lambda: context.machine)
        from xpusetup.commands.steps.checking import examine, observe_environment, see_machine

        matrix, interpreter = context.matrix, asked.result()
        seen = in_turn.submit(see_machine, context, interpreter, skip=skip_machine)
        if not as_report:
            announce(context, interpreter, found)
        environment = observe_environment(context, interpreter, deep=deep)
    outcome = examine(context, environment, run=run, compiling=compiling, seen=seen.result())
    if code:
        outcome = _with_code(context, outcome, code)

    findings = outcome.findings or ()
    status = 1 if errors(findings) else 0  # Here an error of the machine or the shell counts too.
    if as_report:
        text = report(environment, context.host, outcome.areas, findings, matrix)
        return Outcome(status=status, verbatim=text, data={"report": text})
    if serious(findings):
        return dataclasses.replace(outcome, status=status)
    if not frameworks.on_xpu(environment.inventory):
        return outcome.closing_with(
            "Nothing is broken, but this environment does not use an Intel GPU."
        )
    return outcome.closing_with("No problems found.")


def _with_code(context: Context, outcome: Outcome, folder: Path) -> Outcome:
    from xpusetup.applications.sources import Reading, sources_in
    from xpusetup.diagnosis.code import TELLTALE, code_findings, unread_warning

    reading = Reading()
    with context.reporter.working(f"Reading the code in {folder}"):
        findings = list(code_findings(sources_in(folder, TELLTALE, reading), reading.problems))
    findings += unread_warning(reading.problems)
    if not reading.files:
        raise RequestError(
            f"{folder} has no .py file and no notebook", "Give `--code` the folder of a program."
        )
    text = f"{count(reading.files, 'file')} in {folder}"
    area = Area(name="Code", state="warning" if findings else "ok", text=text)
    return dataclasses.replace(outcome, areas=(*outcome.areas, area)).also_finding(findings)
