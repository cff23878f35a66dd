"""`create`"""

import dataclasses
from pathlib import Path
from typing import Annotated

from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.doctor.doctor import Doctor
from xpusetup.engine.add_ons import AddOns
from xpusetup.engine.apply import NewFolder
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.create import build, creating, provisional
from xpusetup.engine.resolve import resolve
from xpusetup.model.request import Request
from xpusetup.stacks.target import for_this_machine
from xpusetup.transaction import fresh
from xpusetup.uv.installer import Installer
from xpusetup.uv.pythons import pick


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
    guard: options.Guard = None,
    gpus: options.Gpus = None,
    python: options.Python = None,
    torch: options.Torch = None,
    ipex: options.Ipex = False,
    framework: options.Framework = None,
    packages: options.Packages = None,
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
    """Make a new environment with a known-good stack."""
    request = Request(
        gpus=tuple(gpus or ()),
        python=python,
        torch=torch,
        ipex=ipex,
        framework=framework,
        packages=tuple(packages or ()),
        files=tuple(files or ()),
        platforms=options.as_systems(platforms),
        driver=driver,
        allow_unsupported_gpu=allow_unsupported_gpu,
        allow_untested=allow_untested,
    )
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        mirrors = options.mirrors(matrix, indexes, pytorch=index_pytorch, intel=index_intel)
        doctor = Doctor(matrix, console, mirrors)
        folder, checkout = Finder(console, matrix_folder, app).place(path)
        if not dry_run:
            request = for_this_machine(request, doctor.computer.host)
            fresh.require_free(folder)
        with Installer(matrix, console, mirrors=mirrors) as installer:
            chooser = Chooser(request, doctor.computer, installer)
            desired = creating(chooser, folder, checkout, dry_run=dry_run)
            if dry_run:
                console.finish(provisional(desired, folder, checkout, installer))
            resolved = resolve(dataclasses.replace(desired, guard=guard), installer, chooser)
            assert resolved.choice
            new = NewFolder(
                path=folder,
                python=pick(resolved.choice.python, desired.pythons or ()),
                checkout=checkout,
            )
            add_ons = AddOns(request, installer, doctor)
            console.finish(
                build(
                    resolved,
                    new,
                    installer,
                    doctor,
                    command="create",
                    app=app,
                    then=add_ons.install,
                )
            )
