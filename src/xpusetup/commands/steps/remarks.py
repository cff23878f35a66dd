"""What a resolution left out, replaced or can only half deliver."""

from collections.abc import Iterable, Iterator, Sequence

from xpusetup.installer.jobs import Resolution
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import unique
from xpusetup.planning.neighbours import advice_notes, replaced_notes
from xpusetup.selection.triage import cuda_only_finding, left_out_note


def remarks(
    resolutions: Iterable[Resolution], indexes_left_out: Sequence[str], matrix: Matrix
) -> Iterator[Finding]:
    left_out = list(indexes_left_out)
    found: list[Finding] = []
    for resolution in resolutions:
        job = resolution.job
        cuda = [name for name in job.cuda_left_out if name not in job.replaced]
        left_out += resolution.left_out
        left_out += [
            f"{name}, which another package asks for: it works only with CUDA" for name in cuda
        ]
        alternatives = [
            cuda_only_finding(name, "note", matrix)
            for name in cuda
            if _is_used_directly(name, matrix)
        ]
        found += {each.fix: each for each in reversed(alternatives) if each.fix}.values()
        found += replaced_notes(job.replaced, matrix)
        stack = {pin.name for pin in job.recipe.pins if pin.version}
        found += advice_notes(
            [each.name for each in resolution.packages if each.name not in stack], matrix
        )
    yield from left_out_note(unique(left_out))
    yield from unique(found)


def _is_used_directly(name: str, matrix: Matrix) -> bool:
    """CUDA's own libraries only serve other packages, and need no alternative."""
    row = matrix.packages.row(name)
    return bool(row and row.libraries != ())
