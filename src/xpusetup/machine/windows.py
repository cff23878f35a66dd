"""The display adapters that are present on Windows, from SetupAPI and the registry."""

import contextlib
import ctypes
import re
import sys

from xpusetup.model.machine import Adapter

_DISPLAY_CLASS = bytes.fromhex("68e9364d25e3ce11bfc108002be10318")  # {4d36e968-e325-11ce-...}
_PRESENT, _HAS_PROBLEM, _DEVICE_INFO_SIZE = 0x2, 0x400, 32
DISABLED = 22  # The problem code of a device that was switched off in Device Manager.


def intel_pci_id(instance: str) -> str | None:
    match = re.search(r"(?i)VEN_8086&DEV_([0-9a-f]{4})", instance)
    return match[1].lower() if match else None


def adapters() -> tuple[Adapter, ...]:
    found = []
    for instance, problem in _present_displays():
        if pci_id := intel_pci_id(instance):
            driver = "Control\\Class\\" + _registry(rf"Enum\{instance}", "Driver")
            # Without Intel's driver, Microsoft's basic one takes the card.
            intels = "microsoft" not in _registry(driver, "ProviderName").lower()
            version = _registry(driver, "DriverVersion") if intels else None
            found.append(
                Adapter(
                    pci_id,
                    name=_registry(driver, "DriverDesc"),
                    windows_driver=version or None,
                    stopped=problem is not None,
                    withheld="disabled" if problem == DISABLED else None,
                )
            )
    return tuple(found)


def _present_displays() -> list[tuple[str, int | None]]:
    """Each with its problem code. The registry would not do: the keys of removed cards stay there."""
    found: list[tuple[str, int | None]] = []
    if sys.platform == "win32":
        setup = ctypes.WinDLL("setupapi")
        setup.SetupDiGetClassDevsW.restype = ctypes.c_void_p
        devices = ctypes.c_void_p(setup.SetupDiGetClassDevsW(_DISPLAY_CLASS, None, None, _PRESENT))
        info = (ctypes.c_uint32 * 8)(_DEVICE_INFO_SIZE)  # SP_DEVINFO_DATA
        instance = ctypes.create_unicode_buffer(400)
        status, problem = ctypes.c_ulong(), ctypes.c_ulong()
        while setup.SetupDiEnumDeviceInfo(devices, len(found), info):
            setup.SetupDiGetDeviceInstanceIdW(devices, info, instance, len(instance), None)
            status.value = 0
            setup.CM_Get_DevNode_Status(ctypes.byref(status), ctypes.byref(problem), info[5], 0)
            found.append((instance.value, problem.value if status.value & _HAS_PROBLEM else None))
        setup.SetupDiDestroyDeviceInfoList(devices)
    return found


def _registry(key: str, name: str) -> str:
    if sys.platform == "win32":
        import winreg

        path = rf"SYSTEM\CurrentControlSet\{key}"
        with (
            contextlib.suppress(OSError),
            winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as opened,
        ):
            return str(winreg.QueryValueEx(opened, name)[0])
    return ""
