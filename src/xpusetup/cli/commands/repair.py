"""`repair`"""

from typing import Annotated

from typer import Option

from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.opening import opened
from xpusetup.engine.repair.command import repair_environment
from xpusetup.model.request import Request
from xpusetup.uv.installer import Installer


def repair(
    path: options.Environment = None,
    *,
    app: options.App = None,
    drop_ipex: Annotated[
        bool, Option("--drop-ipex", help="Move from IPEX to plain torch.")
    ] = False,
    deep: options.Deep = False,
    dry_run: options.DryRun = False,
    guard: options.Guard = None,
    gpus: options.Gpus = None,
    torch: options.Torch = None,
    ipex: options.Ipex = False,
    allow_unsupported_gpu: options.AllowUnsupportedGpu = False,
    allow_untested: options.AllowUntested = False,
    yes: options.Yes = False,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Repair an environment in place."""
    request = Request(
        gpus=tuple(gpus or ()),
        torch=torch,
        ipex=ipex,
        allow_unsupported_gpu=allow_unsupported_gpu,
        allow_untested=allow_untested,
    )
    with running(as_json=as_json, verbose=verbose, yes=yes) as console:
        matrix = options.matrix(matrix_folder)
        mirrors = options.mirrors(matrix, indexes, pytorch=index_pytorch, intel=index_intel)
        doctor = Doctor(matrix, console, mirrors)
        interpreter, checkout = Finder(console, matrix_folder, app).interpreter(
            path, to_change=not dry_run
        )
        with (
            opened(interpreter, console, dry_run=dry_run) as interpreter,
            Installer(matrix, console, mirrors=mirrors, prefix=interpreter.prefix) as installer,
        ):
            chooser = Chooser(request, doctor.computer, installer, interpreter)
            outcome = repair_environment(
                interpreter,
                checkout,
                chooser,
                doctor,
                drop_extension=drop_ipex,
                deep=deep,
                dry_run=dry_run,
                guard=guard,
            )
        console.finish(outcome)
