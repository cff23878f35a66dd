"""The commands. Each imports its workflow when it runs, so that the others start fast."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from xpusetup.cli.app import INDEXES, command
from xpusetup.cli.options import (
    REQUEST,
    Deep,
    DryRun,
    Environment,
    EnvironmentOption,
    Folder,
    Gpus,
    LockFile,
    NoGuard,
)
from xpusetup.commands.context import Context
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Request

_BUILD, _MEND, _SHARE, _KNOW = "Build and use", "Diagnose and mend", "Share with a team", "Look up"
_VENV, _LOCK, _HERE = Path(".venv"), Path("pylock.toml"), Path()
_ONLINE = ("as_json", *INDEXES)
_STACK = ("gpus", "torch", "ipex", "allow_unsupported_gpu", "allow_untested")


@command(_BUILD, "xpusetup create -r requirements.txt", REQUEST, _ONLINE)
def create(
    context: Context,
    request: Request,
    path: Folder = _VENV,
    dry_run: DryRun = False,
    no_guard: NoGuard = False,
) -> Outcome:
    """Make a new environment with a known-good stack."""
    from xpusetup.commands.create import create

    return create(context, request, path, dry_run=dry_run, guarded=not no_guard)


@command(_BUILD, "xpusetup add transformers", (*_STACK, "framework", "files"), _ONLINE)
def add(
    context: Context,
    request: Request,
    packages: Annotated[
        list[str] | None,
        Argument(metavar="REQUIREMENT...", help="The packages to install.", show_default=False),
    ] = None,
    editable: Annotated[
        list[str] | None,
        Option(
            "--editable",
            "-e",
            metavar="FOLDER",
            help="A project to install in place.",
            show_default=False,
        ),
    ] = None,
    env: EnvironmentOption = None,
    upgrade: Annotated[
        bool, Option("--upgrade", "-U", help="Upgrade them if they are installed.")
    ] = False,
    dry_run: DryRun = False,
    no_guard: NoGuard = False,
) -> Outcome:
    """Install or upgrade packages, and keep the stack whole."""
    from xpusetup.commands.add import add

    lines = (
        *(packages or ()),
        *(f"-e {Path(each).absolute().as_uri()}" for each in editable or ()),
    )
    return add(
        context,
        dataclasses.replace(request, packages=lines),
        env,
        upgrade=upgrade,
        dry_run=dry_run,
        guarded=not no_guard,
    )


@command(
    _BUILD,
    "xpusetup run -- python main.py",
    general=(),
    context_settings={"allow_interspersed_args": False},
)
def run(
    context: Context,
    command: Annotated[
        list[str],
        Argument(
            metavar="-- COMMAND...", help="The program and its arguments.", show_default=False
        ),
    ],
    env: EnvironmentOption = None,
) -> Outcome:
    """Run a command without the variables that would break the stack."""
    from xpusetup.cli.launch import launch
    from xpusetup.commands.run import prepare

    return Outcome(status=launch(*prepare(context, env, command)))


@command(_MEND, "xpusetup doctor --run")
def doctor(
    context: Context,
    path: Environment = None,
    run: Annotated[
        bool, Option("--run", help="Also import the framework and test it on the GPU.")
    ] = False,
    deep: Deep = False,
    skip_machine: Annotated[
        bool, Option("--skip-machine", help="Leave out the GPU and its driver.")
    ] = False,
    report: Annotated[
        bool, Option("--report", help="Print Markdown for a bug report, without your name.")
    ] = False,
) -> Outcome:
    """Say what is wrong and how to fix it. Changes nothing."""
    from xpusetup.commands.doctor import doctor

    return doctor(context, path, run=run, deep=deep, skip_machine=skip_machine, as_report=report)


@command(_MEND, "xpusetup repair .venv", _STACK, (*_ONLINE, "yes"))
def repair(
    context: Context,
    request: Request,
    path: Environment = None,
    drop_ipex: Annotated[
        bool, Option("--drop-ipex", help="Move from IPEX to plain torch.")
    ] = False,
    deep: Deep = False,
    dry_run: DryRun = False,
    no_guard: NoGuard = False,
) -> Outcome:
    """Mend an environment in place."""
    from xpusetup.commands.repair import repair

    return repair(
        context,
        request,
        path,
        drop_extension=drop_ipex,
        deep=deep,
        dry_run=dry_run,
        guarded=not no_guard,
    )


@command(_MEND, "xpusetup undo", general=("as_json", "yes"))
def undo(
    context: Context,
    path: Environment = None,
    discard: Annotated[bool, Option("--discard", help="Drop the backup instead.")] = False,
    dry_run: DryRun = False,
) -> Outcome:
    """Take back the last repair, add or sync."""
    from xpusetup.commands.undo import undo

    return undo(context, path, discard=discard, dry_run=dry_run)


@command(_MEND, "xpusetup explain error.txt")
def explain(
    context: Context,
    file: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]",
            help="An error or a log. Default: standard input.",
            show_default=False,
            readable=False,
        ),
    ] = None,
) -> Outcome:
    """Name the cause of a pasted error."""
    from xpusetup.commands.explain import explain

    return explain(context, file)


@command(_SHARE, "xpusetup lock -r requirements.txt", REQUEST, _ONLINE)
def lock(
    context: Context,
    request: Request,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The lock to write.", readable=False)
    ] = _LOCK,
    without: Annotated[
        list[str] | None,
        Option(
            "--without",
            metavar="NAME",
            help="Take a package or a file out of the recorded request.",
            show_default=False,
        ),
    ] = None,
    source: Annotated[
        Path | None,
        Option(
            "--from",
            metavar="PATH",
            help="Lock what this environment holds.",
            show_default=False,
            readable=False,
        ),
    ] = None,
    upgrade: Annotated[
        bool, Option("--upgrade", "-U", help="Move every package to its newest release.")
    ] = False,
    upgrade_package: Annotated[
        list[str] | None,
        Option(
            "--upgrade-package", "-P", metavar="NAME", help="Move this one.", show_default=False
        ),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Fail if the lock no longer matches its requirements.")
    ] = False,
    dry_run: DryRun = False,
) -> Outcome:
    """Write a pylock.toml for Linux and Windows."""
    from xpusetup.commands.lock import lock

    return lock(
        context,
        request,
        output,
        without=without or (),
        source=source,
        upgrade=upgrade,
        upgrade_packages=upgrade_package or (),
        check=check,
        dry_run=dry_run,
    )


@command(_SHARE, "xpusetup sync --lock pylock.toml", ("python",), _ONLINE)
def sync(
    context: Context,
    request: Request,
    path: Folder = _VENV,
    lock: LockFile = _LOCK,
    check: Annotated[
        bool, Option("--check", help="Only compare, and fail if they differ.")
    ] = False,
    dry_run: DryRun = False,
    no_guard: NoGuard = False,
) -> Outcome:
    """Create or update an environment to match a lock."""
    from xpusetup.commands.sync import check_sync, sync

    if check:
        return check_sync(context, path, lock)
    return sync(context, path, lock, python=request.python, dry_run=dry_run, guarded=not no_guard)


@command(_SHARE, "xpusetup bundle wheels --platform windows", ("driver",), _ONLINE)
def bundle(
    context: Context,
    request: Request,
    folder: Annotated[
        Path,
        Argument(metavar="FOLDER", help="The folder to fill.", show_default=False, readable=False),
    ],
    lock: LockFile = _LOCK,
    platform: Annotated[
        Literal["linux", "windows", "wsl"] | None,
        Option(
            "--platform",
            metavar="SYSTEM",
            help="linux, windows or wsl. Default: this one.",
            case_sensitive=False,
            show_default=False,
        ),
    ] = None,
    dry_run: DryRun = False,
) -> Outcome:
    """Download a lock's files for a machine with no network."""
    from xpusetup.commands.bundle import bundle

    return bundle(context, folder, lock, system=platform, driver=request.driver, dry_run=dry_run)


@command(_SHARE, "xpusetup init --dry-run", (*_STACK, "python", "driver"), _ONLINE)
def init(
    context: Context,
    request: Request,
    folder: Annotated[
        Path, Argument(metavar="[FOLDER]", help="The project's folder.", readable=False)
    ] = _HERE,
    dry_run: DryRun = False,
) -> Outcome:
    """Route a uv project to the XPU index."""
    from xpusetup.commands.init import init

    return init(context, request, folder, dry_run=dry_run)


@command(_KNOW, "xpusetup gpus")
def gpus(context: Context) -> Outcome:
    """List the GPUs that the matrix knows."""
    from xpusetup.commands.gpus import gpus

    return gpus(context)


@command(_KNOW, "xpusetup stacks --gpu NAME")
def stacks(context: Context, gpu: Gpus = None) -> Outcome:
    """List the stacks that the matrix knows."""
    from xpusetup.commands.stacks import stacks

    return stacks(context, gpu or ())
