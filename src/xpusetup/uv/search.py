"""The indexes that are searched for the user's packages, in their order, and our own way to them."""

import dataclasses
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache, cached_property

from xpusetup.model.errors import LoginError, OperationError, RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.sources import Policy, Sources
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url
from xpusetup.model.variables import VARIABLE
from xpusetup.requirements.network import LITTLE_PATIENCE
from xpusetup.requirements.settings import Settings
from xpusetup.requirements.triage import index_left_out, serves_a_framework, without_indexes
from xpusetup.stacks import frameworks
from xpusetup.uv.index.client import Client
from xpusetup.uv.index.session import Session


class _Answer(Enum):
    """A public index or its mirror has pip, and one for a company's own packages does not."""

    HAS_PIP = auto()
    LACKS_PIP = auto()
    WANTS_A_LOGIN = auto()


class Search:
    def __init__(
        self,
        settings: Settings,
        indexes: Mapping[IndexName, Url],
        matrix: Matrix,
        reporter: Reporter,
    ) -> None:
        self.settings, self.indexes = settings, indexes
        self.matrix, self.reporter = matrix, reporter
        self._is_foreign = cache(self._ask_if_foreign)
        self._answer = cache(self._ask_for_pip)

    @cached_property
    def client(self) -> Client:
        return self.client_for(Sources())

    @cached_property
    def session(self) -> Session:
        """For what is no index, and so gets no index's login."""
        return Session(self.settings.network, ())

    def client_for(self, asked: Sources, *, hasty: bool = False) -> Client:
        """One that also knows the credentials and the trusted hosts of a request.

        A `hasty` one soon gives up, for what is only good to know.
        """
        network = self.settings.network
        network = dataclasses.replace(network, insecure=(*network.insecure, *asked.insecure))
        if hasty:
            network = dataclasses.replace(network, patience=LITTLE_PATIENCE)
        indexes = [*self.indexes.values(), *asked.locations, *self.settings.sources.locations]
        return Client(Session(network, indexes), self.reporter)

    def sources(self, asked: Sources | None = None) -> Sources:
        """Those that a request names, and then those of the user's settings."""
        own = without_indexes(self.settings.sources, self._is_foreign)
        default = self.settings.sources.default
        if default and not self.matrix.looks_foreign(default):  # One mirror can serve everything.
            own = dataclasses.replace(own, default=default)
        both = without_indexes(asked or Sources(), self._is_foreign) | own
        for url in both.locations:
            if unset := VARIABLE.findall(url.address):  # Another index would answer in its place.
                raise RequestError(
                    f"{url} needs {unset[0]}, which is not set", "Set that variable."
                )
        extra = tuple(url for url in both.extra if url != both.default)
        return self._as_pip_means_it(dataclasses.replace(both, extra=extra))

    def _as_pip_means_it(self, sources: Sources) -> Sources:
        """uv takes a package from the first index that has it, and pip gives its own no order.

        So one for a company's own packages has to come first, whichever of pip's settings names it,
        and the next is asked for a version that it lacks.
        """
        pips = [url for url in sources.extra if url in self.settings.pips_extra]
        if not pips:
            return sources
        # Many answer 403 for a package that they lack, and pip goes on to the next.
        lenient = {url.place: {"ignore-error-codes": [403]} for url in pips}
        sources |= Sources(index_options=lenient)
        # The strategy holds for all indexes, so it stays uv's where one of them is.
        if len(pips) == len(sources.extra) and "index-strategy" not in self.settings.uv_options:
            sources |= Sources(policy=Policy(options={"index-strategy": self._strategy(sources)}))
        public = [url for url in pips if sources.default and self._has_pip(url)]
        if not (public and sources.default) or self._has_pip(sources.default):
            return sources
        own = [url for url in sources.extra if url not in public]
        return dataclasses.replace(
            sources,
            extra=(*own, sources.default, *public[:-1]),
            default=public[-1],
            default_named_in=self.settings.pips_extra[public[-1]],
        )

    def _strategy(self, sources: Sources) -> str:
        """uv's nearest to pip's, for indexes that are all pip's."""
        answers = {self._answer(url) for url in (*sources.extra, sources.default) if url}
        if _Answer.WANTS_A_LOGIN in answers:  # The others pass over a 401, to a public namesake.
            return "first-index"
        # Nothing tells whole indexes apart, so there the best version wins, as with pip.
        are_whole = sources.default and answers == {_Answer.HAS_PIP}
        return "unsafe-best-match" if are_whole else "unsafe-first-match"

    def left_out(self, asked: Sources) -> list[str]:
        """In words, each of a request's indexes that turned out to serve a framework."""
        return [index_left_out(url) for url in asked.locations if self._is_foreign(url)]

    def _ask_if_foreign(self, url: Url) -> bool:
        """A path like /whl/cpu is a sign of a framework's mirror, but companies use it too."""
        if serves_a_framework(url, self.indexes, self.matrix):
            return True
        if not self.matrix.looks_foreign(url):
            return False
        if url.is_local or url.address.endswith(".html"):  # These have no project pages to ask for.
            return not url.is_local
        try:
            return any(self.client.files(url, member.name) for member in frameworks.routed())
        except OperationError:
            return True

    def _has_pip(self, url: Url) -> bool:
        return self._answer(url) is _Answer.HAS_PIP

    def _ask_for_pip(self, url: Url) -> _Answer:
        if url.is_local:
            return _Answer.LACKS_PIP
        try:
            files = self.client_for(Sources(extra=(url,)), hasty=True).files(url, "pip")
        except LoginError:
            return _Answer.WANTS_A_LOGIN
        except OperationError:
            return _Answer.LACKS_PIP
        return _Answer.HAS_PIP if files else _Answer.LACKS_PIP
