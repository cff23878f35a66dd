"""An environment as its history records it."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.apps.add_ons import prune_store, revisions
from xpusetup.engine.opening import obstacle
from xpusetup.environment.distributions import take_inventory
from xpusetup.environment.fingerprints import fingerprint
from xpusetup.files import peek
from xpusetup.model import names
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Checkout
from xpusetup.model.text import listing
from xpusetup.model.versions import minor
from xpusetup.stacks import frameworks
from xpusetup.transaction import fresh, history, journal
from xpusetup.transaction.history import Contents, History, Installed, Source
from xpusetup.transaction.locking import exclusive


def contents_of(
    interpreter: Interpreter,
    inventory: Inventory,
    checkout: Checkout | None,
    matrix: Matrix,
    earlier: History,
) -> Contents:
    """What has not changed since the current state is not read again."""
    before = earlier.now.contents if earlier.now else Contents(python="", packages={})
    return Contents(
        python=minor(interpreter.version),
        packages=dict(_packages(inventory, before, matrix)),
        manifest=peek(interpreter.root / names.MANIFEST).encode(errors="replace").decode(),
        application=checkout.title if checkout else before.application,
        checkouts=revisions(checkout, before.checkouts) if checkout else before.checkouts,
    )


def contents_now(environment: Environment, matrix: Matrix, earlier: History) -> Contents:
    interpreter, inventory = environment.interpreter, environment.inventory
    return contents_of(interpreter, inventory, environment.checkout, matrix, earlier)


def history_until_now(environment: Environment, matrix: Matrix) -> History:
    """With what something else has changed as its last state. Nothing is written."""
    stored = history.read(environment.interpreter.root)
    return stored.noticing(contents_now(environment, matrix, stored))


def record(environment: Environment, command: str, matrix: Matrix, earlier: History) -> None:
    """For what is no transaction."""
    recorded = earlier.after(command, contents_now(environment, matrix, earlier))
    history.write(recorded, history.path_in(environment.interpreter.root))


def notice(
    interpreter: Interpreter,
    checkout: Checkout | None,
    matrix: Matrix,
    *,
    inventory: Inventory | None = None,
    is_working: bool = False,
) -> None:
    """For `run`, which nothing about the history may stop."""
    root = interpreter.root
    if not (checkout or interpreter.state.is_dir()) or fresh.unfinished_build(root):
        return
    with contextlib.suppress(RequestError, OSError):
        stored = history.read(root)
        inventory = inventory or take_inventory(interpreter, os.environ)
        now = stored.noticing(contents_of(interpreter, inventory, checkout, matrix, stored))
        now = now.working() if is_working else now
        if now == stored or obstacle(interpreter):
            return
        with exclusive(root):
            journal.finish_recording(root)
            if history.read(root) == stored and not journal.pending(root):
                history.write(now, history.path_in(root))
            if is_working:
                (root / fresh.COMPLETING).unlink(missing_ok=True)


def free_the_store(checkout: Checkout | None, recorded: History) -> None:
    if checkout:
        paths = (path for state in recorded.states for path in state.contents.checkouts)
        prune_store(checkout, needed={Path(path).name for path in paths})


def require_same_files(
    staged: Iterable[Distribution], wanted: Contents, known: Iterable[str]
) -> None:
    """A package of unknown origin may have been other code than the index's of that name."""
    in_doubt = wanted.packages.keys() - set(known)
    differing = [
        str(each)
        for each in staged
        if each.name in in_doubt
        and wanted.packages[each.name].fingerprint not in ("", fingerprint(each))
    ]
    if differing:
        message = (
            f"The index's {listing(differing)} has other files than the one that was installed"
        )
        raise RequestError(message, "Install that one from where you had it, and run this again.")


def _packages(
    inventory: Inventory, before: Contents, matrix: Matrix
) -> Iterator[tuple[str, Installed]]:
    for name, each in sorted(inventory.by_name.items()):
        if each.origin != "environment":
            continue
        direct = each.direct
        source = Source(**{**vars(direct), "url": direct.url.public}) if direct else None
        installed = Installed(version=each.version, source=source, conda=each.conda)
        if installed == before.packages.get(name):
            yield name, before.packages[name]
        elif (
            source
            or each.conda
            or name in matrix.runtime_names
            or frameworks.index_of(name, each.version)
        ):
            yield name, installed
        else:
            yield name, dataclasses.replace(installed, fingerprint=fingerprint(each))
