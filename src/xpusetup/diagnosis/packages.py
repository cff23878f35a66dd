"""Do the stack's packages belong together? These checks serve `doctor` and `explain` alike."""

from collections.abc import Iterator

from packaging.requirements import Requirement

from xpusetup.model import names
from xpusetup.model.catalog import finding
from xpusetup.model.environment import Distribution, Inventory, TorchCopy
from xpusetup.model.findings import Finding, Severity
from xpusetup.model.matrix import Matrix
from xpusetup.model.text import listing
from xpusetup.model.versions import allows, applicable, label, minor, public, version


def requirements(distribution: Distribution, inventory: Inventory) -> dict[str, Requirement]:
    return dict(applicable(distribution.requires, inventory.markers))


def is_gpu_ipex(installed: str, matrix: Matrix) -> bool:
    """The CPU line shares the name, but has its own release numbers."""
    return label(installed) == names.XPU_LABEL or bool(matrix.ipex.find(installed))


def xpu_signs(inventory: Inventory, matrix: Matrix) -> list[Distribution]:
    """The packages, other than torch, that show that someone meant to use an Intel GPU."""
    return [
        distribution
        for name, distribution in inventory.by_name.items()
        if names.is_xpu_triton(name)
        or (name in names.OPTIONAL and label(distribution.version) == names.XPU_LABEL)
        or (name == names.IPEX and is_gpu_ipex(distribution.version, matrix))
        or (name == names.SYCL_RUNTIME and not _serves_something_else(inventory))
    ]


def _serves_something_else(inventory: Inventory) -> bool:
    return any(name in inventory.by_name for name in (names.ITEX, "dpctl", "jax-oneapi-plugin"))


def runs_on_xpu(inventory: Inventory) -> bool:
    """Intel's older builds of torch have no label that says so, but come with IPEX."""
    torch = inventory.torch
    intels = bool(torch and torch.build == "unknown" and names.IPEX in inventory.by_name)
    return bool(torch and torch.build == "XPU") or intels


def _is_intels_own(torch: TorchCopy) -> bool:
    return torch.build == "unknown" or (
        bool(label(torch.version)) and TorchCopy.build_of(torch.version) == "unknown"
    )


def torch_build(inventory: Inventory, matrix: Matrix, has_gpu: bool) -> Iterator[Finding]:
    torch, signs = inventory.torch, xpu_signs(inventory, matrix)
    made_for = f"Made for Intel GPUs, and installed here: {listing(map(str, signs))}"
    evidence = [made_for] if signs else []
    if torch and torch.build in ("CPU", "CUDA", "ROCm"):
        summary = f"torch {torch.version} is the {torch.build} build, which cannot use an Intel GPU"
        where = [f"It is in {torch.location}"] if torch.location else []
        listed = [d for d in inventory.distributions if d.name == names.TORCH]
        meant = signs or any(label(each.version) == names.XPU_LABEL for each in listed)
        wanted = meant or (has_gpu and names.ITEX not in inventory.by_name)
        severity: Severity = "error" if wanted else "note"
        yield finding("torch-wrong-build", severity, summary, where + evidence, packages=["torch"])
    elif not torch and inventory.complete and names.ITEX not in inventory.by_name:
        members = [sign for sign in signs if sign.name != names.SYCL_RUNTIME]
        if members or names.TORCH in inventory.by_name:
            yield finding(
                "torch-missing", "error", "torch is not installed", evidence, packages=["torch"]
            )
        else:
            summary = (
                "This environment has no stack: neither torch nor Intel's TensorFlow extension"
            )
            yield finding("no-stack", "warning", summary)


def ipex_pairing(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    ipex, torch = inventory.version(names.IPEX), inventory.torch
    if not ipex or not torch or not torch.version:
        return
    if not is_gpu_ipex(ipex, matrix) and torch.build == "XPU":
        summary = f"IPEX {ipex} is the CPU line, beside torch {torch.version}"
        yield finding("ipex-wrong-build", "error", summary, packages=[names.IPEX])
        return
    release = matrix.ipex.find(ipex)
    needed = str(release.packages[names.TORCH]) if release else minor(ipex)
    # Older IPEX links against Intel's patched torch, and fails with upstream's of the same number.
    patched = release and label(needed) != names.XPU_LABEL
    if minor(needed) != minor(torch.version) or (patched and not _is_intels_own(torch)):
        summary = f"IPEX {ipex} needs torch {needed}, but torch {torch.version} is installed"
        severity: Severity = "error" if is_gpu_ipex(ipex, matrix) else "warning"
        yield finding("ipex-torch-mismatch", severity, summary, packages=[names.IPEX])


def companions(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    torch = inventory.torch
    if not torch or not runs_on_xpu(inventory):
        return
    for name in names.COMPANIONS:
        companion = inventory.by_name.get(name)
        needed = companion and requirements(companion, inventory).get(names.TORCH)
        # The label is left out: a CPU torchvision of the right release works beside an XPU torch.
        if needed and not allows(",".join(map(public, map(str, needed.specifier))), torch.version):
            summary = f"{companion} needs {needed}, but torch {torch.version} is installed"
            # Intel's own builds were published with companions that name upstream's versions.
            if not _is_intels_own(torch) or minor(torch.version) not in str(needed.specifier):
                yield finding("companion-mismatch", "error", summary, packages=[name])


def triton(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    installed = inventory.by_name
    if not (torch := installed.get(names.TORCH)):
        return
    asked = {n: r for n, r in requirements(torch, inventory).items() if names.is_xpu_triton(n)}
    present = [
        distribution
        for name, distribution in installed.items()
        if (names.is_xpu_triton(name) or name in names.OTHER_TRITONS)
        and distribution.origin == torch.origin
    ]
    ours = {*asked} or {each.name for each in present if names.is_xpu_triton(each.name)}
    if ours and (strangers := [each for each in present if each.name not in ours]):
        summary = f"{strangers[-1]} has taken the place of the XPU triton"
        evidence = [f"{each} writes the `triton` folder" for each in present]
        evidence += [f"{torch} needs {requirement}" for requirement in asked.values()]
        yield finding("triton-conflict", "error", summary, evidence, packages=ours)
    for name, requirement in asked.items():
        have = inventory.version(name)
        if not allows(requirement.specifier, have) if have else inventory.complete:
            found = f"{have} is installed" if have else "it is not installed"
            summary = f"{torch} needs {requirement}, but {found}"
            yield finding("triton-missing", "warning", summary, packages=[name])


def old_stack_traps(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    ipex = inventory.version(names.IPEX)
    release = matrix.ipex.find(ipex) if ipex else None
    causes = {"numpy": "numpy-abi", "setuptools": "setuptools-too-new"}
    for name, cap in applicable(release.requires if release else (), inventory.markers):
        have = inventory.version(name)
        if name in causes and (not allows(cap.specifier, have) if have else inventory.complete):
            found = f"{name} {have} is installed" if have else "it is not installed"
            summary = f"IPEX {ipex} needs {cap}, but {found}"
            yield finding(causes[name], "error", summary, packages=[name])


def tensorflow(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    itex = inventory.by_name.get(names.ITEX)
    if not itex:
        return
    needed = requirements(itex, inventory).get(names.TENSORFLOW)
    have = inventory.version(names.TENSORFLOW) or inventory.version("tensorflow-cpu")
    if needed and (not allows(needed.specifier, have) if have else inventory.complete):
        found = f"TensorFlow {have} is installed" if have else "it is not installed"
        summary = f"Intel's extension {itex.version} needs {needed}, but {found}"
        yield finding("tensorflow-mismatch", "error", summary, packages=[names.TENSORFLOW])
    # The extension's extras choose a library whose version is the extension's and one digit.
    values = {**inventory.markers, "extra": names.XPU_LABEL}
    library = dict(applicable(itex.requires, values)).get(names.ITEX_LIBRARY)
    have = inventory.version(names.ITEX_LIBRARY)
    if library and not (have and allows(library.specifier, have)):
        summary = f"Intel's extension {itex.version} lacks its XPU library, {library.specifier}"
        yield finding("tensorflow-mismatch", "error", summary, packages=[names.ITEX_LIBRARY])


def ipex_not_needed(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    if matrix.ipex.archived and runs_on_xpu(inventory) and names.IPEX in inventory.by_name:
        yield finding("ipex-not-needed", "note", matrix.ipex.archived)


def newer_than_matrix(inventory: Inventory, matrix: Matrix) -> Iterator[Finding]:
    torch, newest = inventory.torch, matrix.torch.release[-1].version
    if torch and torch.build == "XPU" and version(torch.version) > version(newest):
        summary = f"torch {torch.version} is newer than the matrix, so its own metadata judges it"
        yield finding("stack-untested", "note", summary)


CHECKS = (ipex_pairing, companions, triton, old_stack_traps, tensorflow)
