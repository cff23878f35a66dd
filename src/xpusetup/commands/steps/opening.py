"""Open an existing environment, in order to change it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from xpusetup import frameworks
from xpusetup.commands.context import Context
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.transaction import fresh, journal
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.permission import obstacle


@contextmanager
def opened(context: Context, path: Path | None, *, dry_run: bool) -> Iterator[Interpreter]:
    """Take the environment's lock, take back whatever was cut off, and begin a change."""
    with held(context, path, dry_run=dry_run) as interpreter:
        if dry_run or obstacle(interpreter):
            yield interpreter
            return
        if recover(context, interpreter):
            interpreter = query(interpreter.executable)
        journal.begin(interpreter.root)
        try:
            yield interpreter
        finally:
            journal.recover(interpreter.root)


@contextmanager
def held(context: Context, path: Path | None, *, dry_run: bool) -> Iterator[Interpreter]:
    """Take the environment's lock, unless nothing is going to change."""
    interpreter = query(locate(path))
    context.reporter.environment(str(interpreter.address))
    context.prefix = interpreter.prefix
    if (interpreter.root / fresh.CREATING).exists():
        hint = "Run the command that was making it again."
        raise RequestError(f"{interpreter.address} was never finished", hint)
    with nullcontext() if dry_run or obstacle(interpreter) else exclusive(interpreter.root):
        yield interpreter


def recover(context: Context, interpreter: Interpreter) -> bool:
    """Whether there were renames to take back."""
    command = journal.recover(interpreter.root)
    if command:
        context.reporter.progress(f"Took back a `{command}` that was cut off")
    return bool(command)


def require_changeable(context: Context, environment: Environment) -> None:
    reason = obstacle(environment.interpreter)
    if not reason:
        return
    extensions = [framework.extension for framework in frameworks.ALL]
    options = [each.option for each in extensions if each.name in environment.inventory.by_name]
    if not context.adapters:
        options.append("--gpu NAME")
    message = f"{environment.interpreter.address} {reason}, so xpusetup leaves it alone"
    command = " ".join([fixes.CREATE, *options])
    raise RequestError(message, f"Make an environment of your own in its place: `{command}`")
