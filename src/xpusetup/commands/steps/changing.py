"""What `repair`, `add`, `sync` and `undo` share: open an environment, plan, and carry out."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import after, examine
from xpusetup.diagnosis.causes import root_causes
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.environment.files import conda_owners
from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import CREATING, locate
from xpusetup.environment.observe import observe
from xpusetup.installer.installer import Resolution
from xpusetup.installer.uv import Job
from xpusetup.model import fixes, names
from xpusetup.model.catalog import CATALOG, finding
from xpusetup.model.environment import Environment, Interpreter
from xpusetup.model.errors import RequestError, RolledBackError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.outcome import Outcome
from xpusetup.model.plan import Package, Plan
from xpusetup.model.text import listing, size
from xpusetup.planning.changes import broken_by, package_plan
from xpusetup.planning.recipes import needing_index
from xpusetup.transaction import apply as transaction
from xpusetup.transaction import journal
from xpusetup.transaction.locking import exclusive
from xpusetup.transaction.staging import leave_to_conda, stage_packages


@contextlib.contextmanager
def opened(context: Context, path: Path | None, dry_run: bool = False) -> Iterator[Interpreter]:
    """Take the environment's lock, and first take back whatever was cut off."""
    python = query(locate(path))
    context.reporter.environment(str(python.address))
    context.prefix = python.prefix
    if (python.root / CREATING).exists():
        hint = "Run the command that was making it again."
        raise RequestError(f"{python.address} was never finished", hint)
    if dry_run or _obstacle(python):
        yield python
        return
    with exclusive(python.root):
        if command := journal.recover(python.root):
            context.reporter.progress(f"Took back a `{command}` that was cut off")
            python = query(python.executable)
        yield python


def require_changeable(context: Context, environment: Environment) -> None:
    if obstacle := _obstacle(environment.interpreter):
        installed = environment.inventory.by_name
        options = ["--ipex"] if names.IPEX in installed else []
        options += ["--framework tensorflow"] if names.ITEX in installed else []
        options += [] if context.adapters else ["--gpu NAME"]
        message = f"{environment.interpreter.address} {obstacle}, so xpusetup leaves it alone"
        command = " ".join(["xpusetup create", *options])
        raise RequestError(message, f"Make an environment of your own in its place: `{command}`")


def _obstacle(python: Interpreter) -> str | None:
    if python.externally_managed or not all(
        site.is_relative_to(python.root) for site in python.sites
    ):
        return "is managed by the system"
    probe = python.root / f".xpusetup.{os.getpid()}"
    if python.windows:  # os.access knows nothing of Windows permissions.
        try:
            probe.mkdir()
            probe.rmdir()
        except OSError:
            return "is not writable"
    folders = (each for each in (python.root, *python.sites) if each.exists())
    return None if all(os.access(each, os.W_OK) for each in folders) else "is not writable"


def plan_packages(
    context: Context,
    environment: Environment,
    job: Job,
    reinstall: Collection[str] = (),
    upgrade: Collection[str] = (),
    remove: Mapping[str, str] | None = None,
    reasons: Mapping[str, str] | None = None,
) -> tuple[Plan, Resolution]:
    """The fewest changes that meet the job and break no other package."""
    installer, inventory = context.installer, environment.inventory
    removed, why = dict(remove or {}), dict(reasons or {})
    job = dataclasses.replace(job, recipe=needing_index(job.recipe, inventory, reinstall))
    job = dataclasses.replace(job, excludes=(*job.excludes, *removed))
    context.reporter.progress("Resolving")

    def attempt(each: Job) -> list[Package]:
        return installer.uv.would_install(
            each, environment.interpreter.executable, [*reinstall], [*upgrade]
        )

    resolution = installer.resolve(job, attempt)
    while True:
        plan = package_plan(resolution.packages, removed, inventory, {**why, **removed})
        job = resolution.job
        broken = {
            d.name: (d, r) for d, r in broken_by(plan.changes, inventory) if d.name not in job.lines
        }
        broken = {
            n: pair for n, pair in broken.items() if all(pin.name != n for pin in job.recipe.pins)
        }
        if not broken:
            return plan, resolution
        # Had the stack still needed that part of the runtime, uv would have moved it.
        orphans = [name for name in broken if name in context.matrix.runtime_names]
        users = [name for name in broken if name not in orphans]
        if users:
            why |= {name: f"{broken[name][0]} needs {broken[name][1]}" for name in users}
            resolution = installer.resolve(
                dataclasses.replace(job, lines=(*job.lines, *users)), attempt
            )
        else:
            removed |= dict.fromkeys(orphans, "it belongs to the old runtime")


def carry_out(
    context: Context,
    environment: Environment,
    known: Sequence[Finding],
    plan: Plan,
    command: str,
    install: Callable[[Path], None],
    planned: Outcome,
) -> Outcome:
    """Apply a plan. `known` are the findings from before, which are no reason to roll back."""
    python, checked, verifying = environment.interpreter, environment, 0.0

    def fill(stage: Path) -> None:
        nonlocal verifying
        context.reporter.progress("Staging the new files")
        verifying = stage_packages(stage, python, install, context.installer.forget)
        leave_to_conda(stage, python, context.matrix.libraries.interchangeable)

    def check() -> None:
        nonlocal checked
        observed = observe(query(python.executable), context.host, context.matrix)
        checked = dataclasses.replace(observed, unfinished=None)
        found = errors(diagnose(checked, context.host, None, context.matrix), "environment")
        old = {each.id for each in errors(known)}
        # conda's libstdc++ was just as old before there was a stack to stumble on it.
        if new := [each for each in found if each.id not in {*old, "libstdcxx-too-old"}]:
            hint = "Nothing was changed. For a bug report, run `xpusetup doctor --report`."
            bare = [dataclasses.replace(each, fix="") for each in root_causes(new)]
            raise RolledBackError(
                "The change brought a new error, so it was taken back", hint, bare
            )

    applied = transaction.apply(environment, plan, command, fill, check)
    if applied.conda_packages:
        summary = f"Files of conda's {listing(applied.conda_packages)} were replaced"
        overlap = finding(
            "conda-overlap", "warning", summary, fix=f"{CATALOG['conda-overlap'].remedy}."
        )
        planned = dataclasses.replace(planned, findings=(*(planned.findings or ()), overlap))
    closing = (
        f"Done. The backup takes {size(applied.backup)}." if applied.backup else "Done.",
        f"  To go back:  {fixes.command('undo', python)}",
        f"  To drop it:  {fixes.command('undo', python, '--discard')}",
    )
    data = {**planned.data, "backup_bytes": applied.backup, "verify_seconds": round(verifying, 3)}
    return dataclasses.replace(
        after(planned, examine(context, checked)), closing=closing, data=data
    )


def with_plan(context: Context, outcome: Outcome, plan: Plan, environment: Environment) -> Outcome:
    conda, twins = (
        set(conda_owners(environment.interpreter).values()),
        context.matrix.libraries.conda_twins,
    )
    shared = {p.name: sorted(conda & set(twins.get(p.name, ()))) for p in plan.install}
    notes = {
        name: f"it shares files with conda's {listing(each)}"
        for name, each in shared.items()
        if each
    }
    notes |= {
        each.name: "conda owns it, and will still list it" for each in plan.remove if each.conda
    }
    changes = tuple(
        dataclasses.replace(c, reason="; ".join(filter(None, [c.reason, notes.get(c.name)])))
        for c in plan.changes
    )
    address = str(environment.interpreter.address)
    return dataclasses.replace(
        outcome, environment=address, changes=changes, steps=plan.fittings.steps
    )
