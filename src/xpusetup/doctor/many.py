"""Many environments side by side, for `doctor --all`."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.checkouts import owner
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.census import HEADINGS, Verdict, broken, kernels_elsewhere
from xpusetup.doctor.doctor import Doctor
from xpusetup.environment.census import Listed, census
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.environment.search import is_made_environment
from xpusetup.files import shortened
from xpusetup.model.applications import Application
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import errors
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import count, unique

_SECONDS_TO_START, _SECONDS_TO_READ = 15, 120
_AT_ONCE = 8
_READING = threading.Lock()


def examine_all(
    doctor: Doctor,
    folder: Path | None,
    applications: Sequence[Application],
    *,
    deep: bool,
    skip_machine: bool,
) -> Outcome:
    with doctor.reporter.working("Looking for environments"):
        listed = census(folder)
    if not listed:
        raise RequestError(
            f"Found no environment in {folder or 'reach'}", "Make one with `xpusetup create`."
        )
    _ = doctor.computer.host, skip_machine or doctor.computer.machine  # Once, before the threads.
    look = partial(_look, doctor, applications, deep=deep, skip_machine=skip_machine)
    with doctor.reporter.working(f"Checking {count(len(listed), 'environment')}"):
        looks = _side_by_side(look, listed)
    verdicts = [
        dataclasses.replace(verdict, kernels=each.kernels, is_the_terminals=each.is_the_terminals)
        for each, verdict in zip(listed, looks, strict=True)
    ]

    of_the_machine = unique(
        each for verdict in verdicts for each in verdict.findings if each.scope == "machine"
    )
    findings = (*kernels_elsewhere(verdicts), *root_causes(of_the_machine))
    faulty = [each for each in verdicts if not each.ok]
    closing = f"{count(len(verdicts), 'environment')}, {len(faulty) or 'none'} with an error."
    return Outcome(
        status=1 if faulty or errors(findings) else 0,
        table=(HEADINGS, *(each.line for each in verdicts)),
        findings=findings,
        parts=tuple(_part(each) for each in verdicts),
    ).closing_with(f"{closing} `xpusetup doctor PATH` has the findings of one, and their fixes.")


def _look(
    doctor: Doctor,
    applications: Sequence[Application],
    listed: Listed,
    *,
    deep: bool,
    skip_machine: bool,
) -> Verdict:
    checkout = owner(listed.folder, applications)
    try:
        interpreter = query(locate(listed.executable), timeout=_SECONDS_TO_START)
        seen = doctor.see_machine(interpreter, skip=skip_machine)  # No other waits for this.
        with _my_turn():
            environment = doctor.observe(interpreter, checkout, deep=deep)
            outcome = doctor.examine(environment, seen=seen)
    except XpusetupError as error:
        return broken(_address(listed), error.message, error.hint)
    except Exception as error:
        return broken(
            _address(listed), f"Reading it failed: {error!r}", "Run `xpusetup doctor` on it alone."
        )
    inventory = environment.inventory
    core = frameworks.main(inventory).name
    return Verdict(
        address=interpreter.address,
        findings=outcome.findings or (),
        interpreter=interpreter,
        stack=str(inventory.by_name.get(core, "")),
        on_xpu=bool(frameworks.on_xpu(inventory)),
        application=checkout.application.slug if checkout else None,
    )


@contextmanager
def _my_turn() -> Iterator[None]:
    """Threads that read at once only slow each other down. One that is stuck is not waited for."""
    has_it = _READING.acquire(timeout=_SECONDS_TO_START)
    try:
        yield
    finally:
        if has_it:
            _READING.release()


def _side_by_side(look: Callable[[Listed], Verdict], listed: Sequence[Listed]) -> list[Verdict]:
    """A thread that waits for a dead disk cannot be stopped, so it is left behind."""
    verdicts: dict[int, Verdict] = {}
    free = threading.Semaphore(_AT_ONCE)

    def work(number: int) -> None:
        verdicts[number] = look(listed[number])
        free.release()

    threads = [threading.Thread(target=work, args=[n], daemon=True) for n in range(len(listed))]
    for thread in threads:
        free.acquire(timeout=_SECONDS_TO_START)
        thread.start()
    deadline = time.monotonic() + _SECONDS_TO_READ
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    stuck = f"Its files could not be read within {_SECONDS_TO_READ} seconds"
    return [
        verdicts.get(number) or broken(_address(each), stuck, "Check the disk that it is on.")
        for number, each in enumerate(listed)
    ]


def _address(listed: Listed) -> Path:
    return shortened(listed.folder if is_made_environment(listed.folder) else listed.executable)


def _part(verdict: Verdict) -> Outcome:
    data: dict[str, object] = {"kernels": verdict.kernels}
    if verdict.application:
        data["application"] = verdict.application
    return Outcome(
        status=0 if verdict.ok else 1,
        environment=str(verdict.address),
        findings=tuple(verdict.own),
        data=data,
    )
