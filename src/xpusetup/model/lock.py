"""A lock: a standard pylock.toml, and our own table in it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xpusetup.model.matrix import IndexName, VersionText
from xpusetup.model.outcome import StackSummary
from xpusetup.model.request import Request
from xpusetup.model.versions import Platform

Entry = dict[str, Any]  # One [[packages]] table of PEP 751.


@dataclass(frozen=True)
class LockTable:
    """[tool.xpusetup]"""

    schema: int
    matrix: str
    stack: str
    framework: str
    python: VersionText
    platforms: tuple[Platform, ...]
    request: Request
    gpus: tuple[str, ...] = ()
    drivers: dict[Platform, VersionText] = field(default_factory=dict)
    untested: bool = False
    requirements: tuple[str, ...] = ()  # The request's lines, with its files read.
    fingerprint: str = ""
    indexes: dict[IndexName, str] = field(default_factory=dict)

    @property
    def summary(self) -> StackSummary:
        return StackSummary(
            title=self.stack,
            framework=self.framework,
            python=self.python,
            platforms=self.platforms,
            gpus=self.gpus,
            matrix=self.matrix,
            untested=self.untested,
        )


@dataclass(frozen=True)
class Lock:
    path: Path
    table: LockTable
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class IndexFile:
    """A link on a project page."""

    name: str
    url: str
    sha256: str | None = None
    has_metadata: bool = False
