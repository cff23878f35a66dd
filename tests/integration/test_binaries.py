"""Our readers against files that are cut short or corrupt."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from standin.native import compiler, library
from support.tools import linux, need
from xpusetup.environment.native.binary import BinaryError
from xpusetup.environment.native.elf import Elf
from xpusetup.environment.native.pe import Pe

pytestmark = linux


def read_elf(data):
    elf = Elf(data)
    return (
        elf.needed,
        list(elf.imports()),
        elf.exports("f"),
        list(elf.needed_versions()),
        elf.versions,
    )


def read_pe(data):
    pe = Pe(data)
    return (
        pe.needed,
        [s for n in pe.needed for s in pe.imports(n)],
        pe.exports("f"),
        pe.file_version(),
    )


@pytest.mark.parametrize(
    ("system", "read", "suffix"), [("linux", read_elf, "so"), ("windows", read_pe, "dll")]
)
def test_bad_input_raises_one_error_and_nothing_else(system, read, suffix):
    need(compiler(system), f"a compiler for {system}")
    whole = library(f"top.{suffix}", ["f"], {f"leaf.{suffix}": ["g"]})
    assert read(whole)[1:3] == (["g"], True)
    for length in range(0, len(whole), 7):
        with contextlib.suppress(BinaryError):
            assert read(whole[:length]) == read(whole)

    used = [n for n in range(len(whole)) if any(whole[max(0, n - 8) : n + 8])]

    @given(
        st.lists(st.tuples(st.sampled_from(used), st.sampled_from([0, 1, 127, 255])), max_size=40)
    )
    def corrupt(edits):
        data = bytearray(whole)
        for position, byte in edits:
            data[position] = byte
        with contextlib.suppress(BinaryError):
            assert isinstance(read(bytes(data))[2], bool)

    corrupt()
