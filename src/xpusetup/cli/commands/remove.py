"""`remove`"""

from typing import Annotated

from xpusetup.apps.arrivals import with_add_ons
from xpusetup.apps.moves import Mover
from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine.add_ons.remove import remove_add_ons
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.opening import opened
from xpusetup.engine.remove import removing
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request
from xpusetup.uv.installer import Installer


def remove(
    packages: Annotated[
        list[str] | None, options.argument(metavar="PACKAGE...", help="The packages to uninstall.")
    ] = None,
    *,
    nodes: Annotated[
        list[str] | None,
        options.option(
            "--node",
            metavar="NAME",
            help="An add-on of the application, with the packages that only it needs. Repeatable.",
        ),
    ] = None,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    general: General,
) -> Outcome:
    """Uninstall packages that nothing else needs, or add-ons."""
    if bool(packages) == bool(nodes):
        raise RequestError("`remove` takes either packages or `--node`", "Name one or the other.")
    doctor = Doctor(general.matrix, general.console, verifies=not no_verify)
    interpreter, checkout = general.finder(app).interpreter(env, to_change=not dry_run)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        Installer(
            general.matrix, general.console, mirrors={}, prefix=interpreter.prefix
        ) as installer,
    ):
        chooser = Chooser(Request(), doctor.computer, installer, interpreter)
        environment = doctor.observe(interpreter, checkout)
        if nodes:
            with Mover(
                with_add_ons(checkout), installer.remotes, interpreter.root, dry_run=dry_run
            ) as mover:
                return brief_on_the_machine(
                    remove_add_ons(nodes, environment, mover, chooser, doctor, dry_run=dry_run)
                )
        resolved = removing(packages or (), environment, chooser, doctor)
        outcome = carry_out(resolved, installer, doctor, command="remove", dry_run=dry_run)
    assert outcome
    return brief_on_the_machine(outcome)
