"""The terminal around a command: progress, questions, and its result or its failure."""

import contextlib
import dataclasses
import errno
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import typer

from xpusetup.cli.machine_readable import error_json, outcome_json
from xpusetup.cli.page import Page, safe
from xpusetup.cli.text import show, show_error, show_findings, show_proposal
from xpusetup.machine.computer import find_shell
from xpusetup.model import variables
from xpusetup.model.errors import (
    InterruptedByUserError,
    OperationError,
    RequestError,
    XpusetupError,
)
from xpusetup.model.findings import Finding, with_id
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import Command, quote_all

_FIRST, _AGAIN = 1, 10  # Seconds.
_BAD_PATH = (errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EEXIST)
_REPORT = "Run it again with `--verbose`, and report that output."
_UNKNOWN = "Those are the system's own words. `--verbose` shows where it happened."
_REMEDIES = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], "Check the free disk space."),
    **dict.fromkeys(
        [errno.EACCES, errno.EPERM, errno.EROFS],
        "Check the permissions, and close the programs that use it.",
    ),
}


class Heartbeat:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._speaker = threading.Lock()
        self._last = ""

    @contextlib.contextmanager
    def during(self, step: str, *, is_named: bool = False) -> Iterator[None]:
        """A step within another, or beside it, is part of that one."""
        if not self._speaker.acquire(blocking=False):
            yield
            return
        if is_named:
            self._last = step
        ended = threading.Event()
        beating = threading.Thread(target=self._beat, args=[step, ended], daemon=True)
        beating.start()
        try:
            yield
        finally:
            ended.set()
            beating.join()
            self._speaker.release()

    def _beat(self, step: str, ended: threading.Event) -> None:
        if ended.wait(_FIRST):
            return
        if step != self._last:
            self._say(step)
        self._last, seconds = step, 0
        while not ended.wait(_AGAIN):
            seconds += _AGAIN
            self._say(f"{step}, for over {seconds} seconds now")


class Console:
    def __init__(
        self,
        *,
        as_json: bool = False,
        verbose: bool = False,
        yes: bool = False,
        aside: bool = False,
    ) -> None:
        """`aside` leaves stdout to the result, or to the program that is started."""
        self.as_json, self.verbose, self.yes = as_json, verbose, yes
        self.err = Page(sys.stderr)
        self.stdout = Page(sys.stdout)
        self.out = self.err if as_json or aside else self.stdout
        self.proposal: Outcome | None = None  # What has been shown already.
        self.warned_of: set[str] = set()  # Likewise, the summaries and the evidence of findings.
        self._about: dict[str, str] = {}  # For the JSON.
        self._heartbeat = Heartbeat(self.progress)
        self.only_looks = False  # Nothing will change, so there is nothing to choose.
        self._answers: dict[str, bool] = {}  # A change that is made again asks nothing twice.

    @property
    def is_watched(self) -> bool:
        return sys.stderr.isatty() and not self.as_json

    def environment(self, name: str, *remarks: str) -> None:
        aside = f" ({'; '.join(remarks)})" if remarks else ""
        self.out.write(f"Environment: {name}{aside}", wrap=False)

    def application(self, slug: str, title: str) -> None:
        self._about = {"application": slug}
        self.out.write(f"Application: {title}", wrap=False)

    def progress(self, text: str) -> None:
        self.err.write(text, indent=2)

    def working(self, step: str) -> contextlib.AbstractContextManager[None]:
        return self._heartbeat.during(step)

    def step(self, line: Command) -> None:
        self.err.gap()
        self.err.write(line, label="$ ")

    def command(self, arguments: Sequence[str]) -> None:
        if self.verbose:
            self.err.write(f"$ {quote_all(arguments, find_shell())}", wrap=False)

    @contextlib.contextmanager
    def download(self, name: str, total: int | None) -> Iterator[Callable[[int], None]]:
        self.progress(f"Downloading {name}")
        if not sys.stderr.isatty():
            with self._heartbeat.during(f"Downloading {name}", is_named=True):
                yield lambda _: None
            return
        from rich import console, progress  # No other output needs rich, which is slow to load.

        columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda length: bar.advance(task, length)

    def warn(self, findings: Sequence[Finding]) -> None:
        show_findings(self.out, findings)
        for each in findings:
            self.warned_of |= {each.summary, *each.evidence}

    def confirm(self, proposal: Outcome) -> None:
        show_proposal(self.out, proposal)
        self.proposal = proposal
        for each in with_id(proposal.findings, "package-downgraded"):
            self.warned_of |= {each.summary, *each.evidence}
        if self.yes:
            return
        if not _has_a_terminal():
            raise RequestError(
                "There is no terminal to ask on, so nothing was changed", "Add `--yes` to go ahead."
            )
        if not self.agrees("Go ahead?"):
            raise RequestError("Nothing was changed", "Run it again, and answer `y`, to go ahead.")

    def choose(self, questions: Mapping[Path, str], doubt: XpusetupError) -> Path:
        if _has_a_terminal():
            self.err.write(f"{doubt.message}.")
            for choice, question in questions.items():
                if self.agrees(safe(question)):
                    return choice
        raise doubt

    @property
    def can_ask(self) -> bool:
        return _has_a_terminal() and not (self.yes or self.as_json or self.only_looks)

    def allows(self, question: str) -> bool:
        if question not in self._answers:
            self._answers[question] = self.can_ask and self.agrees(safe(question))
        return self._answers[question]

    def pick(self, question: str, choices: Sequence[str]) -> int:
        """The position of one of them."""
        self.err.gap()
        self.err.write(question)
        for number, choice in enumerate(choices, 1):
            self.err.write(choice, label=f"  {number:>2}  ", indent=6)
        numbers = [str(number) for number in range(1, len(choices) + 1)]
        while (
            answer := str(typer.prompt("\nType its number", "1", err=True)).strip()
        ) not in numbers:
            self.err.write(f"That is none of 1 to {len(choices)}.")
        return numbers.index(answer)

    def agrees(self, question: str) -> bool:
        return typer.confirm(f"\n{question}", err=True)

    def finish(self, outcome: Outcome) -> NoReturn:
        self.result(dataclasses.replace(outcome, data={**outcome.data, **self._about}))
        raise typer.Exit(self.end(outcome.status))

    def result(self, outcome: Outcome) -> None:
        if self.as_json:
            self.stdout.raw(outcome_json(outcome))
        else:
            unsaid = tuple(
                each
                for each in outcome.findings or ()
                if not self.warned_of.issuperset([each.summary, *each.evidence])
                and each not in outcome.for_programs_only
            )
            outcome = dataclasses.replace(outcome, findings=unsaid)
            show(self.stdout, outcome, proposal_shown=bool(self.proposal))

    def end(self, status: int) -> int:
        """The exit status, which is not success if the result could not be written."""
        if not self.stdout.fault:
            return status
        message = f"The output could not be written: {self.stdout.fault.strerror}"
        lost = OperationError(message, "The command itself ran to its end.")
        show_error(self.err, lost)
        return status or lost.status

    def failure(self, error: XpusetupError) -> None:
        if self.as_json:
            self.stdout.raw(error_json(error, self.proposal))
        else:
            show_error(self.err, error, verbose=self.verbose)


def _has_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


@contextmanager
def running(
    *, as_json: bool = False, verbose: bool = False, yes: bool = False, aside: bool = False
) -> Iterator[Console]:
    """Around a command, which ends with `Console.finish`."""
    console = Console(as_json=as_json, verbose=verbose, yes=yes, aside=aside)
    variables.start_with(os.environ)
    try:
        yield console
    except typer.Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if console.verbose and not isinstance(error, XpusetupError):
            console.err.write(traceback.format_exc(), wrap=False)
        failure = _as_failure(error)
        console.failure(failure)
        raise typer.Exit(console.end(failure.status)) from None


def _as_failure(error: BaseException) -> XpusetupError:
    if isinstance(error, XpusetupError):
        return error
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        hint = "Nothing is left half done. Run it again when you like."
        return InterruptedByUserError("Interrupted", hint)
    if isinstance(error, OSError):
        message = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        if error.errno in _BAD_PATH:
            return RequestError(message, "Check the path.")
        return OperationError(message, _REMEDIES.get(error.errno or 0, _UNKNOWN))
    return OperationError(f"xpusetup has a bug: {error!r}", _REPORT)
