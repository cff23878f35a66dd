"""The user's policy as settings for uv, less what cannot hold for the stack."""

import dataclasses
from typing import Any

from xpusetup import frameworks
from xpusetup.installer.jobs import Job
from xpusetup.model.matrix import Matrix
from xpusetup.model.sources import ALL, Policy, combined, package_in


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


def with_wheels_for_the_stack(policy: Policy, matrix: Matrix) -> Policy:
    """It is published in no other form. pip is not the user's request either."""
    if ALL not in policy.no_binary:
        return policy
    exempt = {*matrix.member_names, *matrix.runtime_names, "pip"} - policy.no_binary
    return dataclasses.replace(policy, only_binary=policy.only_binary | exempt)
