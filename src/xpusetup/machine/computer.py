"""This machine: its system, shell, GPUs and drivers. Each part is observed when it is first needed."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from xpusetup.files import children, peek
from xpusetup.machine import level_zero, linux, windows, wsl
from xpusetup.model.machine import Adapter, Host, Machine
from xpusetup.model.text import Shell, unique

ROOT = Path("/")
_GPU_DRIVERS = ("libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1")
_STARTUP_FILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".config/fish/config.fish")


def observe_host(root: Path = ROOT, variables: Mapping[str, str] = os.environ) -> Host:
    shell = find_shell(variables)
    if sys.platform == "win32":
        x86 = variables.get("PROCESSOR_ARCHITECTURE") in ("AMD64", None)
        return Host(
            "windows", supported=x86, description="Windows", shell=shell, variables=variables
        )
    library, glibc = platform.libc_ver()
    kernel = peek(root / "proc/sys/kernel/osrelease").strip()
    name, distributions = linux.parse_os_release(peek(root / "etc/os-release"))
    if (root / "run/ostree-booted").exists():  # Its package manager cannot change it.
        distributions = ("ostree", *distributions)
    return Host(
        "wsl" if "microsoft" in kernel.lower() else "linux",
        supported=library == "glibc" and platform.machine() == "x86_64",
        description=name or f"{platform.system()} on {platform.machine()}",
        glibc=glibc or None,
        kernel=kernel,
        distributions=distributions,
        container=any((root / mark).exists() for mark in (".dockerenv", "run/.containerenv")),
        shell=shell,
        variables=variables,
    )


def find_shell(variables: Mapping[str, str] = os.environ) -> Shell:
    if sys.platform == "win32":  # cmd defines PROMPT, and PowerShell does not.
        return "cmd" if "PROMPT" in variables else "powershell"
    return "fish" if variables.get("SHELL", "").endswith("fish") else "posix"


def find_adapters(host: Host, root: Path = ROOT) -> tuple[Adapter, ...]:
    if host.system == "windows":
        return windows.adapters()
    return wsl.adapters(host) if host.system == "wsl" else linux.adapters(root)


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


class Computer:
    root = ROOT  # Of the file system that describes it.

    @cached_property
    def host(self) -> Host:
        return observe_host(self.root)

    @cached_property
    def adapters(self) -> tuple[Adapter, ...]:
        return find_adapters(self.host, self.root)

    @cached_property
    def machine(self) -> Machine:
        return observe_machine(self.host, self.adapters, self.root)

    @cached_property
    def gpus(self) -> tuple[Adapter, ...]:
        """The adapters or, where the system shows none, as a container may, what the driver lists."""
        if self.adapters:
            return self.adapters
        return tuple(
            Adapter(each.pci_id, name=each.name) for each in self.machine.level_zero.devices
        )

    @contextmanager
    def observed_meanwhile(self) -> Iterator[None]:
        """If that fails, the error comes up again where the machine is used."""
        with ThreadPoolExecutor() as background:
            background.submit(lambda: self.machine)
            yield
