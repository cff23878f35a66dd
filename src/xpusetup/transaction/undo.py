"""Whether a finished change can be taken back without losing anything."""

from xpusetup.model.errors import RequestError
from xpusetup.model.inventory import Inventory
from xpusetup.transaction.progress import Progress

_HINT = (
    "Take that later change back first. Or keep things as they are, with `xpusetup undo --discard`."
)


def require_reversible(done: Progress, inventory: Inventory) -> None:
    command = done.journal.command
    if changed := done.changed_files():
        files = "\n".join(str(done.root / name) for name in changed[:5])
        raise RequestError(f"Files have changed since that `{command}`:\n{files}", _HINT)
    for other in done.other_copies(inventory):
        raise RequestError(f"{other} was installed after that `{command}`", _HINT)
    for staying, needed in done.dependents(inventory):
        raise RequestError(f"{staying} was installed later, and needs {needed}", _HINT)
