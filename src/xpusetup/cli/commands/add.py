"""`add`"""

import dataclasses
from typing import Annotated

from xpusetup.cli import options
from xpusetup.cli.groups import StackOptions
from xpusetup.cli.indexes import WithIndexes
from xpusetup.doctor.verdict import brief_on_the_machine
from xpusetup.engine.add import adding, nothing_to_install, read_additions, resolve_beside_the_stack
from xpusetup.engine.change import carry_out
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.manifest_file import read_manifest
from xpusetup.engine.opening import opened
from xpusetup.engine.request import asking_for
from xpusetup.engine.stranded import require_rebuilt
from xpusetup.model.outcome import Outcome
from xpusetup.requirements.lines import editable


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
    """Install or upgrade packages, and keep the stack whole."""
    request = dataclasses.replace(
        stack.request,
        framework=framework,
        packages=(*(packages or ()), *map(editable, editables or ())),
        files=tuple(files or ()),
    )
    matrix, doctor = general.matrix, general.doctor(no_verify=no_verify)
    requirements = read_additions(
        request, matrix, general.mirrors, no_build_isolation=no_build_isolation
    )
    interpreter, checkout = general.finder(app).interpreter(env, to_change=not dry_run)
    with (
        opened(interpreter, general.console, dry_run=dry_run) as interpreter,
        general.installer(interpreter.prefix) as installer,
    ):
        environment = doctor.observe(interpreter, checkout)
        require_rebuilt(environment)
        chooser = Chooser(request, doctor.computer, installer, interpreter)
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
