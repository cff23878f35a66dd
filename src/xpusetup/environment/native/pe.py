"""What Windows reads from a DLL. https://learn.microsoft.com/windows/win32/debug/pe-format"""

import bisect
import itertools
import mmap
from collections.abc import Iterator

from xpusetup.environment.native.binary import Binary, BinaryError

_AMD64, _PE32_PLUS = 0x8664, 0x20B
_BY_ORDINAL = 1 << 63
_FIXED_FILE_INFO = b"\xbd\x04\xef\xfe"


class Pe(Binary):
    def __init__(self, data: mmap.mmap | bytes) -> None:
        super().__init__(data)
        mark, header = self.read("<2s58xI", 0)
        signature, machine, count, optional, kind = self.read("<4sHH12xH2xH", header)
        if (mark, signature, machine, kind) != (b"MZ", b"PE\0\0", _AMD64, _PE32_PLUS):
            raise BinaryError("it is not a 64-bit Windows library")
        sections = self.table("<12xIII16x", header + 24 + optional, count)
        self.map([(address, offset, size) for address, size, offset in sections])
        self._exports, imports, self._resources = self.table("<II", header + 24 + 112, 3)
        self._thunks: list[tuple[str, int]] = []
        for offset in itertools.count(self.offset(imports[0]), 20) if imports[0] else ():
            lookup, name, addresses = self.read("<I8xII", offset)
            if not name:
                break
            self._thunks.append((self.name(self.offset(name)), lookup or addresses))
        self.needed = [library for library, _ in self._thunks]

    def imports(self, library: str) -> Iterator[str]:
        """The names taken from one DLL. Imports by ordinal have none."""
        for table in (table for name, table in self._thunks if name == library):
            for offset in itertools.count(self.offset(table), 8):
                (thunk,) = self.read("<Q", offset)
                if not thunk:
                    break
                if not thunk & _BY_ORDINAL:
                    yield self.name(self.offset(thunk) + 2)

    def exports(self, symbol: str) -> bool:
        address = self._exports[0]
        count, table = self.read("<24xI4xI", self.offset(address)) if address else (0, 0)
        start = self.offset(table) if count else 0

        def name_at(index: int) -> str:
            return self.name(self.offset(self.number(start + 4 * index)))

        # The table is sorted, and the loader searches it in the same way.
        index = bisect.bisect_left(range(count), symbol, key=name_at)
        return index < count and name_at(index) == symbol

    def file_version(self) -> str | None:
        address, size = self._resources
        start = self.offset(address) if address else 0
        found = self.data.find(_FIXED_FILE_INFO, start, start + size)
        if not address or found < 0:
            return None
        minor, major, revision, build = self.read("<8x4H", found)
        return f"{major}.{minor}.{build}.{revision}"
