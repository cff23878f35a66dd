"""Hold a resolution to the user's hashes. `uv pip compile` passes over them, and an install does not."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence

from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package, with_hashes
from xpusetup.model.request import RequirementLine
from xpusetup.model.text import listing
from xpusetup.model.versions import allows
from xpusetup.requirements.lines import names_the_source
from xpusetup.stacks import frameworks
from xpusetup.uv.failures import hash_mismatch
from xpusetup.uv.jobs import Job


def trial_of(job: Job, matrix: Matrix) -> Job:
    """The job for a dry run, in which uv checks a source's hash before it runs any of its code."""

    def is_for_uv(name: str) -> bool:
        is_left_out = matrix.is_cuda_only(name) or frameworks.overwritten_by(name)
        return not (is_left_out or matrix.in_stack(name))

    lines = [line for line in job.hashed if is_for_uv(line.name)]
    unchecked = {line.name for line in job.hashed} - {line.name for line in lines}
    if not job.sources.policy.require_hashes:  # No index need have these.
        unchecked |= {each.name for each in job.installed} - {line.name for line in lines}
    stack = matrix.member_names | matrix.runtime_names
    return Job(
        lines=tuple(with_hashes(line.text, line.hashes) for line in lines if not line.constraint),
        constraints=tuple(with_hashes(line.text, line.hashes) for line in lines if line.constraint),
        sources=job.sources,
        build=job.build,
        core_job=job.core_job,
    ).excluding(sorted({*job.excludes, *unchecked, *stack}))


def with_their_hashes(
    packages: Iterable[Package], lines: Sequence[RequirementLine], markers: Mapping[str, str]
) -> list[Package]:
    found = []
    for package in packages:
        own = [line for line in lines if line.applies(markers) and is_for(line, package)]
        # A package can have one already, from the URL by which another requires it.
        hashes = tuple(each for line in own for each in line.hashes) or package.hashes
        actual = package.direct and package.direct.sha256
        for allowed in filter(are_sha256, (hashes, package.hashes)) if actual else ():
            if f"sha256:{actual}" not in allowed:
                raise hash_mismatch(
                    f"That of {package.name} has sha256:{actual}, and not {listing(allowed, word='or')}."
                )
        found.append(dataclasses.replace(package, hashes=hashes))
    return found


def is_for(line: RequirementLine, package: Package) -> bool:
    """An override can put another file in place of the one that a line names."""
    if line.is_for_an_index:
        return line.name == package.name and allows(line.specifier, package.version or "0")
    return bool(package.direct and names_the_source(line, package.direct))


def are_sha256(hashes: Collection[str]) -> bool:
    return bool(hashes) and all(each.startswith("sha256:") for each in hashes)


def require_hashes(job: Job, needed: Sequence[Package], new: Iterable[Package]) -> None:
    """Of all but the stack, and what xpusetup installs for its sake."""
    requires = map(RequirementLine.of, [*job.pins.requires, "pip"])
    exempt = {*job.pins.versions, *(line.name for line in requires)}
    while more := {each.name for each in needed if exempt.intersection(each.via)} - exempt:
        exempt |= more
    if lacking := [each.name for each in new if not each.hashes and each.name not in exempt]:
        message = f"Hashes are required, and none is given for {listing(lacking)}"
        raise RequestError(message, "Pin each with `==` and its `--hash`, in a requirements file.")
