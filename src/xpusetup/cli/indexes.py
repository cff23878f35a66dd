"""The general options of a command that uses an index."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from xpusetup.cli import options
from xpusetup.cli.groups import General
from xpusetup.doctor.doctor import Doctor
from xpusetup.model.errors import RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import IndexName
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.stacks.matrix.indexes import mirrors_beside, variable_for
from xpusetup.uv.installer import Installer


@dataclass(frozen=True, kw_only=True)
class WithIndexes(General):
    indexes: options.Indexes = None
    index_pytorch: options.IndexPytorch = None
    index_intel: options.IndexIntel = None

    @cached_property
    def mirrors(self) -> dict[IndexName, Url]:
        return mirrors_for(
            self.matrix, self.indexes, pytorch=self.index_pytorch, intel=self.index_intel
        )

    def doctor(self, *, no_verify: bool = False) -> Doctor:
        return Doctor(self.matrix, self.console, self.mirrors, verifies=not no_verify)

    def installer(self, prefix: Path | None = None) -> Installer:
        return Installer(self.matrix, self.console, mirrors=self.mirrors, prefix=prefix)


def mirrors_for(
    matrix: Matrix, pairs: list[str] | None, *, pytorch: str | None, intel: str | None
) -> dict[IndexName, Url]:
    """Those of the options and of the variables, and those that lie beside the main one."""
    named, known = _named_mirrors(pairs, pytorch=pytorch, intel=intel), matrix.header.indexes
    for name in named.keys() - known.keys():
        hint = f"The indexes are {listing(known)}."
        raise RequestError(f"`--index {name}=...` names no index that xpusetup uses", hint)
    given = {name: named.get(name) or os.environ.get(variable_for(name)) for name in known}
    found = {name: _index_url(name, url) for name, url in given.items() if url}
    if main := found.get(frameworks.MAIN_INDEX):
        return mirrors_beside(main, frameworks.MAIN_INDEX, known) | found
    return found


def _index_url(name: IndexName, text: str) -> Url:
    url = Url(text.rstrip("/"))
    try:
        parts = urlsplit(url.reveal())
        valid = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        hint = "Give the index's URL, starting with https:// or http://."
        raise RequestError(f"The mirror `{url}` for the index `{name}` is not a URL", hint)
    return url


def _named_mirrors(
    pairs: list[str] | None, *, pytorch: str | None, intel: str | None
) -> dict[str, str]:
    """`--index` wins over the two older options, which may have come from variables."""
    found = {name: url for name, url in {"pytorch": pytorch, "intel": intel}.items() if url}
    for pair in pairs or ():
        name, equals, url = pair.partition("=")
        if not (equals and re.fullmatch(r"[\w-]+", name)):
            hint = "For an index of your own packages, set UV_INDEX."
            raise RequestError("`--index` takes NAME=URL, as in `--index pytorch-cpu=URL`", hint)
        found[name.lower().replace("_", "-")] = url
    return found
