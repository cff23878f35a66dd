"""A stack of the real size and shape, with all of its wheels behind one link.

It is `real_torch`'s stack, with the real wheels of all that it requires: Intel's runtime above all.
"""

import base64
import dataclasses
import hashlib
import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from standin import catalog, real_torch
from standin.native import CACHE
from standin.server import Index
from standin.wheels import RealWheel

_FOLDER = CACHE / "full-size" / f"{real_torch.RELEASE}-{sys.version_info.minor}"
_ALSO = (f"torch=={real_torch.RELEASE}+cpu", "numpy", "pillow", "pip", "six")


def publish(index: Index) -> None:
    """The `default` section gets the requirements, and `cpu` the real CPU torch."""
    real_torch.publish(index, os.environ)
    index.wheels["cpu"] = {}
    for path in _downloaded():
        wheel = RealWheel(path.name.partition("-")[0], path.name, path.read_bytes())
        index.publish("cpu" if wheel.name == "torch" else "default", [_with_metadata(wheel)])
    of_the_stack = [
        each for each in index.wheels["pytorch"].values() if isinstance(each, RealWheel)
    ]
    index.publish("pytorch", map(_with_metadata, of_the_stack))


def multiply_files(index: Index, times: int) -> None:
    """Give both builds of torch so many times their files. The new ones are small modules."""
    for section in ("pytorch", "cpu"):
        for wheel in list(index.wheels[section].values()):
            if isinstance(wheel, RealWheel) and wheel.name == "torch":
                content = _with_more_files(wheel.content, times)
                index.publish(section, [dataclasses.replace(wheel, content=content)])


def _downloaded() -> list[Path]:
    if not _FOLDER.exists():
        (facts,) = (
            each
            for each in catalog.PUBLISHED["torch"]
            if each["version"] == f"{real_torch.RELEASE}+xpu"
        )
        needed = [line for line in facts["requires"] if not line.startswith(facts["triton"][0])]
        _FOLDER.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_FOLDER.parent) as scratch:
            fetched = Path(scratch, "wheels")
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-cache-dir"]
            subprocess.run([*pip, "--dest", fetched, *needed, *_ALSO], check=True)
            fetched.replace(_FOLDER)
    return sorted(_FOLDER.iterdir())


def _with_metadata(wheel: RealWheel) -> RealWheel:
    """The real indexes serve it as a file of its own."""
    with zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
        return dataclasses.replace(wheel, metadata=archive.read(_own(archive, "METADATA")))


def _own(archive: zipfile.ZipFile, name: str) -> str:
    """Not that of a package which the wheel has vendored."""
    paths = (each for each in archive.namelist() if each.endswith(f".dist-info/{name}"))
    return min(paths, key=len)


def _with_more_files(content: bytes, times: int) -> bytes:
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel,
    ):
        record_name, rows = _own(source, "RECORD"), []
        for member in source.infolist():
            if member.filename != record_name:
                wheel.writestr(member, source.read(member), compresslevel=1)
        for number in range((times - 1) * len(source.infolist())):
            name, data = f"torch/more/{number // 50}/m{number}.py", b"n = %d\n" % number * 100
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.append(f"{name},sha256={digest.decode()},{len(data)}\n")
            wheel.writestr(name, data)
        wheel.writestr(record_name, "".join(rows).encode() + source.read(record_name))
    return buffer.getvalue()
