"""`repair`"""

from typing import Annotated

from xpusetup.cli import options
from xpusetup.cli.groups import StackOptions
from xpusetup.cli.indexes import WithIndexes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.opening import opened
from xpusetup.engine.repair.command import Repair
from xpusetup.model.outcome import Outcome


def repair(
    path: options.Environment = None,
    *,
    app: options.App = None,
    drop_ipex: Annotated[
        bool, options.option("--drop-ipex", help="Move from IPEX to plain torch.")
    ] = False,
    deep: options.Deep = False,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    guard: options.Guard = None,
    stack: StackOptions,
    yes: options.Yes = False,
    general: WithIndexes,
) -> Outcome:
    """Repair an environment in place."""
    doctor = general.doctor(no_verify=no_verify)
    interpreter, checkout = general.finder(app).interpreter(path, to_change=not dry_run)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        general.installer(interpreter.prefix) as installer,
    ):
        chooser = Chooser(stack.request, doctor.computer, installer, interpreter)
        work = Repair(
            chooser=chooser,
            doctor=doctor,
            dry_run=dry_run,
            guard=guard,
            drop_extension=drop_ipex,
            deep=deep,
        )
        return work.of(doctor.observe(interpreter, checkout, deep=deep))
