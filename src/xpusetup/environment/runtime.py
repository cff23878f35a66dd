"""Ask an environment's own oneAPI runtime for its GPUs, and find out what hides them from it."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from xpusetup.environment.files import recorded
from xpusetup.environment.native.loader import library_folders
from xpusetup.files import children
from xpusetup.machine import process
from xpusetup.model import names
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Device, LevelZero, Machine, Runtime, gpu_variables
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import matches
from xpusetup.stacks import frameworks

_SCRIPT = Path(__file__).with_name("runtime_script.py")
# SYCL goes through the Unified Runtime from oneAPI 2025 on. Earlier ones cannot be asked.
_SYCL = ("libsycl.so.[89]", "libsycl.so.[1-9][0-9]", "sycl[89].dll", "sycl[1-9][0-9].dll")
_LINUX_DRIVER = ("libze_loader.so.1", "libze_intel_gpu.so.1")
TIMEOUT = 15

# A variable, or the environment's copy of a library with the copy that the system's driver uses.
_Suspect = str | tuple[Path, Path]


def as_seen_from(
    interpreter: Interpreter, machine: Machine, matrix: Matrix, *, timeout: float = TIMEOUT
) -> Machine:
    """The machine, with the answer of the runtime that this environment's programs will use."""
    system = machine.level_zero
    has_no_gpu = system.outcome == "no-loader" and not machine.adapters
    sycl = _sycl_library(interpreter)
    if not sycl or has_no_gpu or system.outcome == "hung":
        return machine
    backends = [
        sycl.parent / name
        for name in children(sycl.parent)
        if matches(name, matrix.libraries.adapters)
    ]
    drivers = _LINUX_DRIVER if system.libraries else ()
    arguments = map(str, [_SCRIPT, frameworks.DEFAULT.core.module, sycl, *backends, *drivers])
    ask = partial(_ask, [*interpreter.command, "-B", *arguments], machine, timeout)
    runtime = ask(())
    if runtime.outcome == "not-asked":
        return machine
    if not runtime.devices and runtime.outcome != "hung":
        suspects: list[_Suspect] = [*gpu_variables(machine.host), *_twins(sycl.parent, system)]
        culprits = _culprits(suspects, ask)
        runtime = dataclasses.replace(
            runtime,
            hiding_variables=tuple(each for each in culprits if isinstance(each, str)),
            hiding_libraries=tuple(each for each in culprits if not isinstance(each, str)),
        )
    if runtime.devices and not system.devices:  # Then it is xpusetup's own Python that is at fault.
        system = LevelZero("ok", devices=runtime.devices)
    return dataclasses.replace(machine, level_zero=system, runtime=runtime)


def _sycl_library(interpreter: Interpreter) -> Path | None:
    """An earlier runtime may have left its own beside that of the installed package."""
    found: list[Path] = []
    for root in (interpreter.root, interpreter.user_site and interpreter.user_base):
        for folder in library_folders(root, interpreter):
            found += [folder / name for name in children(folder) if matches(name, _SYCL)]
    installed: set[str] = set()
    for site in interpreter.sites if len(found) > 1 else ():
        for info in site.glob(f"{names.module_of(names.SYCL_RUNTIME)}-*.dist-info"):
            installed.update(row.path for row in recorded(info))
    return max(found, key=lambda path: str(path) in installed, default=None)


def _twins(folder: Path, system: LevelZero) -> Iterator[tuple[Path, Path]]:
    """The libraries that the system's driver works with, of which the environment has a copy."""
    for theirs in system.libraries:
        stem = theirs.name.partition(".so")[0]
        copies = [name for name in children(folder) if name.startswith(f"{stem}.so.")]
        if copies and (own := folder / min(copies, key=len)).resolve() != theirs:
            yield own, theirs


def _culprits(
    suspects: Sequence[_Suspect], ask: Callable[[Collection[_Suspect]], Runtime]
) -> list[_Suspect]:
    """If a GPU shows with all of them out of the way: each that hides it on its own."""
    if not suspects or not ask(suspects).devices:
        return []
    return [
        suspect
        for suspect in suspects
        if not ask([each for each in suspects if each != suspect]).devices
    ]


def _ask(
    command: Sequence[str], machine: Machine, timeout: float, without: Collection[_Suspect]
) -> Runtime:
    variables = {name: each for name, each in machine.host.variables.items() if name not in without}
    if systems_copies := [str(each[1]) for each in without if not isinstance(each, str)]:
        variables["LD_PRELOAD"] = " ".join([*systems_copies, variables.get("LD_PRELOAD", "")])
    finished = process.run(command, timeout=timeout, variables=variables)
    answer = finished.answer
    return Runtime(
        finished.outcome,
        devices=tuple(Device(**device) for device in answer.get("devices", ())),
        refused=answer.get("refused"),
        detail=finished.detail,
    )
