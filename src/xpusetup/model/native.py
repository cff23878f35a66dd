"""What the loader would run into."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Whose library an entry point is. A backend is one that the SYCL runtime opens by itself.
Owner = Literal["core", "extension", "companion", "backend", "addon", "driver", "package"]
# How a library was found, or where an unreachable copy lies.
Place = Literal["environment", "variable", "base", "user", "toolkit", "system"]


@dataclass(frozen=True)
class EntryPoint:
    """A library that Python or the runtime opens directly."""

    path: Path
    owner: Owner
    package: str | None = None


@dataclass(frozen=True)
class LibraryCopy:
    path: Path
    place: Place


@dataclass(frozen=True)
class LinkProblem:
    kind: Literal["missing", "off-path", "symbol", "shadowed", "invalid", "execstack"]
    entry_point: EntryPoint
    chain: tuple[str, ...]  # From the entry point to the library at fault.
    _: dataclasses.KW_ONLY
    found: LibraryCopy | None = None  # The copy at fault, or the one that is out of reach.
    symbols: tuple[str, ...] = ()
    own: Path | None = None  # The environment's copy, when another was taken.
    identical: bool = False  # The two are the same release.
    other_version: str | None = None  # The same library under another major version.

    @property
    def library(self) -> str:
        return self.chain[-1]


@dataclass(frozen=True, kw_only=True)
class ForeignBuild:
    """A package outside the stack whose native code was built for something that is not here."""

    package: str
    made_for: Literal["cuda", "core", "runtime"]
    chain: tuple[str, ...]  # From its library to the one at fault.
    symbol: str = ""  # One that is lacking there.
    can_load: bool = False  # It needs CUDA, and CUDA is installed.
    on_import: bool = False  # Importing the package is certain to open that library.


def chain_in_words(chain: tuple[str, ...]) -> str:
    start = " needs ".join(chain[:2])
    return ", which needs ".join([start, *chain[2:]])
