"""Find out more about a failure of uv than its words say, with requests of our own."""

from collections.abc import Iterable, Iterator

from xpusetup.doctor.explain.causes import explain
from xpusetup.model.errors import OperationError, XpusetupError
from xpusetup.model.findings import Finding, errors
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import IndexFile
from xpusetup.model.plan import Package
from xpusetup.stacks.matrix.load import load_signatures
from xpusetup.stacks.stack import Pins
from xpusetup.uv.failures import (
    error_for,
    refused_file,
    where_it_searched,
)
from xpusetup.uv.jobs import Job
from xpusetup.uv.output import read_failure
from xpusetup.uv.process import UvError
from xpusetup.uv.search import Search


def explained(error: UvError, job: Job, search: Search) -> XpusetupError:
    failure = read_failure(error.output, job.pins.routed)
    searched = where_it_searched(failure, job.sources, search.settings.pips_extra)
    if failure.kind == "stack-package-absent":
        # uv says the same of an explicit index that wants a password. A request of ours tells.
        for name in failure.mentioned.intersection(job.pins.routed):
            index = job.pins.routed[name]
            search.client.files(search.indexes[index], name)
            searched = f"{name} comes from {search.indexes[index]}, unless `--index {index}=URL` names another."
    proved: list[Finding] = []
    if failure.kind in ("conflict", "build-failed", "stack-package-absent"):
        # uv's indexes were ours to set, so only what the text proves about them is of use.
        found = errors(explain(error.output, load_signatures(), search.matrix))
        proved = [each for each in found if each.id != "index-misconfigured"]
    return error_for(failure, proved, searched=searched, lines=job.lines)


def refusal_among(files: Iterable[IndexFile], search: Search) -> XpusetupError | None:
    """Of a file that an index lists. Intel has withdrawn some, and there is a way round that."""
    try:
        for file in files:
            if (status := search.client.status(file.url)) in (401, 403, 404):
                return refused_file(file.name, status)
    except OperationError:  # uv has said so too.
        pass
    return None


def routed_files(pins: Pins, interpreter: Interpreter, search: Search) -> Iterator[IndexFile]:
    for pin in pins.packages:
        if pin.index:
            package = Package(name=pin.name, version=pin.version, index=search.indexes[pin.index])
            yield from search.client.wheels(package, interpreter)
