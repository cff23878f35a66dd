"""A small stand-in for Intel's runtime wheels.

On Linux it has the libraries that torch's import and the Level Zero adapter lead to, with the
file names, dependencies and search paths that `readelf -d` shows in the real ones.
"""

import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from packaging.version import Version

from standin.catalog import GET_PLATFORMS
from standin.native import Needs, compiler, library
from standin.wheels import Files, Wheel

REQUIREMENTS = tomllib.loads(Path(__file__).with_name("runtime.toml").read_text())
TAGS = {"linux": "py2.py3-none-manylinux_2_28_x86_64", "windows": "py2.py3-none-win_amd64"}
MATHS = ("libimf.so", "libsvml.so", "libirng.so")
COMPILER_RUNTIME: Needs = dict.fromkeys((*MATHS, "libintlc.so.5"), ())
SIBLINGS = "$ORIGIN/../lib"

Libraries = dict[str, bytes]


def wheels() -> Iterator[Wheel]:
    for name, releases in REQUIREMENTS.items():
        for version, by_system in releases.items():
            for system, tag in TAGS.items():
                requires = by_system.get(system, by_system.get("both"))
                if requires is not None:
                    yield Wheel(
                        name, version, requires, partial(_files, name, version, system), tag
                    )


def _files(name: str, version: str, system: str) -> Files:
    if system != "linux" or not compiler(system) or name not in _BUILDERS:
        return {}
    folder = f"{name.replace('-', '_')}-{version}.data/data/lib"
    libraries = _BUILDERS[name](Version(version))
    return {f"{folder}/{file}": content for file, content in libraries.items()}


def _runpath(folder: str) -> list[str]:
    return [f"-Wl,--enable-new-dtags,-rpath,{folder}"]


def _loader_symbol(release: Version) -> str:
    """The loader gives its symbols a new version when its interface changes."""
    interfaces = {(2025, 0): "0.10", (2025, 1): "0.11"}
    interface = interfaces.get((release.major, release.minor), "0.12")
    return f"urAdapterGet@LIBUR_LOADER_{interface}"


def _sycl(release: Version) -> Libraries:
    name = f"libsycl.so.{release.major - 2017}"
    exports = [GET_PLATFORMS["linux"]]
    if release.major < 2025:
        return {name: library(name, exports)}
    needs = {"libur_loader.so.0": [_loader_symbol(release)]}
    folder = SIBLINGS if release.major == 2025 else "$ORIGIN"
    return {name: library(name, exports, needs, _runpath(folder))}


def _unified_runtime(release: Version) -> Libraries:
    loader, adapter = "libur_loader.so.0", "libur_adapter_level_zero.so.0"
    driver = {"libze_loader.so.1": ["zeInit", "zeDriverGet"]}
    if release.major < 2025:
        plugin = "libpi_level_zero.so"
        return {
            loader: library(loader, needs=COMPILER_RUNTIME),
            adapter: library(adapter, needs={**driver, **COMPILER_RUNTIME}),
            plugin: library(plugin, needs={**driver, **COMPILER_RUNTIME}),
        }
    umf = "libumf.so.0" if release < Version("2025.3") else "libumf.so.1"
    needs = {umf: ["umfMemoryProviderCreate@UMF_1.0"], **COMPILER_RUNTIME}
    if release < Version("2025.2"):  # Later adapters open the driver's loader by themselves.
        needs |= driver
    return {
        loader: library(loader, [_loader_symbol(release)], COMPILER_RUNTIME, _runpath(SIBLINGS)),
        adapter: library(adapter, needs=needs, flags=_runpath(SIBLINGS)),
    }


def _compiler_runtime(release: Version) -> Libraries:
    libraries = {name: library(name, needs={"libintlc.so.5": []}) for name in MATHS}
    return libraries | {"libintlc.so.5": library("libintlc.so.5")}


def _umf(release: Version) -> Libraries:
    name = f"libumf.so.{release.major}"
    exports = ["umfMemoryProviderCreate@UMF_1.0"]
    return {name: library(name, exports, {"libhwloc.so.15": []}, _runpath("$ORIGIN"))}


def _tcm(release: Version) -> Libraries:
    return {"libhwloc.so.15": library("libhwloc.so.15")}


_BUILDERS = {
    "intel-sycl-rt": _sycl,
    "intel-cmplr-lib-ur": _unified_runtime,
    "intel-cmplr-lib-rt": _compiler_runtime,
    "umf": _umf,
    "tcmlib": _tcm,
}
