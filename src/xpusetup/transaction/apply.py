"""The one way in which an existing environment changes: stage, verify, swap, check."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from xpusetup.environment.distributions import infos_in
from xpusetup.environment.files import conda_owners
from xpusetup.model.environment import Environment
from xpusetup.model.errors import OperationError, RolledBackError
from xpusetup.model.plan import Plan
from xpusetup.transaction import journal
from xpusetup.transaction.locking import require_unused
from xpusetup.transaction.recovery import recover
from xpusetup.transaction.renames import plan_renames
from xpusetup.transaction.staging import write_fittings, write_patches
from xpusetup.transaction.trees import Stamp, stamps


@dataclass(frozen=True, kw_only=True)
class Swapped:
    backup: int  # Bytes.
    conda_packages: tuple[str, ...]  # Those whose files were replaced.


def transact(
    environment: Environment,
    *,
    command: str,
    fill: Callable[[Path], Plan],
    check: Callable[[], None],
) -> Swapped:
    """`fill` stages the packages and gives the plan. If anything raises, all is put back."""
    interpreter = environment.interpreter
    root = interpreter.root
    folder = journal.begin(root)
    try:
        (folder / "backup").mkdir(0o700)  # A file may have been kept private by its folder alone.
        # A name of its own, as the uv of a killed attempt may still be writing to its stage.
        stage = Path(tempfile.mkdtemp(prefix="", dir=folder))
        plan = fill(stage)
        write_fittings(plan.fittings, root, stage)
        write_patches(plan.patches, root, stage)
        renames = plan_renames(environment, plan, command, stage)
        leaving: dict[str, Stamp] = {}
        for source, _ in renames.outgoing:
            leaving.update(stamps(root, source))
        require_unused((root / name for name in leaving), interpreter)
        _require_unchanged(environment)
        journal.write(folder, renames)
        journal.perform(root, renames)
        check()
        journal.commit(root, folder)
    except BaseException:
        if (recovery := recover(interpreter)) and recovery.later:
            message = f"Something else changed the environment meanwhile.\n{recovery}."
            raise RolledBackError(message, "`xpusetup doctor` says how it is now.") from None
        raise
    conda = conda_owners(interpreter)
    paths = (str(root / name) for name in leaving) if conda else ()
    owners = {conda[path] for path in paths if path in conda}
    backup = sum(size for size, _ in leaving.values())
    return Swapped(backup=backup, conda_packages=tuple(sorted(owners)))


def _require_unchanged(environment: Environment) -> None:
    """pip takes no lock, so look once more just before the swap."""
    before = {each.info for each in environment.inventory.own}
    now = itertools.chain.from_iterable(map(infos_in, environment.interpreter.sites))
    if set(now) != before:
        message = "Something else installed into the environment meanwhile"
        raise OperationError(message, "Wait for it to finish, and try again.")
