"""`explain`"""

import sys
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.diagnosis.text.explain import explain as explain_text
from xpusetup.files import read_stream, read_text
from xpusetup.matrix.load import load_signatures
from xpusetup.model.outcome import Outcome

_LIMIT = 64


def explain(context: Context, path: Path | None) -> Outcome:
    if path and str(path) != "-":
        text = read_text(path, "Name a text file, or pipe the text in.", megabytes=_LIMIT)
    else:
        if sys.stdin.isatty():
            end = "Ctrl-Z and Enter" if context.host.system == "windows" else "Ctrl-D"
            context.reporter.progress(f"Paste the text, then press {end} on a line of its own.")
        text = read_stream(sys.stdin.buffer, "The input", megabytes=_LIMIT)
    findings = explain_text(text, load_signatures(), context.matrix)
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
