"""`remove`"""

from typing import Annotated

from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.opening import opened
from xpusetup.engine.remove import removing
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.uv.installer import Installer


def remove(
    packages: Annotated[
        list[str], options.argument(metavar="PACKAGE...", help="The packages to uninstall.")
    ],
    *,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    general: General,
) -> Outcome:
    """Uninstall packages that nothing else needs."""
    doctor = Doctor(general.matrix, general.console, verifies=not no_verify)
    interpreter, checkout = general.finder(app).interpreter(env, to_change=not dry_run)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        Installer(
            general.matrix, general.console, mirrors={}, prefix=interpreter.prefix
        ) as installer,
    ):
        chooser = Chooser(Request(), doctor.computer, installer, interpreter)
        resolved = removing(packages, doctor.observe(interpreter, checkout), chooser, doctor)
        outcome = carry_out(resolved, installer, doctor, command="remove", dry_run=dry_run)
    assert outcome
    return brief_on_the_machine(outcome)
