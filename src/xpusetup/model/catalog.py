"""Every finding that xpusetup can report, root causes first."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from xpusetup.model.findings import Finding, Scope, Severity


class Cause(NamedTuple):
    scope: Scope
    meaning: str
    remedy: str
    explains: str = ""  # The ids that follow from this one, and become its evidence.
    repairs: bool = True


def _environment(meaning: str, remedy: str, explains: str = "", repairs: bool = True) -> Cause:
    return Cause("environment", meaning, remedy, explains, repairs)


def _unrepaired(meaning: str, remedy: str, explains: str = "") -> Cause:
    return Cause("environment", meaning, remedy, explains, repairs=False)


def _shell(meaning: str, remedy: str, explains: str = "") -> Cause:
    return Cause("shell", meaning, remedy, explains, repairs=False)


def _machine(meaning: str, remedy: str, explains: str = "") -> Cause:
    return Cause("machine", meaning, remedy, explains, repairs=False)


_LOADING = "library-missing runtime-missing runtime-mismatch library-off-path"
_PAIRING = "ipex-torch-mismatch companion-mismatch triton-conflict triton-missing"
_NO_DEVICE = "no-device opencl-missing compile-toolchain-missing"
_REPAIR = "`xpusetup repair`"

# fmt: off
CATALOG = {
    "operation-unfinished": _environment("A change to the environment was cut off", f"{_REPAIR} takes it back. After a `create`, run `create` again", f"no-stack duplicate-install files-damaged guard-stale {_PAIRING} {_LOADING}"),
    "no-stack": _unrepaired("Neither torch nor Intel's TensorFlow extension is installed", "`xpusetup add torch`"),
    "user-site-leak": _environment("Per-user packages or libraries are used in place of the environment's own", f"{_REPAIR} puts them behind the environment's own", f"torch-wrong-build numpy-abi setuptools-too-new {_PAIRING} {_LOADING}"),
    "torch-wrong-build": _environment("torch is a CPU or CUDA build", f"{_REPAIR} installs the XPU build", f"files-damaged {_PAIRING} {_LOADING}"),
    "torch-shadowed": _shell("Another torch comes first on the import path", "Take it off `PYTHONPATH` or leave its folder. `xpusetup run` avoids the variable"),
    "duplicate-install": _environment("A package is installed twice, or half removed", f"{_REPAIR} installs it once, whole", "files-damaged"),
    "torch-missing": _environment("Parts of an XPU stack are installed, but torch is not", f"{_REPAIR} installs the torch that they belong to"),
    "ipex-wrong-build": _environment("IPEX is its CPU line", f"{_REPAIR} installs the XPU line", "ipex-torch-mismatch"),
    "ipex-torch-mismatch": _environment("IPEX was built for another torch", f"{_REPAIR} pairs them, or with `--drop-ipex` removes IPEX", f"companion-mismatch {_LOADING}"),
    "tensorflow-mismatch": _environment("Intel's extension does not fit the installed TensorFlow", f"{_REPAIR} installs the pair that fits"),
    "execstack-refused": _unrepaired("This glibc refuses a library of old IPEX", "`xpusetup repair --drop-ipex`"),
    "companion-mismatch": _environment("torchvision or torchaudio was built for another torch", f"{_REPAIR} installs the one that fits"),
    "triton-conflict": _environment("Another triton was written over the XPU one", f"{_REPAIR} removes it and restores the XPU one", "triton-missing"),
    "triton-missing": _environment("The XPU triton is absent, or not the one that torch asks for", f"{_REPAIR} installs it"),
    "runtime-shadowed": _shell("Another oneAPI runtime is loaded in place of the environment's", "Do not source `setvars`. `xpusetup run` avoids it, and `xpusetup repair` mends it where no variable is the cause"),
    "oneapi-not-activated": _environment("An old stack needs the oneAPI toolkit, which is not on the search path", f"{_REPAIR} points the environment at the toolkit, or with `--drop-ipex` moves to plain torch"),
    "runtime-mismatch": _environment("The oneAPI runtime is not the one that a package was built for", f"{_REPAIR} swaps the runtime as a set. An add-on needs a build for torch's runtime", "runtime-missing library-missing"),
    "runtime-missing": _environment("A part of the oneAPI runtime is not installed", f"{_REPAIR} installs it", "library-missing"),
    "files-damaged": _environment("Installed files are missing or changed", f"{_REPAIR} reinstalls the packages that own them", "library-missing"),
    "library-off-path": _environment("A library is installed where the loader does not look", f"{_REPAIR} makes its folder searchable"),
    "libuv-missing": _unrepaired("Intel's older torch needs `uv.dll`, which no wheel ships", "`conda install libuv`, or `xpusetup repair --drop-ipex`"),
    "libstdcxx-too-old": _unrepaired("conda's libstdc++ is too old for the system's GPU driver", "`conda install -c conda-forge libstdcxx-ng`: conda owns the file, so `repair` leaves it"),
    "library-missing": _unrepaired("A library is missing, and no package of the stack ships it", "Install it with the system's package manager"),
    "numpy-abi": _environment("An old stack was built for numpy 1", f"{_REPAIR} installs a numpy that fits"),
    "setuptools-too-new": _environment("Old IPEX imports parts of setuptools that are gone", f"{_REPAIR} installs a setuptools that fits"),
    "torch-too-old-for-gpu": _unrepaired("The GPU is newer than this torch", "`xpusetup repair --torch VERSION`"),
    "guard-stale": _environment("The pip guard no longer fits the environment", f"{_REPAIR} rewrites it"),
    "os-unsupported": _machine("The stack has no build for this system", "Use x86-64 Linux, WSL2 or Windows, as `xpusetup stacks` lists"),
    "python-unsupported": _unrepaired("No stack has wheels for this Python", "`xpusetup create` picks a Python that has them"),
    "msvc-runtime-missing": _machine("The Visual C++ runtime is not installed", "Install Microsoft's Visual C++ Redistributable"),
    "msvc-runtime-old": _machine("An old Visual C++ runtime can crash the stack", "Update the Redistributable, or the package that brings the old copy"),
    "gpu-unsupported": _machine("The stack does not support this GPU", "Use an Arc, a Core Ultra or a Data Center Max GPU. `xpusetup gpus` lists them"),
    "gpu-driver-missing": _machine("The GPU's driver is not installed or not running", "Install the driver. `doctor` prints the commands", f"level-zero-missing gpu-not-passed driver-too-old {_NO_DEVICE}"),
    "level-zero-missing": _machine("The Level Zero loader is not installed", "Install the loader and the GPU driver. `doctor` prints the commands", _NO_DEVICE),
    "gpu-not-found": _machine("No Intel GPU is present", "Check that the GPU is fitted and enabled, or passed to this machine", _NO_DEVICE),
    "gpu-not-passed": _machine("A container or WSL2 cannot reach the GPU", "Pass `/dev/dri`, or `/dev/dxg` and `/usr/lib/wsl`, to the container", _NO_DEVICE),
    "render-permission": _machine("This user may not open the GPU's render node", "Join the node's group, then log in again", "no-device"),
    "driver-too-old": _machine("The GPU driver or the Level Zero loader is too old", "Update both together. `doctor` prints the commands", "no-device"),
    "driver-too-new": _machine("The driver is too new for this stack", "Move to the newest torch with `xpusetup repair --torch VERSION`, or go back one driver"),
    "driver-known-bad": _machine("This driver or kernel is known to fail", "Change to the version that the finding names"),
    "kernel-too-old": _machine("The kernel is older than the GPU", "Update the kernel"),
    "rebar-disabled": _machine("Resizable BAR is off", "Turn on Above 4G Decoding and Resizable BAR in the firmware", "no-device"),
    "wsl-driver-abort": _machine("The GPU driver aborts under WSL2", "Use Windows 11, run `wsl --update`, and update the drivers on Windows and inside WSL2"),
    "opencl-missing": _machine("The OpenCL GPU driver, which matrix products need, is not installed", "Install it. `doctor` prints the commands"),
    "device-hidden": _shell("A variable hides the GPU", "Unset it. `xpusetup run` avoids it", "no-device"),
    "opencl-icd-hidden": _shell("`OCL_ICD_VENDORS` hides the OpenCL GPU driver", "Unset it. `xpusetup run` avoids it"),
    "igpu-conflict": _shell("An old stack mixes up the integrated and the discrete GPU", "`xpusetup run` selects the discrete one. A newer torch does so by itself"),
    "variable-risky": _shell("A variable is known to crash or disturb the runtime", "Unset it"),
    "no-device": _machine("The driver lists no GPU, for a reason that is not visible", "Update the loader and the driver together. `SYCL_UR_TRACE=1` shows why an adapter does not load"),
    "compile-toolchain-missing": _machine("`torch.compile` lacks a compiler or the Level Zero headers", "Install them. Everything else works without"),
    "cuda-hard-coded": _unrepaired("The application asks for CUDA by name", "Change `cuda` to `xpu` in its code, or use a version of it with Intel GPU support"),
    "wheel-unavailable": _machine("An index no longer serves a file or a package", "Use `xpusetup create`, which takes the runtime from the default index. For IPEX, `xpusetup repair --drop-ipex`"),
    "index-misconfigured": _unrepaired("The XPU triton or torch is looked for on the wrong index", "`xpusetup init` in a uv project, or `xpusetup create`"),
    "autoload-cycle": _unrepaired("torch and IPEX import each other in a circle", "Import torch before IPEX, or `xpusetup repair --drop-ipex`"),
    "live-test-failed": _unrepaired("The framework failed when it was really run", "Read the output in the finding, and attach `xpusetup doctor --run --report` to a bug report"),
    "check-failed": _machine("One of xpusetup's own checks crashed", "Report it, with the output of `xpusetup doctor --report`"),
    "gpu-untested": _machine("The vendor does not list this GPU for the stack", "It may work. `xpusetup doctor --run` tests it"),
    "lock-unsuited": _machine("The lock was made for another GPU", "Add this GPU with `xpusetup lock --gpu`"),
    "store-python": _unrepaired("The Microsoft Store's Python redirects files, which can break DLL loading", "`xpusetup create` uses another Python"),
    "ipex-not-needed": _unrepaired("IPEX is archived, and torch runs on the GPU without it", "`xpusetup repair --drop-ipex`"),
    "stack-untested": _unrepaired("This torch is newer than the matrix", "Upgrade xpusetup for a newer matrix"),
    "package-held-back": _unrepaired("The stack keeps a package below its newest release", "Check that the version suits you"),
    "conda-overlap": _unrepaired("A change replaces files that conda owns", "conda will still list its own version. `xpusetup undo` restores the files"),
    "project-archived": _unrepaired("The project behind this stack is archived", "Move to plain torch when you can"),
    "requirement-left-out": _unrepaired("A CUDA-only package, another triton or an index line was left out", "Nothing, unless the application cannot do without it"),
    "pin-overridden": _unrepaired("`--torch` took the place of a pin", "Nothing"),
    "matrix-old": _machine("The matrix is over 90 days old", "Upgrade xpusetup"),
    "free-memory-query": _machine("The driver cannot report this GPU's free memory", "Avoid `mem_get_info` and `device_map=\"auto\"`. Reinstalling does not help"),
    "harmless-output": _unrepaired("Output that looks like a fault and is none", "Nothing"),
}
# fmt: on
_ORDER = {name: position for position, name in enumerate(CATALOG)}
_SEVERITY = {"error": 0, "warning": 1, "note": 2}


def finding(
    id: str,
    severity: Severity,
    summary: str,
    evidence: Iterable[str] = (),
    fix: str = "",
    packages: Iterable[str] = (),
    scope: Scope | None = None,
) -> Finding:
    return Finding(
        id, severity, scope or CATALOG[id].scope, summary, tuple(evidence), fix, tuple(packages)
    )


def root_causes(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Order findings, merge those of one cause, and turn consequences into evidence."""
    kept: list[Finding] = []
    for each in sorted(findings, key=lambda f: (_SEVERITY[f.severity], _ORDER[f.id])):
        position = next((n for n, cause in enumerate(kept) if _explains(cause, each)), None)
        if position is None:
            kept.append(each)
        elif each.severity != "note" or each.id == kept[position].id:
            cause = kept[position]
            detail = each.evidence[: None if each.id in (cause.id, "live-test-failed") else 1]
            said = dict.fromkeys([cause.summary, *cause.evidence, each.summary, *detail])
            packages = cause.packages + each.packages
            kept[position] = dataclasses.replace(cause, evidence=tuple(said)[1:], packages=packages)
    return tuple(kept)


def _explains(cause: Finding, other: Finding) -> bool:
    if cause.id == other.id:
        return cause.scope == other.scope and (cause.fix == other.fix or not other.fix)
    if cause.severity != "error":
        return False
    if other.id == "live-test-failed":
        return True
    if cause.packages and other.id in ("files-damaged", "runtime-missing"):
        related = bool(set(cause.packages) & set(other.packages))
        if related or other.id == "files-damaged":
            return related
    return other.id in CATALOG[cause.id].explains.split()
