"""What a look at an environment comes to: root causes first, and an outcome."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

from xpusetup.model import fixes
from xpusetup.model.catalog import CATALOG, is_of_loading
from xpusetup.model.findings import Finding, errors, ids_of, serious, with_id, without_fixes
from xpusetup.model.inventory import Inventory
from xpusetup.model.loads import Load, failed
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, PackageSummary
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform
from xpusetup.stacks import frameworks
from xpusetup.stacks.stack import Pin

_CATALOG_ORDER = {name: position for position, name in enumerate(CATALOG)}
_SEVERITY_ORDER = {"error": 0, "warning": 1, "note": 2}
_BREAK_THE_RUNTIME = (
    "files-damaged",
    "duplicate-install",
    "user-site-leak",
    "operation-unfinished",
)
# These two notes say the same of one package, before it is installed and after.
_BEFORE, _AFTER = "project-archived", "ipex-not-needed"


def root_causes(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Order findings, merge those of one cause, and turn consequences into evidence."""
    causes: list[Finding] = []
    for found in sorted(findings, key=_rank):
        for position, cause in enumerate(causes):
            if _explains(cause, found):
                causes[position] = _with_consequence(cause, found)
                break
        else:
            causes.append(found)
    return tuple(causes)


def _rank(found: Finding) -> tuple[int, int]:
    return _SEVERITY_ORDER[found.severity], _CATALOG_ORDER[found.id]


def _explains(cause: Finding, other: Finding) -> bool:
    if is_of_loading(other.id):  # Each says what has really failed.
        return False
    if cause.id == other.id == "requirement-left-out" and cause.severity != other.severity:
        return False  # What is never taken is no part of why something cannot be had.
    if cause.id == other.id:
        return cause.scope == other.scope and (cause.fix == other.fix or not other.fix)
    if cause.severity != "error":
        return False
    if other.id == "live-test-failed":  # Another package is no reason for a fault of the GPU.
        return other.scope == "environment" or not (
            is_of_loading(cause.id) or cause.id == "requirement-unmet"
        )
    if other.id == "runtime-sees-no-gpu" and other.scope == "machine":  # No culprit was proved.
        return CATALOG[cause.id].area in ("Libraries", "Driver") or cause.id in _BREAK_THE_RUNTIME
    if other.id == "runtime-sees-no-gpu":
        return cause.id == "libstdcxx-too-old"
    same_package = not set(cause.packages).isdisjoint(other.packages)
    if cause.packages and other.id == "files-damaged":
        return same_package
    if same_package and other.id in ("runtime-missing", "requirement-unmet"):
        return True
    return other.id in CATALOG[cause.id].explains


def _with_consequence(cause: Finding, consequence: Finding) -> Finding:
    if consequence.severity == "note" and consequence.id != cause.id:
        return cause
    detail = consequence.evidence
    if consequence.id not in (cause.id, "live-test-failed"):
        detail = detail[:1]
    lines = dict.fromkeys([*cause.evidence, consequence.summary, *detail])
    evidence = tuple(line for line in lines if line != cause.summary)
    packages = cause.packages + consequence.packages
    return dataclasses.replace(cause, evidence=evidence, packages=packages)


def as_loading_shows(
    found: Iterable[Finding], loads: Sequence[Load], *, lenient: bool
) -> list[Finding]:
    """An unmet requirement is taken for fatal, unless there is cause to know better.

    `lenient` is for the commands that install what uv would, and fail only for what does not load.
    """
    works = not any(each.is_essential for each in failed(loads))
    starts = any(each.kind == "application" and not each.failure for each in loads)

    def is_harmless(each: Finding) -> bool:
        if each.id == "application-incomplete" and not any(map(frameworks.member, each.packages)):
            return starts or (lenient and works)
        return each.id == "requirement-unmet" and lenient and works

    return [
        dataclasses.replace(each, severity="warning") if is_harmless(each) else each
        for each in found
    ]


def installed_stack(
    inventory: Inventory, indexes: Mapping[IndexName, Url], matrix: Matrix
) -> Iterator[PackageSummary]:
    for name, each in inventory.by_name.items():
        if matrix.in_stack(name):
            pin = Pin(name, each.version, index=frameworks.index_of(name, each.version))
            yield package_summary(pin, [inventory.platform], indexes, matrix)


def package_summary(
    pin: Pin, platforms: Iterable[Platform], indexes: Mapping[IndexName, Url], matrix: Matrix
) -> PackageSummary:
    return PackageSummary(
        name=pin.name,
        version=pin.version or "",
        platforms=tuple(platforms),
        index=indexes[pin.index] if pin.index else None,
        runtime=pin.name in matrix.runtime_names,
    )


def completed(planned: Outcome, check: Outcome) -> Outcome:
    """A command's own outcome, completed by the check of what it made."""
    before, after = planned.findings or (), check.findings or ()
    told = [each.packages for each in before if each.id == _BEFORE]
    checked = [each for each in after if not (each.id == _AFTER and each.packages in told)]
    broken = {name for each in with_id(before, "package-broken") for name in each.packages}
    checked = [
        each
        for each in checked
        if not (each.id == "requirement-unmet" and broken.issuperset(each.packages))
    ]
    # The check knows nothing of what was left out, or of files that only two RECORDs share.
    again = ids_of(checked) - {"cuda-only-package", "packages-overlap"}
    earlier = [each for each in before if each.id not in again]
    return dataclasses.replace(
        planned,
        status=check.status,
        environment=check.environment,
        packages=check.packages,
        areas=check.areas,
        add_ons=check.add_ons,
        findings=root_causes([*earlier, *checked]),
    )


def brief_on_the_machine(outcome: Outcome) -> Outcome:
    """For the commands of every day. What is wrong with the machine is the same each time."""
    known = tuple(each for each in outcome.findings or () if each.scope == "machine")
    told = (*outcome.for_programs_only, *known)
    return with_what_is_missing(dataclasses.replace(outcome, for_programs_only=told))


def with_what_is_missing(outcome: Outcome) -> Outcome:
    """A fault of the machine fails no command, as an image is built without a GPU. It is the last word."""
    missing = errors(outcome.findings or (), scope="machine")
    if not missing:
        return outcome
    return outcome.closing_with(
        *outcome.closing,
        "Programs cannot use the GPU on this machine yet:",
        *(f"  {each.summary}." for each in missing),
        f"`{fixes.DOCTOR}` says what to do.",
    )


def leaves_a_package_unusable(outcome: Outcome) -> bool:
    """Then the command has done its part, and still cannot call the work done."""
    of_imports = (
        "package-wrong-build",
        "application-incomplete",
        "package-broken",
        "requirement-unmet",
        "files-damaged",
        "library-missing",
    )
    findings = serious(outcome.findings or ())
    is_of_imports = any(each.id in of_imports and each.packages for each in findings)
    ids = ids_of(findings)
    return is_of_imports or "application-python" in ids or any(map(is_of_loading, ids))


def what_may_not_work(outcome: Outcome) -> str:
    what = "an add-on" if with_id(outcome.findings, "add-on-failed") else "a package"
    return f"{what} may not work: see the warning above"


def new_errors(now: Iterable[Finding], *, known: Iterable[Finding]) -> tuple[Finding, ...]:
    """The errors that a change brought into an environment."""
    # conda's libstdc++ was just as old before there was a stack to stumble on it.
    # Whether a package of the wrong build, or with an unmet requirement, does harm shows on loading.
    excused = {
        *ids_of(errors(known)),
        "libstdcxx-too-old",
        "package-wrong-build",
        "requirement-unmet",
    }
    new = [each for each in errors(now, scope="environment") if each.id not in excused]
    return tuple(without_fixes(root_causes(new)))
