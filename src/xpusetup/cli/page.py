"""Safe text on one stream."""

import errno
import os
import re
import shutil
import textwrap
from typing import TextIO

import typer

from xpusetup.model.text import Command
from xpusetup.model.urls import redact

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "ok": "green", "hint": "cyan"}
_WIDEST = 120


def safe(text: str) -> str:
    """Paths and package names come from anywhere, so their control codes are shown, not obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], redact(text).replace("\r\n", "\n"))


class Page:
    """It wraps prose to the terminal, and never wraps a `Command`."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.width = (
            min(shutil.get_terminal_size().columns, _WIDEST) - 1 if stream.isatty() else None
        )
        self._gap = self._started = False
        self.fault: OSError | None = None  # Why some of the text was lost.

    def gap(self) -> None:
        """An empty line, if anything comes before it and after it."""
        self._gap = self._started

    def write(
        self,
        text: str,
        *,
        label: str = "",
        tone: str = "",
        indent: int | None = None,
        wrap: bool = True,
    ) -> None:
        """`tone` colours the label. Later lines start under the text, unless `indent` is given."""
        hang = " " * (len(label) if indent is None else indent)
        width = self.width if wrap and not isinstance(text, Command) else None
        lines: list[str] = []
        for line in safe(text).split("\n"):
            start = hang if lines else " " * len(label)
            if width and line:
                lines += textwrap.wrap(
                    line,
                    width,
                    initial_indent=start,
                    subsequent_indent=hang,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            else:
                lines.append(start + line)
        body = "\n".join(lines)[len(label) :]
        if tone in _COLOURS and not os.environ.get("NO_COLOR"):
            label = typer.style(label, fg=_COLOURS[tone], bold=True)
        self.raw(("\n" if self._gap else "") + label + body)
        self._gap = False

    def raw(self, text: str) -> None:
        self._started = True
        try:
            typer.echo(text, self.stream)
        except OSError as error:  # It is no reason to abandon a change halfway.
            self.give_up(error)

    def give_up(self, error: OSError) -> None:
        """Send the rest nowhere, or Python would fail once more as it exits."""
        reader_has_left = error.errno in (errno.EPIPE, errno.EINVAL)  # The second on Windows.
        self.fault = None if reader_has_left else error
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
