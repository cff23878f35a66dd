"""The request that gives exactly what a working environment holds, for `lock --from`."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.tracing import can_be_anothers, trace, unknown_origin
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.lock import Entry, best_wheel, files_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.model.versions import applicable, exact_pin, minor
from xpusetup.requirements.files import gather
from xpusetup.requirements.lines import parse_line
from xpusetup.stacks import frameworks
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job, Python


def request_for(environment: Environment, findings: Sequence[Finding], matrix: Matrix) -> Request:
    """The request that gives exactly what a working environment holds."""
    interpreter, inventory = environment.interpreter, environment.inventory
    no_stack = [each for each in findings if each.id in ("no-stack", "torch-wrong-build")]
    if wrong := errors(findings, scope="environment") + no_stack:
        message = f"{interpreter.address} is not a working environment"
        raise RequestError(message, "Repair it first.", findings=wrong)
    # The wheels' own metadata chooses these and the compiler, differently on each system.
    following = matrix.runtime_names & _pinned_by_others(inventory)
    packages = []
    for name, each in inventory.by_name.items():
        follows = name in following or frameworks.plays(name, "compiler")
        if each.origin == "environment" and not follows:
            packages.append(_as_installed(each))
    return Request(
        python=minor(interpreter.version),
        packages=tuple(packages),
        platforms=(interpreter.platform,),
        exact=True,
    )


def _pinned_by_others(inventory: Inventory) -> set[str]:
    pinned = set()
    for distribution in inventory.own:
        for name, needed in applicable(distribution.requires, inventory.markers):
            if exact_pin(needed):
                pinned.add(name)
    return pinned


def _as_installed(distribution: Distribution) -> str:
    name, direct = distribution.name, distribution.direct
    return direct.requirement(name) if direct else f"{name}=={distribution.version}"


def from_their_origins(
    request: Request, given: Request, environment: Environment, installer: Installer
) -> Request:
    """The request, with a file in place of each pin that the indexes would answer with other code.

    What this run's options name is taken as they say.
    """
    matrix, inventory = installer.matrix, environment.inventory
    pinned = {parse_line(text).name for text in request.packages}
    needed = {
        name
        for each in inventory.own
        if each.name in pinned
        for name in inventory.requirements(each)
    }
    manifest, python = read_manifest(environment, matrix), Python.of(environment.interpreter)
    files = gather((), request.files, matrix.conda)
    typed = [parse_line(text) for text in given.packages]
    chosen = {line.name for line in typed}
    chosen.update(line.name for line in files.lines if not line.is_for_an_index)
    if paths := tuple(line.text for line in (*typed, *files.lines) if not line.name):
        job = Job(lines=paths, sources=installer.search.sources(files.sources))
        chosen.update(installer.lookups.names(job, python))
    locked = (pinned | needed) - chosen
    from_an_index = (each for each in inventory.own if each.name in locked and not each.direct)
    installed = [each for each in from_an_index if can_be_anothers(each, matrix)]
    traced = trace(installed, manifest, files.sources, python, installer)
    if traced.untraced:
        hint = (
            "Add `-r FILE` with its index, or `--with` and its wheel. "
            "`--with NAME==VERSION` takes the index's all the same, and `--without NAME` none."
        )
        found = unknown_origin(traced.untraced, outcome="it cannot be locked", fix=hint)
        message = f"The lock could hold another {listing(traced.untraced)} than the installed one"
        raise RequestError(message, hint, findings=list(found))
    away = [each for each in installed if each.name in traced.elsewhere]
    origins = installer.search.sources(Sources(by_package=tuple(traced.elsewhere.values())))
    entries = installer.lookups.with_the_same_files(away, origins, python)
    _require_all(traced.elsewhere.values(), entries)
    wheels = {
        each.name: _line(each, traced.elsewhere[each.name].url, inventory) for each in entries
    }
    others = [text for text in request.packages if parse_line(text).name not in wheels]
    return dataclasses.replace(request, packages=(*others, *wheels.values()))


def _require_all(origins: Collection[PackageIndex], entries: Sequence[Entry]) -> None:
    found = {entry.name for entry in entries}
    for origin in (each for each in origins if each.package not in found):
        message = f"{origin.package} came from {origin.url}, which no longer has the installed file"
        raise RequestError(
            message, "Give its wheel with `--with`, or leave it out with `--without`."
        )


def _line(entry: Entry, index: Url, inventory: Inventory) -> str:
    """Its login is for the resolution. A lock stores none."""
    file = best_wheel(entry, inventory.platform, inventory.python) or files_of(entry)[0]
    url = Url(file.url or Path(file.path or "").as_uri())
    return f"{entry.name} @ {url.with_login_of(index).reveal()}"
