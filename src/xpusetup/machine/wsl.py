"""Under WSL2 the PCI bus shows no Intel device, so Windows or Level Zero has to name the GPU."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from xpusetup.machine import level_zero, process
from xpusetup.machine.windows import DISABLED, intel_pci_id
from xpusetup.model.machine import Adapter, Host

_QUERY = (
    "Get-CimInstance Win32_VideoController | "
    "Select-Object Name,PNPDeviceID,DriverVersion,ConfigManagerErrorCode | ConvertTo-Json -Compress"
)


def adapters(host: Host) -> tuple[Adapter, ...]:
    if found := _ask_windows(host):
        return found
    devices = level_zero.probe(host.variables).devices
    return tuple(Adapter(device.pci_id, name=device.name) for device in devices)


def _ask_windows(host: Host) -> tuple[Adapter, ...]:
    powershell = shutil.which("powershell.exe", path=host.variables.get("PATH"))
    if not powershell:
        return ()
    try:
        finished = process.run([powershell, "-NoProfile", "-c", _QUERY], timeout=20)
    except OSError:  # Interop is switched off.
        return ()
    return tuple(parse_adapters(finished.output))


def parse_adapters(text: str) -> Iterator[Adapter]:
    try:
        answer = json.loads(text)
    except ValueError:
        return
    for row in answer if isinstance(answer, list) else [answer]:
        if pci_id := intel_pci_id(row.get("PNPDeviceID") or ""):
            yield Adapter(
                pci_id,
                name=row.get("Name") or "",
                windows_driver=row.get("DriverVersion"),
                stopped=bool(row.get("ConfigManagerErrorCode")),
                withheld="disabled" if row.get("ConfigManagerErrorCode") == DISABLED else None,
            )


def missing_parts(root: Path) -> tuple[str, ...]:
    parts = ("dev/dxg", "usr/lib/wsl/lib/libdxcore.so")
    return tuple(f"/{part}" for part in parts if not (root / part).exists())
