"""A stand-in XPU stack that real packages can be imported on.

It is the real CPU build of one release under the XPU build's version and requirements, made to load
the real SYCL runtime as that does. It has no XPU code, so it never lists a GPU.
"""

import base64
import hashlib
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from standin import catalog
from standin.download import download
from standin.native import CACHE, library
from standin.server import Index
from standin.wheels import RealWheel

RELEASE = "2.13.0"
# The default index's last Linux build without CUDA stands in for those of PyTorch's CPU index.
TORCHCODEC = "0.13.0"
Edit = Callable[[str, bytes], bytes | None]  # None leaves a file out.


class NoCpuTorchError(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"pip finds no torch=={RELEASE}+cpu. Point PIP_FIND_LINKS at a folder with that wheel, "
            "or PIP_EXTRA_INDEX_URL at PyTorch's CPU index"
        )


def publish(index: Index, variables: Mapping[str, str]) -> None:
    """Put it in place of the small stand-in of the same release. `variables` are for pip."""
    (facts,) = (each for each in catalog.PUBLISHED["torch"] if each["version"] == f"{RELEASE}+xpu")
    (vision, _), (audio, _), (triton, triton_version) = (
        facts[key] for key in ("torchvision", "torchaudio", "triton")
    )

    def made(
        source: str, name: str, version: str, edit: Edit, requires: Sequence[str] | None = None
    ) -> RealWheel:
        return _made(source, name, version, edit, requires, variables)

    try:
        torch = made(f"torch=={RELEASE}+cpu", "torch", facts["version"], _as_xpu, facts["requires"])
    except subprocess.CalledProcessError:
        raise NoCpuTorchError from None
    wheels = [
        torch,
        made(f"torchvision=={vision.removesuffix('+xpu')}", "torchvision", vision, _without_cuda),
        made(f"torchaudio=={audio.removesuffix('+xpu')}", "torchaudio", audio, _without_cuda),
        made("triton==3.7.1", triton, triton_version, _as_it_is),
    ]
    stems = tuple("-".join(wheel.filename.split("-")[:2]) + "-" for wheel in wheels)
    small = index.wheels["pytorch"]
    index.wheels["pytorch"] = {name: small[name] for name in small if not name.startswith(stems)}
    index.publish("pytorch", wheels)
    codec = made(f"torchcodec=={TORCHCODEC}", "torchcodec", f"{TORCHCODEC}+cpu", _as_it_is)
    index.publish("cpu", [codec])


def _as_it_is(name: str, data: bytes) -> bytes:
    return data


def _as_xpu(name: str, data: bytes) -> bytes:
    if name == "torch/version.py":
        data = data.replace(b"+cpu", b"+xpu")
        return re.sub(rb"(?m)^(xpu.*= )None", rb"\1'20260000'", data)
    if name == "torch/lib/libtorch_global_deps.so":
        needs = {"libsycl.so.9": [catalog.GET_PLATFORMS["linux"]], "libintlc.so.5": []}
        return library(Path(name).name, needs=needs, flags=[catalog.ENVIRONMENT_LIB])
    return data


def _without_cuda(name: str, data: bytes) -> bytes | None:
    """The default index's companions link CUDA, so their few native operators have to go."""
    if name == "torchvision/_meta_registrations.py":  # It describes those operators.
        return b""
    return None if ".so" in Path(name).suffixes else data


def _made(
    source: str,
    name: str,
    version: str,
    edit: Edit,
    requires: Sequence[str] | None,
    variables: Mapping[str, str],
) -> RealWheel:
    recipe = f"{source} {sys.version_info[:2]} {Path(__file__).read_text()}"
    folder = CACHE / "real-torch" / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            original = download(source, Path(scratch), variables=variables)
            stem, tags = f"{name.replace('-', '_')}-{version}", original.name.split("-", 2)[2]
            _rewrite(original, Path(scratch, "new"), name, version, edit, requires)
            Path(scratch, "new").replace(folder / f"{stem}-{tags}")
    (path,) = folder.iterdir()
    return RealWheel(name, path.name, path.read_bytes())


def _rewrite(
    original: Path, new: Path, name: str, version: str, edit: Edit, requires: Sequence[str] | None
) -> None:
    info, record = f"{name.replace('-', '_')}-{version}.dist-info", ""
    with (
        zipfile.ZipFile(original) as source,
        zipfile.ZipFile(new, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel,
    ):
        for member in source.infolist():
            data = None if member.is_dir() else edit(member.filename, source.read(member))
            member.filename = re.sub(r"^[^/]+\.dist-info", info, member.filename)
            if data is None or member.filename == f"{info}/RECORD":
                continue
            if member.filename == f"{info}/METADATA":
                data = _metadata(data.decode(), name, version, requires).encode()
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record += f"{member.filename},sha256={digest},{len(data)}\n"
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED, 1)
        wheel.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")


def _metadata(original: str, name: str, version: str, requires: Sequence[str] | None) -> str:
    if requires is None:
        requires = re.findall(r"(?m)^Requires-Dist: (.*?)\r?$", original)
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""])
