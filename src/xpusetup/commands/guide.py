"""`xpusetup` alone: what it sees in this machine and folder, and the next step."""

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path

from xpusetup.applications.checkouts import recognise
from xpusetup.applications.formats.reading import requirements_file
from xpusetup.commands.context import Context
from xpusetup.commands.steps.checking import Seen, examine, observe_environment
from xpusetup.commands.steps.drivers import look_at_driver
from xpusetup.commands.steps.finding import application_in, ask, find_meant
from xpusetup.diagnosis.overview import stack_in_words
from xpusetup.files import children
from xpusetup.model import fixes
from xpusetup.model.applications import Checkout
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import serious
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import Command, quote
from xpusetup.planning.driver import IF_IT_REMAINS
from xpusetup.planning.next_step import INSTALL_THE_DRIVER, Step, next_step
from xpusetup.planning.situation import Place, Situation, in_plain_lines
from xpusetup.transaction import fresh

_LEVELS_ABOVE = 3  # As far up as the application lies whose add-on this folder may be.
_AFRESH = "Or move each environment that you do not want out of this folder."


def look_around(context: Context, offered: Collection[Step]) -> tuple[Outcome, Step | None]:
    here = application_in(context, Path())
    folders = [] if here else [*map(Path, children(Path())), *Path.cwd().parents[:_LEVELS_ABOVE]]
    nearby = tuple(filter(None, (recognise(each, context.applications) for each in folders)))
    environment, place = _environment(context, here, is_beside_an_application=bool(nearby))
    driver = look_at_driver(context, environment)
    machine = driver.planner.machine
    if environment and place:
        examined = examine(context, environment, seen=Seen(machine))
        place = dataclasses.replace(place, findings=examined.findings or ())
    situation = Situation(
        machine=machine,
        driver_findings=driver.findings,
        driver_plan=driver.plan,
        can_administer=driver.can_run,
        checkout=context.checkout if environment else here,
        applications_nearby=nearby,
        requirements=requirements_file(Path()),
        environment=place,
    )
    areas, step = in_plain_lines(situation, context.matrix), next_step(situation, offered)
    if not step:
        closing = (*_for_the_user(context, situation, offered), "Then type `xpusetup` again.")
        findings = tuple(situation.obstacles)
        return Outcome(status=1, areas=areas, findings=findings, closing=closing), None
    remaining = serious(place.findings) if place and step.is_last and not step.optional else ()
    return Outcome(areas=areas, findings=tuple(remaining)), step


def _environment(
    context: Context, here: Checkout | None, *, is_beside_an_application: bool
) -> tuple[Environment | None, Place | None]:
    try:
        found = find_meant(context, None)
        if not found or fresh.unfinished_build(found.folder):  # `create` finishes that one.
            return None, None
        interpreter = ask(found)
    except RequestError as error:
        broken = finding("environment-broken", "error", error.message, fix=[error.hint, _AFRESH])
        return None, Place(address=Path(), findings=(broken,))
    environment = observe_environment(context, interpreter)
    is_active = found.is_active
    # With no framework in it, nothing speaks for its being the application's.
    if not environment.inventory.core and (is_beside_an_application or (here and is_active)):
        return None, None
    return environment, Place(
        address=interpreter.address,
        is_active=is_active,
        contents=stack_in_words(environment.inventory),
    )


def _for_the_user(
    context: Context, situation: Situation, offered: Collection[Step]
) -> Iterator[str]:
    if situation.has_gpu and situation.driver_plan.commands:
        yield f"`{fixes.DRIVER}` shows the commands that set up the driver."
        if INSTALL_THE_DRIVER in offered:
            yield f"Once they have run, running them again will not help. {IF_IT_REMAINS}"
    if situation.has_gpu or context.host.system == "wsl":
        yield from situation.driver_plan.by_hand
    else:
        yield f"To build for a GPU that is not here: `{fixes.CREATE} --gpu NAME`."
    if not (situation.obstacles or situation.environment):
        for checkout in situation.applications_nearby:
            yield f"For {checkout.title}, go to its folder:"
            yield Command(f"  cd {quote(checkout.folder, context.host.shell)}")
