"""Why a program that `run` started has failed."""

import dataclasses
import signal
from collections.abc import Sequence
from functools import partial

from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.explain.beside import Look, explain_beside
from xpusetup.environment.observe import with_damage_shown_by
from xpusetup.model import fixes
from xpusetup.model.findings import Finding, errors, serious
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.loads import Load
from xpusetup.model.tables import Application, Checkout

_MOST_CAUSES = 3
_WINDOWS_CTRL_C = 0xC000013A - 2**32
_CRASHES = (signal.SIGSEGV, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


def has_failed(status: int, *, windows: bool) -> bool:
    """And was not just stopped. Outside Windows, a negative status is the signal that ended it."""
    if status < 0 and not windows:
        return -status in _CRASHES
    return status not in (0, 130, _WINDOWS_CTRL_C)


def causes_of_the_end(
    said: str,
    status: int,
    interpreter: Interpreter,
    checkout: Checkout | None,
    applications: Sequence[Application],
    doctor: Doctor,
) -> Sequence[Finding]:
    """`said` is its standard error, if Python has recorded that. An embedded Python does not."""
    explanation, _ = explain_beside(
        said,
        applications,
        doctor.matrix,
        interpreter.platform,
        partial(look_at, interpreter, checkout, doctor),
        is_whole=True,
    )
    if causes := serious(explanation.findings):
        return causes[:_MOST_CAUSES]
    if not (checkout or status < 0):
        return ()
    environment = doctor.observe(interpreter, checkout)
    if checkout and (status < 0 or not said):
        environment = doctor.load(environment, (), checkout)
    return errors(doctor.examine(environment).findings or (), scope="environment")[:_MOST_CAUSES]


def look_at(
    interpreter: Interpreter, checkout: Checkout | None, doctor: Doctor, failures: Sequence[Load]
) -> Look:
    plain, seen = doctor.observe(interpreter, checkout), doctor.see_machine(interpreter)
    environment = with_damage_shown_by(plain, failures)
    # `repair` would find these only if it imported what this program does.
    hidden = sorted(environment.damage.keys() - plain.damage.keys())
    reinstall = (fixes.add(["--reinstall", *hidden], interpreter),)
    findings = [
        dataclasses.replace(each, fix=reinstall)
        if each.id == "files-damaged" and set(hidden).issuperset(each.packages)
        else each
        for each in doctor.diagnose(environment, seen.machine)
    ]
    device = seen.machine.first_device if seen.machine else None
    return Look(environment=environment, findings=findings, device=device)
