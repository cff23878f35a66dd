"""Open an existing environment, in order to change it."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager

from xpusetup.environment.interpreter import query
from xpusetup.machine.computer import Computer
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.outcome import Reporter
from xpusetup.model.text import quote
from xpusetup.stacks import frameworks
from xpusetup.transaction import fresh, journal, recovery, trash
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.recovery import Recovery


@contextmanager
def opened(interpreter: Interpreter, reporter: Reporter, *, dry_run: bool) -> Iterator[Interpreter]:
    """Take the environment's lock, take back whatever was cut off, and begin a change."""
    with held(interpreter, dry_run=dry_run):
        if dry_run or obstacle(interpreter):
            yield interpreter
            return
        if recover(interpreter, reporter):
            interpreter = query(interpreter.executable)
        journal.begin(interpreter.root)
        try:
            yield interpreter
        finally:
            journal.tidy(interpreter.root)


@contextmanager
def held(interpreter: Interpreter, *, dry_run: bool) -> Iterator[None]:
    """Take the environment's lock, unless nothing is going to change."""
    if (interpreter.root / fresh.CREATING).exists():
        hint = "Run the command that was making it again."
        raise RequestError(f"{interpreter.address} was never finished", hint)
    if dry_run or obstacle(interpreter):
        yield
        return
    with exclusive(interpreter.root):
        try:
            yield
        finally:
            trash.empty_later(interpreter.root)


def recover(interpreter: Interpreter, reporter: Reporter) -> Recovery | None:
    recovered = recovery.recover(interpreter)
    if recovered:
        reporter.progress(str(recovered))
    return recovered


def require_changeable(environment: Environment, computer: Computer) -> None:
    interpreter = environment.interpreter
    reason = obstacle(interpreter)
    if not reason:
        return
    extensions = [framework.extension for framework in frameworks.ALL]
    options = [each.option for each in extensions if each.name in environment.inventory.by_name]
    if not computer.adapters:
        options.append("--gpu NAME")
    message = f"{interpreter.address} {reason}, so xpusetup leaves it alone"
    command = " ".join([fixes.CREATE, *options])
    hint = f"Make an environment of your own in its place: `{command}`"
    if not obstacle(dataclasses.replace(interpreter, guessed=False)):
        hint += (
            f". If you do mean this one, name it: {quote(interpreter.address, interpreter.shell)}"
        )
    raise RequestError(message, hint)


def obstacle(interpreter: Interpreter) -> str | None:
    """Why it is not, as the end of a sentence about it."""
    root = interpreter.root
    outside = any(not site.is_relative_to(root) for site in interpreter.sites)
    if interpreter.externally_managed or outside:
        return "is managed by the system"
    if interpreter.guessed:
        return "serves the whole machine, and was only guessed"
    return None if _is_writable(interpreter) else "is not writable"


def _is_writable(interpreter: Interpreter) -> bool:
    if interpreter.windows:  # os.access knows nothing of Windows permissions.
        probe = interpreter.root / f".xpusetup.{os.getpid()}"
        try:
            probe.mkdir()
            probe.rmdir()
        except OSError:
            return False
    folders = [each for each in (interpreter.root, *interpreter.sites) if each.exists()]
    return all(os.access(folder, os.W_OK) for folder in folders)
