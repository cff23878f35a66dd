"""What the dynamic loader reads from an ELF file. https://refspecs.linuxfoundation.org/elf/"""

import itertools
import mmap
from collections.abc import Iterator
from functools import cached_property

from xpusetup.environment.native.binary import Binary, BinaryError

_X86_64 = 62
_LOAD, _DYNAMIC, _GNU_STACK = 1, 2, 0x6474E551
_NEEDED, _HASH, _STRTAB, _SYMTAB, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 14, 15, 29
_GNU_HASH, _VERDEF, _VERNEED = 0x6FFFFEF5, 0x6FFFFFFC, 0x6FFFFFFE
_SYMBOL, _SYMBOL_SIZE, _GLOBAL, _WEAK_VERSION = "<IBxH16x", 24, 1, 2


class Elf(Binary):
    def __init__(self, data: mmap.mmap | bytes) -> None:
        super().__init__(data)
        magic, machine, table, count = self.read("<6s12xH12xQ16xH", 0)
        if magic != b"\x7fELF\x02\x01" or machine != _X86_64:
            raise BinaryError("it is not an x86-64 ELF file")
        segments = list(self.table("<IIQQ8xQ16x", table, count))
        self.map([(at, offset, size) for kind, _, offset, at, size in segments if kind == _LOAD])
        self.executable_stack = any(kind == _GNU_STACK and bits & 1 for kind, bits, *_ in segments)
        dynamic = [
            entry
            for kind, _, offset, _, size in segments
            if kind == _DYNAMIC
            for entry in itertools.takewhile(lambda e: e[0], self.table("<QQ", offset, size // 16))
        ]
        self._tags = dict(dynamic)
        self._strings = self._at(_STRTAB)
        self.needed = [self._string(value) for tag, value in dynamic if tag == _NEEDED]
        self.soname, self.rpath, self.runpath = (
            self._string(self._tags[tag]) if tag in self._tags else None
            for tag in (_SONAME, _RPATH, _RUNPATH)
        )

    def imports(self) -> Iterator[str]:
        """The symbols that must be found elsewhere."""
        for name, info, section in self._unhashed():
            if not section and info >> 4 == _GLOBAL:
                yield self._string(name)

    def exports(self, symbol: str) -> bool:
        rows = self._hashed(symbol) if _GNU_HASH in self._tags else self._unhashed()
        return any(section and self._string(name) == symbol for name, _, section in rows)

    def needed_versions(self) -> Iterator[tuple[str, str]]:
        for need in self._linked(self._at(_VERNEED), 12):
            library, first = self.read("<4xII", need)
            for entry in self._linked(need + first, 12):
                flags, name = self.read("<4xH2xI", entry)
                if not flags & _WEAK_VERSION:
                    yield self._string(library), self._string(name)

    @cached_property
    def versions(self) -> set[str]:
        entries = self._linked(self._at(_VERDEF), 16)
        return {self._string(self.number(entry + self.number(entry + 12))) for entry in entries}

    def _at(self, tag: int) -> int:
        return self.offset(self._tags[tag]) if tag in self._tags else 0

    def _string(self, index: int) -> str:
        return self.name(self._strings + index)

    def _linked(self, offset: int, next_field: int) -> Iterator[int]:
        while offset:
            yield offset
            step = self.number(offset + next_field)
            offset = offset + step if step else 0

    def _unhashed(self) -> Iterator[tuple[int, ...]]:
        """With a GNU hash table, the symbols that it leaves out, among them every import."""
        table = self._at(_GNU_HASH) or self._at(_HASH)
        return self.table(_SYMBOL, self._at(_SYMTAB), self.number(table + 4) if table else 0)

    def _hashed(self, symbol: str) -> Iterator[tuple[int, ...]]:
        table, symbols = self._at(_GNU_HASH), self._at(_SYMTAB)
        buckets, first, bloom = self.read("<III", table)
        code = 5381
        for byte in symbol.encode():
            code = (code * 33 + byte) & 0xFFFFFFFF
        start = table + 16 + 8 * bloom
        index = self.number(start + 4 * (code % buckets)) if buckets else 0
        while index and index >= first:
            link = self.number(start + 4 * (buckets + index - first))
            if link | 1 == code | 1:
                yield self.read(_SYMBOL, symbols + _SYMBOL_SIZE * index)
            index = 0 if link & 1 else index + 1
