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
from xpusetup.model.tracebacks import tracebacks_in

_LAST_LINES = 3  # An error with no traceback counts only among these. Programs log harmless ones.
_QUOTED = 80  # Characters of an error that a quotation of its line is sure to have.


def failures_in(text: str, applications: Sequence[Application]) -> list[Load]:
    """The last error comes first, unless the application has logged it as an add-on's."""
    logged = [load for each in applications for load in failed(add_on_loads(text, each))]
    end = len(text.rstrip().splitlines()) - _LAST_LINES
    counting = [each for each in tracebacks_in(text) if each.files or each.last_line >= end]
    if not counting or counting[-1] in [each.failure for each in logged]:
        return logged
    fatal = counting[-1]
    around = (each.add_on_around(file) for file in reversed(fatal.files) for each in applications)
    path = next(filter(None, around), "")
    return [Load(kind="application", name="", path=path, is_essential=True, failure=fatal), *logged]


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
    proved, guesses = list(explanation.proved), list(explanation.guesses)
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
        if is_of_an_import and (causes := judged.causes):
            cause = dataclasses.replace(causes[0], evidence=(*causes[0].evidence, failure.error))
            proved = [
                *(_through(name, [cause]) if name else [cause]),
                *(each for each in proved if each.id != cause.id),
            ]
            guesses = []
        elif is_of_an_import and is_open:
            proved, guesses = [judged.finding(_summary(load)), *proved], []
        elif name and known:
            proved, guesses = (list(_through(name, each)) for each in (proved, guesses))
        elif name:
            as_an_add_ons = dataclasses.replace(
                judged, load=dataclasses.replace(load, kind="add-on")
            )
            proved.append(as_an_add_ons.finding(f"The error arose in the add-on {name}"))
    return dataclasses.replace(explanation, proved=unique(proved), guesses=guesses)


def _summary(load: Load) -> str:
    assert load.failure
    if module := load.failure.mismatched_module:
        return f"The program needs a part of {module} that the installed release lacks"
    if module := load.failure.missing_module:
        return f"The program imports {module}, which is not installed"
    return "The program failed to import a package"


def _quotes(found: Finding, load: Load) -> bool:
    errors = load.failure.errors if load.failure else ()
    return any(error[:_QUOTED] in line for error in errors for line in found.evidence)


def _through(add_on: str, findings: Sequence[Finding]) -> Iterator[Finding]:
    for each in findings:
        yield dataclasses.replace(
            each, evidence=(*each.evidence, f"The error passes through the add-on {add_on}")
        )
