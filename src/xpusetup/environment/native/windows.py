"""The DLL search of Windows, as the frameworks set it up when they are imported."""

import mmap
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.environment.native.loader import Folders, Loaded, Loader
from xpusetup.environment.native.pe import Pe
from xpusetup.model.environment import EntryPoint, LinkProblem, Place
from xpusetup.stacks import frameworks

_API_SETS = ("api-ms-", "ext-ms-")  # Names that Windows maps to its own libraries.


class WindowsLoader(Loader[Pe]):
    ignores_case = True

    def parse(self, data: mmap.mmap) -> Pe:
        return Pe(data)

    def needs(self, library: Loaded[Pe]) -> Iterable[str]:
        if library.copy.place == "system":
            return []
        return [name for name in library.binary.needed if not name.lower().startswith(_API_SETS)]

    def search_path(self, needer: Loaded[Pe] | None, entry_point: EntryPoint) -> Folders:
        variables = self.host.variables
        hooked: Folders = [
            (self.interpreter.root / each, "environment") for each in self.interpreter.hook.folders
        ]
        folders: list[tuple[Path, Place]] = [
            (entry_point.path.parent, "environment"),
            (self.interpreter.base_prefix, "environment"),  # A venv's python.exe starts this one.
            *reversed([*hooked, *self.dll_folders]),  # The last one added wins.
            (Path(variables.get("SYSTEMROOT", r"C:\Windows"), "System32"), "system"),
        ]
        # After error 126, these try again with the ordinary search, which reads PATH.
        if entry_point.owner in ("core", "extension", "backend"):
            listed = variables.get("PATH", "").split(os.pathsep)
            folders += [(Path(each), "variable") for each in listed if each]
        return folders

    def check(
        self, library: Loaded[Pe], entry_point: EntryPoint, *, whole: bool
    ) -> Iterator[LinkProblem]:
        for name in self.needs(library):
            provider = self.loaded.get(name.lower())
            if provider and self._may_differ(library, provider):
                wanted = library.binary.imports(name)
                if symbols := tuple(each for each in wanted if not provider.binary.exports(each)):
                    chain, own = (*library.chain, name), self.own_copy(provider)
                    yield LinkProblem(
                        "symbol", entry_point, chain, found=provider.copy, symbols=symbols, own=own
                    )

    def _may_differ(self, library: Loaded[Pe], provider: Loaded[Pe]) -> bool:
        """Whether two DLLs can come from different releases of the stack or the driver."""
        path = provider.copy.path
        if any(path.parent.parts[-2:] == (each.core.module, "lib") for each in frameworks.ALL):
            return path.parent != library.copy.path.parent
        return path.name.lower() == "ze_loader.dll" or bool(self.libraries.package_of(path.name))
