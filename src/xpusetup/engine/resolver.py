"""What `resolve` needs of uv, and what it gives."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from xpusetup.engine.desired import DesiredState
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Outcome, Reporter
from xpusetup.model.plan import Package
from xpusetup.model.request import Requirements
from xpusetup.model.versions import Platform
from xpusetup.stacks.stack import Choice, Pins
from xpusetup.uv.jobs import Job, Python, Resolution
from xpusetup.uv.lookups import Lookups
from xpusetup.uv.search import Search


class Resolver(Protocol):
    matrix: Matrix
    reporter: Reporter

    @property
    def search(self) -> Search: ...

    @property
    def lookups(self) -> Lookups: ...

    def job(self, pins: Pins, requirements: Requirements) -> Job: ...

    def first_job(self, pins: Pins, requirements: Requirements, python: Python) -> Job: ...

    def resolve(
        self,
        job: Job,
        python: Python,
        *,
        prefer: Sequence[str],
        upgrade: Collection[str],
        is_installed: Callable[[Package], bool],
    ) -> Resolution: ...


@dataclass(frozen=True, kw_only=True)
class Resolved:
    desired: DesiredState  # With all that `resolve` had to add to it.
    resolutions: Mapping[Platform, Resolution]
    outcome: Outcome  # The stack, if one was chosen, and what the user might not expect.
    choice: Choice | None = None

    @property
    def resolution(self) -> Resolution:
        """Only a lock has more than one."""
        (resolution,) = self.resolutions.values()
        return resolution


def unresolved(desired: DesiredState, remove: Mapping[str, str] | None = None) -> Resolved:
    """For a change that installs nothing."""
    resolution = Resolution(job=Job(), packages=(), remove=remove or {})
    resolutions = {desired.existing.interpreter.platform: resolution}
    return Resolved(desired=desired, resolutions=resolutions, outcome=Outcome())
