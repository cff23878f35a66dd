"""`explain`"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.diagnosis.text.explain import explain as explain_text
from xpusetup.files import MEGABYTE, read_stream, read_text
from xpusetup.matrix.load import load_signatures
from xpusetup.model.outcome import Outcome

_LIMIT = 64
_FILE_ENDINGS = (".txt", ".log", ".md", ".out", ".err")


def explain(context: Context, words: Sequence[str]) -> Outcome:
    """The words name a file, or are the text itself."""
    given = " ".join(words)
    is_a_file = os.path.lexists(given)
    text = given
    if given in ("", "-"):
        text = _standard_input(context)
    elif is_a_file:
        text = _file(given)
    findings = explain_text(text, load_signatures(), context.matrix)
    if not findings and not is_a_file and _looks_like_a_path(given):
        _file(given)  # It says why that cannot be read.

    outcome = Outcome(findings=findings)
    if not findings:
        return outcome.closing_with(
            "Nothing in this text is a known Intel GPU problem.",
            "`xpusetup doctor` inspects the environment itself.",
        )
    if findings[0].severity == "warning":
        return outcome.closing_with(
            "The text does not prove a cause. These are the candidates, most likely first."
        )
    return outcome


def _standard_input(context: Context) -> str:
    if not sys.stdin.isatty():
        return read_stream(sys.stdin.buffer, "The input", megabytes=_LIMIT)
    end = "Ctrl-Z and Enter" if context.host.system == "windows" else "Ctrl-D"
    context.reporter.progress(f"Paste the text, then press {end} on a line of its own.")
    # By lines: a Windows console fails when it is asked for megabytes at once.
    return "".join(sys.stdin.readlines(_LIMIT * MEGABYTE))


def _file(name: str) -> str:
    return read_text(Path(name), "Name a text file, or pipe the text in.", megabytes=_LIMIT)


def _looks_like_a_path(text: str) -> bool:
    is_one_word = len(text.split()) == 1 and text != "-"
    return is_one_word or (text.lower().endswith(_FILE_ENDINGS) and ": " not in text)
