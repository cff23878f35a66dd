"""Every finding that xpusetup can report, root causes first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from xpusetup.model.findings import Finding, Need, Scope, Severity

AreaName = Literal["Python", "Packages", "Libraries", "GPU", "Driver", "Loading", "Live test"]


@dataclass(frozen=True, kw_only=True)
class Cause:
    scope: Scope  # The usual one. A check can give its finding another.
    area: AreaName = "Packages"  # The line of `doctor`'s overview that it counts against.
    meaning: str
    remedy: str
    explains: tuple[str, ...] = ()  # The ids that follow from this one, and become its evidence.
    repairs: bool = False  # `repair` fixes it, where its scope is the environment.
    reinstalls: bool = False  # It does so by installing the finding's packages anew.
    is_a_fault: bool = True  # Otherwise it is a limit of the GPU, which no reinstalling moves.


_LOADING = ("library-missing", "runtime-missing", "runtime-mismatch", "library-off-path")
_PAIRING = ("ipex-torch-mismatch", "companion-mismatch", "triton-conflict", "triton-missing")
_WITHOUT_A_DEVICE = ("no-device", "opencl-missing", "compile-toolchain-missing")

CATALOG = {
    "operation-unfinished": Cause(
        scope="environment",
        meaning="A change to the environment was cut off",
        remedy="`xpusetup repair` takes it back. After a `create`, run `create` again",
        explains=(
            "no-stack",
            "duplicate-install",
            "files-damaged",
            "guard-stale",
            "requirement-unmet",
            *_PAIRING,
            *_LOADING,
        ),
        repairs=True,
    ),
    "environment-broken": Cause(
        scope="environment",
        area="Python",
        meaning="An environment's Python is gone, does not start or does not answer",
        remedy="Install that Python again, or build a new environment with `xpusetup create`",
    ),
    "base-python-changed": Cause(
        scope="environment",
        area="Python",
        meaning="The Python under the environment is now another minor version than its packages were installed for",
        remedy="`xpusetup repair` installs them again for this one",
        explains=(
            "no-stack",
            "application-incomplete",
            "requirement-unmet",
            "guard-stale",
            "guard-missing",
        ),
        repairs=True,
    ),
    "no-stack": Cause(
        scope="environment",
        meaning="No torch, TensorFlow or JAX for Intel GPUs is installed",
        remedy="`xpusetup add torch`",
    ),
    "user-site-leak": Cause(
        scope="environment",
        meaning="Per-user packages or libraries are used in place of the environment's own",
        remedy="`xpusetup repair` puts them behind the environment's own",
        explains=("torch-wrong-build", "numpy-abi", "setuptools-too-new", *_PAIRING, *_LOADING),
        repairs=True,
    ),
    "torch-wrong-build": Cause(
        scope="environment",
        meaning="torch is a CPU or CUDA build",
        remedy="`xpusetup repair` installs the XPU build",
        explains=("files-damaged", *_PAIRING, *_LOADING),
        repairs=True,
        reinstalls=True,
    ),
    "torch-shadowed": Cause(
        scope="shell",
        meaning="Another torch comes first on the import path",
        remedy="Take it off `PYTHONPATH` or leave its folder. `xpusetup run` avoids the variable",
        repairs=True,
    ),
    "duplicate-install": Cause(
        scope="environment",
        meaning="A package is installed twice, or half removed",
        remedy="`xpusetup repair` installs it once, whole",
        explains=("files-damaged", "libraries-unchecked"),
        repairs=True,
        reinstalls=True,
    ),
    "torch-missing": Cause(
        scope="environment",
        meaning="Parts of an XPU stack are installed, but torch is not",
        remedy="`xpusetup repair` installs the torch that they belong to",
        repairs=True,
        reinstalls=True,
    ),
    "ipex-wrong-build": Cause(
        scope="environment",
        meaning="IPEX is its CPU line",
        remedy="`xpusetup repair` installs the XPU line",
        explains=("ipex-torch-mismatch",),
        repairs=True,
    ),
    "ipex-torch-mismatch": Cause(
        scope="environment",
        meaning="IPEX was built for another torch",
        remedy="`xpusetup repair` pairs them, or with `--drop-ipex` removes IPEX",
        explains=("companion-mismatch", *_LOADING),
        repairs=True,
    ),
    "tensorflow-mismatch": Cause(
        scope="environment",
        meaning="Intel's extension does not fit the installed TensorFlow",
        remedy="`xpusetup repair` installs the pair that fits",
        repairs=True,
    ),
    "jax-mismatch": Cause(
        scope="environment",
        meaning="JAX's plug-in for Intel GPUs was built for another jax",
        remedy="`xpusetup repair` installs the set that fits",
        repairs=True,
    ),
    "execstack-refused": Cause(
        scope="environment",
        area="Libraries",
        meaning="This glibc refuses a library of old IPEX",
        remedy="`xpusetup repair --drop-ipex`",
    ),
    "companion-mismatch": Cause(
        scope="environment",
        meaning="torchvision or torchaudio was built for another torch",
        remedy="`xpusetup repair` installs the one that fits",
        repairs=True,
        reinstalls=True,
    ),
    "triton-conflict": Cause(
        scope="environment",
        meaning="Another triton was written over the XPU one",
        remedy="`xpusetup repair` removes it and restores the XPU one",
        explains=("triton-missing",),
        repairs=True,
        reinstalls=True,
    ),
    "triton-missing": Cause(
        scope="environment",
        meaning="The XPU triton is absent, or not the one that torch asks for",
        remedy="`xpusetup repair` installs it",
        repairs=True,
    ),
    "runtime-shadowed": Cause(
        scope="shell",
        area="Libraries",
        meaning="Another oneAPI runtime is loaded in place of the environment's",
        remedy="Do not source `setvars`. `xpusetup run` avoids it, and `xpusetup repair` fixes it where no variable is the cause",
        repairs=True,
    ),
    "oneapi-not-activated": Cause(
        scope="environment",
        area="Libraries",
        meaning="An old stack needs the oneAPI toolkit, which is not on the search path",
        remedy="`xpusetup repair` points the environment at the toolkit, or with `--drop-ipex` moves to plain torch",
        repairs=True,
    ),
    "runtime-mismatch": Cause(
        scope="environment",
        area="Libraries",
        meaning="The oneAPI runtime is not the one that a package was built for",
        remedy="`xpusetup repair` swaps the runtime as a set. An add-on needs a build for torch's runtime",
        explains=("runtime-missing", "library-missing"),
        repairs=True,
        reinstalls=True,
    ),
    "runtime-missing": Cause(
        scope="environment",
        area="Libraries",
        meaning="A part of the oneAPI runtime is not installed",
        remedy="`xpusetup repair` installs it",
        explains=("library-missing",),
        repairs=True,
        reinstalls=True,
    ),
    "files-damaged": Cause(
        scope="environment",
        meaning="Installed files are missing or changed",
        remedy="`xpusetup repair` restores them, or reinstalls the packages that own them",
        explains=("library-missing", "libraries-unchecked"),
        repairs=True,
        reinstalls=True,
    ),
    "library-off-path": Cause(
        scope="environment",
        area="Libraries",
        meaning="A library is installed where the loader does not look",
        remedy="`xpusetup repair` makes its folder searchable",
        repairs=True,
    ),
    "libuv-missing": Cause(
        scope="environment",
        area="Libraries",
        meaning="Intel's older torch needs `uv.dll`, which no wheel ships",
        remedy="`conda install libuv`, or `xpusetup repair --drop-ipex`",
    ),
    "libstdcxx-too-old": Cause(
        scope="environment",
        area="Libraries",
        meaning="conda's libstdc++ is too old for the system's GPU driver",
        remedy="`conda install -c conda-forge libstdcxx-ng`: conda owns the file, so `repair` leaves it",
    ),
    "library-missing": Cause(
        scope="environment",
        area="Libraries",
        meaning="A library is missing, and no package of the stack ships it",
        remedy="Install it with the system's package manager",
    ),
    "libraries-unchecked": Cause(
        scope="environment",
        area="Libraries",
        meaning="The stack's libraries are not where they belong, or do not lead to the oneAPI runtime",
        remedy="`xpusetup doctor --run` shows whether it works. If not, build a new environment with `xpusetup create`",
    ),
    "numpy-abi": Cause(
        scope="environment",
        meaning="An old stack was built for numpy 1",
        remedy="`xpusetup repair` installs a numpy that fits",
        repairs=True,
    ),
    "setuptools-too-new": Cause(
        scope="environment",
        meaning="Old IPEX imports parts of setuptools that are gone",
        remedy="`xpusetup repair` installs a setuptools that fits",
        repairs=True,
    ),
    "package-wrong-build": Cause(
        scope="environment",
        meaning="A package outside the stack is built for CUDA, or for another torch or oneAPI runtime",
        remedy="`xpusetup repair` where it knows the build that fits. Otherwise find one for Intel GPUs or the CPU, or uninstall it",
        repairs=True,
    ),
    "torchcodec-missing": Cause(
        scope="environment",
        meaning="torchaudio cannot load or save a file without torchcodec, which it does not ask for",
        remedy="`xpusetup add torchcodec`",
    ),
    "build-needs-torch": Cause(
        scope="environment",
        meaning="A package is built from source with torch, and that cannot be done here",
        remedy="Supply what the finding names, or take a release that has a wheel",
    ),
    "application-incomplete": Cause(
        scope="environment",
        meaning="The application, or an add-on of it, lacks packages that it requires",
        remedy="`xpusetup repair` installs them",
        explains=("no-stack",),
        repairs=True,
    ),
    "requirement-unmet": Cause(
        scope="environment",
        meaning="A package or an add-on lacks a package, or the version of it, that it requires",
        remedy="`xpusetup repair` makes the smallest change that suits all. If two disagree, it gives you the choice",
        repairs=True,
    ),
    "import-failed": Cause(
        scope="environment",
        area="Loading",
        meaning="A package or the application failed when it was really loaded",
        remedy="Follow the finding. `xpusetup repair` installs a missing module where it knows the package that has it",
        repairs=True,
    ),
    "add-on-failed": Cause(
        scope="environment",
        area="Loading",
        meaning="The application could not load an add-on, such as a custom node",
        remedy="`xpusetup repair` installs what it is known to lack. Otherwise update it, or switch it off",
        repairs=True,
    ),
    "add-on-stale": Cause(
        scope="environment",
        meaning="An add-on asks for an older version of a package that others use too, and has not got it",
        remedy="Nothing, if it works. Otherwise give it that version, or remove it",
    ),
    "add-on-script": Cause(
        scope="environment",
        meaning="An add-on's own install script was not run, has failed, or has changed packages",
        remedy="If you trust the add-on, `xpusetup add --node NAME --run-scripts` runs it",
    ),
    "checkout-left": Cause(
        scope="environment",
        meaning="`update` has left the application or an add-on as it is, for its edits or its repository",
        remedy="Follow the finding",
    ),
    "application-python": Cause(
        scope="environment",
        area="Python",
        meaning="The application was not written for this Python",
        remedy="Move the environment away, and run `xpusetup create` in the application's folder",
    ),
    "application-advice": Cause(
        scope="environment",
        meaning="There is something to know about the application on an Intel GPU",
        remedy="Follow the finding",
    ),
    "kernel-elsewhere": Cause(
        scope="shell",
        meaning="A Jupyter kernel uses another environment than the terminal, with no Intel GPU stack",
        remedy="Install a kernel from the environment that has the stack, and pick it in the notebook",
    ),
    "torch-too-old-for-gpu": Cause(
        scope="environment",
        area="GPU",
        meaning="The GPU is newer than this torch",
        remedy="`xpusetup repair --torch VERSION`",
    ),
    "guard-stale": Cause(
        scope="environment",
        meaning="The guard no longer fits the environment",
        remedy="`xpusetup repair` rewrites it",
        repairs=True,
    ),
    "guard-missing": Cause(
        scope="environment",
        meaning="Nothing keeps an application's own installer from replacing the stack",
        remedy="`xpusetup repair --guard`",
    ),
    "metadata-damaged": Cause(
        scope="environment",
        meaning="A package outside the stack has lost its METADATA",
        remedy="`xpusetup repair` installs the same package again, from where it came or from an index that has the same files",
        repairs=True,
    ),
    "version-invalid": Cause(
        scope="environment",
        meaning="A package's version is not of PEP 440, so uv refuses the environment",
        remedy="Install another release of it. xpusetup itself works around it",
    ),
    "os-unsupported": Cause(
        scope="machine",
        area="Python",
        meaning="The stack has no build for this system",
        remedy="Use x86-64 Linux, WSL2 or Windows, as `xpusetup stacks` lists",
    ),
    "python-unsupported": Cause(
        scope="environment",
        area="Python",
        meaning="No stack has wheels for this Python",
        remedy="`xpusetup create` picks a Python that has them",
    ),
    "msvc-runtime-missing": Cause(
        scope="machine",
        area="Libraries",
        meaning="The Visual C++ runtime is not installed",
        remedy="Install Microsoft's Visual C++ Redistributable",
    ),
    "msvc-runtime-old": Cause(
        scope="machine",
        area="Libraries",
        meaning="An old Visual C++ runtime can crash the stack",
        remedy="Update the Redistributable, or the package that brings the old copy",
    ),
    "gpu-unsupported": Cause(
        scope="machine",
        area="GPU",
        meaning="The stack does not support this GPU",
        remedy="Use an Arc, a Core Ultra or a Data Center Max GPU. `xpusetup gpus` lists them",
    ),
    "gpu-driver-missing": Cause(
        scope="machine",
        area="Driver",
        meaning="The GPU's driver is not installed or not running",
        remedy="Install the driver. `xpusetup driver` has the steps",
        explains=("level-zero-missing", "gpu-not-passed", "driver-too-old", *_WITHOUT_A_DEVICE),
    ),
    "level-zero-missing": Cause(
        scope="machine",
        area="Driver",
        meaning="The Level Zero loader is not installed",
        remedy="Install the loader and the GPU driver. `xpusetup driver` has the steps",
        explains=_WITHOUT_A_DEVICE,
    ),
    "gpu-not-found": Cause(
        scope="machine",
        area="GPU",
        meaning="No Intel GPU is present",
        remedy="Check that the GPU is fitted and enabled, or passed to this machine",
        explains=_WITHOUT_A_DEVICE,
    ),
    "gpu-not-passed": Cause(
        scope="machine",
        area="GPU",
        meaning="A container or WSL2 cannot reach the GPU",
        remedy="Pass the GPU on to it. `xpusetup driver`, run inside, has the steps",
        explains=_WITHOUT_A_DEVICE,
    ),
    "dri-by-path-missing": Cause(
        scope="machine",
        area="GPU",
        meaning="oneCCL needs `/dev/dri/by-path`, which a container does not get with `--device`",
        remedy="Start the container with `-v /dev/dri/by-path:/dev/dri/by-path` too, or set `CCL_ZE_IPC_EXCHANGE=sockets`",
    ),
    "render-permission": Cause(
        scope="machine",
        area="GPU",
        meaning="This user may not open the GPU's render node",
        remedy="Join the node's group, then log in again. `xpusetup driver` has the steps",
        explains=("no-device",),
    ),
    "driver-too-old": Cause(
        scope="machine",
        area="Driver",
        meaning="The GPU driver or the Level Zero loader is too old",
        remedy="Update both together. `xpusetup driver` has the steps",
        explains=("no-device",),
    ),
    "driver-too-new": Cause(
        scope="machine",
        area="Driver",
        meaning="The driver is too new for this stack",
        remedy="Move to the newest torch with `xpusetup repair --torch VERSION`, or go back one driver",
    ),
    "driver-known-bad": Cause(
        scope="machine",
        area="Driver",
        meaning="This driver or kernel is known to fail",
        remedy="Change to the version that the finding names",
    ),
    "kernel-too-old": Cause(
        scope="machine",
        area="Driver",
        meaning="The kernel is older than the GPU",
        remedy="Update the kernel. `xpusetup driver` says how",
    ),
    "rebar-disabled": Cause(
        scope="machine",
        area="GPU",
        meaning="Resizable BAR is off",
        remedy="Turn on Above 4G Decoding and Resizable BAR in the firmware",
        explains=("no-device",),
    ),
    "wsl-driver-abort": Cause(
        scope="machine",
        area="Driver",
        meaning="The GPU driver aborts under WSL2",
        remedy="Use Windows 11, run `wsl --update`, and update the drivers on Windows and inside WSL2, as `xpusetup driver` shows",
    ),
    "opencl-missing": Cause(
        scope="machine",
        area="Driver",
        meaning="The OpenCL GPU driver, which matrix products need, is not installed",
        remedy="Install it. `xpusetup driver` has the steps",
    ),
    "device-hidden": Cause(
        scope="shell",
        area="Driver",
        meaning="A variable hides the GPU",
        remedy="Unset it. `xpusetup run` avoids it",
        explains=("no-device",),
        repairs=True,
    ),
    "opencl-icd-hidden": Cause(
        scope="shell",
        area="Driver",
        meaning="`OCL_ICD_VENDORS` hides the OpenCL GPU driver",
        remedy="Unset it. `xpusetup run` avoids it",
        repairs=True,
    ),
    "igpu-conflict": Cause(
        scope="shell",
        area="GPU",
        meaning="An old stack mixes up the integrated and the discrete GPU",
        remedy="`xpusetup run` selects the discrete one. A newer torch does so by itself",
        repairs=True,
    ),
    "variable-risky": Cause(
        scope="shell",
        area="GPU",
        meaning="A variable is known to crash or disturb the runtime",
        remedy="Unset it",
        repairs=True,
    ),
    "no-device": Cause(
        scope="machine",
        area="Driver",
        meaning="The driver lists no GPU, for a reason that is not visible",
        remedy="Update the loader and the driver together, as `xpusetup driver` shows. `SYCL_UR_TRACE=1` shows why an adapter does not load",
    ),
    "runtime-sees-no-gpu": Cause(
        scope="machine",
        area="Driver",
        meaning="The system's driver lists a GPU, and the environment's own runtime does not",
        remedy="Update or remove the library that the finding names, or else update the driver, as `xpusetup driver` shows",
    ),
    "compile-toolchain-missing": Cause(
        scope="machine",
        area="Driver",
        meaning="`torch.compile` lacks a compiler or the Level Zero headers",
        remedy="Install them. Everything else works without",
    ),
    "cuda-hard-coded": Cause(
        scope="environment",
        meaning="The application asks for CUDA by name",
        remedy="`xpusetup doctor --code FOLDER` lists the places to change. Or use a version of it with Intel GPU support",
    ),
    "code-unread": Cause(
        scope="environment",
        meaning="`doctor --code` could not read some files",
        remedy="Look for `cuda` in them yourself",
    ),
    "wheel-unavailable": Cause(
        scope="machine",
        meaning="An index no longer serves a file or a package",
        remedy="Use `xpusetup create`, which takes the runtime from the default index. For IPEX, `xpusetup repair --drop-ipex`",
    ),
    "index-misconfigured": Cause(
        scope="environment",
        meaning="The XPU triton or torch is looked for on the wrong index",
        remedy="`xpusetup init` in a uv project, or `xpusetup create`",
    ),
    "autoload-cycle": Cause(
        scope="environment",
        meaning="torch and IPEX import each other in a circle",
        remedy="Import torch before IPEX, or `xpusetup repair --drop-ipex`",
    ),
    "live-test-failed": Cause(
        scope="environment",
        area="Live test",
        meaning="The framework failed when it was really run",
        remedy="Read the output in the finding, and attach `xpusetup doctor --run --report` to a bug report",
    ),
    "check-failed": Cause(
        scope="machine",
        meaning="One of xpusetup's own checks crashed",
        remedy="Report it, with the output of `xpusetup doctor --report`",
    ),
    "gpu-unavailable": Cause(
        scope="machine",
        area="GPU",
        meaning="One GPU is kept for a virtual machine, left out of the container or disabled, and another works",
        remedy="Nothing, unless you meant to use it here",
    ),
    "gpu-untested": Cause(
        scope="machine",
        area="GPU",
        meaning="The vendor does not list this GPU for the stack",
        remedy="It may work. `xpusetup doctor --run` tests it",
    ),
    "lock-unsuited": Cause(
        scope="machine",
        meaning="The lock was made for another GPU",
        remedy="Add this GPU with `xpusetup lock --gpu`",
    ),
    "store-python": Cause(
        scope="environment",
        area="Python",
        meaning="The Microsoft Store's Python redirects files, which can break DLL loading",
        remedy="`xpusetup create` uses another Python",
    ),
    "ipex-not-needed": Cause(
        scope="environment",
        meaning="IPEX is archived, and torch runs on the GPU without it",
        remedy="`xpusetup repair --drop-ipex`",
    ),
    "stack-untested": Cause(
        scope="environment",
        meaning="This torch is a nightly, or newer than xpusetup knows",
        remedy="Upgrade xpusetup",
    ),
    "origin-unknown": Cause(
        scope="environment",
        meaning="An installed package cannot be shown to be the one that an index has under its name and version, so it is neither replaced nor locked from there",
        remedy="Name its wheel, or a requirements file with its index. `xpusetup add NAME==VERSION` takes the index's all the same",
    ),
    "package-held-back": Cause(
        scope="environment",
        meaning="The stack, another package or an earlier request keeps a package below its newest release",
        remedy="Check that the version suits you. `xpusetup why PACKAGE` says what holds it",
    ),
    "package-downgraded": Cause(
        scope="environment",
        meaning="An installed package goes down, or one that you named is far behind its newest release",
        remedy="Nothing, if that version suits you. Otherwise do without the package that holds it down, or move to the stack that the finding names",
    ),
    "package-broken": Cause(
        scope="environment",
        meaning="An installed package is left without a package or a version that it needs",
        remedy="`xpusetup repair` looks for versions that suit both, and `xpusetup undo` takes the change back",
    ),
    "packages-overlap": Cause(
        scope="environment",
        meaning="Two packages install the same files, so one writes over the other",
        remedy="`xpusetup repair` keeps the one build of OpenCV or onnxruntime that serves for all. Of others, keep only one",
        repairs=True,
    ),
    "cuda-only-package": Cause(
        scope="environment",
        meaning="A package works only with CUDA",
        remedy="Use what the finding names in its place. Remove it, unless other machines need it",
    ),
    "package-replaced": Cause(
        scope="environment",
        meaning="Another build of a package was installed in its place, under another name",
        remedy="Nothing: it is imported in the same way",
    ),
    "package-advice": Cause(
        scope="environment",
        meaning="A package needs more than being installed to use an Intel GPU",
        remedy="Follow the finding, if you want that package on the GPU",
    ),
    "conda-overlap": Cause(
        scope="environment",
        meaning="A change replaces files that conda owns",
        remedy="conda will still list its own version. `xpusetup undo` restores the files",
    ),
    "project-archived": Cause(
        scope="environment",
        meaning="The project behind this stack is archived",
        remedy="Move to plain torch when you can",
    ),
    "requirement-left-out": Cause(
        scope="environment",
        meaning="A CUDA-only package, another triton or an index line was left out",
        remedy="Nothing, unless the application cannot do without it",
    ),
    "setting-not-applied": Cause(
        scope="environment",
        meaning="A hash or a setting of yours cannot hold for the stack's own packages",
        remedy="`xpusetup lock` records a hash for each of them, and `xpusetup sync` checks it",
    ),
    "pin-overridden": Cause(
        scope="environment",
        meaning="`--torch` took the place of a pin",
        remedy="Nothing",
    ),
    "matrix-old": Cause(
        scope="machine",
        meaning="xpusetup's list of releases is over 90 days old",
        remedy="Upgrade xpusetup",
    ),
    "free-memory-query": Cause(
        scope="machine",
        meaning="The driver cannot report this GPU's free memory",
        remedy='Avoid `mem_get_info` and `device_map="auto"`. Reinstalling does not help',
        is_a_fault=False,
    ),
    "allocation-limit": Cause(
        scope="machine",
        meaning="One tensor takes 4 GiB or more, which this GPU does not allow however much is free",
        remedy="Lower the batch size or the resolution, or turn on sliced attention or tiling. `UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1` lifts the limit, but not every kernel is right beyond it",
        is_a_fault=False,
    ),
    "out-of-memory": Cause(
        scope="machine",
        meaning="The program needs more memory than the GPU has free",
        remedy="Lower the batch size, the resolution or the context, use a smaller or a quantised model, and close other programs that use the GPU",
        is_a_fault=False,
    ),
    "device-lost": Cause(
        scope="machine",
        meaning="The GPU hung or was reset while it worked",
        remedy="Restart the program, and give it less at a time: full memory and very long kernels are the usual reasons. If it goes on, update the driver",
        is_a_fault=False,
    ),
    "fp64-unsupported": Cause(
        scope="machine",
        meaning="The program uses double precision, which this GPU does not have",
        remedy="Convert the tensor with `.float()`, or do that step on the CPU. Arrays from numpy are float64 unless they are told otherwise",
        is_a_fault=False,
    ),
    "operator-unimplemented": Cause(
        scope="environment",
        meaning="An operator has no version for Intel GPUs in this torch",
        remedy="Set `PYTORCH_ENABLE_XPU_FALLBACK=1` to run it on the CPU, or move that step there. A newer torch may have it",
        is_a_fault=False,
    ),
    "peer-access-unsupported": Cause(
        scope="machine",
        meaning="The cards cannot reach each other's memory",
        remedy="Set `CCL_TOPO_P2P_ACCESS=0`, so that oneCCL copies through the host, or use one card. In a container, also set `CCL_ZE_IPC_EXCHANGE=sockets`",
        is_a_fault=False,
    ),
    "harmless-output": Cause(
        scope="environment",
        meaning="Output that looks like a fault and is none",
        remedy="Nothing",
    ),
}


def finding(
    id: str,
    severity: Severity,
    summary: str,
    *,
    evidence: Iterable[str] = (),
    fix: str | Sequence[str] = (),
    packages: Iterable[str] = (),
    scope: Scope | None = None,
    beyond_repair: bool = False,
    need: Need | None = None,
) -> Finding:
    """`fix` is one line or several. With none, a diagnosis takes it from the catalog.

    To that of a finding with a `need`, it adds the `driver` command.
    """
    return Finding(
        id=id,
        severity=severity,
        scope=scope or CATALOG[id].scope,
        summary=summary,
        evidence=tuple(evidence),
        fix=(fix,) if isinstance(fix, str) else tuple(fix),
        packages=tuple(packages),
        beyond_repair=beyond_repair,
        need=need,
    )


def is_of_loading(id: str) -> bool:
    return CATALOG[id].area == "Loading"


def is_about_the_driver(found: Finding) -> bool:
    """Whether `driver` shows it."""
    if found.need or found.id in ("os-unsupported", "check-failed"):
        return True
    return found.severity != "note" and CATALOG[found.id].area in ("GPU", "Driver")
