"""`create`, `add`, `remove` and `run`"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from xpusetup.cli import options
from xpusetup.cli.console import Console
from xpusetup.cli.execute import execute
from xpusetup.cli.launch import launch
from xpusetup.commands.context import Context
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request

TITLE = "Build and use"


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
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Make a new environment with a known-good stack."""
    from xpusetup.commands.create import create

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
    command = partial(create, request=request, path=path, dry_run=dry_run, guard=guard)
    console = Console(as_json=as_json, verbose=verbose)
    mirrors = options.mirrors(indexes, pytorch=index_pytorch, intel=index_intel)
    execute(command, console, matrix=matrix, mirrors=mirrors, app=app)


def add(
    packages: Annotated[
        list[str] | None,
        options.argument(metavar="REQUIREMENT...", help="The packages to install."),
    ] = None,
    *,
    editables: options.Editables = None,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    upgrade: Annotated[
        bool, Option("--upgrade", "-U", help="Upgrade them if they are installed.")
    ] = False,
    no_build_isolation: Annotated[
        bool,
        Option(
            "--no-build-isolation",
            help="Build with the environment's own packages, such as its torch.",
            envvar="UV_NO_BUILD_ISOLATION",
        ),
    ] = False,
    dry_run: options.DryRun = False,
    guard: options.Guard = None,
    gpus: options.Gpus = None,
    torch: options.Torch = None,
    ipex: options.Ipex = False,
    framework: options.Framework = None,
    files: options.Files = None,
    allow_unsupported_gpu: options.AllowUnsupportedGpu = False,
    allow_untested: options.AllowUntested = False,
    indexes: options.Indexes = None,
    index_pytorch: options.IndexPytorch = None,
    index_intel: options.IndexIntel = None,
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Install or upgrade packages, and keep the stack whole."""
    from xpusetup.applications.local import editable
    from xpusetup.commands.add import add

    request = Request(
        gpus=tuple(gpus or ()),
        torch=torch,
        ipex=ipex,
        framework=framework,
        packages=(*(packages or ()), *map(editable, editables or ())),
        files=tuple(files or ()),
        allow_unsupported_gpu=allow_unsupported_gpu,
        allow_untested=allow_untested,
    )
    command = partial(
        add,
        request=request,
        path=env,
        upgrade=upgrade,
        no_build_isolation=no_build_isolation,
        dry_run=dry_run,
        guard=guard,
    )
    console = Console(as_json=as_json, verbose=verbose)
    mirrors = options.mirrors(indexes, pytorch=index_pytorch, intel=index_intel)
    execute(command, console, matrix=matrix, mirrors=mirrors, app=app)


def remove(
    packages: Annotated[
        list[str], options.argument(metavar="PACKAGE...", help="The packages to uninstall.")
    ],
    *,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    dry_run: options.DryRun = False,
    matrix: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Uninstall packages that nothing else needs."""
    from xpusetup.commands.remove import remove

    command = partial(remove, names=packages, path=env, dry_run=dry_run)
    execute(command, Console(as_json=as_json, verbose=verbose), matrix=matrix, app=app)


def run(
    command: Annotated[
        list[str] | None,
        options.argument(
            metavar="[-- COMMAND...]",
            help="The program and its arguments. Default: this folder's application. "
            "If it starts with an option, it is all added to the application's command.",
        ),
    ] = None,
    *,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the command, and start nothing.")
    ] = False,
    matrix: options.MatrixFolder = None,
    verbose: options.Verbose = False,
) -> None:
    """Start an application or a command, without the variables that would break the stack."""
    from xpusetup.commands.run import prepare

    def start(context: Context) -> Outcome:
        ready = prepare(context, env, command or (), dry_run=dry_run)
        if dry_run:
            return Outcome().closing_with(*ready.as_typed(context.host.shell))
        return Outcome(status=launch(ready.command, ready.variables, ready.folder))

    execute(start, Console(verbose=verbose, aside=True), matrix=matrix, app=app)
