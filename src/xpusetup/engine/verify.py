"""Load what a change has made, and tell whether that is worse than before."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.faults import faults_among, lacking_modules
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.loading import load_asked, of_interest
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RolledBackError
from xpusetup.model.findings import without_fixes
from xpusetup.model.loads import Load, failed
from xpusetup.model.text import listing
from xpusetup.stacks import dependencies, frameworks

_SHOWN_BY_LOADING = ("import-failed", "add-on-failed", "files-damaged")


class NoLongerLoadsError(RolledBackError):
    """Something loaded before the change, and not after it."""

    lost: Sequence[Load] = ()


class IncompleteRepairError(RolledBackError):
    """Loading the result showed further faults. Its findings are those."""


def load_result(
    result: Environment, desired: DesiredState, changed: Collection[str], doctor: Doctor
) -> Environment:
    """Of a change in place. What depends on a changed package is loaded too."""
    before = desired.existing
    also = {*changed, *(load.package for load in before.loads)}
    for inventory in (before.inventory, result.inventory):
        also |= dependencies.dependents(changed, inventory, doctor.matrix)
    also |= of_interest(result) if desired.is_a_repair else set()
    result = load_asked(result, doctor, also=also, checkout=desired.checkout)
    if desired.completes:
        _require_complete(result, desired, doctor)
    return result


def _require_complete(result: Environment, desired: DesiredState, doctor: Doctor) -> None:
    """Python stops at the first module that is missing, so the next shows only now."""
    seen_to = {name for fault in desired.faults for name in fault.packages}
    further = [
        fault
        for fault in faults_among(doctor.diagnose(result))
        if fault.id in _SHOWN_BY_LOADING and not seen_to.issuperset(fault.packages)
        if desired.is_a_repair or lacking_modules([fault])
    ]
    if further:
        raise IncompleteRepairError("The repair is not complete", "Run it again.", findings=further)


def maybe_new_failures(result: Environment, desired: DesiredState) -> list[Load]:
    """Those that may have loaded before. What was built for another GPU may go with its core."""
    before = desired.existing
    if frameworks.on_xpu(result.inventory) and not frameworks.on_xpu(before.inventory):
        return []
    had = {module for modules in before.modules.values() for module in modules}

    arriving = {move.change.name for move in desired.moves if move.arrives}

    def was_there(load: Load) -> bool:
        if load.kind == "add-on":
            return load.name not in arriving
        return load.kind != "module" or any(f"{load.name}.".startswith(f"{top}.") for top in had)

    failures = list(filter(was_there, failed(result.loads)))
    return _new_among(failures, before.loads, result, desired)


def require_no_loss(
    result: Environment, suspects: list[Load], desired: DesiredState, doctor: Doctor
) -> None:
    """The environment is back as it was, and shows whether these did load."""
    before = desired.existing
    names = listing(each.package or each.name for each in suspects)
    doctor.reporter.progress(f"Trying {names} as it was before the change")
    modules = [
        dataclasses.replace(each, failure=None) for each in suspects if each.kind == "module"
    ]
    checkout = (before.checkout or desired.checkout) if len(modules) < len(suspects) else None
    loads = doctor.load(before, modules, checkout).loads
    tried = {each.key for each in loads}
    new = _new_among(suspects, loads, result, desired)
    lost = [each for each in new if each.kind != "module" or each.key in tried]
    if not lost:
        return
    findings = doctor.diagnose(dataclasses.replace(result, loads=tuple(lost)))
    reasons = without_fixes(each for each in findings if each.id in _SHOWN_BY_LOADING)
    names = listing(each.package or each.name for each in lost)
    error = NoLongerLoadsError(
        f"After the change {names} no longer loaded, so it was taken back",
        "Nothing was changed. To make the change all the same, add `--no-verify`.",
        findings=[*reasons, *(each for each in findings if each.id == "library-missing")],
    )
    error.lost = lost
    raise error


def _new_among(
    failures: Iterable[Load], earlier: Iterable[Load], result: Environment, desired: DesiredState
) -> list[Load]:
    """Where the application did not start, there is no telling what would have loaded in it.

    Then only an error about a version that a repair has moved for an add-on's sake counts as new.
    """
    known = {each.key: each.failure.error for each in earlier if each.failure}
    was_down = any(kind == "application" for kind, _ in known)
    needs = desired.existing.application if desired.is_a_repair else None
    moved = {
        line.name
        for add_on in (needs.add_ons if needs else ())
        for line in add_on.in_another_version
        if result.inventory.version(line.name) != desired.installed.version(line.name)
    }

    def is_new(load: Load) -> bool:
        assert load.failure
        if load.kind == "module" or not was_down:
            return load.key not in known
        is_about_a_move = not moved.isdisjoint(map(result.package_with, load.failure.modules))
        return is_about_a_move and known.get(load.key) != load.failure.error

    return list(filter(is_new, failures))
