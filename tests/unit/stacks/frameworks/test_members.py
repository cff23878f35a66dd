import pytest

from xpusetup.stacks import frameworks


@pytest.mark.parametrize(
    ("package", "version", "index"),
    [
        ("torch", "2.7.1+xpu", "pytorch"),
        ("torch", "2.7.1", None),
        ("torch", "2.5.1+cxx11.abi", "intel"),
        ("torchvision", "0.22.1", None),
        ("pytorch-triton-xpu", "3.3.1", "pytorch"),
        ("future-triton-xpu", "8.0.0", "pytorch"),
        ("oneccl-bind-pt", "2.7.0", "intel"),
        ("intel-extension-for-pytorch", "2.7.10+xpu", "intel"),
        ("intel-extension-for-tensorflow", "2.15.0.3", None),
        ("intel-sycl-rt", "2025.0.4", None),
    ],
)
def test_the_index_that_a_version_came_from(package, version, index):
    assert frameworks.index_of(package, version) == index


@pytest.mark.parametrize(
    ("version_module", "libraries", "build"),
    [
        ("__version__ = '2.7.1+xpu'\nxpu: Optional[str] = '20250004'", [], "XPU"),
        ("__version__ = '2.7.1'\ncuda: Optional[str] = '12.6'", [], "CUDA"),
        ("__version__ = '2.7.1'\ncuda: Optional[str] = None", [], "CPU"),
        ("__version__ = '2.7.1+rocm6.3'", [], "ROCm"),
        ("__version__ = '2.7.1+cpu'", ["libc10_xpu.so"], "CPU"),  # Written over an XPU build.
        ("__version__ = '2.9.0a0+git1234'", ["c10_xpu.dll"], "XPU"),
        ("__version__ = '2.1.0.post3+cxx11.abi'", [], "unknown"),
        ("", [], "unknown"),
    ],
)
def test_a_torch_is_identified_by_its_files(version_module, libraries, build):
    assert frameworks.named("torch").identify(version_module, libraries, "2.7.1").build == build


def test_rivals_stay_out_only_beside_their_own_framework():
    assert frameworks.rivals(["torch", "torchvision"]) == ("triton", "triton-windows")
    assert frameworks.rivals(["tensorflow"]) == ()
