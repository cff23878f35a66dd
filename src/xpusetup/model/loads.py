"""What happened when something was really loaded."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from xpusetup.model.tables import Application, LoadCheck
from xpusetup.model.tracebacks import Traceback, tracebacks_in

# A part is one of the application's own, which it loads as it does an add-on and can do without.
Kind = Literal["module", "application", "part", "add-on"]
_NEARBY = 20  # Lines between a traceback and the application's word on it. A message can be long.


@dataclass(frozen=True, kw_only=True)
class Load:
    kind: Kind
    name: str
    package: str = ""  # A module's.
    path: str = ""  # Of the add-on or the part, as the application has logged it.
    is_essential: bool = False  # Its failure is an error.
    failure: Traceback | None = None

    @property
    def key(self) -> tuple[Kind, str]:
        return self.kind, self.name


def failed(loads: Iterable[Load]) -> list[Load]:
    return [each for each in loads if each.failure]


def add_on_loads(log: str, application: Application) -> Iterator[Load]:
    """What its log says of its add-ons, and of those of its own parts that failed."""
    if not (check := application.check):
        return
    log = "\n".join(log.splitlines())  # A progress bar ends its line with a carriage return.
    failing = {found["path"].strip() for found in _matches(check.add_on_fails, log)}
    listed = {found["path"].strip() for found in _matches(check.add_on_loads, log)} | failing
    errors = dict(_errors(log, check))
    for path in sorted(listed | errors.keys(), key=str.lower):
        failure = errors.get(path)
        if path in failing and not failure:
            failure = Traceback(errors=("The log gives no reason",))
        name = re.split(r"[\\/]", path)[-1]
        is_an_add_on = path in listed or application.add_on_around(path)
        yield Load(kind="add-on" if is_an_add_on else "part", name=name, path=path, failure=failure)


def _errors(log: str, check: LoadCheck) -> Iterator[tuple[str, Traceback]]:
    """Each with the traceback just before it, if there is one."""
    found = list(_matches(check.add_on_error, log))
    tracebacks = [each for each in tracebacks_in(log) if each.files] if found else []
    line = position = previous = 0
    for match in found:
        line += len(log[position : match.start()].splitlines(keepends=True))
        position = match.start()
        before = [
            each for each in tracebacks if max(previous, line - _NEARBY) <= each.last_line <= line
        ]
        yield match["path"], before[-1] if before else Traceback(errors=(match["error"].strip(),))
        previous = line


def _matches(pattern: str, log: str) -> Iterable[re.Match[str]]:
    return re.finditer(pattern, log) if pattern else ()
