"""What a look at an environment comes to, as an outcome."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from xpusetup import frameworks
from xpusetup.diagnosis.causes import root_causes
from xpusetup.model import fixes
from xpusetup.model.findings import Finding, errors, ids_of, without_fixes
from xpusetup.model.inventory import Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, PackageSummary
from xpusetup.model.stack import Pin
from xpusetup.model.terms import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.versions import Platform

# These two notes say the same of one package, before it is installed and after.
_BEFORE, _AFTER = "project-archived", "ipex-not-needed"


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
    # The check knows nothing of what was left out or what a change would break, so those stay.
    again = ids_of(checked) - {"cuda-only-package", "package-broken"}
    earlier = [each for each in before if each.id not in again]
    return dataclasses.replace(
        planned,
        status=check.status,
        environment=check.environment,
        packages=check.packages,
        areas=check.areas,
        findings=root_causes([*earlier, *checked]),
    )


def brief_on_the_machine(outcome: Outcome) -> Outcome:
    """For the commands of every day. What is wrong with the machine is the same each time."""
    known = tuple(each for each in outcome.findings or () if each.scope == "machine")
    return with_what_is_missing(dataclasses.replace(outcome, for_programs_only=known))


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
        "cuda-only-package",
        "library-missing",
    )
    findings = outcome.findings or ()
    is_of_imports = any(each.id in of_imports and each.packages for each in findings)
    return is_of_imports or "application-python" in ids_of(findings)


def new_errors(now: Iterable[Finding], *, known: Iterable[Finding]) -> tuple[Finding, ...]:
    """The errors that a change brought into an environment."""
    # conda's libstdc++ was just as old before there was a stack to stumble on it.
    # A package of the wrong build is reported and stays, as the rest of the change is still wanted.
    excused = {*ids_of(errors(known)), "libstdcxx-too-old", "package-wrong-build"}
    new = [each for each in errors(now, scope="environment") if each.id not in excused]
    return tuple(without_fixes(root_causes(new)))
