"""`create`"""

import dataclasses
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.installer.pythons import look_for_pythons, named_python, pick
from xpusetup.model.environment import Interpreter
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.model.stack import Choice
from xpusetup.model.versions import Platform
from xpusetup.transaction import fresh


def create(context: Context, request: Request, folder: Path, dry_run: bool, guard: bool) -> Outcome:
    context.reporter.environment(str(folder))
    if not dry_run:
        _require_this_machine(context, request)
        fresh.require_free(folder)
        request = dataclasses.replace(request, platforms=())
    named = named_python(request.python) if request.python else None
    known = request.platforms or (named and (named.path or dry_run))
    search = None if known else look_for_pythons(context.reporter)

    # These load while uv searches.
    from xpusetup.commands.steps.choosing import find_target, read_wishes, select
    from xpusetup.commands.steps.describing import describe

    wishes = read_wishes(context, request)
    target = find_target(context, request, named.version if named else None)
    pythons = search(context.matrix) if search else [named] if named else []
    target = dataclasses.replace(target, installed_pythons=tuple(each.version for each in pythons))
    selection = select(context, request, wishes, target)
    if dry_run:
        planned = describe(
            context, selection, selection.best, provisional=bool(selection.wishes.others)
        )
        return dataclasses.replace(
            planned, environment=str(folder), closing=("Nothing was changed.",)
        )

    from xpusetup.commands.steps.building import build
    from xpusetup.commands.steps.settling import settle

    def options(choice: Choice, platform: Platform) -> list[str]:
        python = pick(choice.python, pythons)
        return (
            ["--python", str(python.path)] if python.path else ["--python-version", python.version]
        )

    settled = settle(context, selection, options)
    choice, (resolution,) = settled.choice, settled.resolutions.values()
    planned = describe(context, selection, choice)
    planned = dataclasses.replace(planned, findings=(*(planned.findings or ()), *settled.findings))

    def install(python: Interpreter) -> None:
        context.installer.install(resolution.exactly(), python)

    return build(context, folder, "create", pick(choice.python, pythons), install, guard, planned)


def _require_this_machine(context: Context, request: Request) -> None:
    if set(request.platforms) - {context.host.system}:
        hint = "Add `--dry-run`, or use `xpusetup lock` and `xpusetup bundle` for another machine."
        raise RequestError(
            "`create` builds for this machine only, and `--platform` names another", hint
        )
