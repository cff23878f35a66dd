"""Whether a finished change can be taken back without losing anything."""

import os
from collections.abc import Iterator
from pathlib import Path

from xpusetup.disk import long
from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Inventory
from xpusetup.planning.changes import broken_by
from xpusetup.transaction.journal import Journal
from xpusetup.transaction.trees import Stamp, stamps

_HINT = (
    "Take that later change back first. Or keep things as they are, with `xpusetup undo --discard`."
)


def require_reversible(root: Path, done: Journal, inventory: Inventory) -> None:
    if changed := list(_changed_since(root, done)):
        files = "\n".join(map(str, changed[:5]))
        raise RequestError(f"Files have changed since that `{done.command}`:\n{files}", _HINT)
    for staying, needed in broken_by(done.reversal, inventory):
        if staying.name not in done.present and not staying.placeholder:
            raise RequestError(f"{staying} was installed later, and needs {needed}", _HINT)


def _changed_since(root: Path, done: Journal) -> Iterator[Path]:
    """The files that undoing a change would lose, or that are no longer as it left them."""
    incoming = {target for _, target in done.incoming}
    vacated = {source for source, _ in done.outgoing} - set(done.folders)
    found: dict[str, Stamp] = {}
    for name in incoming | vacated:
        if os.path.lexists(long(root / name)):
            found.update(stamps(root, name))
    for name in sorted(found.keys() | done.files.keys()):
        now, then = found.get(name), done.files.get(name)
        # An archive or an image can round a time down, but only an edit moves it forward.
        same = now and then and now[0] == then[0] and now[1] <= then[1]
        if not same and "__pycache__" not in name:
            yield root / name
