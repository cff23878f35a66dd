"""What every command works with. Each part is loaded when it is first needed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from xpusetup import frameworks
from xpusetup.applications import checkouts
from xpusetup.environment.runtime import as_seen_from
from xpusetup.machine.host import ROOT, find_adapters, observe_host
from xpusetup.machine.observe import observe_machine
from xpusetup.matrix.load import load_applications, load_matrix
from xpusetup.model.applications import Application, Checkout
from xpusetup.model.errors import RequestError
from xpusetup.model.indexes import mirrors_beside, variable_for
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.machine import Adapter, Host, Machine
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.terms import IndexName
from xpusetup.model.text import listing
from xpusetup.model.urls import Url
from xpusetup.model.variables import keep_public

if TYPE_CHECKING:
    from xpusetup.installer.installer import Installer


class Context:
    root = ROOT  # Of the file system that describes the machine.

    def __init__(
        self,
        reporter: Reporter,
        *,
        matrix_folder: Path | None = None,
        mirrors: Mapping[IndexName, str] | None = None,
        app: str | None = checkouts.NONE,
    ) -> None:
        self.reporter = reporter
        self.matrix_folder = matrix_folder
        self._named = mirrors  # None for a command that asks no index.
        self.app = app  # As `--app` gives it.
        self.checkout: Checkout | None = (
            None  # The application that the command turns out to be for.
        )
        self.prefix: Path | None = None  # The environment whose pip settings apply.
        self.is_open = False  # That environment is the one to be changed.
        self.at_the_end = ExitStack()  # Whoever runs the command closes it.

    @cached_property
    def matrix(self) -> Matrix:
        matrix = load_matrix(self.matrix_folder)
        keep_public(matrix.foreign_hosts)
        return matrix

    @cached_property
    def applications(self) -> list[Application]:
        """Those that a folder may be taken for."""
        return checkouts.named(self.app, self.known_applications)

    @cached_property
    def known_applications(self) -> Sequence[Application]:
        return load_applications(self.matrix_folder)

    @cached_property
    def host(self) -> Host:
        return observe_host(self.root)

    @cached_property
    def adapters(self) -> tuple[Adapter, ...]:
        return find_adapters(self.host, self.root)

    @cached_property
    def machine(self) -> Machine:
        return observe_machine(self.host, self.adapters, self.root)

    def forget_machine(self) -> None:
        """After a change to it."""
        for name in ("adapters", "machine"):
            vars(self).pop(name, None)

    def machine_for(self, interpreter: Interpreter) -> Machine:
        """As that environment's own runtime sees it now."""
        return as_seen_from(interpreter, self.machine, self.matrix)

    @cached_property
    def mirrors(self) -> dict[IndexName, Url]:
        """Those of the options and of the variables, and those that lie beside the main one."""
        if self._named is None:
            return {}
        known = self.matrix.header.indexes
        for name in self._named.keys() - known.keys():
            hint = f"The indexes are {listing(known)}."
            raise RequestError(f"`--index {name}=...` names no index that xpusetup uses", hint)
        given = {
            name: self._named.get(name) or os.environ.get(variable_for(name)) for name in known
        }
        mirrors = {name: _index_url(name, url) for name, url in given.items() if url}
        if main := mirrors.get(frameworks.MAIN_INDEX):
            return mirrors_beside(main, frameworks.MAIN_INDEX, known) | mirrors
        return mirrors

    @property
    def indexes(self) -> dict[IndexName, Url]:
        return {name: Url(url) for name, url in self.matrix.header.indexes.items()} | self.mirrors

    @cached_property
    def installer(self) -> "Installer":
        # A command that only looks has no need to load uv's side.
        from xpusetup.applications.setting_files import with_files_read
        from xpusetup.installer.installer import Installer
        from xpusetup.installer.search import Search
        from xpusetup.installer.settings import read_settings

        settings = read_settings(os.environ, self.prefix)
        search = Search(settings, self.indexes, self.matrix, self.reporter)
        settings = with_files_read(
            settings, self.matrix.conda, lambda url: search.client.content(url)
        )
        installer = Installer(settings, self.indexes, self.matrix, self.reporter)
        self.at_the_end.callback(installer.lenders.close)
        return installer


@contextmanager
def meanwhile(load: Callable[[], object]) -> Iterator[None]:
    """Load a part of the context while the block waits for a child process.

    If that fails, the error comes up again where the part is used.
    """
    with ThreadPoolExecutor() as background:
        background.submit(load)
        yield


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
