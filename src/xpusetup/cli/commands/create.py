"""`create`"""

from pathlib import Path
from typing import Annotated

from xpusetup.cli import options
from xpusetup.cli.groups import NewEnvironment
from xpusetup.cli.indexes import WithIndexes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.create import create_environment, creating, is_to_be_completed, provisional
from xpusetup.model.outcome import Outcome
from xpusetup.stacks.target import for_this_machine
from xpusetup.transaction import fresh


def create(
    path: Annotated[
        Path | None,
        options.argument(
            metavar="[PATH]",
            help="The environment's folder, or an application's. "
            "Default: where this folder's application looks for it, or .venv.",
        ),
    ] = None,
    *,
    app: options.App = None,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    guard: options.Guard = None,
    new: NewEnvironment,
    general: WithIndexes,
) -> Outcome:
    """Make a new environment with a known-good stack."""
    request = new.request
    doctor = general.doctor(no_verify=no_verify)
    folder, checkout = general.finder(app).place(path)
    if not dry_run:
        request = for_this_machine(request, doctor.computer.host)
        if not is_to_be_completed(folder, request):
            fresh.require_free(folder)
    with general.installer() as installer:
        chooser = Chooser(request, doctor.computer, installer)
        if dry_run:
            desired = creating(chooser, folder, checkout, dry_run=True)
            return provisional(desired, folder, checkout, installer)
        return create_environment(
            folder, checkout, chooser, doctor, command="create", guard=guard, app=app
        )
