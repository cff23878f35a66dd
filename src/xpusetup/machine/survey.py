"""Everything about the machine that `doctor` judges."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from xpusetup.files import children, peek
from xpusetup.machine import level_zero, linux, wsl
from xpusetup.machine.host import ROOT
from xpusetup.model.machine import Adapter, Host, Machine

_GPU_DRIVERS = ("libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1")
_STARTUP_FILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".config/fish/config.fish")


def survey(host: Host, adapters: tuple[Adapter, ...], root: Path = ROOT) -> Machine:
    probe = level_zero.probe(host.variables)
    missing = tuple(_missing_for_compile(host, root))
    compiler = shutil.which("icpx", path=host.variables.get("PATH"))
    toolkit_compiler = Path(compiler) if compiler else None
    if host.system == "windows":
        return Machine(
            host,
            adapters=adapters,
            level_zero=probe,
            compile_missing=missing,
            toolkit_compiler=toolkit_compiler,
        )
    folders = [*linux.library_path(host.variables), *linux.system_folders(root)]
    drivers = [folder / name for folder in folders for name in _GPU_DRIVERS]
    home = Path(host.variables.get("HOME", root))
    return Machine(
        host,
        adapters=adapters,
        level_zero=probe,
        linux_drivers=tuple(dict.fromkeys(path.resolve() for path in drivers if path.exists())),
        opencl_driver=_has_gpu_entry(root / "etc/OpenCL/vendors", root),
        opencl_hidden=hides_opencl(host, root),
        wsl_missing=wsl.missing_parts(root) if host.system == "wsl" else (),
        compile_missing=missing,
        toolkit_compiler=toolkit_compiler,
        toolkit_startup_files=tuple(
            home / name
            for name in _STARTUP_FILES
            if re.search(r"(?m)^[^#\n]*(setvars|oneapi-vars)\.sh", peek(home / name))
        ),
    )


def hides_opencl(host: Host, root: Path = ROOT) -> bool:
    vendors = host.variables.get("OCL_ICD_VENDORS")
    if vendors is None or host.system == "windows":
        return False
    return not (vendors and _has_gpu_entry(Path(vendors), root))


def _has_gpu_entry(vendors: Path, root: Path) -> bool:
    entries = [vendors / name for name in children(vendors)] or [vendors]
    libraries = (peek(entry).strip() for entry in entries if entry.suffix == ".icd")
    return any(
        "igdrcl" in library and ("/" not in library or (root / library.lstrip("/")).exists())
        for library in libraries
    )


def _missing_for_compile(host: Host, root: Path) -> Iterator[str]:
    variables = host.variables
    compilers = ["cl", "icx"] if host.system == "windows" else ["g++", "clang++", "icpx"]
    named = [variables[name] for name in ("CXX", "CC") if variables.get(name)]
    if not any(shutil.which(each, path=variables.get("PATH")) for each in named + compilers):
        yield "a C++ compiler"
    prefixes = [root / "usr", root / "usr/local"]
    prefixes += [
        Path(variables[n]) for n in ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH") if n in variables
    ]
    if not any((prefix / "include/level_zero/ze_api.h").exists() for prefix in prefixes):
        yield "the Level Zero headers"
