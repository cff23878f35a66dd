"""The stack for a repair that cannot keep the installed one."""

import dataclasses

from xpusetup.engine.chooser import Chooser, NoNightlyError
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.repair.evidence import (
    as_repair,
    evident_choice,
    evident_nightly,
    has_a_chosen_stack,
    lacks_sign_of_a_gpu,
    members_for,
    members_to_keep,
    other_lines,
)
from xpusetup.engine.request import read_requirements
from xpusetup.engine.resolve import best_trial
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.request import Request, RequirementLine, Requirements
from xpusetup.model.text import Command
from xpusetup.requirements.files import Gathered
from xpusetup.stacks import frameworks
from xpusetup.stacks.choose import Selection
from xpusetup.stacks.clash import ClashError
from xpusetup.stacks.installed import command_to_move
from xpusetup.stacks.stack import Choice
from xpusetup.uv.installer import Installer


def new_stack(
    evidence: Environment, desired: DesiredState, chooser: Chooser, *, drop_extension: bool
) -> Selection:
    """The one that the environment evidently had, unless the request or its application asks otherwise."""
    interpreter, inventory, installer = evidence.interpreter, evidence.inventory, chooser.installer
    if interpreter.unsuitable:
        message = f"No stack has wheels for this Python: {interpreter.unsuitable}"
        raise RequestError(message, "Use `xpusetup create`.")
    request = as_repair(chooser.request, inventory)
    members = members_to_keep(inventory, drop_extension=drop_extension)
    members += members_for(evidence, installer.matrix)
    chooser = dataclasses.replace(chooser, request=request)
    target = chooser.target(need_gpu=lacks_sign_of_a_gpu(inventory, desired.faults))

    def stacks_for(request: Request) -> Selection:
        requirements = chooser.within_limits(
            read_requirements(request, installer.matrix, installer.mirrors, members)
        )
        try:
            return chooser.stacks(requirements, target)
        except ClashError as clash:
            extension = frameworks.extension_to_drop(inventory)
            can_go = extension and extension.name not in evidence.needed and not drop_extension
            if extension and can_go and extension.name in clash.packages:
                command = fixes.command("repair", interpreter, extension.drop_option)
                clash.hint += f" To remove {extension.title}: `{command}`"
            raise

    # An environment that was on a nightly stays on it or, if that is gone, on the newest.
    nightly = None if frameworks.option_lines(request) else evident_nightly(evidence)
    try:
        selection = stacks_for(
            frameworks.DEFAULT.with_release(request, nightly) if nightly else request
        )
    except NoNightlyError:
        if not nightly:
            raise
        selection = stacks_for(frameworks.DEFAULT.with_release(request, "nightly"))
    choice = evident_choice(selection, evidence)
    if evidence.application and not has_a_chosen_stack(evidence):
        suiting = _suiting_the_application(selection, desired, chooser, keep=choice.stack.title)
        choice = suiting if suiting and suiting.stack.title != choice.stack.title else choice
    return selection.only(choice)


def move_that_helps(desired: DesiredState, chooser: Chooser) -> Command | None:
    """To a stack that the application's requirements accept."""
    environment, installer = desired.existing, chooser.installer
    chooser = dataclasses.replace(chooser, request=Request(exact=True))
    requirements = read_requirements(
        chooser.request,
        installer.matrix,
        installer.mirrors,
        members_for(environment, installer.matrix),
    )
    try:
        selection = chooser.stacks(requirements, chooser.target(need_gpu=False))
    except RequestError:
        return None
    choice = _suiting_the_application(selection, desired, chooser)
    return command_to_move(choice.stack, environment) if choice else None


def application_requirements(
    environment: Environment, lines: list[RequirementLine], installer: Installer
) -> Requirements:
    """Some of the application's lines, under the constraints and the indexes of its files."""
    needs = environment.application
    files = Gathered(lines=needs.constraints, sources=needs.sources) if needs else None
    return read_requirements(Request(), installer.matrix, installer.mirrors, lines, after=files)


def _suiting_the_application(
    selection: Selection, desired: DesiredState, chooser: Chooser, *, keep: str | None = None
) -> Choice | None:
    """A stack that its other requirements accept: `keep` if they do. None if there is none."""
    environment, installer = desired.existing, chooser.installer
    requirements = application_requirements(
        environment, other_lines(environment, installer.matrix), installer
    )
    alone = DesiredState(
        stack=selection,
        requirements=dataclasses.replace(requirements, exact=True),
        environment=environment,
        afresh=True,
        keep=keep,
    )
    try:
        return best_trial(alone, installer, chooser)[1].choice
    except XpusetupError:
        return None
