"""What a command hands to the command line, and how it speaks to the user meanwhile."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.plan import Change
from xpusetup.model.text import Command
from xpusetup.model.urls import Url


@dataclass(frozen=True, kw_only=True)
class StackSummary:
    title: str
    framework: str
    python: str
    platforms: tuple[str, ...]
    gpus: tuple[str, ...]
    matrix: str
    reasons: tuple[str, ...] = ()
    provisional: bool = False
    untested: bool = False


@dataclass(frozen=True, kw_only=True)
class PackageSummary:
    name: str
    version: str
    platforms: tuple[str, ...]
    index: Url | None = None
    runtime: bool = False


@dataclass(frozen=True, kw_only=True)
class Area:
    """One line of `doctor`'s overview."""

    name: str
    state: Severity | Literal["ok", "skipped", "none"]
    text: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: int = 0
    environment: str | None = None
    stack: StackSummary | None = None
    packages: tuple[PackageSummary, ...] = ()
    areas: tuple[Area, ...] = ()
    add_ons: Mapping[str, bool] | None = None  # Whether each loads. None if they were not tried.
    table: tuple[tuple[str, ...], ...] = ()
    changes: tuple[Change, ...] | None = None
    steps: tuple[str, ...] = ()
    findings: tuple[Finding, ...] | None = None
    for_programs_only: tuple[Finding, ...] = ()  # Those of them that a person has been told before.
    parts: tuple["Outcome", ...] = ()  # One for each of many environments.
    verbatim: str = ""  # Such as a diff.
    closing: tuple[str, ...] = ()  # The last lines: prose, or a `Command`.
    data: Mapping[str, object] = field(default_factory=dict)  # The command's own JSON keys.

    def closing_with(self, *lines: str) -> "Outcome":
        return dataclasses.replace(self, closing=lines)

    def also_finding(self, findings: Iterable[Finding]) -> "Outcome":
        return dataclasses.replace(self, findings=(*(self.findings or ()), *findings))


NOTHING_CHANGED = "Nothing was changed."


class Reporter(Protocol):
    verbose: bool

    @property
    def is_watched(self) -> bool:
        """Whether a person reads the progress on a terminal, and the result as text."""

    def environment(self, name: str, *remarks: str) -> None:
        """Name the environment, before anything else is said."""

    def application(self, slug: str, title: str) -> None: ...

    def progress(self, text: str) -> None: ...

    def working(self, step: str) -> AbstractContextManager[None]:
        """Around a step that may take long. It is named only if it does."""

    def step(self, line: Command) -> None:
        """Show a command that is about to run with the user's terminal."""

    def command(self, arguments: Sequence[str]) -> None: ...

    def download(
        self, name: str, total: int | None
    ) -> AbstractContextManager[Callable[[int], None]]: ...

    def warn(self, findings: Sequence[Finding]) -> None:
        """Show these before acting. They are in the outcome too."""

    def choose(self, questions: Mapping[Path, str], doubt: XpusetupError) -> Path:
        """The first that the user agrees to. With none, or with nobody to ask, it raises the doubt."""

    @property
    def can_ask(self) -> bool:
        """Whether `allows` can be anything but no."""

    def allows(self, question: str) -> bool:
        """For what only the user may choose. No option answers it, and with nobody to ask it is no."""

    def confirm(self, proposal: Outcome) -> None:
        """Show what would be done, and return only if the user agrees to it."""
