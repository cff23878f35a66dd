"""From a request to the stacks that could meet it."""

from collections.abc import Sequence

from xpusetup import frameworks
from xpusetup.applications.requirements import gather
from xpusetup.commands.context import Context
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Release
from xpusetup.model.request import Line, Request, Target, Wishes
from xpusetup.selection.choose import Selection, beyond_the_matrix, select
from xpusetup.selection.clash import ClashError
from xpusetup.selection.target import needs_adapters, target_of
from xpusetup.selection.triage import triage


def read_wishes(context: Context, request: Request, more: Sequence[Line] = ()) -> Wishes:
    lines, sources = gather(request.packages, request.files)
    return triage(request, [*lines, *more], sources, context.matrix, context.indexes)


def find_target(
    context: Context, request: Request, *, python: str | None, need_gpu: bool = True
) -> Target:
    host = context.host
    # Under WSL2 finding the adapters starts PowerShell, which a named GPU can spare.
    adapters = context.adapters if needs_adapters(request, host) else ()
    return target_of(request, host, adapters, context.matrix, python=python, need_gpu=need_gpu)


def find_stacks(context: Context, wishes: Wishes, target: Target) -> Selection:
    """Only a release that the matrix lacks takes a network."""
    untested = _untested_releases(context, wishes) if wishes.allow_untested else []
    try:
        return select(wishes, target, context.matrix, untested=untested)
    except ClashError as error:
        if context.prefix and error.needs_other_python:  # An environment cannot change its Python.
            error.hint = "Build a new environment on another Python with `xpusetup create`."
        raise


def _untested_releases(context: Context, wishes: Wishes) -> list[Release]:
    wanted = beyond_the_matrix(wishes, context.matrix)
    if wanted is None:
        return []
    from xpusetup.installer.discovery import unknown_releases  # It loads httpx.

    context.reporter.progress("Reading the release from the index")
    client = context.installer.client
    releases = list(unknown_releases(client, context.indexes, context.matrix, wanted=wanted))
    if not releases:
        build = f"XPU build of {frameworks.DEFAULT.name}{wanted}"
        hint = "`xpusetup stacks` lists the releases that the matrix has."
        raise RequestError(f"The index has no {build} that is newer than the matrix", hint)
    return releases
