"""glibc's rules, from ld.so(8)."""

import contextlib
import mmap
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from xpusetup.environment.native.binary import BinaryError
from xpusetup.environment.native.elf import Elf
from xpusetup.environment.native.loader import Folders, Loaded, Loader
from xpusetup.machine import linux
from xpusetup.machine.computer import ROOT
from xpusetup.model.environment import EntryPoint, LinkProblem, Place
from xpusetup.model.versions import allows
from xpusetup.stacks import frameworks

# ELF does not say which library a symbol comes from. These are the symbols that go missing
# between releases, each with the start of the name of the library that ought to have it.
_SYMBOLS = {
    "libsycl": r"_ZNK?4sycl",
    "libur_loader": r"ur[A-Z]",
    "libze_loader": r"zes?[A-Z]",
    "libmkl": r"mkl_|iJIT_",
    **{f"lib{each.core.module}": each.symbols for each in frameworks.ALL if each.symbols},
}
_WATCHED = re.compile("|".join(f"(?P<{stem}>{pattern})" for stem, pattern in _SYMBOLS.items()))


class LinuxLoader(Loader[Elf]):
    ignores_case = False

    def parse(self, data: mmap.mmap) -> Elf:
        return Elf(data)

    def needs(self, library: Loaded[Elf]) -> Iterable[str]:
        self.loaded.setdefault(library.binary.soname or library.copy.path.name, library)
        return [name for name in library.binary.needed if not name.startswith(self.already_open)]

    def search_path(self, needer: Loaded[Elf] | None, entry_point: EntryPoint) -> Folders:
        inherited: list[Path] = []
        runpath = _expand(needer.binary.runpath, needer.copy.path) if needer else []
        if not runpath:  # RPATH passes down the chain; RUNPATH serves its own file alone.
            while needer:
                if not needer.binary.runpath:
                    inherited += _expand(needer.binary.rpath, needer.copy.path)
                needer = needer.parent
            inherited += self._interpreter_rpath
        folders = [*inherited, *self._variable, *runpath]
        return [*((folder, self._place(folder)) for folder in folders), *self._system]

    def check(
        self, library: Loaded[Elf], entry_point: EntryPoint, *, whole: bool
    ) -> Iterator[LinkProblem]:
        refused = allows(self.libraries.execstack_refused, self.host.glibc or "0")
        if refused and library.binary.executable_stack:
            yield LinkProblem("execstack", entry_point, library.chain, found=library.copy)
        lacking: dict[Loaded[Elf] | None, list[str]] = {}
        for name, wanted in library.binary.needed_versions():
            provider = self.loaded.get(name)
            if provider and (defined := provider.binary.versions) and wanted not in defined:
                lacking.setdefault(provider, []).append(wanted)
        if whole and not lacking:
            for provider, symbol in self._undefined(library):
                lacking.setdefault(provider, []).append(symbol)
        for provider, symbols in lacking.items():
            culprit = provider or library
            chain = (*library.chain, *([provider.copy.path.name] if provider else []))
            own = self.own_copy(culprit)
            yield LinkProblem(
                "symbol", entry_point, chain, found=culprit.copy, symbols=tuple(symbols), own=own
            )

    def _undefined(self, library: Loaded[Elf]) -> Iterator[tuple[Loaded[Elf] | None, str]]:
        path = library.copy.path
        # One wheel's libraries agree with each other, and oneMKL binds its own parts late.
        folders = (path.parent.name, path.parent.parent.name)
        skipped = {
            f"lib{each.core.module}" for each in frameworks.ALL if each.core.module in folders
        }
        if self.libraries.package_of(path.name):
            skipped.add("libmkl")
        scope = [each for each in dict.fromkeys(self.loaded.values()) if each]
        likely = {}
        for stem in _SYMBOLS:
            likely[stem] = [each for each in scope if each.copy.path.name.startswith(stem)]
        for symbol in library.binary.imports():
            match = _WATCHED.match(symbol)
            if match and match.lastgroup and match.lastgroup not in skipped:
                first = likely[match.lastgroup]
                if not any(each.binary.exports(symbol) for each in first + scope):
                    yield (first[0] if first else None), symbol

    def _place(self, folder: Path) -> Place:
        outside = folder not in self.own and not folder.is_relative_to(self.interpreter.root)
        return "variable" if outside and folder in self._variable else "environment"

    @cached_property
    def _variable(self) -> list[Path]:
        return [folder.resolve() for folder in linux.library_path(self.host.variables)]

    @cached_property
    def _system(self) -> Folders:
        return [(folder, "system") for folder in linux.system_folders(ROOT)]

    @cached_property
    def _interpreter_rpath(self) -> list[Path]:
        """conda's Python reaches its `lib` this way, and so does everything that it loads."""
        program = self.interpreter.executable.resolve()
        with contextlib.suppress(BinaryError):
            binary = self.read(program)
            return [] if binary.runpath else _expand(binary.rpath, program)
        return []


def _expand(paths: str | None, library: Path) -> list[Path]:
    entries = re.sub(r"\$(ORIGIN|\{ORIGIN\})", "\0", paths or "").split(":")
    folders = (Path(entry.replace("\0", str(library.parent))) for entry in entries if entry)
    return [_physical(folder) for folder in folders]


def _physical(folder: Path) -> Path:
    try:
        return folder.resolve(strict=True)
    except (OSError, RuntimeError):
        return folder
