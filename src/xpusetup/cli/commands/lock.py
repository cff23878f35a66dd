"""`lock`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.doctor.doctor import Doctor
from xpusetup.lock.locking import update_lock
from xpusetup.model.request import Request
from xpusetup.requirements.lines import editable
from xpusetup.uv.installer import Installer


def lock(
    *,
    output: Annotated[
        Path | None,
        options.option(
            "--output",
            "-o",
            metavar="FILE",
            help="The lock to write. Default: this project's pylock.toml.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        options.option(
            "--without",
            metavar="NAME",
            help="Take a package or a file out of the recorded request.",
        ),
    ] = None,
    source: Annotated[
        Path | None,
        options.option("--from", metavar="PATH", help="Lock what this environment holds."),
    ] = None,
    upgrade: Annotated[
        bool, Option("--upgrade", "-U", help="Move every package to its newest release.")
    ] = False,
    upgrade_package: Annotated[
        list[str] | None,
        options.option("--upgrade-package", "-P", metavar="NAME", help="Move this one."),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Fail if the lock no longer matches its requirements.")
    ] = False,
    dry_run: options.DryRun = False,
    gpus: options.Gpus = None,
    pythons: options.Pythons = None,
    torch: options.Torch = None,
    ipex: options.Ipex = False,
    framework: options.Framework = None,
    packages: options.Packages = None,
    editables: options.Editables = None,
    files: options.Files = None,
    platforms: options.Platforms = None,
    driver: options.Driver = None,
    allow_unsupported_gpu: options.AllowUnsupportedGpu = False,
    allow_untested: options.AllowUntested = False,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Write a pylock.toml for Linux and Windows."""
    request = Request(
        gpus=tuple(gpus or ()),
        python=pythons[0] if pythons else None,
        torch=torch,
        ipex=ipex,
        framework=framework,
        packages=(*(packages or ()), *map(editable, editables or ())),
        files=tuple(files or ()),
        platforms=options.as_systems(platforms),
        driver=driver,
        allow_unsupported_gpu=allow_unsupported_gpu,
        allow_untested=allow_untested,
    )
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        mirrors = options.mirrors(matrix, indexes, pytorch=index_pytorch, intel=index_intel)
        finder, doctor = Finder(console, matrix_folder), Doctor(matrix, console, mirrors)
        with Installer(
            matrix, console, mirrors=mirrors, prefix=finder.pip_prefix(source)
        ) as installer:
            outcome = update_lock(
                request,
                output,
                finder,
                installer,
                doctor,
                without=without or (),
                source=source,
                upgrade=upgrade,
                upgrade_packages=upgrade_package or (),
                check=check,
                dry_run=dry_run,
            )
        console.finish(outcome)
