"""The system's driver lists a GPU, and the environment's own runtime does not."""

from collections.abc import Iterator

from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding
from xpusetup.model.machine import Machine, own_driver
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import Command, listing, quote
from xpusetup.stacks import frameworks


def own_runtime(environment: Environment, machine: Machine, matrix: Matrix) -> Iterator[Finding]:
    runtime = machine.runtime
    if not (runtime and machine.only_the_driver_sees_a_gpu):
        return
    if runtime.hiding_variables and not runtime.hiding_libraries:
        return
    if not frameworks.on_xpu(environment.inventory):
        return
    what = {"crashed": "crashes when it is asked", "hung": "hangs when it is asked"}
    summary = f"The driver lists a GPU, but the environment's runtime {what.get(runtime.outcome, 'does not')}"
    evidence = runtime.detail.splitlines()
    if runtime.hiding_libraries:
        own = [path for path, _ in runtime.hiding_libraries]
        proof = [
            f"It does with {theirs} in place of {path}" for path, theirs in runtime.hiding_libraries
        ]
        shell = machine.host.shell
        fix = [
            "Update or uninstall the package that brought the environment's copy, or set it aside:",
            *(Command(f"mv {quote(path, shell)} {quote(f'{path}.off', shell)}") for path in own),
        ]
        yield finding(
            "runtime-sees-no-gpu",
            "error",
            f"{summary}, because of its own {listing(path.name for path in own)}",
            evidence=[*proof, *evidence],
            fix=fix,
            scope="environment",
        )
        return
    repair = fixes.command("repair", environment.interpreter, "--deep")
    update = [
        "A runtime can be too new for the driver. Update the driver and its loader together.",
        fixes.driver(environment.interpreter),
    ]
    if runtime.refused:
        summary += f": {runtime.refused} does not load"
        fix = [repair, "That restores a damaged file. If it finds none, go on.", *update]
    else:
        fix = [*update, f"If it stays so, a file may be damaged: `{repair}`"]
    need = own_driver(machine.host)
    yield finding("runtime-sees-no-gpu", "error", summary, evidence=evidence, fix=fix, need=need)


CHECKS = (own_runtime,)
