"""Where a user stands on the way to a running program, and the one thing to do next."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from xpusetup.doctor.faults import faults_among
from xpusetup.model.catalog import CATALOG, is_about_the_driver
from xpusetup.model.findings import Finding, errors, ids_of, serious, with_id
from xpusetup.model.machine import Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Area
from xpusetup.model.tables import Application, Checkout, DriverPlan
from xpusetup.model.text import listing, unique
from xpusetup.stacks import frameworks
from xpusetup.stacks.gpus import gpu_names

_NO_GPU = "gpu-not-found"
_UNSUPPORTED = {"os-unsupported", "gpu-unsupported"}


@dataclass(frozen=True, kw_only=True)
class Place:
    """An environment, and what `doctor` says of it."""

    address: Path
    is_active: bool = False  # It was taken for that reason, and may be another project's.
    contents: str = ""
    findings: tuple[Finding, ...] = ()
    newer_core: str | None = None  # In words, if the matrix has one.
    lacks_a_launcher: bool = False


@dataclass(frozen=True, kw_only=True)
class Situation:
    machine: Machine
    driver_findings: tuple[Finding, ...]
    driver_plan: DriverPlan
    can_administer: bool
    checkout: Checkout | None
    applications_nearby: tuple[Checkout, ...]
    requirements: Path | None  # The folder's own file.
    environment: Place | None
    on_offer: tuple[Application, ...] = ()  # For an empty folder.
    being_fetched: str = ""  # The application whose `install` was cut off here.

    @property
    def has_gpu(self) -> bool:
        """Under WSL2 it may show only once it has its driver, so its absence has to be found."""
        return not with_id(self.driver_findings, _NO_GPU)

    @property
    def environment_findings(self) -> list[Finding]:
        found = self.environment.findings if self.environment else ()
        return [each for each in serious(found) if not is_about_the_driver(each)]

    @property
    def obstacles(self) -> list[Finding]:
        """`run` sets aside what is wrong with the shell, so that stops nothing."""
        of_the_gpu = [each for each in self.driver_findings if self.has_gpu or each.id == _NO_GPU]
        found = errors([*of_the_gpu, *self.environment_findings])
        return [each for each in found if each.scope != "shell"]


def in_plain_lines(situation: Situation, matrix: Matrix) -> tuple[Area, ...]:
    return (*_machine(situation, matrix), _application(situation), _environment(situation))


def _machine(situation: Situation, matrix: Matrix) -> tuple[Area, Area]:
    machine, found = situation.machine, situation.driver_findings
    if not situation.has_gpu:
        gpu = Area(name="GPU", state="error", text="no Intel GPU")
        return gpu, Area(name="Driver", state="skipped", text="not checked")
    about_the_gpu = [each for each in found if CATALOG[each.id].area == "GPU"]
    about_the_driver = [each for each in found if each not in about_the_gpu]
    names = ", ".join(gpu_names(machine, matrix)) or "not known until the driver works"
    versions = unique(filter(None, (each.windows_driver for each in machine.adapters)))
    installed = " ".join(["installed", *(f"({each})" for each in versions)])
    return (
        _line("GPU", names, about_the_gpu),
        _line("Driver", "" if about_the_driver else installed, about_the_driver),
    )


def _application(situation: Situation) -> Area:
    if situation.checkout:
        return Area(name="Application", state="ok", text=situation.checkout.title)
    text = "none that xpusetup knows in this folder"
    if nearby := [f"{each.title} is in {each.folder}" for each in situation.applications_nearby]:
        text += f", but {listing(nearby)}"
    return Area(name="Application", state="none", text=text)


def _environment(situation: Situation) -> Area:
    place = situation.environment
    if not place:
        text = "not made yet. It is the folder that will hold Python's packages"
        return Area(name="Environment", state="none", text=text)
    found = situation.environment_findings
    if not place.contents:  # It could not be opened.
        return _line("Environment", "", found)
    name = f"{place.address} (active in this terminal)" if place.is_active else str(place.address)
    return _line("Environment", name if found else f"{name}, with {place.contents}", found)


def _line(name: str, text: str, findings: Sequence[Finding]) -> Area:
    """The first finding is the root cause."""
    if not findings:
        return Area(name=name, state="ok", text=text)
    headline = findings[0].summary.partition("\n")[0]
    return Area(
        name=name, state=findings[0].severity, text=": ".join(filter(None, [text, headline]))
    )


@dataclass(frozen=True)
class Step:
    purpose: str
    arguments: tuple[str, ...]
    optional: bool = field(default=False, compare=False)  # The program can start without it.
    is_last: bool = False
    remarks: tuple[str, ...] = field(default=(), compare=False)
    reasons: tuple[Finding, ...] = field(default=(), compare=False)  # What it is to end.
    alternatives: tuple["Step", ...] = field(
        default=(), compare=False
    )  # The user picks one of these.


INSTALL_THE_DRIVER = Step("set up the GPU's driver", ("driver", "--install"))


def next_step(situation: Situation, offered: Collection[Step]) -> Step | None:
    """Nothing is offered twice. With no step left, only the user can act."""
    return next((each for each in _steps(situation) if each not in offered), None)


def _steps(situation: Situation) -> Iterator[Step]:
    place, stopping = situation.environment, errors(situation.driver_findings, scope="machine")
    if ids_of(stopping) & _UNSUPPORTED:
        return
    # A mere note is raised once, before there is an environment, and not at every start.
    worth_raising = serious(situation.driver_findings) if place else situation.driver_findings
    if situation.has_gpu and worth_raising:
        yield from _for_the_driver(situation, optional=not stopping)
    if place:
        yield from _repairing(place, situation.requirements)
    if situation.obstacles or not situation.has_gpu:
        return
    if not place:
        yield from _creating(situation)
    elif situation.checkout:
        if place.lacks_a_launcher:
            purpose = f"make a file to double-click that starts {situation.checkout.title}"
            yield Step(purpose, ("run", "--make-launcher"), optional=True)
        remarks = (*_before_starting(place), *_of_a_newer_stack(place))
        yield Step(f"start {situation.checkout.title}", ("run",), is_last=True, remarks=remarks)
    else:
        test = ("doctor", str(place.address), "--run")
        yield Step(
            "test the environment on the GPU",
            test,
            is_last=True,
            remarks=tuple(_of_a_newer_stack(place)),
        )


def _for_the_driver(situation: Situation, *, optional: bool) -> Iterator[Step]:
    plan = situation.driver_plan
    if plan.commands and situation.can_administer:
        yield replace(INSTALL_THE_DRIVER, optional=optional)
    elif optional and (plan.commands or plan.by_hand):
        yield Step("see how to update the GPU's driver", ("driver",), optional=True, is_last=True)


def _before_starting(place: Place) -> Iterator[str]:
    if errors(place.findings, scope="shell"):
        yield "That command itself sets aside any variable that is named above."


def _of_a_newer_stack(place: Place) -> Iterator[str]:
    if place.newer_core:
        yield f"There is a newer stack, with {place.newer_core}. `xpusetup update --torch` moves to it."


def _installing(application: Application) -> Step:
    caveats = {
        "outdated": ", whose Intel GPU support is out of date",
        "none": ", which has no Intel GPU support",
    }
    purpose = f"install {application.title}{caveats.get(application.intel, '')}"
    return Step(purpose, ("install", application.slug))


def _creating(situation: Situation) -> Iterator[Step]:
    if situation.being_fetched:
        yield Step("finish the installation that was cut off", ("install", situation.being_fetched))
    elif situation.on_offer:
        plain = Step(
            f"install plain {frameworks.DEFAULT.title}, for a program of your own", ("create",)
        )
        yield Step("choose", (), alternatives=(*map(_installing, situation.on_offer), plain))
    elif situation.checkout:
        yield Step(f"install what {situation.checkout.title} needs", ("create",))
    elif situation.applications_nearby:
        return
    elif file := situation.requirements:
        yield Step(f"install what {file} lists, for this GPU", ("create", "-r", str(file)))
    else:
        elsewhere = "If your program is in another folder, say no and type `xpusetup` there"
        yield Step(
            f"install {frameworks.DEFAULT.title} for this GPU here. {elsewhere}", ("create",)
        )


def _repairing(place: Place, requirements: Path | None) -> Iterator[Step]:
    address, core = str(place.address), frameworks.DEFAULT
    if faults := faults_among(place.findings):
        yield Step(
            "repair the environment",
            ("repair", address),
            optional=not errors(faults),
            reasons=tuple(faults),
        )
    elif "no-stack" in ids_of(place.findings):
        if requirements:
            adding = ("add", "-r", str(requirements), "--env", address)
            yield Step(f"install what {requirements} lists, for this GPU", adding)
        yield Step(f"install {core.title} for this GPU", ("add", core.name, "--env", address))
