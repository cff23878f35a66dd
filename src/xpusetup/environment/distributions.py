"""The distributions and the copies of torch on an import path, read from their files."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from xpusetup.environment.files import conda_owners
from xpusetup.files import children, peek
from xpusetup.model.environment import Distribution, Interpreter, Inventory, Origin, TorchCopy
from xpusetup.model.names import IPEX
from xpusetup.model.versions import label

_REQUIREMENT = re.compile(r"(?im)^Requires-Dist:[ \t]*(.+?)\r?$")
_VERSION = re.compile(r"(?im)^Version:[ \t]*(\S+)")
_XPU_LIBRARIES = ("c10_xpu.dll", "libc10_xpu.so")


def take_inventory(interpreter: Interpreter, variables: Mapping[str, str]) -> Inventory:
    folders = [(entry, _origin(entry, interpreter, variables)) for entry in interpreter.path]
    conda = conda_owners(interpreter)
    distributions = [
        _distribution(folder / name, origin, conda)
        for folder, origin in folders
        for name in children(folder)
        if name.endswith((".dist-info", ".egg-info")) and not name.startswith(("~", "-"))
    ]
    if interpreter.hook.user_site_last:  # The hook hides a per-user IPEX.
        distributions = [d for d in distributions if (d.name, d.origin) != (IPEX, "user-site")]
    if interpreter.kind != "embedded" and Path.cwd() not in interpreter.path:
        folders.insert(0, (Path.cwd(), "working-folder"))
    torches = [copy for folder, origin in folders for copy in _torch_in(folder, origin)]
    return Inventory(
        interpreter.platform, interpreter.version, tuple(distributions), tuple(torches)
    )


def _origin(entry: Path, interpreter: Interpreter, variables: Mapping[str, str]) -> Origin:
    if entry in interpreter.sites:
        return "environment"
    if entry == interpreter.user_site:
        return "user-site"
    value = variables.get("PYTHONPATH")
    listed = [Path(each).resolve() for each in value.split(os.pathsep)] if value else []
    return "pythonpath" if entry in listed else "elsewhere"


def _distribution(info: Path, origin: Origin, conda: Mapping[str, str]) -> Distribution:
    name, _, version = info.stem.partition("-")
    files = children(info)
    egg = info.suffix == ".egg-info"
    headers = _headers(info / ("PKG-INFO" if egg else "METADATA"))
    lacks = "METADATA" if not headers else None if "RECORD" in files else "RECORD"
    owned = any(str(info / name) in conda for name in ("METADATA", "PKG-INFO", ""))
    stated = _VERSION.search(headers)
    return Distribution(
        name=canonicalize_name(name),
        version=stated[1] if stated else version.partition("-")[0],
        requires=tuple(_REQUIREMENT.findall(headers)),
        info=info,
        origin=origin,
        lacks=None if egg else lacks,
        conda=owned and peek(info / "INSTALLER").strip() not in ("pip", "uv"),
        url=_direct_url(info) if "direct_url.json" in files and not owned else None,
    )


def _headers(path: Path) -> str:
    """METADATA up to its first empty line. The description after it is most of the file."""
    try:
        with path.open(encoding="utf-8", errors="replace") as stream:
            return "".join(iter(lambda: stream.readline().lstrip("\n"), ""))
    except OSError:
        return ""


def _direct_url(info: Path) -> str | None:
    """The requirement's URL that PEP 610 recorded."""
    try:
        record = json.loads(peek(info / "direct_url.json"))
        url: str = record["url"]
        if vcs := record.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        if subdirectory := record.get("subdirectory"):
            url += f"#subdirectory={subdirectory}"
        return f"-e {url}" if record.get("dir_info", {}).get("editable") else url
    except (ValueError, KeyError, TypeError):
        return None


def _torch_in(folder: Path, origin: Origin) -> Iterator[TorchCopy]:
    package = folder / "torch"
    if not os.path.isfile(package / "__init__.py"):  # noqa: PTH113
        if os.path.isfile(folder / "torch.py"):  # noqa: PTH113
            yield TorchCopy("", "unknown", folder / "torch.py", origin)
        return
    # version.py has the build's label even where METADATA does not.
    values = dict(re.findall(r"(?m)^(\w+)[^=\n]*= *['\"]([^'\"]*)", peek(package / "version.py")))
    version = values.get("__version__", "")
    build = TorchCopy.build_of(version)
    if values.get("xpu") or any(name in _XPU_LIBRARIES for name in children(package / "lib")):
        # A CPU wheel written over an XPU one leaves these libraries behind.
        build = "XPU" if not label(version) or build == "unknown" else build
    elif not label(version) and version:
        build = "CUDA" if values.get("cuda") else "CPU"
    yield TorchCopy(version, build, package, origin, values.get("xpu", "")[:4] or None)
