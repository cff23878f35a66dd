"""`doctor`"""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

from xpusetup.apps.checkouts import has_a_load_check
from xpusetup.apps.finder import ask
from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.doctor.code import TELLTALE, Reading, code_findings, sources_in, unread_warning
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.many import examine_all
from xpusetup.doctor.remembered import as_repair_left_them, remember_loads
from xpusetup.doctor.report import report as bug_report
from xpusetup.engine.loading import load_all
from xpusetup.environment.search import environments_in
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import errors, serious
from xpusetup.model.outcome import Area, Outcome, Reporter
from xpusetup.model.text import count
from xpusetup.stacks import frameworks


def doctor(
    path: options.Environment = None,
    *,
    app: options.App = None,
    everywhere: Annotated[
        bool,
        options.option(
            "--all",
            help="One line for each environment under PATH or, with none, "
            "each that conda, Jupyter and this folder know.",
        ),
    ] = False,
    code: Annotated[
        Path | None,
        options.option(
            "--code", metavar="FOLDER", help="Also list where this source code insists on CUDA."
        ),
    ] = None,
    run: Annotated[
        bool,
        options.option(
            "--run", help="Also import the packages, start the application once, and test the GPU."
        ),
    ] = False,
    compiling: Annotated[
        bool,
        options.option("--compile", help="The same, and test torch.compile too. It takes minutes."),
    ] = False,
    deep: options.Deep = False,
    skip_machine: Annotated[
        bool, options.option("--skip-machine", help="Leave out the GPU and its driver.")
    ] = False,
    report: Annotated[
        bool, options.option("--report", help="Print Markdown for a bug report, without your name.")
    ] = False,
    general: General,
) -> Outcome:
    """Say what is wrong and how to fix it. Changes nothing."""
    doctor = Doctor(general.matrix, general.console)
    finder, run = general.finder(app), run or compiling
    if everywhere and (code or run or report or app not in (None, "none")):
        message = (
            "`--code`, `--run`, `--compile`, `--report` and `--app NAME` are for one environment"
        )
        raise RequestError(message, "Leave out `--all`, and name the environment.")
    if everywhere:
        return examine_all(doctor, path, finder.applications, deep=deep, skip_machine=skip_machine)
    try:
        found = finder.find(path)
        if code and found.guessed and environments_in(code):
            found = finder.find(code)  # The program's own is the better guess.
    except RequestError as error:
        if path or report or not code:
            raise
        return _with_code(doctor.reporter, Outcome(), code).closing_with(
            f"No environment was checked. {error.message}."
        )
    # The driver and the runtime answer from child processes, while this one reads the files.
    with ThreadPoolExecutor(max_workers=1) as background:
        if not skip_machine:
            background.submit(lambda: doctor.computer.machine)
        interpreter = ask(found)
        seen = background.submit(doctor.see_machine, interpreter, skip=skip_machine)
        if not report:
            finder.announce(interpreter, found)
        environment = doctor.observe(interpreter, found.checkout, deep=deep)
    if run:
        environment = load_all(environment, doctor)
        remember_loads(environment)
    outcome = doctor.examine(environment, run=run, compiling=compiling, seen=seen.result())
    as_left = as_repair_left_them(outcome.findings or (), environment)
    outcome = dataclasses.replace(outcome, findings=as_left)
    if code:
        outcome = _with_code(doctor.reporter, outcome, code)
    findings = outcome.findings or ()
    status = 1 if errors(findings) else 0  # Here an error of the machine or the shell counts too.
    if report:
        text = bug_report(environment, doctor.computer.host, outcome.areas, findings, doctor.matrix)
        about = {"application": found.checkout.application.slug} if found.checkout else {}
        return Outcome(status=status, verbatim=text, data={"report": text, **about})
    return _with_verdict(dataclasses.replace(outcome, status=status), environment)


def _with_verdict(outcome: Outcome, environment: Environment) -> Outcome:
    if serious(outcome.findings or ()):
        return outcome
    if not frameworks.on_xpu(environment.inventory):
        return outcome.closing_with(
            "Nothing is broken, but this environment does not use an Intel GPU."
        )
    if not environment.loads_are_remembered:
        return outcome.closing_with("No problems found.")
    checkout, what = environment.checkout, "imports the packages"
    if checkout and has_a_load_check(checkout):
        what = f"starts {checkout.title}"
    run = fixes.command("doctor", environment.interpreter, "--run")
    return outcome.closing_with(
        f"Nothing was run. `{run}` {what} and tests the GPU.", "No problems found."
    )


def _with_code(reporter: Reporter, outcome: Outcome, folder: Path) -> Outcome:
    reading = Reading()
    with reporter.working(f"Reading the code in {folder}"):
        findings = list(code_findings(sources_in(folder, TELLTALE, reading), reading.problems))
    findings += unread_warning(reading.problems)
    if not reading.files:
        raise RequestError(
            f"{folder} has no .py file and no notebook", "Give `--code` the folder of a program."
        )
    text = f"{count(reading.files, 'file')} in {folder}"
    area = Area(name="Code", state="warning" if findings else "ok", text=text)
    return dataclasses.replace(outcome, areas=(*outcome.areas, area)).also_finding(findings)
