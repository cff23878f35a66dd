"""`lock`, `sync`, `bundle` and `init`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from xpusetup.cli import options
from xpusetup.cli.console import Console
from xpusetup.cli.execute import execute
from xpusetup.model.request import Request

TITLE = "Share with a team"
_HERE = Path()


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
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Write a pylock.toml for Linux and Windows."""
    from xpusetup.applications.local import editable
    from xpusetup.commands.lock import lock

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
    command = partial(
        lock,
        given=request,
        path=output,
        without=without or (),
        source=source,
        upgrade=upgrade,
        upgrade_packages=upgrade_package or (),
        check=check,
        dry_run=dry_run,
    )
    console = Console(as_json=as_json, verbose=verbose)
    mirrors = options.mirrors(indexes, pytorch=index_pytorch, intel=index_intel)
    execute(command, console, matrix=matrix, mirrors=mirrors)


def sync(
    path: options.Folder = None,
    *,
    lock: options.LockFile = None,
    check: Annotated[
        bool, Option("--check", help="Only compare, and fail if they differ.")
    ] = False,
    dry_run: options.DryRun = False,
    guard: options.Guard = None,
    python: options.Python = None,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Create or update an environment to match a lock."""
    if check:
        from xpusetup.commands.sync_check import check_sync

        command = partial(check_sync, path=path, lock_path=lock)
    else:
        from xpusetup.commands.sync import sync

        command = partial(
            sync, path=path, lock_path=lock, python=python, dry_run=dry_run, guard=guard
        )
    console = Console(as_json=as_json, verbose=verbose)
    mirrors = options.mirrors(indexes, pytorch=index_pytorch, intel=index_intel)
    execute(command, console, matrix=matrix, mirrors=mirrors)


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
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Download a lock's files for a machine with no network."""
    from xpusetup.commands.bundle import bundle

    command = partial(
        bundle, folder=folder, lock_path=lock, system=platform, driver=driver, dry_run=dry_run
    )
    console = Console(as_json=as_json, verbose=verbose)
    mirrors = options.mirrors(indexes, pytorch=index_pytorch, intel=index_intel)
    execute(command, console, matrix=matrix, mirrors=mirrors)


def init(
    folder: Annotated[
        Path, options.argument(metavar="[FOLDER]", help="The project's folder.", show_default=True)
    ] = _HERE,
    *,
    extra: Annotated[
        str | None,
        options.option(
            "--extra", metavar="NAME", help="Add XPU as this extra, beside the other builds."
        ),
    ] = None,
    dry_run: options.DryRun = False,
    gpus: options.Gpus = None,
    python: options.Python = None,
    torch: options.Torch = None,
    ipex: options.Ipex = False,
    driver: options.Driver = None,
    allow_unsupported_gpu: options.AllowUnsupportedGpu = False,
    allow_untested: options.AllowUntested = False,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Route a uv project to the XPU index."""
    from xpusetup.commands.init import init

    request = Request(
        gpus=tuple(gpus or ()),
        python=python,
        torch=torch,
        ipex=ipex,
        driver=driver,
        allow_unsupported_gpu=allow_unsupported_gpu,
        allow_untested=allow_untested,
    )
    command = partial(init, request=request, folder=folder, extra=extra, dry_run=dry_run)
    console = Console(as_json=as_json, verbose=verbose)
    mirrors = options.mirrors(indexes, pytorch=index_pytorch, intel=index_intel)
    execute(command, console, matrix=matrix, mirrors=mirrors)
