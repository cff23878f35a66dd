"""`add`"""

from typing import Annotated

from typer import Option

from xpusetup.apps.finder import Finder
from xpusetup.cli import options
from xpusetup.cli.console import running
from xpusetup.doctor.doctor import Doctor
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine.add import adding, nothing_to_install, read_additions, resolve_beside_the_stack
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import opened
from xpusetup.engine.request import asking_for
from xpusetup.engine.stranded import require_rebuilt
from xpusetup.model.request import Request
from xpusetup.requirements.lines import editable
from xpusetup.uv.installer import Installer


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
    matrix_folder: options.MatrixFolder = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Install or upgrade packages, and keep the stack whole."""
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
    with running(as_json=as_json, verbose=verbose) as console:
        matrix = options.matrix(matrix_folder)
        mirrors = options.mirrors(matrix, indexes, pytorch=index_pytorch, intel=index_intel)
        requirements = read_additions(
            request, matrix, mirrors, no_build_isolation=no_build_isolation
        )
        doctor = Doctor(matrix, console, mirrors)
        interpreter, checkout = Finder(console, matrix_folder, app).interpreter(
            env, to_change=not dry_run
        )
        with (
            opened(interpreter, console, dry_run=dry_run) as interpreter,
            Installer(matrix, console, mirrors=mirrors, prefix=interpreter.prefix) as installer,
        ):
            environment = doctor.observe(interpreter, checkout)
            require_rebuilt(environment)
            chooser = Chooser(request, doctor.computer, installer, interpreter)
            earlier = read_manifest(environment, matrix)
            asked = asking_for(requirements, request, earlier, matrix, upgrade=upgrade)
            desired = adding(asked, environment, chooser, doctor, upgrade=upgrade, guard=guard)
            resolved = resolve_beside_the_stack(desired, installer, chooser)
            changed = carry_out(resolved, installer, doctor, command="add", dry_run=dry_run)
        outcome = changed or nothing_to_install(resolved)
        # The machine has not been judged for a stack that is new.
        console.finish(outcome if outcome.stack else brief_on_the_machine(outcome))
