"""The errors of a log that really stopped something: the program itself, or one of its add-ons."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from xpusetup.doctor.checks.loading import Failed
from xpusetup.doctor.explain.causes import Explanation
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.loads import Load, add_on_loads, failed
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Application
from xpusetup.model.text import unique
from xpusetup.model.tracebacks import Traceback, tracebacks_in

_LAST_LINES = 3  # An error with no traceback counts only among these. Programs log harmless ones.
_MOST_LINES_AFTER = 20  # A message can be long, and warnings can follow as Python ends.
_QUOTED = 80  # Characters of an error that a quotation of its line is sure to have.


def failures_in(text: str, applications: Sequence[Application], *, is_whole: bool) -> list[Load]:
    """The last error comes first, unless the program has gone on after it.

    A whole text is all that a program has written. A pasted one may go on with the user's own words.
    """
    logged = [load for each in applications for load in failed(add_on_loads(text, each))]
    lines = text.rstrip().splitlines()
    end = len(lines) - _LAST_LINES
    counting = [each for each in tracebacks_in(text) if each.files or each.last_line >= end]
    others = [] if is_whole else logged  # No add-on's failure ends the application.
    if not counting or counting[-1] in [each.failure for each in logged]:
        return others
    fatal = counting[-1]
    after = [line for line in lines[fatal.last_line + 1 :] if line.strip()]
    has_loaded = any(any(add_on_loads("\n".join(after), each)) for each in applications)
    if has_loaded or (is_whole and len(after) > _MOST_LINES_AFTER):
        return others
    around = (each.add_on_around(file) for file in reversed(fatal.files) for each in applications)
    path = next(filter(None, around), "")
    is_certain = not (is_whole and after)
    return [
        Load(kind="application", name="", path=path, is_essential=is_certain, failure=fatal),
        *others,
    ]


def about_the_end(explanation: Explanation, failures: Sequence[Load], text: str) -> Explanation:
    """Only what rests on the error that ended the program or, with none, on its last words."""
    last_words = tuple(line.strip() for line in text.rstrip().splitlines()[-_MOST_LINES_AFTER:])
    last = Load(
        kind="application", name="", failure=Traceback(errors=tuple(filter(None, last_words)))
    )
    ending = failures[0] if failures else last
    is_known = any(_quotes(each, ending) for each in (*explanation.proved, *explanation.guesses))
    return explanation if is_known else Explanation(proved=(), guesses=(), notes=())


def fatal_first(explanation: Explanation, failures: Sequence[Load]) -> Explanation:
    """The causes that rest on these errors come before those that rest on other lines."""

    def rank(found: Finding) -> int:
        quoted = (number for number, each in enumerate(failures) if _quotes(found, each))
        return next(quoted, len(failures))

    return dataclasses.replace(
        explanation,
        proved=sorted(explanation.proved, key=rank),
        guesses=sorted(explanation.guesses, key=rank),
    )


def with_failures(
    explanation: Explanation,
    failures: Sequence[Load],
    matrix: Matrix,
    environment: Environment | None,
    found: Sequence[Finding],
) -> Explanation:
    """With a finding for each add-on, and for a failed import that no known message accounts for."""
    proved, guesses, unexplained = list(explanation.proved), list(explanation.guesses), ""
    for load in failures:
        failure, known = load.failure, [*explanation.proved, *explanation.guesses]
        assert failure
        judged = Failed(load, matrix, environment, found, can_be_tried_again=False)
        name = re.split(r"[\\/]", load.path)[-1]
        if load.kind != "application":
            what = "The add-on" if load.kind == "add-on" else "The application's own"
            proved.append(judged.finding(f"{what} {name} did not load"))
            continue
        is_plain = failure.missing_module or failure.mismatched_module
        is_open = not any(_quotes(each, load) for each in known) if is_plain else not known
        is_of_an_import = failure.is_of_an_import or is_plain
        if causes := [
            each for each in judged.causes if is_of_an_import or each.id == "files-damaged"
        ]:
            cause = dataclasses.replace(causes[0], evidence=(*causes[0].evidence, failure.error))
            proved = [
                *(_through(name, [cause]) if name else [cause]),
                *(each for each in proved if each.id != cause.id),
            ]
            guesses = []
        elif is_of_an_import and is_open and not load.is_essential:
            guesses.insert(0, judged.finding(_summary(load)))
        elif is_of_an_import and is_open:
            proved, guesses = [judged.finding(_summary(load)), *proved], []
        elif name and known:
            proved, guesses = (list(_through(name, each)) for each in (proved, guesses))
        elif name:
            as_an_add_ons = dataclasses.replace(
                judged, load=dataclasses.replace(load, kind="add-on")
            )
            proved.append(as_an_add_ons.finding(f"The error arose in the add-on {name}"))
        elif not known:
            unexplained = failure.error
    return dataclasses.replace(
        explanation, proved=unique(proved), guesses=guesses, unexplained=unexplained
    )


def _summary(load: Load) -> str:
    assert load.failure
    if module := load.failure.mismatched_module:
        return f"The program needs a part of {module} that the installed release lacks"
    if module := load.failure.missing_module:
        return f"The program imports {module}, and does not find it"
    return "The program failed to import a package"


def _quotes(found: Finding, load: Load) -> bool:
    errors = load.failure.errors if load.failure else ()
    return any(error[:_QUOTED] in line for error in errors for line in found.evidence)


def _through(add_on: str, findings: Sequence[Finding]) -> Iterator[Finding]:
    for each in findings:
        yield dataclasses.replace(
            each, evidence=(*each.evidence, f"The error passes through the add-on {add_on}")
        )
