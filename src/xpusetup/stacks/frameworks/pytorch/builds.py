"""Which build a torch or an IPEX is."""

import re
from collections.abc import Collection

from xpusetup.model import names
from xpusetup.model.inventory import Build, CoreCopy, Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.versions import label
from xpusetup.stacks.frameworks.pytorch.members import (
    COMPANIONS,
    IPEX,
    ONECCL,
    TORCH,
    is_xpu_triton,
)

_BUILDS: dict[str, Build] = {"xpu": "XPU", "cpu": "CPU", "cu": "CUDA", "rocm": "ROCm"}
_XPU_LIBRARIES = ("c10_xpu.dll", "libc10_xpu.so")
_ASSIGNMENT = re.compile(r"(?m)^(\w+)[^=\n]*= *['\"]([^'\"]*)")
# These bring the SYCL runtime for themselves.
_OTHER_SYCL_USERS = (
    "intel-extension-for-tensorflow",
    "dpctl",
    "jax-oneapi-plugin",
    "intel-extension-for-openxla",
)


def build_by_label(version: str) -> Build:
    """Intel's own older builds, and builds from source, are unknown."""
    for start, build in _BUILDS.items():
        if label(version).startswith(start):
            return build
    return "unknown"


def identify(version_module: str, libraries: Collection[str], stated: str) -> CoreCopy:
    """version.py has the build's label even where METADATA does not, so it comes first."""
    values = dict(_ASSIGNMENT.findall(version_module))
    version = values.get("__version__", stated)
    build = build_by_label(version)
    if values.get("xpu") or any(name in _XPU_LIBRARIES for name in libraries):
        # A CPU wheel written over an XPU one leaves these libraries behind, so a label wins.
        build = "XPU" if build == "unknown" else build
    elif "__version__" in values and not label(version):
        build = "CUDA" if values.get("cuda") else "CPU"
    year = values.get("xpu", "")[:4] or None
    return CoreCopy(name=TORCH, version=version, build=build, runtime_year=year)


def torch_of(inventory: Inventory) -> CoreCopy | None:
    core = inventory.core
    return core if core and core.name == TORCH else None


def runs_on_xpu(inventory: Inventory) -> bool:
    torch = torch_of(inventory)
    if not torch:
        return False
    # Intel's older builds of torch have no label that says so, but come with IPEX.
    return torch.build == "XPU" or (torch.build == "unknown" and IPEX in inventory.by_name)


def is_intels_own(torch: CoreCopy) -> bool:
    odd_label = bool(label(torch.version)) and build_by_label(torch.version) == "unknown"
    return torch.build == "unknown" or odd_label


def is_gpu_ipex(version: str, matrix: Matrix) -> bool:
    """The CPU line shares the name, but has its own release numbers."""
    return label(version) == names.XPU_LABEL or bool(matrix.products[IPEX].find(version))


def signs(inventory: Inventory, matrix: Matrix) -> list[Distribution]:
    def is_sign(each: Distribution) -> bool:
        if each.name in (*COMPANIONS, ONECCL):
            return label(each.version) == names.XPU_LABEL
        if each.name == IPEX:
            return is_gpu_ipex(each.version, matrix)
        if each.name == names.SYCL_RUNTIME:
            return inventory.by_name.keys().isdisjoint(_OTHER_SYCL_USERS)
        return is_xpu_triton(each.name)

    return list(filter(is_sign, inventory.by_name.values()))
