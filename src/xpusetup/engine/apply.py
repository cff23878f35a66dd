"""Carry a plan out in an environment that exists, as a transaction."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from xpusetup.doctor.checks.layout import stale_guard
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import new_errors
from xpusetup.engine.loading import load_asked
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.manifest_file import render
from xpusetup.engine.plan import conda_overlap, manifest_after
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.states import (
    contents_now,
    free_the_store,
    history_until_now,
    require_same_files,
)
from xpusetup.engine.verify import load_result, maybe_new_failures, require_no_loss
from xpusetup.environment.changes import overlap_warnings, with_versions
from xpusetup.environment.distributions import has_changed
from xpusetup.environment.files import shared_files
from xpusetup.environment.fingerprints import fingerprint
from xpusetup.environment.interpreter import query
from xpusetup.files import peek
from xpusetup.model import names
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, RolledBackError
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Distribution
from xpusetup.model.loads import Load
from xpusetup.model.plan import ManagedFiles, Plan
from xpusetup.transaction import fresh
from xpusetup.transaction.history import History
from xpusetup.transaction.managed.files import managed_files_for
from xpusetup.transaction.staging import leave_to_conda, stage_packages, staged, write_managed_files
from xpusetup.transaction.transact import transact
from xpusetup.uv.installer import Installer


@dataclass(frozen=True, kw_only=True)
class Applied:
    environment: Environment  # As it is now.
    plan: Plan  # With every version known, and with the managed files.
    findings: Sequence[Finding] = ()
    backup: int | None = None  # In bytes. None for a new environment.
    verify_seconds: float = 0


def apply(
    plan: Plan,
    resolved: Resolved,
    installer: Installer,
    doctor: Doctor,
    *,
    command: str,
) -> Applied:
    return _Change(plan, resolved, installer, doctor, command).in_place()


def try_out(
    plan: Plan, resolved: Resolved, installer: Installer, doctor: Doctor, *, also: Collection[str]
) -> Environment:
    """Make a change, load its result with these packages too, and take it back."""

    def loaded(result: Environment) -> Environment:
        raise _InDoubtError(load_asked(result, doctor, also=also), [])

    try:
        _Change(plan, resolved, installer, doctor, "update").transact(loaded)
    except _InDoubtError as tried:
        return tried.result
    raise AssertionError


def with_managed_files(plan: Plan, resolved: Resolved, doctor: Doctor) -> Plan:
    """The plan with the guard, the hook and the links that its result needs."""
    desired, host, matrix = resolved.desired, doctor.computer.host, doctor.matrix
    environment = desired.environment
    if not (environment and desired.protect):
        return plan
    is_stale = any(stale_guard(environment, host, matrix))
    guard_is_right = environment.guard and not (plan.changes or is_stale)
    managed = managed_files_for(
        environment.interpreter,
        environment.inventory,
        host,
        matrix,
        changes=plan.changes,
        guard=desired.guard,
        hook=desired.hook,
        keep_guard=bool(guard_is_right and desired.guard is None),
    )
    return dataclasses.replace(plan, managed=plan.managed | managed)


def remember(resolved: Resolved, root: Path) -> None:
    """For a request that needs no install. It takes no transaction, and so costs no backup."""
    write_managed_files(manifest_file(resolved, Plan(), (), root), root, root)


def manifest_file(
    resolved: Resolved, plan: Plan, installed: Iterable[Distribution], root: Path
) -> ManagedFiles:
    manifest, new = manifest_after(resolved, plan), {package.name for package in plan.install}
    origins = dict(manifest.origins)
    for each in installed:
        if each.name in new and each.name in origins:
            origins[each.name] = dataclasses.replace(
                origins[each.name], version=each.version, fingerprint=fingerprint(each)
            )
    path, data = root / names.MANIFEST, render(dataclasses.replace(manifest, origins=origins), root)
    is_as_stored = data.decode() == (peek(path) or render(Manifest(), root).decode())
    return ManagedFiles() if is_as_stored else ManagedFiles(files={path: data})


def overlaps(plan: Plan, result: Environment) -> list[Finding]:
    new = {package.name for package in plan.install}
    return list(overlap_warnings(shared_files(result.inventory.own, involving=new)))


class _InDoubtError(Exception):
    """It takes a change back, so that what fails in the result can be tried without it."""

    def __init__(self, result: Environment, suspects: list[Load]) -> None:
        self.result, self.suspects = result, suspects


@dataclass(frozen=True)
class _Change:
    plan: Plan
    resolved: Resolved
    installer: Installer
    doctor: Doctor
    command: str

    def in_place(self) -> Applied:
        """Most changes break nothing, so the old state is loaded only once the new one has failed."""
        desired, doctor = self.resolved.desired, self.doctor
        changed = [change.name for change in self.plan.changes]

        def loaded(result: Environment) -> Environment:
            if (
                not (doctor.verifies and (changed or desired.moves or desired.is_a_repair))
                or desired.restores
            ):
                return result
            tried = load_result(result, desired, changed, doctor)
            # If loading has installed something, there is no going back to the state before.
            if not has_changed(result) and (suspects := maybe_new_failures(tried, desired)):
                raise _InDoubtError(tried, suspects)
            return tried

        try:
            return self.transact(loaded)
        except _InDoubtError as doubt:
            seen = doubt.result
            require_no_loss(seen, doubt.suspects, desired, doctor)
        doctor.reporter.progress("That did not load before either, so the change goes ahead")
        return self.transact(lambda _: seen)

    def transact(self, loaded: Callable[[Environment], Environment]) -> Applied:
        plan, resolved, installer, doctor = self.plan, self.resolved, self.installer, self.doctor
        desired, environment, reporter = (
            resolved.desired,
            resolved.desired.existing,
            doctor.reporter,
        )
        earlier = recorded = self._history()
        interpreter, root = environment.interpreter, environment.interpreter.root
        job = resolved.resolution.only([package.name for package in plan.install]).exactly()
        applied = Applied(environment=environment, plan=plan)
        swapping = ExitStack()  # From the end of `fill`, whose steps speak for themselves.

        def fill(stage: Path) -> Plan:
            nonlocal applied
            seconds = 0.0
            if plan.install:
                reporter.progress("Fetching the new files")
                seconds = stage_packages(
                    stage,
                    interpreter,
                    install=lambda prefix: installer.install(job, interpreter, prefix=prefix),
                    forget=installer.forget,
                    reporter=reporter,
                )
                leave_to_conda(stage, interpreter, doctor.matrix.libraries.interchangeable)
            new = staged(stage, interpreter)
            if desired.restores:
                traced = [package.name for package in plan.install if package.index]
                require_same_files(new, desired.restores.contents, traced)
            final = with_managed_files(with_versions(plan, new), resolved, doctor)
            applied = dataclasses.replace(applied, plan=final, verify_seconds=seconds)
            swapping.enter_context(reporter.working("Making the change and checking it"))
            manifest = manifest_file(resolved, plan, new, root)
            return dataclasses.replace(final, managed=final.managed | manifest)

        def check() -> History | None:
            nonlocal applied, recorded
            now = query(interpreter.executable)
            result = doctor.observe_result(now, environment.checkout)
            applied = dataclasses.replace(applied, environment=result)
            if not desired.restores and (
                new := new_errors(doctor.diagnose(result), known=desired.known)
            ):
                message = "The change brought a new error, so it was taken back"
                hint = "Nothing was changed. For a bug report, run `xpusetup doctor --report`."
                raise RolledBackError(message, hint, findings=(*new, *overlaps(plan, result)))
            swapping.close()
            applied = dataclasses.replace(applied, environment=loaded(result))
            if earlier and desired.restores:
                recorded = earlier.returned_to(desired.restores, steps_back=desired.steps_back)
            elif earlier:
                recorded = earlier.after(
                    self.command, contents_now(applied.environment, doctor.matrix, earlier)
                )
            return recorded

        states = None
        if earlier and earlier.current:
            back = desired.restores if desired.steps_back else None
            states = earlier.current, back.number if back else earlier.next_number
        with swapping:
            swapped = transact(
                environment,
                command=self.command,
                fill=fill,
                check=check,
                moves=desired.moves,
                states=states,
            )
        if self.command != "create":  # The user has gone on with one that was cut off.
            (root / fresh.COMPLETING).unlink(missing_ok=True)
        if recorded:
            free_the_store(environment.checkout, recorded)
        findings = [*conda_overlap(swapped.conda_packages), *overlaps(plan, applied.environment)]
        return dataclasses.replace(applied, findings=findings, backup=swapped.backup)

    def _history(self) -> History | None:
        """One that cannot be read stops no change."""
        try:
            return history_until_now(self.resolved.desired.existing, self.doctor.matrix)
        except RequestError as error:
            self.doctor.reporter.progress(
                f"The change is not recorded, as {error.message}. {error.hint}"
            )
            return None
