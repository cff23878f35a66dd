"""How a job has to change, for its packages to come in the builds and the forms that work and are allowed."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence

from packaging.requirements import InvalidRequirement, Requirement

from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.sources import Policy, package_in
from xpusetup.model.text import unique
from xpusetup.model.versions import label
from xpusetup.stacks.builds import for_build, superseded
from xpusetup.stacks.neighbours import (
    replacements,
    require_an_xpu_build,
    unstated_requirements,
)
from xpusetup.uv.failures import BUILD_HINT
from xpusetup.uv.jobs import Job


def before_resolving(job: Job, matrix: Matrix) -> Job:
    """See to the packages that it names, as the default index may have no release of them that resolves."""
    installed = {each.name for each in job.installed}
    new = [name for name in job.asked if name not in installed and name not in job.excludes]
    if not (job.sources.extra or job.sources.links):
        require_an_xpu_build(new, matrix)
    job = dataclasses.replace(job, pins=job.pins.pinning(new))
    return _without_cuda(job, [name for name in new if matrix.is_cuda_only(name)], matrix)


def after_resolving(job: Job, packages: Sequence[Package], matrix: Matrix) -> Job | None:
    """None if these packages can be installed as they are."""
    new = [package.name for package in packages]
    from_an_index = [package for package in packages if not package.direct]
    require_an_xpu_build(
        [each.name for each in from_an_index if not label(each.version or "")], matrix
    )
    # A constrained package's own requirements may be what brought CUDA in, so see to those first.
    own_builds = {package.name for package in packages if package.direct} - matrix.member_names
    if constraints := {pin.name for pin in job.pins.constraints}.intersection(new) - own_builds:
        return dataclasses.replace(job, pins=job.pins.pinning(constraints))
    if cuda := [name for name in new if matrix.is_cuda_only(name) and name not in job.excludes]:
        return _without_cuda(job, cuda, matrix)
    if more := [
        each for each in unstated_requirements(from_an_index, matrix) if each not in job.lines
    ]:
        return dataclasses.replace(job, lines=(*job.lines, *more))
    present = [each.name for each in job.installed if each.name not in job.excludes]
    giving_way = superseded(new, present, matrix)
    if giving_way.keys() - set(job.excludes):
        return _with_one_build(job, giving_way, matrix)
    return None


def _with_one_build(job: Job, giving_way: Mapping[str, str], matrix: Matrix) -> Job:
    """What the user asks of the builds that give way is asked of the one that serves for them."""
    carried = []
    for text in (*job.lines, *job.constraints):
        if build := giving_way.get(package_in(text)):
            with contextlib.suppress(InvalidRequirement):  # Such as an editable.
                carried.append(str(for_build(Requirement(text.partition(" --")[0]), build, matrix)))
    job = dataclasses.replace(job, constraints=(*job.constraints, *carried))
    return job.asking(*unique(giving_way.values())).replacing(giving_way)


def _without_cuda(job: Job, packages: Collection[str], matrix: Matrix) -> Job:
    replaced = replacements(packages, matrix)
    job = dataclasses.replace(
        job, lines=(*job.lines, *replaced.values()), cuda_left_out=(*job.cuda_left_out, *packages)
    )
    return job.replacing(replaced).excluding(name for name in packages if name not in replaced)


def require_allowed_forms(packages: Iterable[Package], policy: Policy) -> None:
    """uv sees to an index's packages as it resolves, and to the others only as it installs.

    Like uv, this lets an editable through, which is the user's own code.
    """
    for package in packages:
        if package.direct and package.direct.kind != "editable":
            objection = policy.objection_to(package.name, is_a_wheel=package.direct.is_a_wheel)
            if objection:
                raise RequestError(objection, BUILD_HINT)
