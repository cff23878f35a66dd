"""Resolve and install with uv, with the stack held and its failures explained."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from xpusetup.installer import failures
from xpusetup.installer.uv import Job, Uv, UvError
from xpusetup.model import names
from xpusetup.model.environment import Interpreter
from xpusetup.model.errors import XpusetupError
from xpusetup.model.lock import IndexFile
from xpusetup.model.matrix import Matrix
from xpusetup.model.plan import Package
from xpusetup.model.request import Sources, Wishes
from xpusetup.model.stack import Recipe
from xpusetup.model.text import listing
from xpusetup.planning.wheels import fits
from xpusetup.selection.triage import usable

if TYPE_CHECKING:
    from xpusetup.installer.index import Client


@dataclass(frozen=True)
class Resolution:
    job: Job
    packages: tuple[Package, ...]
    left_out: tuple[str, ...] = ()

    def exactly(self) -> Job:
        """The job that installs these packages, and looks no further."""
        chosen = {package.name: package for package in self.packages}
        pins = [
            dataclasses.replace(pin, version=chosen.pop(pin.name).version, extras=())
            for pin in self.job.recipe.pins
            if pin.index and pin.name in chosen
        ]
        lines = tuple(package.line for package in chosen.values())
        return Job(Recipe(tuple(pins)), lines, sources=self.job.sources)


@dataclass(frozen=True)
class Installer:
    uv: Uv
    matrix: Matrix

    @cached_property
    def client(self) -> "Client":
        from xpusetup.installer.index import Client

        sources = self.sources()
        indexes = [*self.uv.indexes.values(), *sources.extra, *filter(None, [sources.default])]
        return Client(self.uv.settings.variables, indexes, sources.insecure, self.uv.reporter)

    def sources(self, asked: Sources = Sources()) -> Sources:  # noqa: B008
        own = usable(self.uv.settings.sources, self.matrix)
        return dataclasses.replace(
            asked,
            default=asked.default or own.default,
            extra=(*asked.extra, *own.extra),
            insecure=(*asked.insecure, *own.insecure),
        )

    def job(self, recipe: Recipe, wishes: Wishes, more: Sequence[str] = ()) -> Job:
        return Job(
            recipe,
            (*(line.text for line in wishes.others if not line.constraint), *more),
            tuple(line.text for line in wishes.others if line.constraint),
            names.OTHER_TRITONS if any(pin.name == names.TORCH for pin in recipe.pins) else (),
            self.sources(wishes.sources),
        )

    def resolve(self, job: Job, attempt: Callable[[Job], list[Package]]) -> Resolution:
        """Resolve until nothing comes from the wrong index, and nothing that needs CUDA comes."""
        left_out: list[str] = []
        while True:
            with self.explained(job):
                packages = attempt(job)
            found = {package.name for package in packages}
            needed = tuple(pin for pin in job.recipe.spares if pin.name in found)
            cuda = [package for package in packages if self.matrix.is_cuda_only(package.name)]
            if not needed and not cuda:
                return Resolution(job, tuple(packages), tuple(left_out))
            if needed:  # Their own requirements may be what brought CUDA in, so see to them first.
                job = dataclasses.replace(job, recipe=job.recipe.pinning(needed))
            else:
                left_out += [
                    f"{p.name}, which another package asks for: it works only with CUDA"
                    for p in cuda
                ]
                job = dataclasses.replace(job, excludes=(*job.excludes, *(p.name for p in cuda)))

    def install(
        self,
        job: Job,
        python: Interpreter,
        prefix: Path | None = None,
        files: Sequence[IndexFile] = (),
    ) -> None:
        try:
            self.uv.install(job, python.executable, prefix)
        except UvError:
            # That output went to the terminal. Ask the index, and then uv once more, quietly.
            for file in files or self._routed_files(job, python):
                if (status := self.client.status(file.url)) in (401, 403, 404):
                    raise failures.refused_file(file.name, status) from None
            with self.explained(job):
                self.uv.install(job, python.executable, prefix, quiet=True)

    def forget(self, packages: Sequence[str]) -> None:
        self.uv.reporter.progress(
            f"uv's cache holds damaged files of {listing(packages)}: fetching again"
        )
        with self.explained():
            self.uv.forget(packages)

    @contextmanager
    def explained(self, job: Job = Job()) -> Iterator[None]:  # noqa: B008
        try:
            yield
        except UvError as error:
            raise self._failure(str(error), job) from None

    def _failure(self, output: str, job: Job) -> XpusetupError:
        from xpusetup.diagnosis.text.explain import explain
        from xpusetup.matrix.load import load_signatures

        routed = [pin.name for pin in job.recipe.pins if pin.index]
        # uv reports an index that wants a password as one that lacks the package. A request tells.
        for pin in job.recipe.pins if "No solution found" in output else ():
            if pin.index and failures.is_absent(pin.name, output):
                self.client.files(self.uv.indexes[pin.index], pin.name)
        found = explain(output, load_signatures(), self.matrix)
        # uv's indexes were ours to set, so only what the text proves about them is of use.
        proven = [f for f in found if f.severity == "error" and f.id != "index-misconfigured"]
        return failures.from_output(output, routed, proven)

    def _routed_files(self, job: Job, python: Interpreter) -> Iterator[IndexFile]:
        for pin in job.recipe.pins:
            for file in (
                self.client.files(self.uv.indexes[pin.index], pin.name) if pin.index else ()
            ):
                if fits(file.name, python.platform, python.version, pin.version):
                    yield file
