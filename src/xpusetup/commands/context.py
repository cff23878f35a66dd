"""What every command works with. Each part is loaded when it is first needed."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from xpusetup.machine.host import find_adapters, observe_host
from xpusetup.machine.survey import survey
from xpusetup.matrix.load import load_matrix
from xpusetup.model.errors import RequestError
from xpusetup.model.machine import Adapter, Host, Machine
from xpusetup.model.matrix import IndexName, Matrix
from xpusetup.model.outcome import Reporter

if TYPE_CHECKING:
    from xpusetup.installer.installer import Installer


@dataclass
class Context:
    reporter: Reporter
    matrix_folder: Path | None = None
    mirrors: dict[IndexName, str] = field(default_factory=dict)
    prefix: Path | None = None  # The environment whose own pip settings apply.
    _survey: Future[Machine] | None = None

    def __post_init__(self) -> None:
        for name, url in self.mirrors.items():
            try:
                valid = urlsplit(url).scheme in ("http", "https") and urlsplit(url).port != 0
            except ValueError:
                valid = False
            if not valid:
                hint = "Give the index's URL, starting with https:// or http://."
                raise RequestError(f"`--index-{name} {url}` is not a URL", hint)
        self.mirrors = {name: url.rstrip("/") for name, url in self.mirrors.items()}

    @cached_property
    def matrix(self) -> Matrix:
        return load_matrix(self.matrix_folder)

    @cached_property
    def host(self) -> Host:
        return observe_host()

    @cached_property
    def adapters(self) -> tuple[Adapter, ...]:
        return find_adapters(self.host)

    def survey(self) -> Future[Machine]:
        """Start asking the driver, which takes a while, unless that is under way."""
        self._survey = self._survey or ThreadPoolExecutor(1).submit(
            survey, self.host, self.adapters
        )
        return self._survey

    @property
    def indexes(self) -> dict[IndexName, str]:
        return self.matrix.header.indexes | self.mirrors

    @cached_property
    def installer(self) -> "Installer":
        from xpusetup.installer.installer import Installer
        from xpusetup.installer.settings import read_settings
        from xpusetup.installer.uv import Uv

        settings = read_settings(os.environ, self.prefix)
        return Installer(Uv(settings, self.indexes, self.reporter), self.matrix)
