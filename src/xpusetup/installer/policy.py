"""The user's policy as settings for uv, less what cannot hold for the stack."""

from collections.abc import Iterable
from typing import Any

from xpusetup import frameworks
from xpusetup.installer.failures import BUILD_HINT
from xpusetup.installer.jobs import Job
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.sources import ALL, Policy, combined, package_in
from xpusetup.planning.objections import with_wheels_for_the_stack


def uv_settings(job: Job, matrix: Matrix) -> dict[str, Any]:
    """Constraints and overrides of the stack's packages have had their say in the choice of it."""
    policy = with_wheels_for_the_stack(job.sources.policy, matrix)
    stack = {
        name
        for name in matrix.member_names | matrix.runtime_names
        if not frameworks.is_ordinary(name, job.recipe.versions)
    }
    chosen = stack & {*matrix.member_names, *(each.name for each in job.installed)}
    settings: dict[str, Any] = {
        "constraint-dependencies": [
            text for text in policy.constraints if package_in(text) not in chosen
        ],
        "override-dependencies": [
            text for text in policy.overrides if package_in(text) not in stack
        ],
        "exclude-dependencies": [name for name in policy.excludes if name not in stack],
        "no-build": ALL in policy.only_binary,
        "no-build-package": sorted(policy.only_binary - {ALL}),
        "no-binary": ALL in policy.no_binary,
        "no-binary-package": sorted(policy.no_binary - {ALL}),
    }
    if "exclude-newer" in policy.options:  # The XPU indexes give no dates.
        settings["exclude-newer-package"] = dict.fromkeys(job.recipe.routed, False)
    # A `no-build` that is false would switch off `no-build-package` too.
    return combined(policy.options, {key: value for key, value in settings.items() if value})


def require_allowed_forms(packages: Iterable[Package], policy: Policy) -> None:
    """uv sees to an index's packages as it resolves, and to the others only as it installs.

    Like uv, this lets an editable through, which is the user's own code.
    """
    for package in packages:
        if package.direct and package.direct.kind != "editable":
            objection = policy.objection_to(package.name, is_a_wheel=package.direct.is_a_wheel)
            if objection:
                raise RequestError(objection, BUILD_HINT)
