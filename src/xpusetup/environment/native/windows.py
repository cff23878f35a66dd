"""The DLL search of Windows, as torch and IPEX set it up in their `__init__.py`."""

import mmap
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.environment.native.loader import Folders, Loaded, Loader
from xpusetup.environment.native.pe import Pe
from xpusetup.model.environment import Interpreter, TorchCopy
from xpusetup.model.machine import Host
from xpusetup.model.matrix import Libraries
from xpusetup.model.native import EntryPoint, LinkProblem, Place
from xpusetup.model.versions import allows

_API_SETS = ("api-ms-", "ext-ms-")  # Names that Windows maps to its own libraries.


class WindowsLoader(Loader[Pe]):
    ignores_case = True

    def __init__(
        self, python: Interpreter, host: Host, libraries: Libraries, own: list[Path], other: Folders
    ) -> None:
        super().__init__(libraries, own, other)
        self.python = python
        self.system = Path(host.variables.get("SYSTEMROOT", r"C:\Windows"), "System32")
        self.variable = [Path(p) for p in host.variables.get("PATH", "").split(os.pathsep) if p]
        # What os.add_dll_directory was given. The last one added wins.
        self.added: list[tuple[Path, Place]] = [
            (python.root / folder, "environment") for folder in python.hook.folders
        ]

    def import_torch(self, torch: TorchCopy) -> None:
        assert torch.location
        python, rules = self.python, self.libraries
        self.added += [(torch.location / "lib", "environment")]
        self.added += [(python.prefix / "Library/bin", "environment")]
        if python.base_prefix != python.prefix:
            self.added += [(python.base_prefix / "Library/bin", "base")]
        if python.user_base and allows(rules.torch_searches_user_base, torch.version):
            place: Place = "environment" if torch.origin == "user-site" else "user"
            self.added += [(python.user_base / "Library/bin", place)]
        if allows(rules.torch_searches_prefix_bin, torch.version):
            self.added += [(python.prefix / "bin", "environment")]

    def parse(self, data: mmap.mmap) -> Pe:
        return Pe(data)

    def needs(self, library: Loaded[Pe]) -> Iterable[str]:
        if library.copy.place == "system":
            return []
        return [name for name in library.binary.needed if not name.lower().startswith(_API_SETS)]

    def search_path(self, needer: Loaded[Pe] | None, entry: EntryPoint) -> Folders:
        first: Folders = [
            (entry.path.parent, "environment"),
            (self.python.base_prefix, "environment"),  # A venv's python.exe starts this one.
            *reversed(self.added),
            (self.system, "system"),
        ]
        # After error 126, torch and IPEX try again with the ordinary search, which reads PATH.
        retries = entry.role in ("framework", "ipex", "backend")
        return [*first, *((folder, "variable") for folder in self.variable if retries)]

    def check(self, library: Loaded[Pe], entry: EntryPoint, whole: bool) -> Iterator[LinkProblem]:
        for name in self.needs(library):
            provider = self.loaded.get(name.lower())
            if provider and self._may_differ(library, provider):
                wanted = library.binary.imports(name)
                if symbols := tuple(s for s in wanted if not provider.binary.exports(s)):
                    chain, own = (*library.chain, name), self.own_copy(provider)
                    yield LinkProblem("symbol", entry, chain, provider.copy, symbols, own)

    def _may_differ(self, library: Loaded[Pe], provider: Loaded[Pe]) -> bool:
        """Whether two DLLs can come from different releases of the stack or the driver."""
        path = provider.copy.path
        if path.parent.parts[-2:] == ("torch", "lib"):
            return path.parent != library.copy.path.parent
        return path.name.lower() == "ze_loader.dll" or bool(self.libraries.package_of(path.name))
