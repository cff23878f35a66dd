"""What the indexes have of single packages. uv neither follows requirements for these, nor builds."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from xpusetup.model.inventory import Distribution
from xpusetup.model.lock import Entry
from xpusetup.model.plan import Package
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import Sources
from xpusetup.model.versions import version
from xpusetup.uv.failures import error_for, where_it_searched
from xpusetup.uv.index.contents import is_installed_from
from xpusetup.uv.jobs import Job, Python
from xpusetup.uv.output import read_failure
from xpusetup.uv.process import Uv, UvError
from xpusetup.uv.search import Search

T = TypeVar("T")
_ABSENT = ("conflict", "package-unknown")


class Lookups:
    """The `sources` of each are those that `Search.sources` has put in order."""

    def __init__(self, uv: Uv, search: Search) -> None:
        self._uv, self._search = uv, search

    def newest(
        self, lines: Sequence[str], sources: Sources, python: Python, *, wheels_only: bool = False
    ) -> list[Package]:
        """The newest release that each line allows for this Python. Empty if uv cannot say."""
        job = Job(lines=tuple(lines), sources=sources)
        try:
            return self._uv.find(job, python, wheels_only=wheels_only)
        except UvError:
            return []

    def newest_anywhere(
        self, lines: Sequence[str], sources: Sources, python: Python
    ) -> dict[str, str]:
        """The same on any system, for this Python or a later one. It takes one resolution."""
        job = Job(lines=tuple(lines), sources=sources)
        try:
            found = self._uv.find(job, Python(python.version, path=python.path), universal=True)
        except UvError:
            return {}
        oldest_first = sorted(found, key=lambda package: version(package.version or ""))
        return {package.name: package.version or "" for package in oldest_first}

    def without_wheel(
        self, lines: Sequence[RequirementLine], sources: Sources, python: Python
    ) -> RequirementLine | None:
        """One of the lines for which no index has a wheel."""
        job = Job(lines=tuple(line.text for line in lines), sources=sources)
        try:
            self._uv.find(job, python, wheels_only=True)
        except UvError as error:
            failure = read_failure(error.output)
            if failure.kind in _ABSENT:
                return next((line for line in lines if line.name in failure.mentioned), None)
        return None

    def available(
        self, packages: Collection[Package], sources: Sources, python: Python
    ) -> list[Package]:
        """Those of these releases that can be had, each with its index."""
        return self._of_those_found(self._uv.find, packages, sources, python)

    def offered(self, names: Iterable[str], sources: Sources, python: Python) -> list[str]:
        """Those of these packages that have some release, for whichever system."""
        packages = [Package(name=name, version=None) for name in names]
        find = partial(self._uv.find, universal=True)
        return [each.name for each in self._of_those_found(find, packages, sources, python)]

    def entries(
        self, packages: Collection[Package], sources: Sources, python: Python
    ) -> list[Entry]:
        """The same, each with its files."""
        return self._of_those_found(self._uv.lock_entries, packages, sources, python)

    def names(self, job: Job, python: Python) -> list[str]:
        """The packages that its paths and URLs hold. Empty if uv cannot say."""
        try:
            return [entry.name for entry in self._uv.lock_entries(job, python)]
        except UvError:
            return []

    def with_the_same_files(
        self, installed: Collection[Distribution], sources: Sources, python: Python
    ) -> list[Entry]:
        """Of those of these distributions that the sources have, file for file."""
        by_name = {each.name: each for each in installed}
        releases = [Package(name=each.name, version=each.version) for each in installed]
        entries, client = self.entries(releases, sources, python), self._search.client_for(sources)

        def is_the_same(entry: Entry) -> bool:
            return is_installed_from(entry, by_name[entry.name], client)

        step = "Comparing what is installed with the indexes' files"
        with self._uv.reporter.working(step), ThreadPoolExecutor(8) as pool:
            verdicts = list(pool.map(is_the_same, entries))
        return [entry for entry, is_same in zip(entries, verdicts, strict=True) if is_same]

    def _of_those_found(
        self,
        ask: Callable[[Job, Python], list[T]],
        packages: Collection[Package],
        sources: Sources,
        python: Python,
    ) -> list[T]:
        """uv stops at the first that is absent, so that one is dropped, and it is asked again."""
        while packages:
            try:
                return ask(
                    Job(lines=tuple(each.line for each in packages), sources=sources), python
                )
            except UvError as error:
                failure = read_failure(error.output)
            others = [each for each in packages if each.name not in failure.mentioned]
            if failure.kind not in _ABSENT or len(others) == len(packages):
                searched = where_it_searched(failure, sources, self._search.settings.pips_extra)
                raise error_for(failure, searched=searched)
            packages = others
        return []
