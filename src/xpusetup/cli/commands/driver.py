"""`driver`"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from xpusetup.apps.finder import Finder, ask
from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.drivers import (
    IF_IT_REMAINS,
    DriverLook,
    driver_faults,
    elevated,
    look_at_driver,
)
from xpusetup.machine.administration import run_step
from xpusetup.model import fixes
from xpusetup.model.errors import InterruptedByUserError, OperationError, RequestError
from xpusetup.model.findings import errors, serious
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import own_driver
from xpusetup.model.outcome import Outcome, Reporter
from xpusetup.model.tables import Checkout, DriverPlan, Words
from xpusetup.model.text import Command, quote_all


def driver(
    *,
    install: Annotated[
        bool,
        options.option("--install", help="Run the commands, after asking. They change the system."),
    ] = False,
    path: Annotated[
        Path | None,
        options.option(
            "--env",
            metavar="PATH",
            help="Judge the driver for this environment. Default: the active one, or this folder's, "
            "or else the newest stack.",
        ),
    ] = None,
    yes: options.Yes = False,
    general: General,
) -> Outcome:
    """Show the GPU's driver, and the steps that install or update it."""
    matrix = general.matrix
    interpreter, checkout = _meant(path, general.finder(None))

    def look() -> DriverLook:
        doctor = Doctor(matrix, general.console)  # It observes the machine anew.
        environment = doctor.observe(interpreter, checkout) if interpreter else None
        return look_at_driver(doctor, environment, general.matrix_folder)

    command = fixes.driver(interpreter) if interpreter and path else fixes.DRIVER
    return _set_up(look, general.console, command, install=install)


def _set_up(
    look: Callable[[], DriverLook], reporter: Reporter, command: Command, *, install: bool
) -> Outcome:
    before = look()
    shown = _shown(before)
    if not before.plan.commands:
        return _judged(shown, before) if install else shown
    if not install:
        if before.can_run:
            return shown.closing_with(
                *shown.closing, "", f"`{command} --install` runs the commands."
            )
        return shown
    if not before.can_run:
        message = "Only root can run these, and sudo is not installed. Nothing was changed"
        hint = "Become root with `su -` and run them, or ask the administrator."
        raise RequestError(message, hint, commands=_lines(before, before.plan.commands))
    reporter.confirm(shown)
    _run(before, reporter)
    after = look()
    outcome = Outcome(
        areas=after.areas,
        findings=after.findings,
        closing=tuple(_after_installing(after)),
        data={**shown.data, "steps": _as_text(after.plan.by_hand)},
    )
    return _judged(outcome, after)


def _meant(path: Path | None, finder: Finder) -> tuple[Interpreter | None, Checkout | None]:
    """The driver can be installed before there is an environment, and beside a broken one."""
    try:
        if not (found := finder.find_meant(path)):
            return None, None
        interpreter = ask(found)
    except RequestError:
        if path:
            raise
        return None, None
    finder.announce(interpreter, found)
    return interpreter, found.checkout


def _shown(look: DriverLook) -> Outcome:
    plan = look.plan
    closing = list(_described(look, plan))
    if not (plan.commands or plan.by_hand):
        closing = list(_with_nothing_to_do(look))
    commands = [_as_run(look, each) for each in plan.commands]
    return Outcome(
        status=1 if errors(look.findings) else 0,
        areas=look.areas,
        findings=look.findings,
        closing=tuple(closing),
        data={"commands": commands, "steps": _as_text(plan.by_hand)},
    )


def _judged(outcome: Outcome, look: DriverLook) -> Outcome:
    """An install is not to blame for a GPU that is absent, or that waits for a new login."""
    return dataclasses.replace(outcome, status=1 if driver_faults(look.findings) else 0)


def _described(look: DriverLook, plan: DriverPlan) -> Iterator[str]:
    if plan.commands:
        who = "" if look.can_run else ", as root"
        origin = f". The packages are from {plan.origin}" if plan.origin else ""
        yield f"Commands to run{who}{origin}:"
        yield from _lines(look, plan.commands)
    if plan.commands and plan.by_hand:
        yield from ("", "After that:")
    yield from plan.by_hand


def _with_nothing_to_do(look: DriverLook) -> Iterator[str]:
    if serious(look.findings):
        yield "Nothing that can be installed fixes that. The fix is given above."
        return
    if look.planner.machine.only_the_driver_sees_a_gpu:
        yield f"The driver lists the GPU, and the environment does not. `{fixes.DOCTOR}` says why."
        return
    yield "The driver is ready. There is nothing to install."
    yield from ("", "If you want the newest one all the same:")
    update = look.planner.plan([own_driver(look.planner.machine.host)])
    yield from _lines(look, update.commands)
    yield from update.by_hand


def _after_installing(look: DriverLook) -> Iterator[str]:
    if driver_faults(look.findings):
        yield "The commands ran, but what is named above remains."
        if look.plan.commands:
            yield IF_IT_REMAINS
    elif errors(look.findings):
        yield "The commands ran. You cannot use the GPU yet."
    else:
        yield "The driver is installed, and lists the GPU."
    yield from look.plan.by_hand
    if look.planner.administration.wants_restart:
        yield "The system asks for a restart."


def _run(look: DriverLook, reporter: Reporter) -> None:
    commands = look.plan.commands
    again = f"It is safe to run `{fixes.DRIVER} --install` again."
    for number, command in enumerate(commands, start=1):
        words = _as_run(look, command)
        reporter.step(_line(look, words))
        step = f"Step {number} of {len(commands)}"
        try:
            status = run_step(words)
        except KeyboardInterrupt:
            raise InterruptedByUserError(f"{step} was interrupted", again) from None
        except OSError as error:
            message = f"{step} cannot start {words[0]}: {error.strerror}"
            raise OperationError(message, again) from None
        if status:
            rest = ", so the rest were not run" if number < len(commands) else ""
            message = f"{step} failed with status {status}{rest}"
            advice = look.planner.steps.hint_for(command)
            hint = f"Its own words are above. {advice}".strip()
            raise OperationError(message, f"{hint} {again}", commands=_lines(look, [command]))


def _as_run(look: DriverLook, command: Words) -> Words:
    return elevated(command, look.planner.machine, look.planner.administration)


def _line(look: DriverLook, words: Words) -> Command:
    return Command(quote_all(words, look.planner.machine.host.shell))


def _lines(look: DriverLook, commands: Sequence[Words]) -> list[Command]:
    return [Command(f"  {_line(look, _as_run(look, each))}") for each in commands]


def _as_text(lines: Sequence[str]) -> list[str]:
    return [line.strip() for line in lines]
