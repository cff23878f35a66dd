"""Compiles small shared libraries that import and export the names asked for."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XPUSETUP_DEV_CACHE", Path.home() / ".cache" / "xpusetup-tests"))
MINGW = "x86_64-w64-mingw32-gcc"

Needs = Mapping[str, Sequence[str]]


@cache
def compiler(system: str) -> str | None:
    """Libraries are built on Linux only. Without them a stand-in is plain Python."""
    programs = {"linux": "gcc", "windows": MINGW} if sys.platform == "linux" else {}
    return shutil.which(programs[system]) if system in programs else None


def library(
    name: str, exports: Sequence[str] = (), needs: Needs | None = None, flags: Sequence[str] = ()
) -> bytes:
    """Build `name` (a DLL if it ends in .dll or .pyd), linked to stubs of the libraries in `needs`.

    On Linux a symbol may carry a version, as in `name@VERSION`.
    """
    recipe = repr((name, list(exports), needs, list(flags), Path(__file__).read_text()))
    built = CACHE / "native" / hashlib.sha256(recipe.encode()).hexdigest()[:24]
    if not built.exists():
        built.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=built.parent) as scratch:
            _compile(Path(scratch), name, exports, needs or {}, flags).replace(built)
    return built.read_bytes()


def _compile(
    folder: Path, name: str, exports: Sequence[str], needs: Needs, flags: Sequence[str]
) -> Path:
    windows = name.endswith((".dll", ".pyd"))
    for needed, symbols in needs.items():
        (folder / needed).write_bytes(library(needed, symbols))

    def declare(alias: str, symbol: str) -> str:
        bare = symbol if windows else symbol.partition("@")[0]
        return f'int {alias}(void) __asm__("\\"{bare}\\"");'

    imports = [symbol for symbols in needs.values() for symbol in symbols]
    source = [declare(f"i{n}", symbol) for n, symbol in enumerate(imports)]
    source += [
        f"{declare(f'e{n}', s)} int e{n}(void) {{ return 0; }}" for n, s in enumerate(exports)
    ]
    source += [
        f"int uses(void) {{ return 0{''.join(f' + i{n}()' for n in range(len(imports)))}; }}"
    ]
    (folder / "library.c").write_text("\n".join(source))
    if windows:
        names = "".join(f'"{symbol}"\n' for symbol in ["uses", *exports])
        (folder / "library.def").write_text(f'LIBRARY "{name}"\nEXPORTS\n{names}')
        options = ["library.def", "-nostdlib", "-Wl,--entry=0,--no-insert-timestamp"]
    else:
        options = ["-fPIC", f"-Wl,-soname,{name},--no-as-needed,--disable-new-dtags,-z,now"]
        if script := _version_script(exports):
            (folder / "library.map").write_text(script)
            options.append("-Wl,--version-script=library.map")
    program = compiler("windows" if windows else "linux") or "gcc"
    inputs = [f"-l:{needed}" for needed in needs]
    command = [program, "-shared", "-s", "-o", name, "library.c", *options, "-L.", *inputs, *flags]
    subprocess.run(command, cwd=folder, check=True)
    return folder / name


def _version_script(exports: Sequence[str]) -> str:
    by_version: dict[str, str] = {}
    for export in exports:
        symbol, _, version = export.partition("@")
        if version:
            by_version[version] = f"{by_version.get(version, '')} {symbol};"
    return "".join(f"{version} {{{symbols} }};\n" for version, symbols in by_version.items())
