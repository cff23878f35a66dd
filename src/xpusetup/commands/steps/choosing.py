"""From a request to the stacks that could meet it. Nothing here needs a network."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xpusetup.applications.requirements import gather
from xpusetup.commands.context import Context
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Gpu, Matrix
from xpusetup.model.request import Line, Request, Target, Wishes
from xpusetup.model.stack import Choice
from xpusetup.model.versions import allows, minor, version
from xpusetup.selection.choose import choose, override_pins
from xpusetup.selection.gpus import find_gpus, main_adapters
from xpusetup.selection.triage import name_of, triage


@dataclass(frozen=True)
class Selection:
    request: Request
    wishes: Wishes
    target: Target
    matrix: Matrix  # With the untested release, if one was asked for.
    best: Choice

    def choices(self) -> Iterator[Choice]:
        return choose(self.request, self.wishes, self.target, self.matrix)

    def also(self, line: Line) -> "Selection":
        wishes = dataclasses.replace(self.wishes, stack=(*self.wishes.stack, line))
        best = next(choose(self.request, wishes, self.target, self.matrix))
        return dataclasses.replace(self, wishes=wishes, best=best)


def read_wishes(context: Context, request: Request, more: Sequence[Line] = ()) -> Wishes:
    lines, sources = gather(request)
    return triage(request, [*lines, *more], sources, context.matrix)


def find_target(
    context: Context, request: Request, python: str | None, need_gpu: bool = True
) -> Target:
    host, matrix = context.host, context.matrix
    gpus = tuple(dict.fromkeys(gpu for text in request.gpus for gpu in find_gpus(text, matrix)))
    here = not request.platforms
    if here and not host.supported:
        message = f"Intel GPU stacks need x86-64 Windows, or Linux with glibc, and this is {host.description}"
        raise RequestError(message, "To plan for another machine, give `--platform`.")
    # Under WSL2 finding the adapters starts PowerShell, which a named GPU can spare.
    detected = (
        main_adapters(context.adapters, matrix)
        if not gpus or (here and host.system != "linux")
        else []
    )
    gpus = gpus or tuple(dict.fromkeys(gpu for _, gpu in detected))
    if need_gpu and not gpus:
        hint = "Name the GPU that it is for with `--gpu NAME`. `xpusetup gpus` lists the names."
        raise RequestError("Found no Intel GPU on this machine", hint)
    drivers = [a.windows_driver for a, gpu in detected if here and set(gpu.pci_ids) & _ids(gpus)]
    return Target(
        tuple(dict.fromkeys(request.platforms)) or (host.system,),
        gpus,
        python,
        glibc=host.glibc if here else None,
        driver=request.driver or next(filter(None, drivers), None),
    )


def team_target(context: Context, request: Request, python: str | None) -> Target:
    """A lock or a project is for a team's machines, so this one's glibc and driver have no say."""
    target = find_target(context, request, python and minor(python))
    if not request.platforms:
        target = dataclasses.replace(target, systems=("linux", "windows"), any_system=True)
    return dataclasses.replace(target, glibc=None, driver=request.driver)


def _ids(gpus: tuple[Gpu, ...]) -> set[str]:
    return {pci_id for gpu in gpus for pci_id in gpu.pci_ids}


def select(context: Context, request: Request, wishes: Wishes, target: Target) -> Selection:
    matrix = _with_untested(context, wishes) if request.allow_untested else context.matrix
    wishes = override_pins(wishes, target, matrix)
    try:
        return Selection(
            request, wishes, target, matrix, next(choose(request, wishes, target, matrix))
        )
    except RequestError as error:
        if context.prefix and "--python" in error.hint:  # An environment cannot change its Python.
            error.hint = "Build a new environment on another Python with `xpusetup create`."
        raise


def _with_untested(context: Context, wishes: Wishes) -> Matrix:
    matrix = context.matrix
    lines = [line for line in wishes.stack if name_of(line) == names.TORCH and line.requirement]
    wanted = next(
        (
            str(ln.requirement.specifier)
            for ln in lines
            if ln.requirement and ln.requirement.specifier
        ),
        "",
    )
    if any(allows(wanted, release.version) for release in matrix.torch.release):
        return matrix
    from xpusetup.installer.discovery import unknown_releases

    context.reporter.progress("Reading the release from the index")
    found = tuple(
        unknown_releases(context.installer.client, context.indexes["pytorch"], matrix, wanted)
    )
    if not found:
        hint = "`xpusetup stacks` lists the releases that the matrix has."
        raise RequestError(
            f"The index has no XPU build of torch{wanted} that is newer than the matrix", hint
        )
    releases = sorted(matrix.torch.release + found, key=lambda release: version(release.version))
    torch = dataclasses.replace(matrix.torch, release=tuple(releases))
    return dataclasses.replace(matrix, torch=torch)
