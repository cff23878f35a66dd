"""`create`"""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from xpusetup.environment.locate import locate
from xpusetup.install import fresh
from xpusetup.install.pythons import Python, look_for_pythons, named_python, pick, venv_options
from xpusetup.records import names
from xpusetup.records.environment import Interpreter
from xpusetup.records.errors import RequestError, XpusetupError
from xpusetup.records.outcome import Outcome
from xpusetup.records.request import Request
from xpusetup.records.stack import Choice
from xpusetup.records.text import quote
from xpusetup.records.versions import Platform
from xpusetup.workflows.context import Context
from xpusetup.workflows.selection import describe, find_target, read_wishes, select


def create(context: Context, request: Request, folder: Path, dry_run: bool, guard: bool) -> Outcome:
    context.reporter.environment(str(folder))
    if not dry_run:
        _require_this_machine(context, request)
        fresh.require_free(folder)
        request = dataclasses.replace(request, platforms=())
    named = named_python(request.python) if request.python else None
    known = request.platforms or (named and (named.path or dry_run))
    search = None if known else look_for_pythons(context.reporter)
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

    from xpusetup.workflows.settling import settle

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


def build(
    context: Context,
    folder: Path,
    command: str,
    base: Python,
    install: Callable[[Interpreter], None],
    guarded: bool,
    planned: Outcome,
) -> Outcome:
    """Make a new environment, fit it out and check it."""
    from xpusetup.environment.distributions import take_inventory
    from xpusetup.environment.interpreter import query
    from xpusetup.environment.observe import observe
    from xpusetup.install.staging import write_fittings
    from xpusetup.workflows.doctor import after, examine
    from xpusetup.workflows.fitting import fittings_for

    with fresh.building(folder, command):
        _make_venv(context, folder, base)
        python = query(locate(folder))
        context.reporter.progress("Installing")
        install(python)
        inventory = take_inventory(python, context.host.variables)
        write_fittings(
            fittings_for(context, python, inventory, (), guarded), python.root, python.root
        )
    environment = observe(python, context.host, context.matrix)
    outcome = after(planned, examine(context, environment, run=bool(context.adapters)))
    framework = names.TENSORFLOW if names.ITEX in inventory.by_name else names.TORCH
    path = quote(folder, python.windows)
    closing = (
        f"Created {folder} with {framework}. To use it:",
        f"  xpusetup run --env {path} -- python",
    )
    return dataclasses.replace(outcome, closing=closing)


def _make_venv(context: Context, folder: Path, base: Python) -> None:
    try:
        with context.installer.explained():
            context.installer.uv.venv(folder.absolute(), venv_options(base, context.matrix))
    except XpusetupError as error:
        if base.path:
            raise
        message = f"Python {base.version} is not installed, and uv could not fetch it.\n"
        hint = f"Install Python {base.version}, or name another with `--python`."
        raise type(error)(message + error.message.partition("\n")[2], hint) from None


def _require_this_machine(context: Context, request: Request) -> None:
    if set(request.platforms) - {context.host.system}:
        hint = "Add `--dry-run`, or use `xpusetup lock` and `xpusetup bundle` for another machine."
        raise RequestError(
            "`create` builds for this machine only, and `--platform` names another", hint
        )
