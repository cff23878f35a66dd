"""Runs in a child process. The structures are those of Level Zero's ze_api.h, on 64 bits."""

from __future__ import annotations

import ctypes
import struct
import sys

TYPE_CHECKING = False  # Importing typing would double the time that this takes to start.
if TYPE_CHECKING:
    from typing import Any

GPU, INTEGRATED, INTEL = 1, 1, 0x8086
DRIVER_PROPERTIES, DEVICE_PROPERTIES = 0x1, 0x3
FIRST_BUILD = 0x01030000


def answer(**values: object) -> None:
    print("@xpusetup " + ascii(values), flush=True)


def handles(function: Any, *owner: ctypes.c_void_p) -> list[ctypes.c_void_p]:
    count = ctypes.c_uint32()
    function(*owner, ctypes.byref(count), None)
    array = (ctypes.c_void_p * count.value)()
    function(*owner, ctypes.byref(count), array)
    return [ctypes.c_void_p(handle) for handle in array]


def properties(function: Any, handle: ctypes.c_void_p, kind: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(struct.pack("<I", kind), size)
    function(handle, buffer)
    return buffer.raw


def loader_version(loader: ctypes.CDLL) -> str | None:
    count = ctypes.c_size_t()
    if hasattr(loader, "zelLoaderGetVersions"):
        loader.zelLoaderGetVersions(ctypes.byref(count), None)
        table = ctypes.create_string_buffer(80 * count.value)
        loader.zelLoaderGetVersions(ctypes.byref(count), table)
        for name, _, *parts in struct.iter_unpack("<64s4I", table.raw):
            if name.startswith(b"loader\0"):
                return ".".join(map(str, parts))
    return None


def mapped_libraries() -> set[str]:
    try:
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            return {line[line.index("/") :].rstrip() for line in maps if ".so" in line}
    except OSError:  # Only Linux has it.
        return set()


def main() -> None:
    pythons_own = mapped_libraries()
    try:
        loader = ctypes.CDLL("ze_loader.dll" if sys.platform == "win32" else "libze_loader.so.1")
    except OSError as error:
        # On Windows, ctypes ends its message with advice that is meant for programmers.
        return answer(outcome="no-loader", detail=str(error).partition(" Try using")[0])
    status = loader.zeInit(GPU) & 0xFFFFFFFF
    answer(loader=loader_version(loader))
    if status:  # Carrying on after a failed start crashes some loaders.
        return answer(outcome="failed", detail=f"zeInit returned {status:#010x}")
    devices = []
    for driver in handles(loader.zeDriverGet):
        about = properties(loader.zeDriverGetProperties, driver, DRIVER_PROPERTIES, 40)
        build = struct.unpack_from("<I", about, 32)[0] - FIRST_BUILD
        for device in handles(loader.zeDeviceGet, driver):
            about = properties(loader.zeDeviceGetProperties, device, DEVICE_PROPERTIES, 368)
            kind, vendor, pci_id, flags = struct.unpack_from("<4I", about, 16)
            if kind == GPU and vendor == INTEL:
                devices.append(
                    {
                        "pci_id": f"{pci_id:04x}",
                        "name": about[112:].split(b"\0")[0].decode(errors="replace"),
                        "integrated": bool(flags & INTEGRATED),
                        "driver": f"1.3.{build}",
                        "largest_allocation": struct.unpack_from("<Q", about, 40)[0],
                    }
                )
    return answer(outcome="ok", devices=devices, libraries=sorted(mapped_libraries() - pythons_own))


if __name__ == "__main__":
    main()
