"""Many environments side by side, one line for each, for `doctor --all`."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xpusetup.apps.checkouts import owner
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import root_causes
from xpusetup.environment.census import Listed, census
from xpusetup.environment.interpreter import locate, query
from xpusetup.environment.search import is_made_environment
from xpusetup.files import shortened
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding, errors, serious
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Application
from xpusetup.model.text import Command, count, unique
from xpusetup.stacks import frameworks

HEADINGS = ("State", "Environment", "Python", "Stack", "Findings", "Used by")
_SECONDS_TO_START, _SECONDS_TO_READ = 15, 120
_AT_ONCE = 8
_READING = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Verdict:
    address: Path
    findings: tuple[Finding, ...]
    interpreter: Interpreter | None = None  # None if it did not answer.
    stack: str = ""  # In words.
    on_xpu: bool = False
    application: str | None = None  # Its slug.
    kernels: Sequence[str] = ()
    is_the_terminals: bool = False

    @property
    def own(self) -> list[Finding]:
        """The machine's faults are said once, and count against no environment."""
        return [each for each in self.findings if each.scope != "machine"]

    @property
    def ok(self) -> bool:
        return not errors(self.own)

    @property
    def line(self) -> tuple[str, ...]:
        problems = serious(self.own)
        state = problems[0].severity if problems else "ok" if self.on_xpu else "no GPU"
        users = ["this terminal"] if self.is_the_terminals else []
        users += [f'kernel "{name}"' for name in self.kernels]
        python = self.interpreter.version if self.interpreter else ""
        ids = ", ".join(each.id for each in problems)
        return state, str(self.address), python, self.stack, ids, ", ".join(users)


def broken(address: Path, problem: str, hint: str) -> Verdict:
    found = finding("environment-broken", "error", problem, fix=hint)
    return Verdict(address=address, findings=(found,))


def kernels_elsewhere(verdicts: Sequence[Verdict]) -> Iterator[Finding]:
    """The terminal's environment is taken for the one that works, or else the first that does."""
    working = [each for each in verdicts if each.on_xpu and each.ok]
    meant = max(working, key=lambda each: each.is_the_terminals, default=None)
    strays = [each for each in verdicts if each.kernels and each not in working]
    if not (meant and meant.interpreter and strays):
        return
    evidence = [f'"{name}" starts {each.address}' for each in strays for name in each.kernels]
    fix = [
        fixes.add(["ipykernel"], meant.interpreter),
        Command(f"{fixes.run(meant.interpreter)} -m ipykernel install --user --name xpu"),
        'Then pick the kernel "xpu" in the notebook.',
    ]
    if meant.kernels:
        fix = [
            f'Pick the kernel "{meant.kernels[0]}" in the notebook, or give it one of its own:',
            *fix,
        ]
    summary = f"A notebook on one of these kernels does not get the stack of {meant.address}"
    yield finding("kernel-elsewhere", "warning", summary, evidence=evidence, fix=fix)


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
