"""Everything about the machine that `doctor` judges."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from xpusetup.files import children, peek
from xpusetup.machine import level_zero, linux, wsl
from xpusetup.machine.host import ROOT
from xpusetup.model.machine import Adapter, Host, Machine
from xpusetup.model.text import unique

_GPU_DRIVERS = ("libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1")
_STARTUP_FILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".config/fish/config.fish")


def observe_machine(host: Host, adapters: tuple[Adapter, ...], root: Path = ROOT) -> Machine:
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
    return Machine(
        host,
        adapters=adapters,
        level_zero=probe,
        linux_drivers=unique(_linux_drivers(host, root)),
        opencl_driver=_has_gpu_entry(root / "etc/OpenCL/vendors", root),
        opencl_hidden=_hides_opencl(host, root),
        wsl_missing=wsl.missing_parts(root) if host.system == "wsl" else (),
        compile_missing=missing,
        toolkit_compiler=toolkit_compiler,
        toolkit_startup_files=tuple(_toolkit_startup_files(Path(host.variables.get("HOME", root)))),
    )


def _linux_drivers(host: Host, root: Path) -> Iterator[Path]:
    for folder in [*linux.library_path(host.variables), *linux.system_folders(root)]:
        for name in _GPU_DRIVERS:
            if (folder / name).exists():
                yield (folder / name).resolve()


def _toolkit_startup_files(home: Path) -> Iterator[Path]:
    for name in _STARTUP_FILES:
        if re.search(r"(?m)^[^#\n]*(setvars|oneapi-vars)\.sh", peek(home / name)):
            yield home / name


def _hides_opencl(host: Host, root: Path) -> bool:
    vendors = host.variables.get("OCL_ICD_VENDORS")
    if vendors is None or host.system == "windows":
        return False
    return not (vendors and _has_gpu_entry(Path(vendors), root))


def _has_gpu_entry(vendors: Path, root: Path) -> bool:
    entries = [vendors / name for name in children(vendors)] or [vendors]
    for entry in entries:
        library = peek(entry).strip() if entry.suffix == ".icd" else ""
        found = "/" not in library or (root / library.lstrip("/")).exists()
        if "igdrcl" in library and found:
            return True
    return False


def _missing_for_compile(host: Host, root: Path) -> Iterator[str]:
    variables = host.variables
    compilers = ["cl", "icx"] if host.system == "windows" else ["g++", "clang++", "icpx"]
    named = [variables[name] for name in ("CXX", "CC") if variables.get(name)]
    if not any(shutil.which(each, path=variables.get("PATH")) for each in named + compilers):
        yield "a C++ compiler"
    prefixes = [root / "usr", root / "usr/local"]
    for name in ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH"):
        if name in variables:
            prefixes.append(Path(variables[name]))
    if not any((prefix / "include/level_zero/ze_api.h").exists() for prefix in prefixes):
        yield "the Level Zero headers"
