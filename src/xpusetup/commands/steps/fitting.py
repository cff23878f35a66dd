"""What every environment gets besides its packages."""

from collections.abc import Iterable

from xpusetup.commands.context import Context
from xpusetup.model import names
from xpusetup.model.environment import Interpreter, Inventory
from xpusetup.model.plan import Change, Fittings
from xpusetup.model.versions import label
from xpusetup.planning.changes import versions_after
from xpusetup.protection import guard
from xpusetup.protection.hook import tensorflow_link


def fittings_for(
    context: Context,
    python: Interpreter,
    inventory: Inventory,
    changes: Iterable[Change],
    guarded: bool,
) -> Fittings:
    versions = versions_after(inventory, changes)
    tensorflow = names.ITEX in versions
    has_stack = (
        tensorflow
        or label(versions.get(names.TORCH, "")) == names.XPU_LABEL
        or names.IPEX in versions
    )
    has_runtime = versions.keys() & context.matrix.runtime_names
    link = tensorflow_link(python) if tensorflow and has_runtime else Fittings()
    if guarded and has_stack:
        return link | guard.fittings(
            python, inventory, versions, context.host.variables, context.matrix
        )
    return link | guard.removal(python, inventory)
