"""Runs inside the inspected Python, from 3.8 on: lists the GPUs as its oneAPI runtime does.

The arguments are the framework's module, the SYCL library and its backends. The functions and the
numbers are those of ur_api.h, which the runtime's wheel ships.
"""

from __future__ import annotations

import ctypes
import os
import sys

TYPE_CHECKING = False  # Importing typing would double the time that this takes to start.
if TYPE_CHECKING:
    from typing import Any

ADAPTER_BACKEND, LEVEL_ZERO, GPU = 0, 1, 3
PCI_ID, DOUBLE_PRECISION, LARGEST_ALLOCATION, INTEGRATED, NAME, DRIVER = 2, 9, 28, 53, 66, 68
# SYCL applies these itself, on top of what the Unified Runtime lists.
FILTERS = {"ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_ALLOWLIST", "SYCL_DEVICE_FILTER"}
SYCL_LEVEL_ZERO, PLATFORM_SIZE = 2, 16
if sys.platform == "win32":
    GET_PLATFORMS = "?get_platforms@platform@_V1@sycl@@SA?AV?$vector@Vplatform@_V1@sycl@@V?$allocator@Vplatform@_V1@sycl@@@std@@@std@@XZ"
    GET_BACKEND = "?get_backend@platform@_V1@sycl@@QEBA?AW4backend@23@XZ"
else:
    GET_PLATFORMS = "_ZN4sycl3_V18platform13get_platformsEv"
    GET_BACKEND = "_ZNK4sycl3_V18platform11get_backendEv"


def answer(**values: object) -> None:
    print("\n@xpusetup " + ascii(values), flush=True)


def handles(function: Any, *owner: object) -> list[ctypes.c_void_p]:
    count = ctypes.c_uint32()
    function(*owner, 0, None, ctypes.byref(count))
    array = (ctypes.c_void_p * count.value)()
    if count.value:
        function(*owner, count.value, array, None)
    return [ctypes.c_void_p(handle) for handle in array]


def value(function: Any, handle: ctypes.c_void_p, key: int) -> bytes:
    buffer = ctypes.create_string_buffer(512)
    function(handle, key, ctypes.c_size_t(len(buffer)), buffer, None)
    return buffer.raw


def number(function: Any, handle: ctypes.c_void_p, key: int) -> int:
    return int.from_bytes(value(function, handle, key), "little")


def text(function: Any, handle: ctypes.c_void_p, key: int) -> str:
    return value(function, handle, key).partition(b"\0")[0].decode(errors="replace")


def gpus(loader: ctypes.CDLL) -> list[ctypes.c_void_p]:
    """The frameworks use Level Zero's alone."""
    loader.urLoaderInit(0, None)
    # oneAPI 2025.3 renamed this function, and in the same release gave up the list of adapters.
    takes_a_list = hasattr(loader, "urPrintPlatformBackend")
    found = []
    for adapter in handles(loader.urAdapterGet):
        if number(loader.urAdapterGetInfo, adapter, ADAPTER_BACKEND) == LEVEL_ZERO:
            owner = (ctypes.byref(adapter), 1) if takes_a_list else (adapter,)
            for platform in handles(loader.urPlatformGet, *owner):
                found += handles(loader.urDeviceGet, platform, GPU)
    return found


def filters_leave_a_gpu(sycl: ctypes.CDLL) -> bool:
    """SYCL lists only the platforms that still have a device, in a C++ vector."""
    if FILTERS.isdisjoint(os.environ) or not hasattr(sycl, GET_BACKEND):
        return True
    vector = (ctypes.c_size_t * 3)()  # Its start, its end, and the end of its room.
    sycl[GET_PLATFORMS](vector)
    platforms = map(ctypes.c_void_p, range(vector[0], vector[1], PLATFORM_SIZE))
    return any(sycl[GET_BACKEND](platform) & 0xFF == SYCL_LEVEL_ZERO for platform in platforms)


def described(info: Any, gpu: ctypes.c_void_p) -> dict[str, object]:
    return {
        "pci_id": f"{number(info, gpu, PCI_ID):04x}",
        "name": text(info, gpu, NAME),
        "integrated": bool(number(info, gpu, INTEGRATED)),
        "driver": text(info, gpu, DRIVER).partition("+")[0],
        "largest_allocation": number(info, gpu, LARGEST_ALLOCATION),
        "double_precision": bool(number(info, gpu, DOUBLE_PRECISION)),
    }


def opened(library: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(library)
    except OSError as error:
        # On Windows, ctypes ends its message with advice that is meant for programmers.
        answer(refused=os.path.basename(library), detail=str(error).partition(" Try using")[0])
        return None


def main(framework: str, sycl: str, *backends: str) -> None:
    for finder in list(sys.meta_path):
        if type(finder).__module__ == "xpusetup_hook":  # It waits for the framework's import.
            finder.find_spec(framework, None)
    if sys.platform == "win32":  # As the frameworks do when they are imported.
        os.add_dll_directory(os.path.dirname(sycl))
        os.environ["PATH"] = os.pathsep.join([os.path.dirname(sycl), os.environ.get("PATH", "")])
    loader = library = opened(sycl)
    if loader and sys.platform == "win32":  # There a library's handle does not reach further.
        loader = opened("ur_loader.dll")
    if not (library and loader):
        return answer(outcome="failed")
    if not hasattr(loader, "urLoaderInit"):
        return answer(outcome="not-asked")
    listed = gpus(loader) if filters_leave_a_gpu(library) else []
    devices = [described(loader.urDeviceGetInfo, gpu) for gpu in listed]
    if not devices:  # The runtime passes in silence over a backend that does not load.
        all(map(opened, backends))
    return answer(outcome="ok", devices=devices)


if __name__ == "__main__":
    main(*sys.argv[1:])
