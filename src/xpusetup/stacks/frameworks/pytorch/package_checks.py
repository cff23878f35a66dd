"""Do torch and the packages around it belong together?"""

from collections.abc import Iterator, Sequence

from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import listing
from xpusetup.model.versions import allows, applicable, label, minor, version, without_labels
from xpusetup.stacks.frameworks.pytorch.builds import (
    is_gpu_ipex,
    is_intels_own,
    runs_on_xpu,
    signs,
    torch_of,
)
from xpusetup.stacks.frameworks.pytorch.members import (
    COMPANIONS,
    IPEX,
    PRODUCTS,
    TORCH,
    TRITON,
    is_xpu_triton,
)

# The finding for each package that old IPEX needs below some release.
_CAPPED = {"numpy": "numpy-abi", "setuptools": "setuptools-too-new"}


def build(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    torch = torch_of(inventory)
    if not (torch and torch.for_other_hardware):
        return
    shown = signs(inventory, matrix)
    listed = [each.version for each in inventory.distributions if each.name == TORCH]
    meant = bool(shown) or names.XPU_LABEL in map(label, listed)
    if torch.build == "CPU" and not meant and _is_for_another_framework(inventory, matrix):
        return
    summary = f"torch {torch.version} is the {torch.build} build, which cannot use an Intel GPU"
    evidence = [f"It is in {torch.location}"] if torch.location else []
    evidence += _made_for_xpu(shown)
    severity: Severity = "error" if meant else "note"
    yield finding("torch-wrong-build", severity, summary, evidence=evidence, packages=[TORCH])


def presence(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    if (
        torch_of(inventory)
        or not inventory.complete
        or _is_for_another_framework(inventory, matrix)
    ):
        return
    shown = signs(inventory, matrix)
    has_members = any(each.name != names.SYCL_RUNTIME for each in shown)
    if has_members or TORCH in inventory.by_name:
        summary, evidence = "torch is not installed", _made_for_xpu(shown)
        yield finding("torch-missing", "error", summary, evidence=evidence, packages=[TORCH])


def _is_for_another_framework(inventory: Inventory, matrix: Matrix) -> bool:
    return any(name in inventory.by_name and name not in PRODUCTS for name in matrix.products)


def _made_for_xpu(packages: Sequence[Distribution]) -> list[str]:
    if not packages:
        return []
    return [f"Made for Intel GPUs, and installed here: {listing(map(str, packages))}"]


def ipex_pairing(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    ipex, torch = inventory.version(IPEX), torch_of(inventory)
    if not ipex or not torch or not torch.version:
        return
    for_gpu = is_gpu_ipex(ipex, matrix)
    if not for_gpu and torch.build == "XPU":
        summary = f"IPEX {ipex} is the CPU line, beside torch {torch.version}"
        yield finding("ipex-wrong-build", "error", summary, packages=[IPEX])
        return
    release = matrix.products[IPEX].find(ipex)
    needed = str(release.packages[TORCH]) if release else minor(ipex)
    # Older IPEX links against Intel's patched torch, and fails with upstream's of the same number.
    needs_patched = release and label(needed) != names.XPU_LABEL
    if minor(needed) != minor(torch.version) or (needs_patched and not is_intels_own(torch)):
        summary = f"IPEX {ipex} needs torch {needed}, but torch {torch.version} is installed"
        severity: Severity = "error" if for_gpu else "warning"
        yield finding("ipex-torch-mismatch", severity, summary, packages=[IPEX])


def companions(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    torch = torch_of(inventory)
    if not torch or not runs_on_xpu(inventory):
        return
    for name in COMPANIONS:
        companion = inventory.by_name.get(name)
        needed = companion and inventory.requirements(companion).get(TORCH)
        # The label is left out: a CPU torchvision of the right release works beside an XPU torch.
        if not needed or allows(without_labels(needed.specifier), torch.version):
            continue
        # Intel's own builds were published with companions that name upstream's versions.
        if is_intels_own(torch) and minor(torch.version) in str(needed.specifier):
            continue
        summary = f"{companion} needs {needed}, but torch {torch.version} is installed"
        yield finding("companion-mismatch", "error", summary, packages=[name])


def triton(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    torch = inventory.by_name.get(TORCH)
    if not torch:
        return
    required = inventory.requirements(torch)
    asked = {name: required[name] for name in required if is_xpu_triton(name)}
    beside = [each for each in inventory.by_name.values() if each.origin == torch.origin]
    writers = [each for each in beside if is_xpu_triton(each.name) or each.name in TRITON.rivals]
    rightful = set(asked) or {each.name for each in writers if is_xpu_triton(each.name)}
    intruders = [each for each in writers if each.name not in rightful]
    if rightful and intruders:
        summary = f"{intruders[-1]} has taken the place of the XPU triton"
        evidence = [f"{each} writes the `triton` folder" for each in writers]
        evidence += [f"{torch} needs {needed}" for needed in asked.values()]
        yield finding("triton-conflict", "error", summary, evidence=evidence, packages=rightful)
    for name, needed in asked.items():
        installed = inventory.version(name)
        if inventory.fails(needed, installed):
            found = f"{installed} is installed" if installed else "it is not installed"
            summary = f"{torch} needs {needed}, but {found}"
            yield finding("triton-missing", "warning", summary, packages=[name])


def old_ipex_caps(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    ipex = inventory.version(IPEX)
    release = matrix.products[IPEX].find(ipex)
    if not release:
        return
    for name, cap in applicable(release.requires, inventory.markers):
        installed = inventory.version(name)
        if name in _CAPPED and inventory.fails(cap, installed):
            found = f"{name} {installed} is installed" if installed else "it is not installed"
            summary = f"IPEX {ipex} needs {cap}, but {found}"
            yield finding(_CAPPED[name], "error", summary, packages=[name])


def ipex_not_needed(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    archived = matrix.products[IPEX].archived
    if archived and runs_on_xpu(inventory) and IPEX in inventory.by_name:
        yield finding("ipex-not-needed", "note", archived, packages=[IPEX])


def newer_than_matrix(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    torch, newest = torch_of(inventory), matrix.products[TORCH].newest
    if not torch or torch.build != "XPU":
        return
    is_nightly = version(torch.version).is_devrelease
    if is_nightly or version(torch.version) > version(newest.version):
        what = "a nightly" if is_nightly else "newer than xpusetup knows"
        summary = f"torch {torch.version} is {what}, so its own metadata judges it"
        yield finding("stack-untested", "note", summary)


CHECKS = (
    build,
    presence,
    ipex_pairing,
    companions,
    triton,
    old_ipex_caps,
    ipex_not_needed,
    newer_than_matrix,
)
