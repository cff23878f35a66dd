"""Make a new environment, for `create` and `sync`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import after, examine
from xpusetup.commands.steps.fitting import fittings_for
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.environment.observe import observe
from xpusetup.installer.pythons import Python, venv_options
from xpusetup.model import names
from xpusetup.model.environment import Environment, Interpreter
from xpusetup.model.errors import XpusetupError
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import quote
from xpusetup.transaction import fresh
from xpusetup.transaction.staging import write_fittings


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

    context.survey()
    with fresh.building(folder, command):
        environment = _fill(context, folder, base, install, guarded)
        if environment.damage:  # Another environment's edit reached uv's cache through a hard link.
            context.installer.forget(list(environment.damage))
            fresh.start_over(folder)
            environment = _fill(context, folder, base, install, guarded)
    python, inventory = environment.interpreter, environment.inventory
    outcome = after(planned, examine(context, environment, run=bool(context.adapters)))
    framework = names.TENSORFLOW if names.ITEX in inventory.by_name else names.TORCH
    path = quote(folder, python.windows)
    closing = (
        f"Created {folder} with {framework}. To use it:",
        f"  xpusetup run --env {path} -- python",
    )
    faulty = (f"Created {folder}, but it has the error above.",)
    return dataclasses.replace(outcome, closing=faulty if outcome.status else closing)


def _fill(
    context: Context,
    folder: Path,
    base: Python,
    install: Callable[[Interpreter], None],
    guarded: bool,
) -> Environment:
    _make_venv(context, folder, base)
    python = query(locate(folder))
    context.reporter.progress("Installing")
    install(python)
    inventory = take_inventory(python, context.host.variables)
    write_fittings(fittings_for(context, python, inventory, (), guarded), python.root, python.root)
    return dataclasses.replace(observe(python, context.host, context.matrix), unfinished=None)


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
