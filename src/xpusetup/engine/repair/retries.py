"""Make a change again when its result shows that more is needed, or that an add-on has spoiled it."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from xpusetup.engine.repair.remaining import add_ons_left_out
from xpusetup.engine.verify import IncompleteRepairError, NoLongerLoadsError
from xpusetup.model.environment import AddOn, Environment
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.outcome import Reporter
from xpusetup.model.text import abridged
from xpusetup.uv.failures import BuildError

T = TypeVar("T")
SPOILERS = (NoLongerLoadsError, BuildError)
_MOST_TRIED_ALONE = 3


class Retries:
    def __init__(self, environment: Environment, reporter: Reporter) -> None:
        self.environment, self.reporter = environment, reporter
        self.further: list[Finding] = []  # The faults that show only when a result is loaded.
        self.without: list[AddOn] = []  # What these need is left out.
        self.left_out: list[Finding] = []  # That, in words.

    def completely(self, once: Callable[[], T]) -> T:
        while True:
            try:
                return once()
            except IncompleteRepairError as error:
                self.reporter.progress("Loading the result showed that more is needed")
                self.further += error.findings

    def sparing_the_rest(
        self,
        once: Callable[[], T],
        add_ons: Sequence[AddOn],
        spoilers: tuple[type[XpusetupError], ...] = SPOILERS,
    ) -> T:
        """An add-on's package may not build, or may break another. That must not cost the rest."""
        try:
            return self.completely(once)
        except spoilers as error:
            failure = error
        mentioned = failure.mentioned if isinstance(failure, BuildError) else frozenset()
        named = [
            each for each in add_ons if not mentioned.isdisjoint(line.name for line in each.unmet)
        ]
        if named:
            self._leave_out(named, failure)
            return self.sparing_the_rest(
                once, [each for each in add_ons if each not in named], spoilers
            )
        groups: list[Sequence[AddOn]] = [[each] for each in add_ons[:_MOST_TRIED_ALONE]]
        for group in [*groups, add_ons] if len(add_ons) > 1 else groups:
            self._leave_out(group, failure)
            with contextlib.suppress(*spoilers):
                return self.completely(once)
            del self.without[-len(group) :], self.left_out[-1]
        raise failure

    def _leave_out(self, add_ons: Collection[AddOn], error: XpusetupError) -> None:
        titles = abridged(each.title for each in add_ons)
        self.reporter.progress(f"Trying again without what {titles} would need")
        self.without += add_ons
        self.left_out.append(add_ons_left_out(list(add_ons), error, self.environment))
