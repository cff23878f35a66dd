"""`add`"""

import dataclasses
from functools import partial
from typing import Annotated

from xpusetup.apps.arrivals import arrivals, with_add_ons
from xpusetup.apps.moves import Mover
from xpusetup.cli import options
from xpusetup.cli.groups import StackOptions
from xpusetup.cli.indexes import WithIndexes
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine.add import adding, nothing_to_install, read_additions, resolve_beside_the_stack
from xpusetup.engine.add_ons.add import add_add_ons
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import opened
from xpusetup.engine.request import asking_for
from xpusetup.engine.scripts import Scripts
from xpusetup.engine.stranded import require_rebuilt
from xpusetup.files import absolute
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.request import Requirements
from xpusetup.requirements.lines import editable
from xpusetup.stacks import frameworks


def add(
    packages: Annotated[
        list[str] | None,
        options.argument(metavar="REQUIREMENT...", help="The packages to install."),
    ] = None,
    *,
    editables: options.Editables = None,
    nodes: Annotated[
        list[str] | None,
        options.option(
            "--node",
            metavar="URL|FOLDER",
            help="An add-on for the application, with its packages. Repeatable.",
        ),
    ] = None,
    run_scripts: options.RunScripts = False,
    env: options.EnvironmentOption = None,
    app: options.App = None,
    upgrade: Annotated[
        bool, options.option("--upgrade", "-U", help="Upgrade them if they are installed.")
    ] = False,
    reinstall: Annotated[
        bool, options.option("--reinstall", help="Install them again if they are installed.")
    ] = False,
    no_build_isolation: Annotated[
        bool,
        options.option(
            "--no-build-isolation",
            help="Build with the environment's own packages, such as its torch.",
            envvar="UV_NO_BUILD_ISOLATION",
        ),
    ] = False,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    guard: options.Guard = None,
    stack: StackOptions,
    framework: options.Framework = None,
    files: options.Files = None,
    general: WithIndexes,
) -> Outcome:
    """Install packages or add-ons, and keep the stack whole."""
    request = dataclasses.replace(
        stack.request,
        framework=framework,
        packages=(*(packages or ()), *map(editable, editables or ())),
        files=tuple(files or ()),
    )
    matrix, doctor = general.matrix, general.doctor(no_verify=no_verify)
    if nodes and (
        request.packages
        or request.files
        or upgrade
        or reinstall
        or frameworks.option_lines(request)
    ):
        hint = "Give those in a command of their own. `xpusetup update` updates add-ons."
        raise RequestError(
            "`--node` takes no packages, and no option for them or for the stack", hint
        )
    read = partial(
        read_additions, request, matrix, general.mirrors, no_build_isolation=no_build_isolation
    )
    requirements = Requirements() if nodes else read()
    interpreter, checkout = general.finder(app).interpreter(env, to_change=not dry_run)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        general.installer(interpreter.prefix) as installer,
    ):
        environment = doctor.observe(interpreter, checkout)
        require_rebuilt(environment)
        chooser = Chooser(request, doctor.computer, installer, interpreter)
        if nodes:
            with Mover(
                with_add_ons(checkout), installer.remotes, interpreter.root, dry_run=dry_run
            ) as mover:
                with general.console.working("Fetching the add-ons"):
                    moves, folders = arrivals(nodes, mover)
                scripts = Scripts(new=folders, are_agreed=run_scripts)
                outcome = add_add_ons(
                    environment, moves, scripts, chooser, doctor, dry_run=dry_run, guard=guard
                )
            return brief_on_the_machine(outcome)
        if checkout and any(checkout.is_add_on_file(absolute(file)) for file in request.files):
            requirements = read(checkout=checkout)
        earlier = read_manifest(environment, matrix)
        asked = asking_for(requirements, request, earlier, matrix, upgrade=upgrade)
        desired = adding(
            asked, environment, chooser, doctor, upgrade=upgrade, reinstall=reinstall, guard=guard
        )
        resolved = resolve_beside_the_stack(desired, installer, chooser)
        changed = carry_out(resolved, installer, doctor, command="add", dry_run=dry_run)
    outcome = changed or nothing_to_install(resolved)
    # The machine has not been judged for a stack that is new.
    return outcome if outcome.stack else brief_on_the_machine(outcome)
