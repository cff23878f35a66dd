"""`remove`"""

from typing import Annotated

from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine.change import carry_out
from xpusetup.engine.opening import opened
from xpusetup.engine.remove import removing
from xpusetup.uv.installer import Installer


def remove(
    packages: Annotated[
        list[str], options.argument(metavar="PACKAGE...", help="The packages to uninstall.")
    ],
    *,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    dry_run: options.DryRun = False,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Uninstall packages that nothing else needs."""
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        doctor = Doctor(matrix, console)
        interpreter, checkout = Finder(console, matrix_folder, app).interpreter(
            env, to_change=not dry_run
        )
        with (
            opened(interpreter, console, dry_run=dry_run) as interpreter,
            Installer(matrix, console, mirrors={}) as installer,
        ):
            resolved = removing(packages, doctor.observe(interpreter, checkout), doctor)
            outcome = carry_out(resolved, installer, doctor, command="remove", dry_run=dry_run)
        assert outcome
        console.finish(brief_on_the_machine(outcome))
