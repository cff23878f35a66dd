"""From the options and the files that the user gave to requirements."""

import dataclasses
from collections.abc import Mapping, Sequence

from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.manifest_file import lasting_sources
from xpusetup.files import absolute
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import Request, RequirementLine, Requirements
from xpusetup.model.sources import Sources
from xpusetup.model.tables import IndexName
from xpusetup.model.text import unique
from xpusetup.model.urls import Url
from xpusetup.requirements.files import Gathered, gather
from xpusetup.requirements.pythons import python_range
from xpusetup.requirements.triage import not_taken_note, triage
from xpusetup.stacks.matrix.indexes import with_mirrors


def read_requirements(
    request: Request,
    matrix: Matrix,
    mirrors: Mapping[IndexName, Url],
    more: Sequence[RequirementLine] = (),
    *,
    after: Gathered | None = None,
) -> Requirements:
    """`after` is what has been read already, such as an application's own files."""
    indexes = with_mirrors(matrix.header.indexes, mirrors)
    gathered = gather(request.packages, request.files, matrix.conda, after=after)
    requirements = triage(request, [*gathered.lines, *more], gathered.sources, matrix, indexes)
    limits = tuple(python_range(text, file) for file, text in gathered.pythons.items())
    findings = (*requirements.findings, *not_taken_note(gathered.remarks))
    return dataclasses.replace(requirements, findings=findings, pythons=limits)


def asking_for(
    requirements: Requirements,
    request: Request,
    earlier: Manifest,
    matrix: Matrix,
    *,
    upgrade: bool = False,
) -> DesiredState:
    """The user's own requirements, on top of what the environment remembers."""
    typed = [line for line in requirements.stack if line.file or not (line.option or line.place)]
    asked = unique([*requirements.others, *typed])
    files = unique([*map(absolute, request.files), *filter(None, (line.file for line in asked))])
    manifest = earlier.replaced_by(asked, files, upgrade=upgrade)
    if requirements.sources != Sources():
        manifest = manifest.with_sources(lasting_sources(files, matrix))
    return DesiredState(requirements=requirements, asked=asked, manifest=manifest)
