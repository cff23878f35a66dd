"""Our readers against lief, on Intel's real libraries."""

from pathlib import Path

import lief

from support.shell import uv
from support.tools import PYTHON, linux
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
