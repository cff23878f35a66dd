"""The stand-in wheels of every published release."""

import tomllib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from standin.native import Needs, compiler, library
from standin.wheels import Files, Wheel

HERE = Path(__file__).parent
PUBLISHED = tomllib.loads((HERE / "published.toml").read_text())
IPEX = "intel-extension-for-pytorch"
ENVIRONMENT_LIB = "-Wl,-rpath,$ORIGIN:$ORIGIN/../../../.."
# sycl::platform::get_platforms(), which every SYCL runtime exports.
GET_PLATFORMS = {
    "linux": "_ZN4sycl3_V18platform13get_platformsEv",
    "windows": "?get_platforms@platform@_V1@sycl@@SA?AV?$vector@Vplatform@_V1@sycl@@"
    "V?$allocator@Vplatform@_V1@sycl@@@std@@@std@@XZ",
}


def _file(stem: str, system: str) -> str:
    return f"{stem}.dll" if system == "windows" else f"lib{stem}.so"


def _sycl(abi: int, system: str) -> Needs:
    name = f"sycl{abi}.dll" if system == "windows" else f"libsycl.so.{abi}"
    return {name: [GET_PLATFORMS[system]]}


def _abi_symbol(version: str) -> str:
    """A symbol that only this minor release of torch exports, as the real ones drift."""
    name = "abi_" + "_".join(version.split(".")[:2])
    return f"_ZN3c10{len(name)}{name}Ev"


def _module(payload: str, system: str, **values: object) -> str:
    values["_compiled"] = bool(compiler(system))
    head = "".join(f"{name} = {value!r}\n" for name, value in values.items())
    return head + (HERE / "payload" / payload).read_text()


def torch_files(label: str, system: str, sycl: int | None = None) -> Files:
    """The files of a torch that calls itself `label`; with `sycl`, an XPU build."""
    cuda = "12.8" if "+cu" in label else None
    xpu = f"{2017 + sycl}0000" if sycl else None
    files: dict[str, str | bytes] = {
        "torch/__init__.py": _module("torch.txt", system),
        "torch/version.py": f"from typing import Optional\n__version__ = {label!r}\n"
        f"cuda: Optional[str] = {cuda!r}\nxpu: Optional[str] = {xpu!r}\n",
    }
    if not compiler(system):
        return files
    flags = [ENVIRONMENT_LIB] if system == "linux" else []
    cpu, c10_xpu = _file("torch_cpu", system), _file("c10_xpu", system)
    core: Needs = {cpu: [_abi_symbol(label)]}
    # Intel's toolkit-era builds link the runtime from torch_cpu itself.
    linked = _sycl(sycl, system) if sycl and sycl < 8 else None
    files[f"torch/lib/{cpu}"] = library(cpu, core[cpu], linked, flags)
    if sycl:
        files[f"torch/lib/{c10_xpu}"] = library(c10_xpu, ["xpu_count"], _sycl(sycl, system), flags)
        core = {**core, c10_xpu: ["xpu_count"]}
    if system == "windows":
        first = "backend_with_compiler.dll" if linked else "shm.dll"
        files[f"torch/lib/{first}"] = library(first, needs=core)
    else:
        first = "libtorch_global_deps.so"
        files[f"torch/lib/{first}"] = library(first, flags=flags)
        files["torch/_C.so"] = library("_C.so", needs=core, flags=["-Wl,-rpath,$ORIGIN/lib"])
    return files


def ipex_files(version: str, system: str, sycl: int) -> Files:
    package = IPEX.replace("-", "_")
    files: dict[str, str | bytes] = {
        f"{package}/__init__.py": _module("ipex.txt", system, __version__=version)
    }
    if compiler(system):
        name = _file("intel-ext-pt-gpu", system)
        needs = {
            _file("c10_xpu", system): ["xpu_count"],
            _file("torch_cpu", system): [_abi_symbol(version)],
            **_sycl(sycl, system),
        }
        folder, flags = ("bin", []) if system == "windows" else ("lib", [ENVIRONMENT_LIB])
        files[f"{package}/{folder}/{name}"] = library(name, needs=needs, flags=flags)
    return files


def triton_files(version: str, backend: str) -> Files:
    return {
        "triton/__init__.py": f"from triton._C.libtriton import {backend}\nversion = {version!r}\n",
        "triton/_C/libtriton.py": f"{backend} = {version!r}\n",
        f"triton/backends/{backend}/driver.py": "",
    }


def companion(name: str, version: str, requires: str, tag: str = "py3-none-any") -> Wheel:
    check = ""
    if "==" in requires:
        release = requires.split("==")[1].split("+")[0]
        check = (
            f"if not torch.__version__.startswith({release!r}):\n"
            f"    raise RuntimeError('operator {name}::nms does not exist')\n"
        )
    files = {f"{name}/__init__.py": f"import torch\n{check}__version__ = {version!r}\n"}
    return Wheel(name, version, [requires] if requires else [], files, tag)


def _tags(pythons: Sequence[str], linux: str) -> Iterator[tuple[str, str]]:
    for python in pythons:
        yield "linux", f"{python}-{python}-{linux}"
        yield "windows", f"{python}-{python}-win_amd64"


def xpu_release(release: dict[str, Any]) -> Iterator[Wheel]:
    """torch, its companions and its triton, as on PyTorch's XPU index."""
    version, (triton, triton_version) = release["version"], release["triton"]
    for system, tag in _tags(release["pythons"], release["linux"]):
        files = partial(torch_files, version, system, release["sycl"])
        yield Wheel("torch", version, release["requires"], files, tag)
        for name in ("torchvision", "torchaudio"):
            yield companion(name, release[name][0], release[name][1], tag)
        if system in release["triton_systems"]:
            yield Wheel(triton, triton_version, [], triton_files(triton_version, "intel"), tag)


def nightly(day: str, *, vision_day: str = "", without: str = "") -> Iterator[Wheel]:
    """One night's builds. They are named as the real ones, and require the smallest runtime."""
    base = PUBLISHED["torch"][2]
    torch, triton = f"2.17.0.dev{day}", f"3.10.0+git{day}"
    release = {
        **base,
        "version": f"{torch}+xpu",
        "torchvision": [f"0.31.0.dev{vision_day or day}+xpu", f"torch=={torch}"],
        "torchaudio": [f"2.11.0.dev{day}+xpu", ""],
        "triton": ["triton-xpu", triton],
        "requires": [*base["requires"][:-1], f"triton-xpu=={triton}"],
    }
    return (wheel for wheel in xpu_release(release) if not without or without not in wheel.filename)


def intel_release(release: dict[str, Any]) -> Iterator[Wheel]:
    """IPEX, and Intel's own torch where it needs one, as on Intel's index."""
    version, torch, sycl = release["version"], release["torch"], release["sycl"]
    for system, tag in _tags(release["pythons"], "linux_x86_64"):
        # The real wheels carry no markers: each system's lists its own requirements.
        requires = [
            text.split(";")[0]
            for text in release["requires"]
            if not (marker := Requirement(text).marker)
            or marker.evaluate({"platform_system": system.title()})
        ]
        yield Wheel(IPEX, version, requires, partial(ipex_files, version, system, sycl), tag)
        if system == "linux" and "oneccl" in release:
            yield Wheel("oneccl-bind-pt", release["oneccl"], tag=tag)
        if not torch.endswith("+xpu"):
            yield Wheel(
                "torch", torch, ["filelock"], partial(torch_files, torch, system, sycl), tag
            )
            for name in ("torchvision", "torchaudio"):
                if name in release:
                    yield companion(name, release[name], f"torch=={torch}", tag)


def other_release(release: dict[str, Any], label: str) -> Iterator[Wheel]:
    """A CPU or CUDA torch whose metadata has no label, as the default index serves them."""
    version = release["version"].split("+")[0]
    triton = release["triton"][1]
    requires = [f"triton=={triton}"] if label != "cpu" else []
    for system, tag in _tags(release["pythons"], "manylinux_2_28_x86_64"):
        yield Wheel(
            "torch", version, requires, partial(torch_files, f"{version}+{label}", system), tag
        )
    for name in ("torchvision", "torchaudio"):
        yield companion(name, release[name][0].split("+")[0], release[name][1])
    for name in ("triton", "triton-windows"):
        yield Wheel(name, triton, [], triton_files(triton, "nvidia"))
