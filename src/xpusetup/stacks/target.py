"""The machines that a request is for."""

import dataclasses
from collections.abc import Iterable, Sequence

from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Adapter, Host
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.request import Request, Target
from xpusetup.model.text import unique
from xpusetup.model.versions import minor
from xpusetup.stacks.gpus import main_adapters, named_gpus


def for_this_machine(request: Request, host: Host) -> Request:
    """To build, `--platform` may name this system and no other."""
    if set(request.platforms) - {host.system}:
        message = "`create` builds for this machine only, and `--platform` names another"
        hint = "Add `--dry-run`, or use `xpusetup lock` and `xpusetup bundle` for another machine."
        raise RequestError(message, hint)
    return dataclasses.replace(request, platforms=())


def needs_adapters(request: Request, host: Host) -> bool:
    """They give the GPU when none is named, and outside Linux this machine's driver too."""
    return not request.gpus or (not request.platforms and host.system != "linux")


def target_of(
    request: Request,
    host: Host,
    adapters: Sequence[Adapter],
    matrix: Matrix,
    *,
    python: str | None,
    need_gpu: bool = True,
) -> Target:
    gpus = named_gpus(request.gpus, matrix)
    here = not request.platforms
    if here and not host.supported:
        needs = "Intel GPU stacks need x86-64 Windows, or Linux with glibc"
        hint = "To plan for another machine, give `--platform`."
        raise RequestError(f"{needs}, and this is {host.description}", hint)
    detected = main_adapters(adapters, matrix)
    gpus = gpus or unique(gpu for _, gpu in detected)
    if need_gpu and not gpus:
        hint = "Name the GPU that it is for with `--gpu NAME`. `xpusetup gpus` lists the names."
        raise RequestError("Found no Intel GPU on this machine", hint)
    return Target(
        systems=unique(request.platforms) or (host.system,),
        gpus=gpus,
        python=python,
        glibc=host.glibc if here else None,
        driver=request.driver or (_driver_of(gpus, detected) if here else None),
        allow_unsupported_gpu=request.allow_unsupported_gpu,
        systems_named=not here,
        python_named=bool(request.python),
        driver_named=bool(request.driver),
    )


def for_a_team(target: Target) -> Target:
    """A lock or a project is for a team's machines, so this one's glibc and driver have no say."""
    if not target.systems_named:
        target = dataclasses.replace(target, systems=("linux", "windows"), any_system=True)
    return dataclasses.replace(
        target,
        python=target.python and minor(target.python),
        glibc=None,
        driver=target.driver if target.driver_named else None,
    )


def _driver_of(gpus: Sequence[Gpu], detected: Iterable[tuple[Adapter, Gpu]]) -> str | None:
    for adapter, found in detected:
        is_meant = any(set(found.pci_ids).intersection(gpu.pci_ids) for gpu in gpus)
        if is_meant and adapter.windows_driver:
            return adapter.windows_driver
    return None
