"""`explain`"""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from xpusetup.apps.finder import Finder, ask
from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.ending import look_at
from xpusetup.doctor.explain.beside import Look, explain_beside, with_confirmation
from xpusetup.doctor.explain.causes import Explanation
from xpusetup.files import MEGABYTE, read_stream, read_text
from xpusetup.model.catalog import CATALOG
from xpusetup.model.errors import XpusetupError
from xpusetup.model.loads import Load
from xpusetup.model.outcome import Outcome
from xpusetup.model.versions import platform_of
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.load import load_signatures
from xpusetup.stacks.matrix.signatures import Signatures

_LIMIT = 64
_FILE_ENDINGS = (".txt", ".log", ".md", ".out", ".err")


def explain(
    words: Annotated[
        list[str] | None,
        options.argument(
            metavar="[FILE|TEXT]", help="An error or a log, or its file. Default: standard input."
        ),
    ] = None,
    *,
    path: Annotated[
        Path | None,
        options.option(
            "--env",
            metavar="PATH",
            help="Rank the causes by what is in this environment. Default: the active one, or this folder's.",
        ),
    ] = None,
    general: General,
) -> Outcome:
    """Name the cause of a pasted error."""
    doctor, finder = Doctor(general.matrix, general.console), general.finder(None)
    given = " ".join(words or ())  # The name of a file, or the text itself.
    is_a_file = os.path.lexists(given)
    text = given
    if given in ("", "-"):
        text = _standard_input(doctor)
    elif is_a_file:
        text = _file(given)
    signatures, platform = load_signatures(), platform_of(doctor.computer.host.system)
    looking = partial(_look_beside, path, finder, doctor)
    with doctor.reporter.working("Reading the text"):
        explanation, look = explain_beside(text, finder.known, doctor.matrix, platform, looking)
    if not explanation.findings and not is_a_file and _looks_like_a_path(given):
        _file(given)  # It says why that cannot be read.
    look = look or (looking(()) if path else None)  # One that is named has to be there.
    to_name = look.interpreter if look and path else None
    return Outcome(
        environment=str(look.interpreter.address) if look else None,
        findings=tuple(
            with_confirmation(each, signatures, to_name) for each in explanation.findings
        ),
        closing=tuple(_closing(explanation, look, signatures)),
    )


def _look_beside(
    path: Path | None, finder: Finder, doctor: Doctor, failures: Sequence[Load]
) -> Look | None:
    """One that was not named counts only if it is plainly meant, and has or had a stack."""
    try:
        found = finder.find(path)
        if found.guessed:
            return None
        look = look_at(ask(found), found.checkout, doctor, failures)
    except XpusetupError:
        if path:
            raise
        return None
    inventory, stranded = look.environment.inventory, look.environment.stranded
    if not (path or inventory.core or frameworks.on_xpu(inventory) or stranded):
        return None
    finder.announce(look.interpreter, found)
    return look


def _closing(explanation: Explanation, look: Look | None, signatures: Signatures) -> Iterator[str]:
    if not explanation.findings:
        yield "Nothing in this text is a known Intel GPU problem."
        yield "`xpusetup doctor` inspects the environment itself."
    elif explanation.unexplained:
        yield f"None of this has ended the program. That was: {explanation.unexplained}"
    causes = [each.id for each in (*explanation.proved, *explanation.guesses)]
    if not causes:
        return
    if look and all(look.rules_out(cause, signatures) for cause in causes):
        yield (
            f"{look.interpreter.address} shows none of this. The program may have run in another "
            "environment or shell, which `xpusetup doctor --all` helps to find."
        )
        return
    if not explanation.proved:
        yield "The text does not prove a cause. These are the candidates, most likely first."
    if not CATALOG[causes[0]].is_a_fault:
        yield f"`{causes[0]}` is no fault of the installation, so reinstalling will not help."


def _standard_input(doctor: Doctor) -> str:
    if not sys.stdin.isatty():
        return read_stream(sys.stdin.buffer, "The input", megabytes=_LIMIT)
    end = "Ctrl-Z and Enter" if doctor.computer.host.system == "windows" else "Ctrl-D"
    doctor.reporter.progress(f"Paste the text, then press {end} on a line of its own.")
    # By lines: a Windows console fails when it is asked for megabytes at once.
    return "".join(sys.stdin.readlines(_LIMIT * MEGABYTE))


def _file(name: str) -> str:
    return read_text(Path(name), "Name a text file, or pipe the text in.", megabytes=_LIMIT)


def _looks_like_a_path(text: str) -> bool:
    is_one_word = len(text.split()) == 1 and text != "-"
    return is_one_word or (text.lower().endswith(_FILE_ENDINGS) and ": " not in text)
