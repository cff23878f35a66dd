"""The terminal: safe text out, progress, and the one question that we ask."""

import contextlib
import os
import re
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO

import typer

from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import redact

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "ok": "green", "hint": "cyan"}


def safe(text: str) -> str:
    """Paths and package names come from anywhere, so their control codes are shown, not obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], redact(text).replace("\r\n", "\n"))


class Page:
    """One stream, which wraps prose to the terminal and never wraps a command."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.width = min(shutil.get_terminal_size().columns, 120) - 1 if stream.isatty() else None
        self._gap = self._started = False

    def gap(self) -> None:
        self._gap = self._started

    def write(
        self, text: str, label: str = "", indent: int | None = None, wrap: bool = True
    ) -> None:
        """Write a line, with a label that is coloured by its first word."""
        hang = " " * (len(label) if indent is None else indent)
        lines: list[str] = []
        for line in safe(text).split("\n"):
            start = hang if lines else " " * len(label)
            if wrap and self.width and line:
                lines += textwrap.wrap(
                    line,
                    self.width,
                    initial_indent=start,
                    subsequent_indent=hang,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            else:
                lines.append(start + line)
        colour = (
            None if os.environ.get("NO_COLOR") else _COLOURS.get(label.strip(" :").split(" ")[0])
        )
        shown = typer.style(label, fg=colour, bold=True) if colour else label
        self.raw("\n" * self._gap + shown + "\n".join(lines)[len(label) :])
        self._gap = False

    def raw(self, text: str) -> None:
        self._started = True
        try:
            typer.echo(text, self.stream)
        except OSError:  # A closed pipe is no reason to abandon a change halfway.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())


class Console:
    def __init__(self, as_json: bool = False, verbose: bool = False, yes: bool = False) -> None:
        self.as_json, self.verbose, self.yes = as_json, verbose, yes
        self.err = Page(sys.stderr)
        self.out = self.err if as_json else Page(sys.stdout)
        self.plan: Outcome | None = None  # What has been shown already.

    def environment(self, name: str) -> None:
        self.out.write(f"Environment: {name}", wrap=False)

    def progress(self, text: str) -> None:
        self.err.write(text, indent=2)

    def command(self, arguments: Sequence[str]) -> None:
        if self.verbose:
            self.err.write(f"$ {shlex.join(arguments)}", wrap=False)

    @contextlib.contextmanager
    def download(self, name: str, total: int | None) -> Iterator[Callable[[int], None]]:
        self.progress(f"Downloading {name}")
        if not sys.stderr.isatty():
            yield lambda _: None
            return
        from rich import console, progress

        columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda length: bar.advance(task, length)

    def confirm(self, plan: Outcome) -> None:
        from xpusetup.cli.text import show_plan

        show_plan(self.out, plan)
        self.plan = plan
        if self.yes:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise RequestError(
                "There is no terminal to ask on, so nothing was changed", "Add `--yes` to go ahead."
            )
        if not typer.confirm("\nGo ahead?", err=True):
            raise RequestError("Nothing was changed", "Run it again, and answer `y`, to go ahead.")
