"""What each command does with its resolution: plan, show, apply and verify."""

import dataclasses
from collections.abc import Sequence

from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.remembered import remember_loads
from xpusetup.doctor.verdict import completed, leaves_a_package_unusable, what_may_not_work
from xpusetup.engine.apply import Applied, apply, remember, with_managed_files
from xpusetup.engine.loading import load_asked
from xpusetup.engine.opening import require_changeable
from xpusetup.engine.patching import patch_steps, patchable, patched
from xpusetup.engine.plan import make_plan, with_conda_notes
from xpusetup.engine.resolver import Resolved
from xpusetup.engine.scripts import Scripts
from xpusetup.environment.changes import broken_warning
from xpusetup.environment.files import conda_owners
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.findings import Finding, with_id
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import NOTHING_CHANGED, Area, Outcome
from xpusetup.model.plan import Plan
from xpusetup.model.text import Command, size
from xpusetup.uv.installer import Installer

NOT_VERIFIED = f"Nothing was loaded, as `--no-verify` is given: `{fixes.LIVE_TEST}` does that."


def carry_out(
    resolved: Resolved,
    installer: Installer,
    doctor: Doctor,
    *,
    command: str,
    dry_run: bool,
    confirm: Sequence[Finding] | None = None,
    scripts: Scripts | None = None,
) -> Outcome | None:
    """Change an environment that exists. None if it is as desired already.

    With `confirm`, the user is shown those findings and the plan, and nothing is written unasked.
    """
    environment, reporter = resolved.desired.existing, doctor.reporter
    plan = make_plan(resolved, doctor.matrix)
    whole = with_managed_files(plan, resolved, doctor)
    moves = resolved.desired.moves
    if not (whole or moves):
        if confirm is None and not dry_run:
            remember(resolved, environment.interpreter.root)
        return None
    require_changeable(environment, doctor.computer)
    proposal = described(whole, resolved, doctor.matrix)
    by_single_files = patchable(plan, environment, resolved.desired.faults)
    if confirm is not None:
        proposal = dataclasses.replace(
            proposal,
            findings=(*confirm, *(proposal.findings or ())),
            steps=(*proposal.steps, *patch_steps(by_single_files)),
        )
        wheels = {package.name for package in plan.install}.difference(by_single_files)
        installer.announce(resolved.resolution.only(wheels).exactly(), environment.interpreter)
    if dry_run:
        return proposal.closing_with(NOTHING_CHANGED)
    if confirm is None:
        reporter.warn(with_id(proposal.findings, "package-downgraded"))
    else:
        reporter.confirm(proposal)
    plan = patched(plan, by_single_files, resolved.resolution, environment, installer)
    applied = apply(plan, resolved, installer, doctor, command=command)
    planned = described(applied.plan, resolved, doctor.matrix)
    if scripts:
        result, found = scripts.run(applied.environment, installer, doctor)
        applied = dataclasses.replace(
            applied, environment=result, findings=[*applied.findings, *found]
        )
    return concluded(applied, planned, doctor, lenient=not resolved.desired.is_a_repair)


def as_it_stands(
    environment: Environment,
    remarks: Sequence[Finding],
    scripts: Scripts,
    installer: Installer,
    doctor: Doctor,
    *,
    dry_run: bool,
) -> Outcome:
    """For add-ons that lack no package. Their scripts may still have to run."""
    outcome = Outcome(environment=str(environment.interpreter.address), changes=()).also_finding(
        remarks
    )
    if dry_run:
        return outcome.closing_with(NOTHING_CHANGED)
    environment = load_asked(environment, doctor) if doctor.verifies else environment
    environment, found = scripts.run(environment, installer, doctor)
    remember_loads(environment)
    outcome = completed(outcome.also_finding(found), doctor.examine(environment, lenient=True))
    return outcome.closing_with("Its files ask for nothing more that can be installed.")


def described(plan: Plan, resolved: Resolved, matrix: Matrix) -> Outcome:
    environment, moved = resolved.desired.existing, [move.change for move in resolved.desired.moves]
    conda_packages = set(conda_owners(environment.interpreter).values())
    return dataclasses.replace(
        resolved.outcome,
        environment=str(environment.interpreter.address),
        changes=(*moved, *with_conda_notes(plan, conda_packages, matrix)),
        steps=plan.managed.steps,
    ).also_finding(broken_warning(plan, environment))


def concluded(
    applied: Applied, planned: Outcome, doctor: Doctor, *, lenient: bool = True
) -> Outcome:
    """Take `doctor`'s look at the result, with the live test for a new environment, and say how it is."""
    is_new, interpreter = applied.backup is None, applied.environment.interpreter
    remember_loads(applied.environment)
    run = is_new and doctor.verifies and bool(doctor.computer.adapters)
    check = doctor.examine(applied.environment, run=run, lenient=lenient)
    if not doctor.verifies:
        skipped = Area(name="Loading", state="skipped", text="not tried, as `--no-verify` is given")
        check = dataclasses.replace(check, areas=(*check.areas, skipped))
    outcome = completed(planned.also_finding(applied.findings), check)
    if is_new:
        return outcome
    done = "Done." if doctor.verifies else f"The change is made. {NOT_VERIFIED}"
    if outcome.status:
        done = "The change is made, but the error above remains."
    elif leaves_a_package_unusable(outcome):
        done = f"The change is made, but {what_may_not_work(outcome)}."
    figures = {"backup_bytes": applied.backup, "verify_seconds": round(applied.verify_seconds, 3)}
    return dataclasses.replace(outcome, data={**outcome.data, **figures}).closing_with(
        f"{done} The backup takes {size(applied.backup)}." if applied.backup else done,
        Command(f"  To take the change back:  {fixes.command('undo', interpreter)}"),
        Command(f"  To delete the backup:     {fixes.command('undo', interpreter, '--discard')}"),
    )
