"""Recorded machines, and a fake Level Zero."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from standin.native import compiler
from support.tools import program

WSL = {"proc/sys/kernel/osrelease": "6.6.87.2-microsoft-standard-WSL2\n"}
DXG = {"dev/dxg": "", "usr/lib/wsl/lib/libdxcore.so": ""}

# FAKE_GPUS lists devices as "pci id:integrated", or says how to misbehave.
LEVEL_ZERO = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static unsigned ids[4], integrated[4], count;
uint32_t zeInit(int flags) {
    const char *gpus = getenv("FAKE_GPUS");
    if (!strcmp(gpus, "crash")) abort();
    if (!strcmp(gpus, "hang")) sleep(600);
    count = sscanf(gpus, "%x:%u,%x:%u", ids, integrated, ids + 1, integrated + 1) / 2;
    return count ? 0 : 0x78000001;
}
uint32_t zelLoaderGetVersions(size_t *n, char *table) {
    *n = 1;
    if (table) { strcpy(table, "loader"); memcpy(table + 68, (uint32_t[]){1, 32, 0}, 12); }
    return 0;
}
uint32_t zeDriverGet(uint32_t *n, void **drivers) { *n = 1; if (drivers) *drivers = ids; return 0; }
uint32_t zeDriverGetProperties(void *driver, uint32_t *p) { p[8] = 0x01030000 + 39395; return 0; }
uint32_t zeDeviceGet(void *driver, uint32_t *n, void **devices) {
    *n = count;
    for (unsigned i = 0; devices && i < count; i++) devices[i] = ids + i;
    return 0;
}
uint32_t zeDeviceGetProperties(unsigned *device, uint32_t *p) {
    if (p[0] != 3) abort();
    p[4] = 1; p[5] = 0x8086; p[6] = *device; p[7] = integrated[device - ids];
    sprintf((char *)(p + 28), "Fake GPU %x", *device);
    return 0;
}
"""


def _compile(source, path, gcc):
    path.unlink(missing_ok=True)
    path.write_bytes(_compiled(source, path.name, gcc))
    path.chmod(0o755)


@cache
def _compiled(source, name, gcc):
    with tempfile.TemporaryDirectory() as folder:
        command = [gcc, "-shared", "-fPIC", "-xc", "-", "-o", Path(folder, name)]
        subprocess.run(command, input=source.encode(), check=True)
        return Path(folder, name).read_bytes()


def fake_level_zero(folder, gpus="56a0:0", loader="1, 32, 0"):
    """The variables under which the loader is the fake one."""
    folder.mkdir(exist_ok=True)
    _compile(LEVEL_ZERO.replace("1, 32, 0", loader), folder / "libze_loader.so.1", program("gcc"))
    return {"LD_LIBRARY_PATH": str(folder), "FAKE_GPUS": gpus}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def card(pci_id, slot=3, driver="i915", vendor="0x8086", kind="0x030000", bar=16 << 30, node=True):
    """The files of one PCI device."""
    folder, name = f"sys/bus/pci/devices/0000:0{slot}:00.0", f"renderD{125 + slot}"
    start = 0x6000000000
    rows = [(0x82000000, 0x82FFFFFF), (0, 0), (start, start + bar - 1)]
    return {
        f"{folder}/vendor": f"{vendor}\n",
        f"{folder}/device": f"0x{pci_id}\n",
        f"{folder}/class": f"{kind}\n",
        f"{folder}/uevent": f"DRIVER={driver}\n" if driver else "",
        f"{folder}/resource": "".join(f"{a:#018x} {b:#018x} {0x14220C:#018x}\n" for a, b in rows),
        f"{folder}/drm/{name}/dev": "226:128\n",
        **({f"dev/dri/{name}": ""} if node else {}),
    }


def system(kernel="6.14.0-15-generic", driver="1.17.39395"):
    """A system with the GPU drivers installed, unless `driver` is None."""
    files = {
        "proc/sys/kernel/osrelease": f"{kernel}\n",
        "etc/os-release": 'PRETTY_NAME="A Linux"\nID=ubuntu\nVERSION_ID="24.04"\n',
        "usr/include/level_zero/ze_api.h": "",
    }
    if driver:
        files |= {
            f"usr/lib/x86_64-linux-gnu/libze_intel_gpu.so.{driver}": "",
            "etc/OpenCL/vendors/intel.icd": "/usr/lib/intel-opencl/libigdrcl.so\n",
            "usr/lib/intel-opencl/libigdrcl.so": "",
        }
    return files


def lay_out(root, files):
    write(root, files)
    for library in root.glob("usr/lib/*/libze_intel_gpu.so.1.*"):
        library.with_name("libze_intel_gpu.so.1").symlink_to(library.name)
    return root


# FAKE_RUNTIME is the number of GPUs, or says how to misbehave.
UNIFIED_RUNTIME = r"""
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int some(uint32_t count, void **handles, uint32_t *n) {
    if (n) *n = count;
    for (uint32_t i = 0; handles && i < count; i++) handles[i] = handles;
    return 0;
}
int urLoaderInit(int flags, void *config) {
    if (!strcmp(getenv("FAKE_RUNTIME"), "crash")) abort();
    if (!strcmp(getenv("FAKE_RUNTIME"), "hang")) sleep(600);
    return 0;
}
int urAdapterGet(uint32_t room, void **handles, uint32_t *n) { return some(1, handles, n); }
int urAdapterGetInfo(void *adapter, int key, size_t size, int *value, void *n) { return !(*value = 1); }
int urPlatformGet(void *adapter, uint32_t room, void **handles, uint32_t *n) { return some(1, handles, n); }
int urDeviceGet(void *platform, int kind, uint32_t room, void **handles, uint32_t *n) {
    return some(atoi(getenv("FAKE_RUNTIME")), handles, n);
}
int urDeviceGetInfo(void *device, int key, size_t size, void *value, void *n) {
    if (key == 2) *(uint32_t *)value = 0x56a0;
    if (key == 28) *(uint64_t *)value = 4ull << 30;
    if (key == 68) strcpy(value, "1.17.39395+3");
    return 0;
}
"""


def fake_runtime(folder):
    """A SYCL library in `folder` that answers as the Unified Runtime would."""
    _compile(UNIFIED_RUNTIME, folder / "libsycl.so.9", program("gcc"))


# What Intel's real adapter has to be told before it lists a GPU. The offsets are those of ze_api.h.
_WINDOWS_LEVEL_ZERO = r"""
#include <stdint.h>
#include <string.h>
static int gpu;
static int one(uint32_t *n, void **handles) { *n = 1; if (handles) *handles = &gpu; return 0; }
int zelLoaderGetVersions(size_t *n, char *table) {
    *n = 1;
    if (table) { strcpy(table, "loader"); memcpy(table + 68, (uint32_t[]){1, 32, 0}, 12); }
    return 0;
}
int zeDriverGet(uint32_t *n, void **drivers) { return one(n, drivers); }
int zeDriverGetProperties(void *driver, uint32_t *p) { p[8] = 0x01030000 + 39395; return 0; }
int zeDeviceGet(void *driver, uint32_t *n, void **devices) { return one(n, devices); }
int zeDeviceGetProperties(void *device, uint32_t *p) {
    p[4] = 1; p[5] = 0x8086; p[6] = 0x56a0; p[11] = 1;
    strcpy((char *)(p + 28), "Fake GPU");
    return 0;
}
int zeDeviceGetCommandQueueGroupProperties(void *device, uint32_t *n, uint32_t *p) {
    *n = 1;
    if (p) { p[4] = 3; p[8] = 1; }
    return 0;
}
"""


def fake_windows_level_zero(path, functions):
    """Those of the functions that it does not define succeed, and do nothing."""
    idle = [name for name in {"zeInit", *functions} if f" {name}(" not in _WINDOWS_LEVEL_ZERO]
    source = _WINDOWS_LEVEL_ZERO + "".join(f"int {name}() {{ return 0; }}\n" for name in idle)
    _compile(source, path, compiler("windows"))
