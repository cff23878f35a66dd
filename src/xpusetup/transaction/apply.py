"""The one way in which an existing environment changes: stage, verify, swap, check."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from xpusetup.environment.files import conda_owners
from xpusetup.files import children
from xpusetup.model.environment import Environment
from xpusetup.model.errors import OperationError
from xpusetup.model.plan import Plan
from xpusetup.transaction import journal
from xpusetup.transaction.journal import Journal, tree
from xpusetup.transaction.locking import require_unused
from xpusetup.transaction.renames import plan_renames
from xpusetup.transaction.staging import write_fittings


@dataclass(frozen=True)
class Applied:
    backup: int  # Bytes.
    conda_packages: tuple[str, ...]  # Those whose files were replaced.


def apply(
    environment: Environment,
    plan: Plan,
    command: str,
    fill: Callable[[Path], None],
    check: Callable[[], None],
) -> Applied:
    """`fill` stages the packages. If it, the swap or `check` raises, everything is put back."""
    python = environment.interpreter
    root = python.root
    number = 1 + max((int(each.name) for each in journal.change_folders(root)), default=0)
    folder = python.state / str(number)
    if not journal.inside(root, folder):
        raise OperationError(f"{python.state} leads outside the environment", "Remove that link.")
    try:
        (folder / "backup").mkdir(parents=True)
        # A name of its own, as the uv of a killed attempt may still be writing to its stage.
        stage = Path(tempfile.mkdtemp(prefix="", dir=folder))
        if plan.install:
            fill(stage)
        write_fittings(plan.fittings, root, stage)
        renames = plan_renames(environment, plan, command, stage)
        leaving = [file for source, _ in renames.outgoing for file in tree(root / source)]
        require_unused(leaving)
        _require_unchanged(environment)
        backup = sum(file.lstat().st_size for file in leaving)
        journal.write(folder, renames)
        journal.perform(root, renames)
        check()
        journal.commit(root, folder)
    except BaseException:
        journal.recover(root)
        raise
    conda = conda_owners(python)
    return Applied(backup, tuple(sorted({conda[str(f)] for f in leaving if str(f) in conda})))


def _require_unchanged(environment: Environment) -> None:
    """pip takes no lock, so look once more just before the swap."""
    sites = environment.interpreter.sites
    before = {each.info for each in environment.inventory.own}
    now = {site / name for site in sites for name in children(site) if name[0] not in "~-"}
    if {path for path in now if path.suffix in (".dist-info", ".egg-info")} != before:
        message = "Something else installed into the environment meanwhile"
        raise OperationError(message, "Wait for it to finish, and try again.")


def changed_since(root: Path, done: Journal) -> Iterator[Path]:
    """The files that undoing a change would lose, or that are no longer as it left them."""
    incoming = {root / target for _, target in done.incoming}
    vacated = {root / source for source, _ in done.outgoing} - {root / f for f in done.folders}
    found = {
        file.relative_to(root).as_posix(): journal.stamp(file)
        for path in incoming | vacated
        if os.path.lexists(path)
        for file in tree(path)
    }
    for name in sorted(found.keys() | done.files.keys()):
        now, then = found.get(name), done.files.get(name)
        # An archive or an image can round a time down, but only an edit moves it forward.
        same = now and then and now[0] == then[0] and now[1] <= then[1]
        if not same and "__pycache__" not in name:
            yield root / name
