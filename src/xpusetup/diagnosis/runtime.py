"""Is the oneAPI runtime the set that the stack asks for?"""

from collections.abc import Iterator

from xpusetup.diagnosis.packages import requirements, runs_on_xpu
from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Inventory
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import allows


def runtime(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    """Follow the stack's own metadata through the runtime, so that any release can be judged."""
    installed = inventory.by_name
    ipex = matrix.ipex.find(inventory.version(names.IPEX) or "0")
    overrides = ipex.overrides if ipex else {}
    roots = [names.TORCH, names.IPEX] if runs_on_xpu(inventory) else []
    queue = [installed[name] for name in roots if name in installed]
    if itex := matrix.tensorflow.find(inventory.version(names.ITEX) or "0"):
        queue += [
            installed[name]
            for name in itex.packages
            if name in matrix.runtime_names & installed.keys()
        ]
    missing: dict[str, str] = {}
    wrong: dict[str, str] = {}
    for needer in queue:
        for name, needed in requirements(needer, inventory).items():
            have = installed.get(name)
            if name not in matrix.runtime_names:
                continue
            if not have:
                missing.setdefault(name, f"{needer} needs {needed.name}{needed.specifier}")
            elif not allows(needed.specifier, have.version) and overrides.get(name) != have.version:
                wrong.setdefault(
                    name, f"{needer} needs {name}{needed.specifier}, not {have.version}"
                )
            elif have not in queue:
                queue.append(have)
    if wrong:
        summary = "The oneAPI runtime is not the set that the stack was built for"
        yield finding("runtime-mismatch", "error", summary, wrong.values(), packages=wrong)
    if missing and inventory.complete:
        summary = "Parts of the oneAPI runtime are not installed"
        yield finding("runtime-missing", "error", summary, missing.values(), packages=missing)


CHECKS = (runtime,)
