"""What the user's hashes and settings have against the packages of a lock."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

from packaging.requirements import InvalidRequirement, Requirement

from xpusetup.model.errors import RequestError
from xpusetup.model.lock import Entry, LockTable, filename, files_of, version_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import ALL, Policy, package_in
from xpusetup.model.urls import redact
from xpusetup.model.versions import Platform, allows, markers, without_labels
from xpusetup.stacks import frameworks


def objections(
    entries: Iterable[Entry],
    table: LockTable,
    platform: Platform,
    policy: Policy,
    matrix: Matrix,
    *,
    hashed: Sequence[RequirementLine] = (),
) -> Iterator[str]:
    """Each in words. The entries are those of that platform."""
    here, forms = markers(platform, table.python), with_wheels_for_the_stack(policy, matrix)
    # The option that names one wins over a limit.
    has_a_named_release = any(line.overrides for line in frameworks.option_lines(table.request))
    for entry in entries:
        name, is_of_the_stack = entry.name, matrix.in_stack(entry.name)
        if not (is_of_the_stack and has_a_named_release):
            yield from _against_limits(entry, policy.limits, here, is_of_the_stack)
        yield from _against_hashes(entry, hashed, here)
        is_a_wheel = any(filename(file).endswith(".whl") for file in files_of(entry))
        if not (entry.directory and entry.directory.editable):
            yield from filter(None, [forms.objection_to(name, is_a_wheel=is_a_wheel)])
        if policy.require_hashes and not files_of(entry):
            yield f"{name} comes from a folder or a repository, and hashes are required"


def with_wheels_for_the_stack(policy: Policy, matrix: Matrix) -> Policy:
    """It is published in no other form. pip is not the user's request either."""
    if ALL not in policy.no_binary:
        return policy
    exempt = {*matrix.member_names, *matrix.runtime_names, "pip"} - policy.no_binary
    return dataclasses.replace(policy, only_binary=policy.only_binary | exempt)


def require_buildable(entries: Iterable[Entry], policy: Policy, path: object) -> None:
    found = (policy.objection_to(entry.name, is_a_wheel=False) for entry in entries)
    require_none(filter(None, found), path)


def require_none(found: Iterable[str], path: object) -> None:
    if listed := list(found):
        message = "\n".join([f"Your uv or pip settings rule out some of {path}:", *listed])
        raise RequestError(message, "Run `xpusetup lock` with those settings, or do without them.")


def _against_limits(
    entry: Entry, limits: Mapping[str, str], here: Mapping[str, str], in_any_build: bool
) -> Iterator[str]:
    locked = version_of(entry)
    for text in (text for text in limits if package_in(text) == entry.name):
        try:
            line = RequirementLine(text, requirement=Requirement(text))
        except InvalidRequirement:  # uv names it when it is next run.
            continue
        allowed = without_labels(line.specifier) if in_any_build else line.specifier
        if locked and line.applies(here) and not allows(allowed, locked):
            yield f"{entry.name} {locked} does not meet `{redact(text)}` ({limits[text]})"


def _against_hashes(
    entry: Entry, hashed: Iterable[RequirementLine], here: Mapping[str, str]
) -> Iterator[str]:
    locked = {f"sha256:{file.hashes.get('sha256')}" for file in files_of(entry)}
    lines = [
        line
        for line in hashed
        if line.name == entry.name
        and (line.is_for_an_index or entry.archive)
        and line.applies(here)
        and allows(line.specifier, version_of(entry) or "0")
    ]
    allowed = {each for line in lines for each in line.hashes}
    if allowed and not locked <= allowed:
        yield f"The file of {entry.name} does not have a hash of {lines[0]}"
