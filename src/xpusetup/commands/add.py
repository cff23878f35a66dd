"""`add`"""

import dataclasses
from pathlib import Path

from xpusetup.applications.lines import parse_argument
from xpusetup.commands.context import Context
from xpusetup.commands.steps.adding import add_to
from xpusetup.commands.steps.checking import observe_environment
from xpusetup.commands.steps.choosing import read_wishes
from xpusetup.commands.steps.finding import find_interpreter
from xpusetup.commands.steps.opening import opened
from xpusetup.diagnosis.verdict import brief_on_the_machine
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.planning.rebuild import require_rebuilt


def add(
    context: Context,
    request: Request,
    path: Path | None,
    *,
    upgrade: bool,
    no_build_isolation: bool,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    named = [parse_argument(text) for text in request.packages]
    wishes = read_wishes(context, dataclasses.replace(request, packages=()), named)
    sources = dataclasses.replace(wishes.sources, no_build_isolation=no_build_isolation)
    wishes = dataclasses.replace(wishes, sources=sources)
    if not (wishes.stack or wishes.others or wishes.findings or request.files):
        raise RequestError("Nothing to add", "Name a package, or a file with `-r`.")
    interpreter = find_interpreter(context, path, to_change=not dry_run)
    with opened(context, interpreter, dry_run=dry_run) as interpreter:
        environment = observe_environment(context, interpreter)
        require_rebuilt(environment)
        outcome = add_to(
            context, environment, request, wishes, upgrade=upgrade, dry_run=dry_run, guard=guard
        )
    # The machine has not been judged for a stack that is new.
    return outcome if outcome.stack else brief_on_the_machine(outcome)
