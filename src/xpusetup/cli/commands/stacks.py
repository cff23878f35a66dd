"""`stacks`"""

import dataclasses
from collections.abc import Iterator, Sequence

from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.engine.summary import matrix_age
from xpusetup.model.matrix import HardwareResult
from xpusetup.model.outcome import Outcome
from xpusetup.model.text import unique
from xpusetup.model.versions import SYSTEM_NAMES
from xpusetup.stacks.gpus import named_gpus
from xpusetup.stacks.support import Offer, offers_for


def stacks(*, gpu_names: options.Gpus = None, general: General) -> Outcome:
    """List the stacks that xpusetup knows."""
    matrix = general.matrix
    gpus = named_gpus(gpu_names or (), matrix)
    offers = list(offers_for(gpus, matrix))
    slugs = [gpu.slug for gpu in gpus]
    results = [each for each in matrix.results.result if not gpus or each.gpu in slugs]

    header = ("Stack", "Python", "Systems", "Windows driver")
    rows = [_row(offer) for offer in offers if offer.statuses]
    return Outcome(
        table=(header, *rows) if offers else (),
        findings=matrix_age(matrix) or None,
        closing=(*_unavailable(offers), *_results(results)),
        data={
            "stacks": [_data(offer, with_support=bool(gpus)) for offer in offers],
            "results": [dataclasses.asdict(each) for each in results],
        },
    )


def _row(offer: Offer) -> tuple[str, ...]:
    stack, systems = offer.stack, []
    for system, statuses in offer.statuses.items():
        doubts = [f"({status})" for status in statuses if status != "validated"]
        systems.append(" ".join([SYSTEM_NAMES[system], *doubts]))
    pythons = " to ".join(unique([stack.pythons[0], stack.pythons[-1]]))
    driver = offer.windows_driver if "windows" in offer.statuses else None
    return stack.title, pythons, ", ".join(systems), driver or ""


def _data(offer: Offer, *, with_support: bool) -> dict[str, object]:
    stack = offer.stack
    data: dict[str, object] = {
        "title": stack.title,
        "framework": stack.framework,
        "python": stack.pythons,
        "platforms": list(offer.statuses),
        "installable": bool(offer.statuses),
        "packages": stack.versions,
    }
    if offer.windows_driver:
        data["windows_driver"] = offer.windows_driver
    if offer.unavailable:
        data["unavailable"] = offer.unavailable
    if with_support:
        data["support"] = offer.statuses
    return data


def _unavailable(offers: Sequence[Offer]) -> list[str]:
    if not offers:
        return ["No stack supports that GPU."]
    lines = [f"  {each.stack.title}: {each.unavailable}" for each in offers if each.unavailable]
    return ["Recognised, but not installed:", *lines, ""] if lines else []


def _results(results: Sequence[HardwareResult]) -> Iterator[str]:
    yield "Results from real GPUs:" if results else "No results from real GPUs have been recorded."
    for each in results:
        verdict = "passed" if each.passed else "failed"
        yield f"  {each.stack} {verdict} on {each.gpu}, {SYSTEM_NAMES[each.system]}, {each.date}"
