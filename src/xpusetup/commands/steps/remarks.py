"""What a resolution left out, replaced or can only half deliver."""

from collections.abc import Iterable, Iterator, Sequence

from xpusetup.installer.jobs import Resolution
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.findings import Finding
from xpusetup.model.matrix import Matrix
from xpusetup.model.sources import ALL
from xpusetup.model.text import listing, unique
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
        found += exemptions(resolution)
        found += replaced_notes(job.replaced, matrix)
        stack = {pin.name for pin in job.recipe.pins if pin.version}
        found += advice_notes(
            [each.name for each in resolution.packages if each.name not in stack], matrix
        )
    yield from left_out_note(unique(left_out))
    yield from unique(found)


def exemptions(resolution: Resolution) -> Iterator[Finding]:
    """The user's settings that could not be applied to the stack's packages."""
    policy, routed = resolution.job.sources.policy, resolution.job.recipe.routed
    from_xpu = listing(each.name for each in resolution.packages if each.name in routed)
    has_some = any(each.name in routed for each in resolution.packages)
    reasons = []
    if policy.require_hashes and (bare := [p.name for p in resolution.packages if not p.hashes]):
        reasons.append(
            f"No hash of yours covers {listing(sorted(bare))}, which come with the stack"
        )
    if has_some and "exclude-newer" in policy.options:
        reasons.append(f"`exclude-newer` does not cover {from_xpu}, as their index gives no dates")
    if has_some and ALL in policy.no_binary:
        reasons.append(
            "`--no-binary :all:` does not cover the stack, which has only wheels, or pip"
        )
    if reasons:
        summary = "Some of your settings cannot hold for the stack"
        fix = f"{CATALOG['setting-not-applied'].remedy}."
        yield finding("setting-not-applied", "warning", summary, evidence=reasons, fix=fix)


def _is_used_directly(name: str, matrix: Matrix) -> bool:
    """CUDA's own libraries only serve other packages, and need no alternative."""
    row = matrix.packages.row(name)
    return bool(row and row.libraries != ())
