"""`xpusetup` alone, in a terminal: offer one command after another, and run each that is agreed to."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from xpusetup.apps.checkouts import recognise
from xpusetup.apps.finder import Finder, ask
from xpusetup.apps.installation import FETCHING, is_empty
from xpusetup.apps.starting import launcher_of
from xpusetup.cli.console import Console, running
from xpusetup.cli.groups import matrix_in
from xpusetup.doctor.doctor import Doctor, Seen
from xpusetup.doctor.drivers import IF_IT_REMAINS, look_at_driver
from xpusetup.doctor.next_step import (
    INSTALL_THE_DRIVER,
    Place,
    Situation,
    Step,
    in_plain_lines,
    next_step,
)
from xpusetup.doctor.overview import stack_in_words
from xpusetup.files import children, peek
from xpusetup.model import fixes
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.findings import serious, without_fixes
from xpusetup.model.machine import Host
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Application, Checkout
from xpusetup.model.text import Command, quote, quote_all
from xpusetup.requirements.formats.reading import requirements_file
from xpusetup.stacks.installed import newer_core
from xpusetup.transaction import fresh, history

_LEVELS_ABOVE = 3  # As far up as the application lies whose add-on this folder may be.
_OTHER_COMMANDS = "Type `xpusetup` to come back here. `xpusetup --help` lists all that it can do."
_AFRESH = "Or move each environment that you do not want out of this folder."


def guide(dispatch: Callable[[list[str]], int], matrix_folder: Path | None) -> None:
    offered: set[Step] = set()
    with running() as console:
        while True:
            doctor = Doctor(matrix_in(matrix_folder), console)
            seen, step = look_around(doctor, matrix_folder, offered)
            if not step:
                console.finish(seen)
            if step.alternatives:
                console.result(seen)
                offered.add(step)
                seen, step = Outcome(), _picked(step.alternatives, console)
            line = Command(f"  xpusetup {quote_all(step.arguments, doctor.computer.host.shell)}")
            choice = " You can say no, and go on without." if step.optional else ""
            console.result(seen.closing_with(f"Next: {step.purpose}.{choice}", line, *step.remarks))
            offered.add(step)
            if not console.agrees("Run it?"):
                if step.optional:
                    continue
                console.finish(Outcome().closing_with(_OTHER_COMMANDS))
            console.stdout.raw("")
            status = dispatch(list(step.arguments))
            changed_nothing = status == RequestError.status
            if step.is_last or (status and not (step.optional and changed_nothing)):
                console.finish(Outcome(status=status))


def _picked(steps: Sequence[Step], console: Console) -> Step:
    purposes = [step.purpose[0].upper() + step.purpose[1:] for step in steps]
    return steps[console.pick("What do you want to do here?", purposes)]


def look_around(
    doctor: Doctor, matrix_folder: Path | None, offered: Collection[Step]
) -> tuple[Outcome, Step | None]:
    """What there is in this machine and folder, and the next step."""
    finder = Finder(doctor.reporter, matrix_folder, None)
    here = finder.application_in(Path())
    folders = [] if here else [*map(Path, children(Path())), *Path.cwd().parents[:_LEVELS_ABOVE]]
    nearby = tuple(filter(None, (recognise(each, finder.applications) for each in folders)))
    environment, place = _environment(finder, doctor, here, is_beside_an_application=bool(nearby))
    driver = look_at_driver(doctor, environment, matrix_folder)
    machine = driver.planner.machine
    if environment and place:
        examined = doctor.examine(environment, seen=Seen(machine))
        place = dataclasses.replace(place, findings=examined.findings or ())
    situation = Situation(
        machine=machine,
        driver_findings=driver.findings,
        driver_plan=driver.plan,
        can_administer=driver.can_run,
        checkout=environment.checkout if environment else here,
        applications_nearby=nearby,
        requirements=requirements_file(Path()),
        environment=place,
        on_offer=_on_offer(finder.applications) if is_empty(Path()) else (),
        being_fetched=peek(FETCHING),
    )
    areas, step = in_plain_lines(situation, doctor.matrix), next_step(situation, offered)
    if not step:
        closing = (
            *_for_the_user(doctor.computer.host, situation, offered),
            "Then type `xpusetup` again.",
        )
        findings = tuple(situation.obstacles)
        return Outcome(status=1, areas=areas, findings=findings, closing=closing), None
    remaining = serious(place.findings) if place and step.is_last and not step.optional else ()
    return Outcome(areas=areas, findings=(*without_fixes(step.reasons), *remaining)), step


def _environment(
    finder: Finder, doctor: Doctor, here: Checkout | None, *, is_beside_an_application: bool
) -> tuple[Environment | None, Place | None]:
    try:
        found = finder.find_meant(None)
        if not found or fresh.is_unfinished(found.folder):  # `create` finishes that one.
            return None, None
        interpreter = ask(found)
    except RequestError as error:
        broken = finding("environment-broken", "error", error.message, fix=[error.hint, _AFRESH])
        return None, Place(address=Path(), findings=(broken,))
    environment = doctor.observe(interpreter, found.checkout)
    is_active = found.is_active
    # With no framework in it, nothing speaks for its being the application's.
    if not environment.inventory.core and (is_beside_an_application or (here and is_active)):
        return None, None
    return environment, Place(
        address=interpreter.address,
        is_active=is_active,
        contents=stack_in_words(environment.inventory),
        newer_core=newer_core(environment.inventory, doctor.matrix),
        lacks_a_launcher=_lacks_a_launcher(environment),
    )


def _on_offer(rows: Sequence[Application]) -> tuple[Application, ...]:
    """Those that `install` can fetch, the supported ones first."""
    installed_as = {each.slug: each for each in rows}.values()
    can_be_had = (each for each in installed_as if each.repository or not each.requirements)
    return tuple(sorted(can_be_had, key=lambda each: each.intel != "supported"))


def _lacks_a_launcher(environment: Environment) -> bool:
    """Whoever has started it before has said no to one."""
    with contextlib.suppress(RequestError):
        has_started = history.read(environment.interpreter.root).last_working
        return bool(
            environment.checkout and not (has_started or launcher_of(environment.checkout).exists())
        )
    return False


def _for_the_user(host: Host, situation: Situation, offered: Collection[Step]) -> Iterator[str]:
    if situation.has_gpu and situation.driver_plan.commands:
        yield f"`{fixes.DRIVER}` shows the commands that set up the driver."
        if INSTALL_THE_DRIVER in offered:
            yield f"Once they have run, running them again will not help. {IF_IT_REMAINS}"
    if situation.has_gpu or host.system == "wsl":
        yield from situation.driver_plan.by_hand
    else:
        yield f"To build for a GPU that is not here: `{fixes.CREATE} --gpu NAME`."
    if not (situation.obstacles or situation.environment):
        for checkout in situation.applications_nearby:
            yield f"For {checkout.title}, go to its folder:"
            yield Command(f"  cd {quote(checkout.folder, host.shell)}")
