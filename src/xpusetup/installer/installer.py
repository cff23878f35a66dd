"""Resolve and install with uv, with the stack held and its failures explained."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from xpusetup import frameworks
from xpusetup.diagnosis.text.explain import explain
from xpusetup.installer.failures import error_for, no_python, refused_file
from xpusetup.installer.jobs import Job, Python, Resolution
from xpusetup.installer.output import read_failure
from xpusetup.installer.settings import Settings
from xpusetup.installer.uv import Uv, UvError
from xpusetup.matrix.load import load_signatures
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import errors
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import Entry, IndexFile
from xpusetup.model.matrix import IndexName, Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.request import Sources, Wishes
from xpusetup.model.stack import Recipe
from xpusetup.model.text import listing
from xpusetup.planning.wheels import fits
from xpusetup.selection.triage import usable

if TYPE_CHECKING:
    from xpusetup.installer.index import Client


class Installer:
    def __init__(
        self,
        settings: Settings,
        indexes: Mapping[IndexName, str],
        matrix: Matrix,
        reporter: Reporter,
    ) -> None:
        self.settings, self.indexes, self.matrix, self.reporter = (
            settings,
            indexes,
            matrix,
            reporter,
        )
        self._uv = Uv(settings=settings, indexes=indexes, matrix=matrix, reporter=reporter)

    @cached_property
    def client(self) -> "Client":
        from xpusetup.installer.index import Client  # httpx is heavy, and seldom needed.

        sources = self.sources()
        return Client(
            self.settings.variables,
            self.reporter,
            indexes=[*self.indexes.values(), *sources.extra, *filter(None, [sources.default])],
            insecure=sources.insecure,
        )

    def sources(self, asked: Sources | None = None) -> Sources:
        """Those that a request names, and then those of the user's settings."""
        asked, own = asked or Sources(), usable(self.settings.sources, self.matrix)
        return dataclasses.replace(
            asked,
            default=asked.default or own.default,
            extra=(*asked.extra, *own.extra),
            insecure=(*asked.insecure, *own.insecure),
        )

    def job(self, recipe: Recipe, wishes: Wishes, *, more: Sequence[str] = ()) -> Job:
        return Job(
            recipe=recipe,
            lines=(*(line.text for line in wishes.others if not line.constraint), *more),
            constraints=tuple(line.text for line in wishes.others if line.constraint),
            excludes=frameworks.rivals(recipe.versions),
            sources=self.sources(wishes.sources),
        )

    def resolve(self, job: Job, python: Python, *, prefer: Sequence[str] = ()) -> Resolution:
        """Every package of a new environment."""
        return self._resolve(job, partial(self._uv.resolve, python=python, prefer=prefer))

    def resolve_change(
        self,
        job: Job,
        interpreter: Interpreter,
        *,
        reinstall: Collection[str] = (),
        upgrade: Collection[str] = (),
    ) -> Resolution:
        """The packages that an existing environment lacks."""
        attempt = partial(
            self._uv.would_install,
            executable=interpreter.executable,
            reinstall=reinstall,
            upgrade=upgrade,
        )
        return self._resolve(job, attempt)

    def lock_entries(self, job: Job, python: Python) -> list[Entry]:
        with self._explained():
            return self._uv.lock_entries(job, python)

    def make_venv(self, folder: Path, python: Python) -> None:
        try:
            self._uv.venv(folder.absolute(), python)
        except UvError as error:
            if python.path:
                raise self._error(error, Recipe()) from None
            raise no_python(python.version, read_failure(error.output)) from None

    def install(
        self,
        job: Job,
        interpreter: Interpreter,
        *,
        prefix: Path | None = None,
        files: Sequence[IndexFile] = (),
    ) -> None:
        """`files` are those that the job will fetch, where that is known."""
        try:
            self._uv.install(job, interpreter.executable, prefix=prefix)
        except UvError:
            # That output went to the terminal. Ask the index, and then uv once more, quietly.
            for file in files or self._routed_files(job.recipe, interpreter):
                if (status := self.client.status(file.url)) in (401, 403, 404):
                    raise refused_file(file.name, status) from None
            with self._explained(job.recipe):
                self._uv.install(job, interpreter.executable, prefix=prefix, quiet=True)

    def forget(self, packages: Sequence[str]) -> None:
        self.reporter.progress(
            f"uv's cache holds damaged files of {listing(packages)}: fetching again"
        )
        with self._explained():
            self._uv.forget(packages)

    def _resolve(self, job: Job, attempt: Callable[[Job], list[Package]]) -> Resolution:
        """Resolve until nothing comes from the wrong index, and nothing that needs CUDA comes."""
        left_out: list[str] = []
        while True:
            with self._explained(job.recipe):
                packages = attempt(job)
            found = [package.name for package in packages]
            cuda = [name for name in found if self.matrix.is_cuda_only(name)]
            # A spare's own requirements may be what brought CUDA in, so see to those first.
            if any(pin.name in found for pin in job.recipe.spares):
                job = dataclasses.replace(job, recipe=job.recipe.pinning(found))
            elif cuda:
                why = "which another package asks for: it works only with CUDA"
                left_out += [f"{name}, {why}" for name in cuda]
                job = job.excluding(cuda)
            else:
                return Resolution(job=job, packages=tuple(packages), left_out=tuple(left_out))

    @contextmanager
    def _explained(self, recipe: Recipe | None = None) -> Iterator[None]:
        try:
            yield
        except UvError as error:
            raise self._error(error, recipe or Recipe()) from None

    def _error(self, error: UvError, recipe: Recipe) -> XpusetupError:
        routed = recipe.routed
        failure = read_failure(error.output, routed)
        # uv reports an index that wants a password as one that lacks the package. A request tells.
        for name in failure.absent if failure.unsolved else ():
            self.client.files(self.indexes[routed[name]], name)
        # uv's indexes were ours to set, so only what the text proves about them is of use.
        proved = errors(explain(error.output, load_signatures(), self.matrix))
        return error_for(failure, [each for each in proved if each.id != "index-misconfigured"])

    def _routed_files(self, recipe: Recipe, interpreter: Interpreter) -> Iterator[IndexFile]:
        for pin in recipe.pins:
            if not pin.index:
                continue
            for file in self.client.files(self.indexes[pin.index], pin.name):
                if fits(file.name, interpreter.platform, interpreter.version, release=pin.version):
                    yield file
