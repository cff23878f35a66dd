"""Find the packages outside the stack whose native code was built for something that is not here."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from xpusetup.environment.native.loader import Loader
from xpusetup.files import peek
from xpusetup.model.environment import EntryPoint, ForeignBuild, LinkProblem
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import any_of, matches
from xpusetup.stacks import frameworks

_NATIVE = {
    "linux": re.compile(r"\.so(?:\.\d+)*,"),
    "windows": re.compile(r"\.(?:pyd|dll|DLL),"),
}
_SYCL = any_of(["libsycl.so*", "sycl[0-9]*.dll", "*mkl_sycl*"])
_CORE = any_of(pattern for framework in frameworks.ALL for pattern in framework.libraries)


class NativeCode:
    """One distribution's libraries, each by its path from site-packages."""

    def __init__(self, distribution: Distribution, loader: Loader[Any], matrix: Matrix) -> None:
        assert distribution.info
        self.name, self.site = distribution.name, distribution.info.parent
        self.loader, self.matrix = loader, matrix
        self.row = matrix.packages.row(self.name)
        self._record = peek(distribution.info / "RECORD")
        self.needs = {file: loader.needed_by(self.site / file) for file in self._libraries()}
        self._by_name = {loader.key(Path(file).name): file for file in self.needs}

    def foreign_build(self) -> ForeignBuild | None:
        """The first of its libraries that cannot work here. Only an import shows if it is needed."""
        listed = self.row.libraries if self.row else None
        watched = [file for file in self.needs if listed is None or matches(file, listed)]
        unusable = {file: found for file in watched if (found := self._fault(file))}
        if not unusable:
            return None
        # What the package merely brings along, such as a libjpeg, is no alternative to these.
        brought = {self.loader.key(name) for needs in self.needs.values() for name in needs}
        alternatives = {file for name, file in self._by_name.items() if name not in brought}
        first = next(iter(unusable.values()))
        return dataclasses.replace(
            first, on_import=bool(listed), is_all=alternatives <= unusable.keys()
        )

    def lacks_a_system_library(self) -> bool:
        """A package can be built for several releases of one, and needs any of them."""
        library = self.row and self.row.system_library
        if not library or self.loader.interpreter.platform not in library.install:
            return False
        linked = [name for needs in self.needs.values() for name in needs]
        wanted: Sequence[str] = [name for name in linked if matches(name, library.files)]
        if not wanted and self.row and self.row.libraries:  # Those open it by themselves.
            wanted = library.files
        return bool(wanted) and not any(matches(name, wanted) for name in self.loader.reachable())

    def _libraries(self) -> Iterator[str]:
        """Searching for their endings is several times as fast as splitting every row."""
        for ending in _NATIVE[self.loader.interpreter.platform].finditer(self._record):
            yield self._record[self._record.rfind("\n", 0, ending.end()) + 1 : ending.end() - 1]

    def _chains(self, file: str) -> Iterator[tuple[str, ...]]:
        """From a library, through the package's own, to each that it takes from elsewhere."""
        queue: list[tuple[str, tuple[str, ...]]] = [(file, (Path(file).name,))]
        seen = {file}
        for needer, chain in queue:
            for name in self.needs[needer]:
                own = self._by_name.get(self.loader.key(name))
                if not own:
                    yield (*chain, name)
                elif own not in seen:
                    seen.add(own)
                    queue.append((own, (*chain, name)))

    def _fault(self, file: str) -> ForeignBuild | None:
        chains = list(self._chains(file))
        to_cuda = [chain for chain in chains if self.matrix.packages.is_cuda_library(chain[-1])]
        if not to_cuda and not any(
            _CORE.match(each[-1]) or _SYCL.match(each[-1]) for each in chains
        ):
            return None
        problems = self.loader.trial(EntryPoint(self.site / file, "package", self.name))
        if not to_cuda:
            return next(filter(None, map(self._mismatch, problems)), None)
        missing = {each.library for each in problems if each.kind == "missing"}
        # The core's own CUDA libraries go when it is replaced by its XPU build.
        broken = [chain for chain in to_cuda if chain[-1] in missing or _CORE.match(chain[-1])]
        chain = (broken or to_cuda)[0]
        return ForeignBuild(package=self.name, made_for="cuda", chain=chain, can_load=not broken)

    def _mismatch(self, problem: LinkProblem) -> ForeignBuild | None:
        symbol = problem.symbols[0] if problem.symbols else ""
        if problem.kind not in ("missing", "symbol") or problem.own:
            return None
        if _CORE.match(problem.library):
            return ForeignBuild(
                package=self.name, made_for="core", chain=problem.chain, symbol=symbol
            )
        if _SYCL.match(problem.library):
            return ForeignBuild(
                package=self.name, made_for="runtime", chain=problem.chain, symbol=symbol
            )
        return None


def native_code(inventory: Inventory, loader: Loader[Any], matrix: Matrix) -> Iterator[NativeCode]:
    """Of the packages that no other check follows."""
    for name, distribution in inventory.by_name.items():
        row = matrix.packages.row(name)
        followed = matrix.in_stack(name) or name in matrix.libraries.addons
        inert = row and row.libraries == ()
        if distribution.info and not (followed or inert):
            yield NativeCode(distribution, loader, matrix)
