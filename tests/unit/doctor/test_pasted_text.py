"""From the text of an error to its cause."""

import shlex
import textwrap
import tomllib
from pathlib import Path

import pytest

from support.in_process import xpusetup
from support.tools import shared
from xpusetup.doctor.explain import causes as explaining
from xpusetup.doctor.explain.causes import explain
from xpusetup.doctor.explain.clues import DERIVED
from xpusetup.model.catalog import CATALOG
from xpusetup.stacks.matrix.load import load_matrix, load_signatures

SIGNATURES, MATRIX = load_signatures(), load_matrix()
SITE = r"D:\ai\venv\Lib\site-packages"


def read(text):
    return [f"{each.severity} {each.id}" for each in explain(text, SIGNATURES, MATRIX)]


@pytest.mark.parametrize(
    ("name", "counts"), [("reports", [19, 32, 4]), ("missed-reports", [7, 9, 0])]
)
def test_the_public_reports(name, counts):
    folder = shared(name)
    decisive, likely, quiet = [], [], []
    for name, case in tomllib.loads((folder / "expected.toml").read_text()).items():
        found = [
            each.split() for each in read((folder / f"{name}.txt").read_text(encoding="utf-8"))
        ]
        causes = [cause for severity, cause in found if severity != "note"]
        decisive += [set(causes[:1]) & set(case["causes"])] * case["decisive"]
        (likely if case["causes"] else quiet).append(
            set(causes[:3]) & set(case["causes"]) if case["causes"] else not causes
        )
        assert all(cause in case["causes"] for severity, cause in found if severity == "error"), (
            name
        )
    assert [(sum(map(bool, each)), len(each)) for each in (decisive, likely, quiet)] == list(
        zip(counts, counts, strict=True)
    )


def test_signatures_name_known_clues_and_causes():
    used = {clue for each in SIGNATURES.signature for clue in (*each.when, *each.any, *each.unless)}
    assert used == {*SIGNATURES.phrases, *SIGNATURES.patterns, *DERIVED}
    causes = {cause for each in SIGNATURES.signature for cause in each.causes}
    assert SIGNATURES.advice.keys() <= causes <= CATALOG.keys()
    assert all(each.when or each.any for each in SIGNATURES.signature)


def test_each_command_that_confirms_is_one_that_exists():
    for advice in SIGNATURES.advice.values():
        program, command, *words = shlex.split(advice.confirm.partition(" -- ")[0])
        if program == "xpusetup":
            usage = xpusetup(command, "--help").out
            assert all(word in usage for word in words if word.startswith("--")), advice


CASES = [
    ("error torch-wrong-build", "AssertionError: Torch not compiled with XPU enabled"),
    ("error runtime-shadowed", "ImportError: /opt/intel/oneapi/2025.0/lib/libsycl.so.8: undefined symbol: urBindlessImagesMapExp, version LIBUR_LOADER_0.11"),
    ("error ipex-torch-mismatch", "ERROR! Intel® Extension for PyTorch* needs to work with PyTorch 2.7.*, but PyTorch 2.9.0 is found."),
    ("error companion-mismatch", "OSError: /v/torchaudio/lib/libtorchaudio.so: undefined symbol: _ZN2at4_ops5zeros4callE"),
    ("error driver-too-old", "libur_adapter_level_zero.so.0: undefined symbol: zeDeviceGetRootDevice"),
    ("error numpy-abi", "A module that was compiled using NumPy 1.x cannot be run in NumPy 2.1\n  File intel_extension_for_pytorch/__init__.py"),
    ("error rebar-disabled", "WARNING: Small BAR detected for device 0000:03:00.0\nXPU device count is zero!"),
    ("error wheel-unavailable", "ERROR: HTTP error 403 while getting https://files.invalid/ipex_stable/xpu/x.whl"),
    ("error wsl-driver-abort", "Abort was called at 62 line in file:\n../shared/source/os_interface/os_interface.h"),
    ("error cuda-hard-coded", "Device: xpu\n    model = model.cuda()\nAssertionError: Torch not compiled with CUDA enabled"),
    ("error compile-toolchain-missing", "main.cpp:9:10: fatal error: 'level_zero/ze_api.h' file not found"),
    ("warning cuda-hard-coded", "AssertionError: Torch not compiled with CUDA enabled"),
    ("warning gpu-driver-missing", "UserWarning: XPU device count is zero!\nAssertionError: Torch not compiled with CUDA enabled"),
    ("warning driver-too-new", "RuntimeError: Triton Error [ZE]: 0x78000011"),
    ("warning igpu-conflict", "RuntimeError: could not create an engine"),
    ("warning runtime-missing", f'OSError: [WinError 126] Le module spécifié est introuvable. Error loading "{SITE}\\torch\\lib\\c10_xpu.dll"'),
    ("warning files-damaged", f'OSError: [WinError 193] Error loading "{SITE}\\intel_extension_for_pytorch\\bin\\x.dll"'),
    ("warning runtime-mismatch", "ImportError: libsycl.so.8: cannot open shared object file: No such file or directory"),
    ("warning gpu-unsupported", "Intel(R) Iris(R) Xe Graphics\nRuntimeError: UR error"),
    ("warning torch-wrong-build", "'2.7.1+cpu'\n>>> torch.xpu.is_available()\nFalse"),
    ("warning torch-wrong-build", "RuntimeError: Found no NVIDIA driver on your system"),
    ("warning torch-wrong-build", "RuntimeError: Torch is not able to use GPU"),
    ("warning cuda-only-package", "Building wheel for fancy\nOSError: CUDA_HOME environment variable is not set"),
    ("warning dri-by-path-missing", "oneCCL: EXCEPTION: opendir failed: could not open device directory"),
    ("warning peer-access-unsupported", "CCL_ERROR: ze error at zeMemOpenIpcHandle, code: ZE_RESULT_ERROR_INVALID_ARGUMENT"),
    ("warning fp64-unsupported", "RuntimeError: Required aspect fp64 is not supported on the device"),
    ("warning allocation-limit", "XPU out of memory. Tried to allocate 5.25 GiB. GPU 0 has a total capacity of 15.11 GiB. Of the allocated memory 1.00 GiB is allocated by PyTorch"),
    ("warning out-of-memory", "XPU out of memory. Tried to allocate 5.25 GiB. GPU 0 has a total capacity of 15.11 GiB. Of the allocated memory 12.00 GiB is allocated by PyTorch"),
    ("warning out-of-memory", "XPU out of memory. Tried to allocate 512.00 MiB (GPU 0; 15.11 GiB total capacity; 2.00 GiB already allocated)"),
    ("warning device-lost", "RuntimeError: level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)"),
    ("warning operator-unimplemented", "NotImplementedError: The operator 'aten::odd' is not currently implemented for the XPU device"),
    ("warning operator-unimplemented", "NotImplementedError: Could not run 'aten::odd' with arguments from the 'XPU' backend."),
    ("warning operator-unimplemented", "NotImplementedError: Could not run 'aten::odd' with arguments from the 'SparseCsrXPU' backend."),
    ("warning cuda-hard-coded", "FileNotFoundError: [Errno 2] No such file or directory: 'nvidia-smi'"),
    ("warning runtime-mismatch", "ResolutionImpossible\n torch 2.8.0+xpu depends on intel-cmplr-lib-rt==2025.1.1"),
    ("warning ipex-torch-mismatch", "intel-extension-for-pytorch 2.7.10+xpu requires torch==2.7.0, but you have torch 2.9.0 which is incompatible."),
    ("warning build-needs-torch", "error: Failed to build `fancy`\nModuleNotFoundError: No module named 'torch'"),
    ("warning no-stack", "ModuleNotFoundError: No module named 'torch'"),
    ("warning triton-missing", "from triton._C.libtriton import intel\nModuleNotFoundError: No module named 'triton'"),
    ("error torchcodec-missing", "ModuleNotFoundError: No module named 'torchcodec'"),
    ("warning user-site-leak", 'File "D:\\ui\\python_embeded\\x.py"\nFile "C:\\Users\\a\\AppData\\Roaming\\Python\\Python312\\site-packages\\PIL\\y.py"\nImportError: no'),
    ("warning numpy-abi", "UserWarning: Failed to initialize NumPy: _ARRAY_API not found"),
    ("warning runtime-shadowed", "ImportError: /v/lib/libsycl.so.8: undefined symbol: urEnqueueCommandBufferExp"),
    ("warning runtime-mismatch", "\tlibm.so.6 => /lib/libm.so.6\n\tlibsycl.so.8 => not found"),
    ("warning oneapi-not-activated", "\tlibmkl_sycl_blas.so.4 => not found"),
    ("warning base-python-changed", "No Python at 'C:\\Python310\\python.exe'"),
    ("warning jax-mismatch", "INVALID_ARGUMENT: Mismatched PJRT plugin PJRT API version (0.1)"),
    ("note harmless-output", "UserWarning: Failed to load image Python extension: ''"),
]  # fmt: skip
MANGLINGS = {
    "plain": lambda text: text,
    "wrapped": lambda text: "\r\n".join(textwrap.wrap(text, 23, break_long_words=True)),
    "run together": lambda text: text.replace("\n", " "),
    "markdown": lambda text: "> " + text.replace("__", "").replace("\\", "").replace("_", r"\_"),
    "notebook": lambda text: "\x1b[0;31m---> 1\x1b[0m " + text.replace(" ", " \x1b[38;5;21m"),
    "shouted": str.upper,
}


@pytest.mark.parametrize("mangle", MANGLINGS.values(), ids=MANGLINGS)
def test_each_kind_however_it_is_mangled(mangle):
    assert [read(mangle(text))[0] for _, text in CASES] == [expected for expected, _ in CASES]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Package Version\n------- ---\ntorch   2.7.1\ntorchvision 0.22.1+xpu\n",
            ["error torch-wrong-build"],
        ),
        (
            "mpmath==1.3.0\ntorch==2.9.1+xpu\npytorch-triton-xpu==3.5.0\ntriton==3.5.1\n",
            ["error triton-conflict"],
        ),
        (
            "torch   2.8.0+xpu   pypi_0   pypi\nintel-extension-for-pytorch 2.7.10+xpu pypi_0 pypi\n",
            ["error ipex-torch-mismatch"],
        ),
        (
            "PyTorch version: 2.8.0+xpu\n[pip3] torch==2.8.0\n[pip3] torchaudio==2.6.0+xpu\n",
            ["error companion-mismatch"],
        ),
        ("torch 2.13.0+xpu\nintel-sycl-rt 2025.3.2\n", ["error runtime-mismatch"]),
        (
            "torch 2.1.0.post3+cxx11.abi\nintel_extension_for_pytorch 2.1.40+xpu\nsetuptools 75.1.0\n",
            ["error setuptools-too-new"],
        ),
        (
            "PyTorch version: 2.15.0+xpu\nIntel(R) Arc(TM) 140V GPU, driver 32.0.101.8626",
            ["warning driver-too-old"],
        ),
        # A requirements file, and a list from before and after, prove nothing.
        ("torch==2.7.1\nintel-extension-for-pytorch==2.7.10+xpu\n", ["warning torch-wrong-build"]),
        (
            "torch 2.7.1+xpu\ntorchvision 0.22.1+xpu\nthen:\ntorch 2.9.0+cpu\n",
            ["warning torch-wrong-build"],
        ),
        ("torch 2.14.0+xpu\ntorchaudio 2.11.0+xpu\ntriton-xpu 3.8.0\ntriton 3.8.0+xpusetup\n", []),
        ("torch 2.6.0+xpu\nintel-extension-for-pytorch 2.6.10+xpu\nintel-sycl-rt 2025.0.4\n", []),
        (
            "torch 2.6.0+xpu requires intel-sycl-rt==2025.0.2, but you have intel-sycl-rt 2025.0.4 which is incompatible.",
            ["note harmless-output"],
        ),
        (
            "/home/alex/public/app.py: A module that was compiled using NumPy 1.x cannot be run in NumPy 2",
            ["warning numpy-abi"],
        ),
        (
            "(base) me@linux:~/public$ conda: version `GLIBCXX_3.4.30' not found (required by libLLVM.so)",
            [],
        ),
        ("triton/backends/nvidia/driver.py\nRuntimeError: Failed to find C compiler", []),
        (
            "PyTorch version: 2.7.1+cu126\nIs CUDA available: True\nIs XPU available: False\nIntel(R) Arc(TM) Graphics",
            [],
        ),
        ("Intel(R) Arc(TM) A770\nIs XPU available: True\n[pip3] torch==2.7.1", []),
        ("WARNING: Small BAR detected for device 0\n[level_zero:gpu] Arc", []),
        ("game.exe: MSVCP140.dll was not found. [WinError 1260]", []),
        ("amdgpu: /dev/dri/renderD128: Permission denied", []),
        ("torch.xpu.device_count() 0.5s elapsed", []),
        ("torch 9.0.0+xpu\ntorchvision 1.5.0+xpu\n", []),
        (
            "/venv/lib/libur_loader.so.0: version `LIBUR_LOADER_0.11' not found. No setvars here.",
            ["warning runtime-shadowed", "warning runtime-mismatch"],
        ),
        ("torch 2.7.1+cu126\ntriton 3.3.1\n", []),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB", []),
        ("ImportError: libcudnn.so.9: cannot open shared object file", []),
        ("Segmentation fault (core dumped)", []),
        ("VK_ERROR_DEVICE_LOST", []),
        ("CUDA initialization: The NVIDIA driver on your system is too old", []),
        (
            "Could not run 'torchvision::nms' with arguments from the 'CUDA' backend",
            ["warning companion-mismatch"],
        ),
        (
            "Double and complex datatype matmul is not supported in oneDNN",
            ["warning fp64-unsupported"],
        ),
        (
            "Data Center GPU Max 1550\nXPU out of memory. Tried to allocate 5.00 GiB",
            ["warning out-of-memory"],
        ),
        (
            "Cannot install torch==2.8.0+xpu and intel-extension-for-pytorch==2.7.10+xpu because of conflicting dependencies",
            ["warning ipex-torch-mismatch", "warning runtime-mismatch"],
        ),
    ],
)
def test_versions_are_judged_by_doctors_checks(text, expected):
    assert read(text) == expected


def test_a_long_line_is_quoted_briefly_and_a_huge_file_is_refused():
    text = "filler " * 50_000 + "Torch not compiled with XPU enabled" + " filler" * 50_000
    (quote,) = explain(text, SIGNATURES, MATRIX)[0].evidence
    assert "not compiled with XPU" in quote
    assert len(quote) < 300
    with Path("huge.log").open("wb") as stream:
        stream.truncate(64 * 1024**2 + 1)
    assert "limit of 64 MB" in xpusetup("explain", "huge.log", status=2).err


@pytest.mark.parametrize(
    ("gpu", "torch", "first"),
    [
        ("Device [8086:b080]", "2.7.1", "torch-too-old-for-gpu"),
        ("Device [8086:b080]", "2.13.0", "igpu-conflict"),
        ("Intel(R) Arc(TM) B580 Graphics", "2.5.1", "torch-too-old-for-gpu"),
        ("Intel(R) Graphics [0x46a6]", "2.13.0", "gpu-unsupported"),
        ("Host bridge [8086:0001]", "2.7.1", "igpu-conflict"),
    ],
)
def test_the_gpu_that_is_named_is_held_against_the_torch_that_is_named(gpu, torch, first):
    text = f"{gpu}\ntorch: {torch}+xpu\nRuntimeError: could not create an engine"
    assert read(text)[0] == f"warning {first}"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_list_of_versions_with_any_line_ending(ending):
    lines = ["Package Version", "torch: 2.7.1+cpu", "torchvision 0.22.1+xpu"]
    assert read(ending.join(lines)) == ["error torch-wrong-build"]


def test_a_text_that_shows_no_system_is_taken_for_this_ones():
    def guesses(text):
        found = explaining.read(text, SIGNATURES, MATRIX, platform="windows").guesses
        return [each.id for each in found]

    assert "render-permission" not in guesses("No XPU devices are available")
    assert "render-permission" in guesses("/home/a/b.py: No XPU devices are available")


def test_every_cause_has_a_remedy_and_one_command_that_confirms_it():
    for _, text in CASES:
        for found in xpusetup("explain", "--json", text).json["findings"]:
            if found["severity"] != "note":
                remedy, confirm = found["fix"].splitlines()
                assert confirm.startswith("To confirm")
                assert "the finding" not in remedy


@pytest.mark.parametrize(
    "text", ["UR_RESULT_ERROR_DEVICE_LOST", "XPU out of memory", "missing kernel for xpu"]
)
def test_what_is_no_fault_of_the_installation_is_called_so(text):
    result = xpusetup("explain", stdin=text.encode())
    assert "no fault of the installation" in " ".join(result.out.split())
    assert not result.out.startswith(("error", "warning: Possibly"))


@pytest.mark.parametrize(
    ("module", "cause", "fix"),
    [
        ("torch", "no-stack", "`xpusetup add torch`."),
        ("torchvision", "import-failed", "xpusetup add torchvision"),
        ("torchsde", "import-failed", "xpusetup does not know which package has torchsde"),
        ("torch_geometric", "import-failed", "xpusetup does not know which package has torch_"),
        ("torch.gone", "import-failed", "It was written for another release of torch."),
        ("triton", "triton-missing", "`xpusetup repair`"),
        ("tritonclient", "import-failed", "xpusetup does not know which package has tritonclient"),
        ("jax", "import-failed", "xpusetup add jax"),
    ],
)
def test_a_missing_module_is_known_by_its_whole_name(module, cause, fix):
    text = f"ModuleNotFoundError: No module named '{module}'"
    first = xpusetup("explain", "--json", stdin=text.encode()).json["findings"][0]
    assert (first["id"], first["fix"][: len(fix)]) == (cause, fix)
