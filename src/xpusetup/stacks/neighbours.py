"""What packages.toml asks of a resolution."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from xpusetup.model.catalog import finding
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.versions import allows
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pin, Pins


def with_fits(pins: Pins, matrix: Matrix) -> Pins:
    """The pins, with a constraint for each package that has to match it."""
    constraints = [
        Pin(name, None, within=fit.take, index=fit.index.get(pins.platform))
        for name, fit in matrix.packages.fits(pins.expected).items()
        if name not in pins.versions and fit.take and not fit.soft
    ]
    return dataclasses.replace(
        pins, constraints=(*pins.constraints, *constraints, *_for_the_cpu(pins))
    )


def _for_the_cpu(pins: Pins) -> list[Pin]:
    """In another framework's stack. The default index has the CUDA build, which would not load."""
    default, pinned = frameworks.DEFAULT, pins.versions
    anchors = [each.anchor.name for each in frameworks.ALL if each is not default]
    if default.name in pinned or pinned.keys().isdisjoint(anchors):
        return []
    return [
        Pin(each.name, None, index=default.cpu_index)
        for each in default.in_role("core", "companion")
    ]


def require_an_xpu_build(packages: Iterable[str], matrix: Matrix) -> None:
    """For packages that would come from the default index."""
    for name in packages:
        row = matrix.packages.row(name)
        if row and row.no_xpu_build:
            message = f"The default index has no build of {name} for Intel GPUs"
            raise RequestError(message, row.advice)


def replacements(packages: Iterable[str], matrix: Matrix) -> dict[str, str]:
    rows = {name: matrix.packages.row(name) for name in packages}
    return {name: row.replacement for name, row in rows.items() if row and row.replacement}


def unstated_requirements(packages: Iterable[Package], matrix: Matrix) -> Iterator[str]:
    for package in packages:
        row = matrix.packages.row(package.name)
        for releases, lines in row.requires.items() if row else ():
            if package.version and allows(releases, package.version):
                yield from lines


def replaced_notes(replaced: Mapping[str, str], matrix: Matrix) -> Iterator[Finding]:
    for name, replacement in replaced.items():
        gave_way = replacement in replaced  # To a build for the GPU, which the advice is about.
        replacement = replaced.get(replacement, replacement)
        row = matrix.packages.row(name)
        is_cuda_only = matrix.is_cuda_only(name)
        why = "which works only with CUDA" if is_cuda_only else "as both write the same folder"
        summary = f"{replacement} takes the place of {name}, {why}"
        advice = row.advice if row and is_cuda_only and not gave_way else ""
        yield finding("package-replaced", "note", summary, fix=advice or ())


def advice_notes(installing: Iterable[str], matrix: Matrix) -> Iterator[Finding]:
    for name in installing:
        row = matrix.packages.row(name)
        # The advice of these comes with a refusal, or with the finding of a broken import.
        if row and row.advice and not (row.no_xpu_build or row.imports):
            summary = f"What to know of {name} on an Intel GPU"
            yield finding("package-advice", "note", summary, fix=row.advice)
