"""The display adapters that are present on Windows, from the configuration manager."""

import re
import sys

from xpusetup.records.machine import Adapter

_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_FILTER_PRESENT_OF_CLASS = 0x100 | 0x200
_HAS_PROBLEM = 0x400


def intel_pci_id(instance: str) -> str | None:
    match = re.search(r"(?i)VEN_8086&DEV_([0-9a-f]{4})", instance)
    return match[1].lower() if match else None


def adapters() -> tuple[Adapter, ...]:
    if sys.platform != "win32":
        return ()
    import ctypes
    import winreg

    def value(key: str, name: str) -> str:
        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"SYSTEM\CurrentControlSet\{key}") as k:
                return str(winreg.QueryValueEx(k, name)[0])
        except OSError:
            return ""

    # The registry alone would not do: the keys of removed cards stay there.
    manager, length = ctypes.WinDLL("cfgmgr32"), ctypes.c_ulong()
    flags = _FILTER_PRESENT_OF_CLASS
    manager.CM_Get_Device_ID_List_SizeW(ctypes.byref(length), _DISPLAY_CLASS, flags)
    instances = ctypes.create_unicode_buffer(length.value + 1)
    manager.CM_Get_Device_ID_ListW(_DISPLAY_CLASS, instances, length, flags)

    found = []
    for instance in "".join(instances[:]).split("\0"):
        if pci_id := intel_pci_id(instance):
            node, status, problem = ctypes.c_ulong(), ctypes.c_ulong(), ctypes.c_ulong()
            manager.CM_Locate_DevNodeW(ctypes.byref(node), instance, 0)
            manager.CM_Get_DevNode_Status(ctypes.byref(status), ctypes.byref(problem), node, 0)
            driver = "Control\\Class\\" + value(rf"Enum\{instance}", "Driver")
            # Without Intel's driver, Microsoft's basic one takes the card.
            intels = "microsoft" not in value(driver, "ProviderName").lower()
            found.append(
                Adapter(
                    pci_id,
                    name=value(driver, "DriverDesc"),
                    windows_driver=(value(driver, "DriverVersion") or None) if intels else None,
                    stopped=bool(status.value & _HAS_PROBLEM),
                )
            )
    return tuple(found)
