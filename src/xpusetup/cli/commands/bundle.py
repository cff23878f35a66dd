"""`bundle`"""

from pathlib import Path
from typing import Annotated, Literal

from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.lock.bundling import fill_bundle
from xpusetup.lock.document import read_lock
from xpusetup.machine.computer import Computer
from xpusetup.uv.installer import Installer


def bundle(
    folder: Annotated[Path, options.argument(metavar="FOLDER", help="The folder to fill.")],
    *,
    lock: options.LockFile = None,
    platform: Annotated[
        Literal["linux", "windows", "wsl"] | None,
        options.option(
            "--platform",
            metavar="SYSTEM",
            help="linux, windows or wsl. Default: this one.",
            case_sensitive=False,
        ),
    ] = None,
    dry_run: options.DryRun = False,
    driver: options.Driver = None,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Download a lock's files for a machine with no network."""
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        mirrors = options.mirrors(matrix, indexes, pytorch=index_pytorch, intel=index_intel)
        finder = Finder(console, matrix_folder)
        stored = read_lock(lock or finder.lock())
        with Installer(matrix, console, mirrors=mirrors, prefix=finder.pip_prefix()) as installer:
            outcome = fill_bundle(
                stored,
                folder,
                Computer().host,
                installer,
                system=platform,
                driver=driver,
                dry_run=dry_run,
            )
        console.finish(outcome)
