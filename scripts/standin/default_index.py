"""A stand-in for the default index, on which a whole stack takes a few megabytes."""

import dataclasses
import hashlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from standin import catalog, runtime
from standin.download import download
from standin.native import CACHE
from standin.server import Index
from standin.wheels import RealWheel, Wheel

# Tests run the code of these, so they are the real files.
REAL = ("pip", "setuptools", "setuptools<82", "setuptools<70", "packaging")
OLD_PIPS = ("pip==21.3.1", "pip==23.0.1", "pip==24.0", "pip==25.2")
# These only have to be installed, so each is an empty module.
EMPTY = {
    "filelock": ["3.18.0"],
    "fsspec": ["2025.5.1"],
    catalog.IPEX: ["2.8.0"],
    "jinja2": ["3.1.6"],
    "networkx": ["3.2.1"],
    "numpy": ["1.26.4", "2.2.6"],
    "nvidia-cublas-cu12": ["12.8.4.1"],
    "nvidia-ml-py": ["12.575.51"],
    "psutil": ["7.0.0"],
    "pydantic": ["2.11.7"],
    "ruamel-yaml": ["0.18.14"],
    "six": ["1.17.0"],
    "sympy": ["1.13.1", "1.14.0"],
    "typing-extensions": ["4.14.0"],
    "wheel": ["0.45.1"],
    "xformers": ["0.0.31"],
}


def default_index() -> Index:
    """A running index whose `default` section has all that the stand-in stacks require."""
    real = [_real_wheel(requirement) for requirement in (*REAL, *OLD_PIPS)]
    index = Index()
    index.publish("default", real)
    index.publish("default", runtime.wheels())
    index.publish("default", _cuda_stacks())
    for name, versions in EMPTY.items():
        index.publish("default", [Wheel(name, version) for version in versions])
    return index


def _cuda_stacks() -> Iterator[Wheel]:
    """What a request that escapes the XPU index gets: a CUDA torch, with NVIDIA's packages."""
    for release in catalog.PUBLISHED["torch"]:
        for wheel in catalog.other_release(release, "cu128"):
            if wheel.name == "torch":
                yield dataclasses.replace(wheel, requires=[*wheel.requires, "nvidia-cublas-cu12"])
            else:
                yield wheel


def _real_wheel(requirement: str) -> RealWheel:
    """The file that pip chooses on the real default index, fetched once."""
    key = hashlib.sha256(f"{requirement} {sys.version_info[:2]}".encode()).hexdigest()[:12]
    folder = CACHE / "downloads" / key
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            fetched = download(requirement, Path(scratch))
            fetched.replace(folder / fetched.name)
    path = max(folder.iterdir())
    return RealWheel(Requirement(requirement).name, path.name, path.read_bytes())
