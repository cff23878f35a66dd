"""Facts about the machine and the shell."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from xpusetup.model.text import Shell
from xpusetup.model.versions import System, numbers


@dataclass(frozen=True)
class Adapter:
    """An Intel display adapter that is present."""

    pci_id: str
    _: dataclasses.KW_ONLY
    name: str = ""
    windows_driver: str | None = None
    stopped: bool = False  # Windows: disabled, or waiting for a restart.
    kernel_driver: str | None = None
    small_bar: bool = False
    node: Path | None = None
    node_usable: bool = False
    node_group: str | None = None


@dataclass(frozen=True)
class Host:
    system: System
    _: dataclasses.KW_ONLY
    supported: bool = True  # x86-64 Linux with glibc, or x86-64 Windows.
    description: str = ""
    glibc: str | None = None
    kernel: str = ""
    distributions: tuple[str, ...] = ()  # From os-release, most specific first.
    container: bool = False
    shell: Shell = "posix"
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Device:
    pci_id: str
    name: str
    integrated: bool
    driver: str  # Level Zero's own numbering, in which only the build counts.


@dataclass(frozen=True)
class LevelZero:
    """What Level Zero says when it is asked."""

    outcome: Literal["ok", "no-loader", "failed", "crashed", "hung"]
    _: dataclasses.KW_ONLY
    detail: str = ""
    loader: str | None = None
    devices: tuple[Device, ...] = ()


@dataclass(frozen=True)
class Machine:
    host: Host
    _: dataclasses.KW_ONLY
    adapters: tuple[Adapter, ...] = ()
    level_zero: LevelZero = LevelZero("no-loader")
    linux_drivers: tuple[Path, ...] = ()  # Level Zero GPU drivers, with links resolved.
    opencl_driver: bool = True
    opencl_hidden: bool = False  # OCL_ICD_VENDORS leads to no GPU driver.
    wsl_missing: tuple[str, ...] = ()
    compile_missing: tuple[str, ...] = ()
    toolkit_compiler: Path | None = None
    toolkit_startup_files: tuple[Path, ...] = ()

    @property
    def linux_driver(self) -> str | None:
        """The version that the driver reports or, if it lists no GPU, that in its file's name."""
        reported = [device.driver for device in self.level_zero.devices]
        named = [path.name.partition(".so.")[2] for path in self.linux_drivers]
        return next((each for each in reported + named if len(numbers(each)) > 2), None)
