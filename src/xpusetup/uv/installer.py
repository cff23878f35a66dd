"""Resolve and install with uv, with the stack held and its failures explained."""

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from packaging.utils import canonicalize_name

from xpusetup.disk import scratch_folder
from xpusetup.environment.distributions import RECORD_NAME, complete_record
from xpusetup.environment.interpreter import locate, query
from xpusetup.git.remote import Remotes
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import Entry
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine, Requirements
from xpusetup.model.sources import PackageIndex, Sources
from xpusetup.model.tables import IndexName
from xpusetup.model.text import listing, unique
from xpusetup.model.urls import Url
from xpusetup.model.versions import markers
from xpusetup.requirements.lines import place_of
from xpusetup.requirements.settings import Settings, read_settings, with_files_read
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Role
from xpusetup.stacks.matrix.indexes import with_mirrors
from xpusetup.stacks.neighbours import with_fits
from xpusetup.stacks.stack import Pins
from xpusetup.uv.build_environments import TemporaryEnvironments
from xpusetup.uv.builds import BuildEnvironment
from xpusetup.uv.corrections import after_resolving, before_resolving, require_allowed_forms
from xpusetup.uv.failures import (
    ConflictError,
    index_changed,
    no_python,
    shown_already,
)
from xpusetup.uv.hashes import require_hashes, trial_of, with_their_hashes
from xpusetup.uv.index import downloads
from xpusetup.uv.index.forecast import forecast, is_cached, length_of
from xpusetup.uv.investigation import explained, refusal_among, routed_files
from xpusetup.uv.jobs import Job, Python, Resolution
from xpusetup.uv.lookups import Lookups
from xpusetup.uv.output import read_failure
from xpusetup.uv.process import ShownUvError, Uv, UvError
from xpusetup.uv.projects import project_indexes
from xpusetup.uv.search import Search

T = TypeVar("T")
_BUILD_ROLES: tuple[Role, ...] = ("core", "companion", "compiler")
# Where files lie under a prefix, on Linux and on Windows.
_SITES = ("lib*/python*/*-packages", "Lib/site-packages")
_TRIES = 3  # To find again what was resolved.


class Installer(AbstractContextManager["Installer"]):
    """The user's settings are read when uv or an index is first needed."""

    def __init__(
        self,
        matrix: Matrix,
        reporter: Reporter,
        *,
        mirrors: Mapping[IndexName, Url],
        prefix: Path | None = None,
    ) -> None:
        """`prefix` is the environment whose pip settings apply."""
        self.matrix, self.reporter, self.mirrors, self._prefix = matrix, reporter, mirrors, prefix
        self.indexes = with_mirrors(matrix.header.indexes, mirrors)
        self._tried_out: set[tuple[tuple[RequirementLine, ...], Python]] = set()
        self._announced: set[Package] = set()
        self._folders = ExitStack()
        self._temporary = TemporaryEnvironments(self._make_temporary)

    def __exit__(self, *_: object) -> None:
        self._folders.close()

    @cached_property
    def settings(self) -> Settings:
        settings = read_settings(os.environ, self._prefix)
        search = Search(settings, self.indexes, self.matrix, self.reporter)
        return with_files_read(settings, self.matrix.conda, lambda url: search.client.content(url))

    @cached_property
    def search(self) -> Search:
        return Search(self.settings, self.indexes, self.matrix, self.reporter)

    @cached_property
    def lookups(self) -> Lookups:
        return Lookups(self._uv, self.search)

    @cached_property
    def remotes(self) -> Remotes:
        """Repositories are reached as the indexes are."""
        return Remotes(lambda *request: self.search.session.exchange(*request))

    @cached_property
    def _uv(self) -> Uv:
        return Uv(
            settings=self.settings, indexes=self.indexes, matrix=self.matrix, reporter=self.reporter
        )

    def scratch_folder(self) -> Path:
        """One with room for an environment, which lasts as long as this installer."""
        return self._folders.enter_context(scratch_folder(downloads.room_for_environments()))

    def job(self, pins: Pins, requirements: Requirements) -> Job:
        asked = [line for line in requirements.others if not line.constraint]
        sources = self.search.sources(requirements.sources)
        hashed = [*requirements.hashed, *self.settings.hashed]
        hashed += asked if sources.policy.require_hashes else []
        for_builds = [each for each in pins.packages if frameworks.plays(each.name, *_BUILD_ROLES)]
        return Job(
            pins=with_fits(pins, self.matrix),
            asked=tuple(line.name for line in asked if line.is_for_an_index),
            build=BuildEnvironment.of(
                {**{pin.name: pin.version for pin in pins.constraints}, **pins.versions}
            ),
            core_job=Job(
                pins=Pins(packages=tuple(for_builds), overrides=pins.overrides), sources=sources
            ),
            lines=tuple(line.text for line in asked),
            constraints=tuple(line.text for line in requirements.others if line.constraint),
            excludes=frameworks.rivals(pins.versions),
            sources=sources,
            hashed=unique(hashed),
            build_settings={
                line.name: line.build_settings
                for line in asked
                if line.name and line.build_settings
            },
        )

    def resolve(
        self,
        job: Job,
        python: Python,
        *,
        prefer: Sequence[str] = (),
        upgrade: Collection[str] = (),
        is_installed: Callable[[Package], bool] = lambda _: False,
    ) -> Resolution:
        """Resolve until each package comes from the right index, in the build that works here."""
        attempt = partial(self._uv.resolve, python=python, prefer=prefer, upgrade=upgrade)
        left_out: list[str] = []
        job = before_resolving(job, self.matrix)
        self._try_out(job, python)
        while True:
            try:
                needed = self._run(attempt, job, python)
            except ConflictError as conflict:
                name = conflict.failure.subject
                if job.stack_by_links or name not in job.pins.routed:
                    raise
                left_out.append(f"the index that a project's `tool.uv.sources` names for {name}")
                job = dataclasses.replace(job, stack_by_links=True)
                continue
            packages = tuple(package for package in needed if not is_installed(package))
            if corrected := after_resolving(job, packages, self.matrix):
                job = corrected
                continue
            here = markers(job.pins.platform, python.version)
            hashed = with_their_hashes(needed, job.hashed, here)
            new = tuple(package for package in hashed if not is_installed(package))
            require_allowed_forms(new, job.sources.policy)
            if job.sources.policy.require_hashes:
                require_hashes(job, needed, new)
            known = [*job.sources.locations, *self.indexes.values()]
            return Resolution(
                job=job,
                packages=new,
                kept=frozenset(package.name for package in hashed if package not in new),
                left_out=tuple(left_out),
                own_indexes=project_indexes(needed, known, self.settings.variables),
            )

    def first_job(self, pins: Pins, requirements: Requirements, python: Python) -> Job:
        """For an environment that has nothing yet."""
        # A file's `--no-index` is for its own packages, and a new stack needs its runtime.
        sources = dataclasses.replace(requirements.sources, no_index=False)
        job = self.job(pins, dataclasses.replace(requirements, sources=sources))
        if requirements.sources.no_index and job.lines:
            job = self._from_links_alone(job, python)
        if requirements.exact:
            return job
        # The lowest release of pip that there is would not even start.
        takes_the_lowest = job.sources.policy.takes_the_lowest
        newest = self.lookups.newest(["pip"], job.sources, python) if takes_the_lowest else []
        return job.asking(newest[0].line if newest else "pip")

    def _from_links_alone(self, job: Job, python: Python) -> Job:
        """The job, with all that its lines need tied to the links. The stack still has the indexes."""
        links = dataclasses.replace(job.sources, no_index=True)
        alone = dataclasses.replace(
            job.without_stack(self.matrix),
            pins=Pins(platform=job.pins.platform),
            sources=links,
        )
        found = [each for each in self.resolve(alone, python).packages if each.index]
        tied = tuple(
            PackageIndex(package=each.name, url=link, format="flat")
            for each in found
            for link in job.sources.links
            if each.index and place_of(link) == place_of(each.index)
        )
        lines = (*job.lines, *(each.package for each in tied))
        return dataclasses.replace(job, lines=lines, sources=job.sources | Sources(by_package=tied))

    def lock_entries(self, job: Job, python: Python) -> list[Entry]:
        return self._run_resolved(partial(self._uv.lock_entries, python=python), job, python)

    def make_venv(self, folder: Path, python: Python) -> None:
        try:
            self._uv.venv(folder.absolute(), python)
        except UvError as error:
            if python.path:
                raise explained(error, Job(), self.search) from None
            raise no_python(python.version, read_failure(error.output)) from None

    def install(self, job: Job, interpreter: Interpreter, *, prefix: Path | None = None) -> None:
        is_done = (
            prefix and job.prefers_the_cache and self.install_from_cache(job, interpreter, prefix)
        )
        if not is_done:
            self._install(job, interpreter, prefix)
        if job.direct:
            _complete_records(job, prefix or interpreter.root)

    def _install(self, job: Job, interpreter: Interpreter, prefix: Path | None) -> None:
        self.announce(job, interpreter)
        attempt = partial(self._uv.install, executable=interpreter.executable, prefix=prefix)
        try:
            self._run_resolved(attempt, job, Python.of(interpreter))
        except ShownUvError:
            files = job.files or routed_files(job.pins, interpreter, self.search)
            refusal = refusal_among(files, self.search)
            raise refusal or shown_already(from_a_lock=bool(job.pylock)) from None

    def install_from_cache(self, job: Job, interpreter: Interpreter, prefix: Path) -> bool:
        """Whether uv's cache had it all."""
        try:
            self._uv.install_offline(job, interpreter.executable, prefix)
        except UvError:
            return False
        return True

    def build_wheel(self, source: Path, job: Job, python: Python, folder: Path) -> Path:
        """Of a project's folder or archive, in a new folder."""
        self._run(
            partial(self._uv.build_wheel, source=source, python=python, folder=folder), job, python
        )
        (wheel,) = folder.glob("*.whl")
        return wheel

    def announce(self, job: Job, interpreter: Interpreter) -> None:
        """Say how much of the stack a job has to download, if that is much. Once for each package."""
        of_the_stack = {each for each in job.packages if self.matrix.in_stack(each.name)}
        if not (unsaid := of_the_stack - self._announced):
            return
        self._announced |= unsaid
        uv_cache = self._uv.cache_folder()
        if new := [each for each in unsaid if not is_cached(each, uv_cache)]:
            client = self.search.client_for(job.sources, hasty=True)
            with self.reporter.working("Asking how large the download is"):
                length = length_of(new, client, interpreter, locked=job.files)
            forecast(self.reporter, [uv_cache, interpreter.prefix], length)

    def forget(self, packages: Sequence[str]) -> None:
        self.reporter.progress(
            f"uv's cache holds damaged files of {listing(packages)}: fetching again"
        )
        try:
            self._uv.forget(packages)
        except UvError as error:
            raise explained(error, Job(), self.search) from None

    def _try_out(self, job: Job, python: Python) -> None:
        if job.hashed and (job.hashed, python) not in self._tried_out:
            trial = trial_of(job, self.matrix)
            if trial.lines:
                self._run(partial(self._uv.try_out, python=python), trial, python)
            self._tried_out.add((job.hashed, python))

    def _run(self, attempt: Callable[[Job], T], job: Job, python: Python) -> T:
        try:
            return self._temporary.run(attempt, job, python)
        except ShownUvError:
            raise
        except UvError as error:
            raise explained(error, job, self.search) from None

    def _run_resolved(self, attempt: Callable[[Job], T], job: Job, python: Python) -> T:
        """uv looks each pin up once more, and may then reach a server of a mirror that lags."""

        def insisting(job: Job) -> T:
            for _ in range(_TRIES):
                try:
                    return attempt(job)
                except UvError as error:
                    failure = read_failure(error.output)
                    if not failure.lacking:
                        raise
            raise index_changed(failure.said)

        return self._run(insisting, job, python)

    def _make_temporary(self, job: Job, python: Python) -> Interpreter:
        self.reporter.progress(
            f"A package is built with {frameworks.DEFAULT.name}: fetching that first"
        )
        folder = self.scratch_folder() / "environment"
        self.make_venv(folder, python)
        provider = query(locate(folder))
        self.install(
            job if job.pylock else self.resolve(job, Python.of(provider)).exactly(), provider
        )
        return provider


def _complete_records(job: Job, prefix: Path) -> None:
    for sites in _SITES:
        for record in prefix.glob(f"{sites}/*.dist-info/{RECORD_NAME}"):
            name = canonicalize_name(record.parent.name.partition("-")[0])
            if name in job.direct:
                complete_record(record.parent, job.direct[name])
