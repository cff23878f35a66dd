"""What a command hands to the command line, and how it speaks to the user meanwhile."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from xpusetup.model.findings import Finding, Severity
from xpusetup.model.plan import Change


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class PackageSummary:
    name: str
    version: str
    platforms: tuple[str, ...]
    index: str | None = None
    runtime: bool = False


@dataclass(frozen=True)
class Area:
    """One line of `doctor`'s overview."""

    name: str
    state: Severity | Literal["ok", "skipped"]
    text: str


@dataclass(frozen=True)
class Outcome:
    status: int = 0
    environment: str | None = None
    stack: StackSummary | None = None
    packages: tuple[PackageSummary, ...] = ()
    areas: tuple[Area, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()
    changes: tuple[Change, ...] | None = None
    steps: tuple[str, ...] = ()
    findings: tuple[Finding, ...] | None = None
    verbatim: str = ""  # Such as a diff.
    closing: tuple[str, ...] = ()
    data: Mapping[str, object] = field(default_factory=dict)  # The command's own JSON keys.


class Reporter(Protocol):
    def environment(self, name: str) -> None:
        """Name the environment, before anything else is said."""

    def progress(self, text: str) -> None: ...

    def command(self, arguments: Sequence[str]) -> None: ...

    def download(
        self, name: str, total: int | None
    ) -> AbstractContextManager[Callable[[int], None]]: ...

    def confirm(self, plan: Outcome) -> None:
        """Show a plan, and return only if the user agrees to it."""
