"""The tiny wheels that a release is captured with. They are stored, so this runs only then."""

from collections.abc import Iterator
from pathlib import Path

from standin import Wheel
from standin.native import library

# torch, torchvision, torchaudio, the XPU triton's name and version, and tcmlib.
STACKS = [
    ("2.8.0", "0.23.0", "2.8.0", "pytorch-triton-xpu", "3.4.0", "1.3.0"),
    ("2.10.0", "0.25.0", "2.10.0", "triton-xpu", "3.6.0", "1.4.1"),
    ("2.11.0", "0.26.0", "2.11.0", "triton-xpu", "3.7.0", "1.4.1"),
]
UNTESTED = ("9.0.0", "9.0.0", "9.0.0", "triton-xpu", "9.0.0", "1.4.1")

TORCH = """\
from .version import __version__


class xpu:
    device_count = staticmethod(lambda: 1)
    is_available = staticmethod(lambda: True)
    get_device_name = staticmethod(lambda index=0: "Stand-in device")


class Tensor:
    def to(self, device):
        return self

    def __matmul__(self, other):
        return self

    def tolist(self):
        return [[1.0]]


def rand(*shape):
    return Tensor()
"""


def torch_files(version: str) -> dict[str, str | bytes]:
    about = f"__version__ = {version!r}\ncuda = None\nxpu = '20250301'\n"
    return {"torch/__init__.py": TORCH, "torch/version.py": about}


def _stack(versions: tuple[str, ...], tag: str = "py3-none-any") -> Iterator[Wheel]:
    torch, vision, audio, triton, triton_version, tcmlib = versions
    needs = [f"{triton}=={triton_version}", f"tcmlib=={tcmlib}"]
    yield Wheel("torch", f"{torch}+xpu", needs, torch_files(f"{torch}+xpu"), tag)
    yield Wheel("torchvision", f"{vision}+xpu", [f"torch=={torch}"], tag=tag)
    yield Wheel("torchaudio", f"{audio}+xpu", [f"torch=={torch}"], tag=tag)
    triton_files = {"triton/__init__.py": f"version = {triton_version!r}\n"}
    yield Wheel(triton, triton_version, [], triton_files, tag)


def _faults() -> Iterator[Wheel]:
    """What the capture installs by itself, to give `repair` something to mend."""
    # A torch with no run path, so that the loader misses the runtime in the environment's lib.
    sycl, entry = "libsycl.so.8", "libtorch_global_deps.so"
    files = torch_files("2.10.0+xpu")
    files[f"torch/lib/{entry}"] = library(entry, needs={sycl: ["platforms"]})
    files["torch/__init__.py"] = (
        f"import ctypes\nctypes.CDLL(__path__[0] + '/lib/{entry}')\n{TORCH}"
    )
    yield Wheel("torch", "2.10.0+xpu", ["triton-xpu==3.6.0", "intel-sycl-rt==2025.3.1"], files)
    runtime = {f"intel_sycl_rt-2025.3.1.data/data/lib/{sycl}": library(sycl, ["platforms"])}
    yield Wheel("intel-sycl-rt", "2025.3.1", [], runtime)


def write_wheels(folder: Path, *, python: str) -> None:
    pytorch = [wheel for versions in STACKS for wheel in _stack(versions)]
    abi = "cp" + python.replace(".", "")
    pytorch += _stack(UNTESTED, f"{abi}-{abi}-linux_x86_64")
    sections = {
        "pytorch": pytorch,
        "intel": [
            Wheel("intel-extension-for-pytorch", "2.8.10+xpu"),
            Wheel("oneccl-bind-pt", "2.8.0+xpu"),
        ],
        "default": [
            Wheel("pip", "25.0"),
            Wheel("tcmlib", "1.3.0"),
            Wheel("tcmlib", "1.4.1"),
            Wheel("alpha", "1.0", ["beta", "delta; sys_platform == 'win32'"]),
            Wheel("beta", "1.0"),
            Wheel("beta", "2.0"),
            Wheel("gamma", "1.0"),
            Wheel("gamma", "2.0"),
            Wheel("delta", "1.0"),
            Wheel("epsilon", "1.0"),
            Wheel("tensorflow", "2.15.1"),
            Wheel("intel-extension-for-tensorflow", "2.15.0.3", ["tensorflow==2.15.1"]),
            Wheel("dpcpp-cpp-rt", "2025.0.4"),
            Wheel("mkl-dpcpp", "2025.0.1"),
        ],
        "faults": list(_faults()),
    }
    for section, wheels in sections.items():
        (folder / section).mkdir(parents=True)
        for wheel in wheels:
            (folder / section / wheel.filename).write_bytes(wheel.content)
