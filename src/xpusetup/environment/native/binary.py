"""Bounds-checked reads from a mapped file, so that a 2 GB library costs a few pages."""

import mmap
import struct
from collections.abc import Iterator, Sequence
from typing import Any

_LONGEST_NAME = 65536


class BinaryError(ValueError):
    """The file is not a valid x86-64 library."""


class Binary:
    def __init__(self, data: mmap.mmap | bytes) -> None:
        self.data = data
        # Each mapped range of the file, as (address, offset, size).
        self.ranges: Sequence[tuple[int, int, int]] = ()
        self.needed: list[str] = []

    def read(self, layout: str, offset: int) -> tuple[Any, ...]:
        if not 0 <= offset <= len(self.data) - struct.calcsize(layout):
            raise BinaryError("a structure lies outside the file")
        return struct.unpack_from(layout, self.data, offset)

    def number(self, offset: int) -> int:
        return int(self.read("<I", offset)[0])

    def table(self, layout: str, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        end = offset + count * struct.calcsize(layout)
        if not 0 <= offset <= end <= len(self.data):
            raise BinaryError("a table lies outside the file")
        return struct.iter_unpack(layout, self.data[offset:end])

    def name(self, offset: int) -> str:
        inside = 0 <= offset < len(self.data)
        end = self.data.find(b"\0", offset, offset + _LONGEST_NAME) if inside else -1
        if end < 0:
            raise BinaryError("a name lies outside the file")
        return self.data[offset:end].decode(errors="replace")

    def offset(self, address: int) -> int:
        for start, offset, size in self.ranges:
            if start <= address < start + size:
                return offset + address - start
        raise BinaryError("an address lies outside every segment")

    def map(self, ranges: Sequence[tuple[int, int, int]]) -> None:
        if any(offset + size > len(self.data) for _, offset, size in ranges if size):
            raise BinaryError("the file is cut short")
        self.ranges = ranges
