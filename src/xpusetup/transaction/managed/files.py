"""What every environment with a stack gets besides its packages."""

import os
from collections.abc import Collection, Iterable, Mapping

from xpusetup.environment.changes import versions_after
from xpusetup.model import names
from xpusetup.model.interpreter import Hook, Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Change, ManagedFiles
from xpusetup.model.versions import label
from xpusetup.stacks import frameworks
from xpusetup.transaction.managed.guard import declining, guard_files, guard_removal, is_declined
from xpusetup.transaction.managed.hook import hook_files, with_preloads


def managed_files_for(
    interpreter: Interpreter,
    inventory: Inventory,
    host: Host,
    matrix: Matrix,
    *,
    changes: Iterable[Change] = (),
    guard: bool | None,
    keep_guard: bool = False,
    hook: Hook | None = None,
) -> ManagedFiles:
    """`guard` is what the user has said this time, if anything. `hook` replaces the present one."""
    versions = versions_after(inventory, changes)
    has_runtime = not matrix.runtime_names.isdisjoint(versions)
    hook = hook or interpreter.hook
    managed = hook_files(interpreter, with_preloads(hook, versions) if has_runtime else hook)
    if has_runtime:
        managed |= runtime_links(interpreter, versions)
    if keep_guard:
        return managed
    declined = is_declined(interpreter) if guard is None else not guard
    managed |= declining(interpreter, declined=declined)
    if declined or not _has_stack(versions):
        return managed | guard_removal(interpreter, inventory)
    return managed | guard_files(
        interpreter, inventory, matrix, versions=versions, variables=host.variables
    )


def runtime_links(interpreter: Interpreter, packages: Collection[str]) -> ManagedFiles:
    """The links that these packages need to reach the runtime, and do not have yet."""
    managed, runtime = ManagedFiles(), interpreter.root / "lib"
    for framework in () if interpreter.windows else frameworks.linked(packages):
        link = interpreter.sites[-1] / framework.extension.runtime_link
        if os.path.realpath(link) != os.path.realpath(runtime):
            step = f"Link the {framework.title} extension to its runtime"
            managed |= ManagedFiles(
                links={link: os.path.relpath(runtime, link.parent)}, steps=(step,)
            )
    return managed


def _has_stack(versions: Mapping[str, str]) -> bool:
    for framework in frameworks.ALL:
        xpu_core = label(versions.get(framework.name, "")) == names.XPU_LABEL
        if xpu_core or framework.extension.name in versions:
            return True
    return False
