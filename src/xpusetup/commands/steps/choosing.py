"""From a request to the stacks that could meet it."""

import dataclasses
from collections.abc import Collection, Sequence

from xpusetup import frameworks
from xpusetup.applications.lines import parse_line
from xpusetup.applications.pythons import python_range
from xpusetup.applications.requirements import Gathered, gather
from xpusetup.commands.context import Context
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Release
from xpusetup.model.request import Line, Request, Target, Wishes, asked_for
from xpusetup.model.sources import package_in
from xpusetup.model.text import listing, unique
from xpusetup.model.versions import SYSTEM_NAMES, minor, platform_of
from xpusetup.selection.choose import (
    Selection,
    beyond_the_matrix,
    nightly_wanted,
    pythons_by_preference,
    select,
)
from xpusetup.selection.clash import ClashError
from xpusetup.selection.target import needs_adapters, target_of
from xpusetup.selection.triage import not_taken_note, steering, triage


class NoNightlyError(RequestError):
    """The index has no complete nightly of those that are wished for."""


def read_wishes(
    context: Context, request: Request, more: Sequence[Line] = (), *, after: Gathered | None = None
) -> Wishes:
    """`after` is what has been read already, such as an application's own files."""
    gathered = gather(request.packages, request.files, context.matrix.conda, after=after)
    lines = [*gathered.lines, *more]
    wishes = triage(request, lines, gathered.sources, context.matrix, context.indexes)
    limits = tuple(python_range(text, file) for file, text in gathered.pythons.items())
    findings = (*wishes.findings, *not_taken_note(gathered.remarks))
    return dataclasses.replace(wishes, findings=findings, pythons=limits)


def within_limits(context: Context, wishes: Wishes, *, but_for: Collection[str] = ()) -> Wishes:
    """With what the user's settings say of the stack's packages. An override counts as a limit."""
    policy = wishes.sources.policy | context.installer.settings.sources.policy
    lines = [
        parse_line(text, place=place, constraint=True)
        for text, place in policy.limits.items()
        if context.matrix.in_stack(name := package_in(text)) and name not in but_for
    ]
    return wishes.also(*steering(lines, asked_for(wishes.stack), context.matrix))


def find_target(
    context: Context, request: Request, *, python: str | None, need_gpu: bool = True
) -> Target:
    host = context.host
    # Under WSL2 finding the adapters starts PowerShell, which a named GPU can spare.
    adapters = context.adapters if needs_adapters(request, host) else ()
    return target_of(request, host, adapters, context.matrix, python=python, need_gpu=need_gpu)


def find_stacks(context: Context, wishes: Wishes, target: Target) -> Selection:
    """Only a release that the matrix lacks takes a network."""
    untested: list[Release] = []
    if (wanted := nightly_wanted(wishes)) is not None:
        untested = [_nightly(context, wanted, target)]
        wishes = wishes.at_release(untested[0].version)
    elif wishes.channel:
        wishes = wishes.at_release(context.matrix.latest(frameworks.DEFAULT.name))
    elif wishes.allow_untested:
        untested = _untested_releases(context, wishes)
    try:
        return select(wishes, target, context.matrix, untested=untested)
    except ClashError as error:
        if context.is_open and error.needs_other_python:  # An environment cannot change its Python.
            error.hint = "Build a new environment on another Python with `xpusetup create`."
        for row in filter(None, map(context.matrix.packages.row, error.packages)):
            if row.advice and not any(map(frameworks.is_ordinary, row.names)):
                error.hint += f" {row.advice}"
        raise


def _nightly(context: Context, wanted: str, target: Target) -> Release:
    from xpusetup.installer.discovery import newest_nightly  # It loads httpx.

    framework, matrix = frameworks.DEFAULT, context.matrix
    context.reporter.progress("Looking for the nightly on its index")
    likely = matrix.products[framework.name].newest.python
    pythons = [minor(each) for each in pythons_by_preference(likely, target, matrix)]
    platforms = unique(map(platform_of, target.systems))
    client = context.installer.search.client
    release = newest_nightly(
        client, context.indexes, matrix, wanted=wanted, platforms=platforms, pythons=pythons
    )
    if not release:
        where = f"Python {listing(pythons, word='or')} on {listing(SYSTEM_NAMES[each] for each in platforms)}"
        message = f"The index has no nightly {framework.name}{wanted} with all that goes with it, for {where}"
        option = framework.release_option
        other = f"Nightlies stay for about two months. `{option} nightly` takes the newest"
        hint = other if wanted else f"Try another Python, or `{option} latest`"
        raise NoNightlyError(message, f"{hint}.")
    return release


def _untested_releases(context: Context, wishes: Wishes) -> list[Release]:
    wanted = beyond_the_matrix(wishes, context.matrix)
    if wanted is None:
        return []
    from xpusetup.installer.discovery import unknown_releases  # It loads httpx.

    context.reporter.progress("Reading the release from the index")
    client = context.installer.search.client
    releases = list(unknown_releases(client, context.indexes, context.matrix, wanted=wanted))
    if not releases:
        build = f"XPU build of {frameworks.DEFAULT.name}{wanted}"
        hint = "`xpusetup stacks` lists the releases that it knows."
        raise RequestError(
            f"The index has no {build} that is newer than those that xpusetup knows", hint
        )
    return releases
