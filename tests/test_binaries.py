"""Our readers against lief, and against files that are cut short or corrupt."""

import contextlib
from pathlib import Path

import lief
import pytest
from hypothesis import given
from hypothesis import strategies as st

from standin.native import compiler, library
from support.shell import uv
from support.tools import PYTHON, linux, need
from xpusetup.environment.native.binary import BinaryError
from xpusetup.environment.native.elf import Elf
from xpusetup.environment.native.pe import Pe

pytestmark = linux


def runtime(platform):
    target = ["--target", "runtime", "--python", PYTHON, "--python-platform", platform]
    uv("pip", "install", *target, "intel-sycl-rt==2025.0.4")
    return Path("runtime")


def test_elf_agrees_with_lief():
    folder = runtime("x86_64-manylinux_2_28") / "lib"
    for name in ("libsycl.so.8", "libur_loader.so.0", "libur_adapter_level_zero.so.0", "libimf.so"):
        ours, theirs = Elf((folder / name).read_bytes()), lief.parse(folder / name)
        assert ours.needed == list(theirs.libraries)
        runpath = theirs.get(lief.ELF.DynamicEntry.TAG.RUNPATH)
        assert ours.runpath == (runpath.runpath if runpath else None)
        symbols = [each for each in theirs.dynamic_symbols if each.name]
        strong = lief.ELF.Symbol.BINDING.GLOBAL
        assert set(ours.imports()) == {
            s.name for s in symbols if not s.shndx and s.binding == strong
        }
        assert all(ours.exports(each.name) for each in symbols if each.shndx)
        assert not any(map(ours.exports, [*ours.imports(), "absent"]))
        needs = theirs.symbols_version_requirement
        assert set(ours.needed_versions()) == {
            (n.name, v.name) for n in needs for v in n.get_auxiliary_symbols()
        }
        assert ours.versions == {
            next(iter(d.auxiliary_symbols)).name for d in theirs.symbols_version_definition
        }


def test_pe_agrees_with_lief():
    folder = runtime("windows") / "Library/bin"
    for name in ("sycl8.dll", "ur_loader.dll", "ur_adapter_level_zero.dll", "libmmd.dll"):
        ours, theirs = Pe((folder / name).read_bytes()), lief.parse(folder / name)
        assert ours.needed == [each.name for each in theirs.imports]
        for each in theirs.imports:
            assert list(ours.imports(each.name)) == [
                e.name for e in each.entries if not e.is_ordinal
            ]
        assert all(ours.exports(each.name) for each in theirs.get_export().entries if each.name)
        assert not ours.exports("absent")
    info = theirs.resources_manager.version[0].file_info
    parts = (*divmod(info.file_version_ms, 65536), *divmod(info.file_version_ls, 65536))
    assert ours.file_version() == ".".join(map(str, parts))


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
