"""The distributions and the frameworks' cores on an import path, read from their files."""

import dataclasses
import itertools
import os
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from xpusetup import frameworks
from xpusetup.disk import long
from xpusetup.environment.direct_urls import RECORD_NAME, read_direct
from xpusetup.environment.files import conda_owners
from xpusetup.files import children, peek
from xpusetup.frameworks.interface import Framework
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import CoreCopy, Distribution, Inventory, Origin

_REQUIREMENT = re.compile(r"(?im)^Requires-Dist:[ \t]*(.+?)\r?$")
_VERSION = re.compile(r"(?im)^Version:[ \t]*(\S+)")


def take_inventory(interpreter: Interpreter, variables: Mapping[str, str]) -> Inventory:
    folders = [(entry, _origin(entry, interpreter, variables)) for entry in interpreter.path]
    conda = conda_owners(interpreter)
    distributions = []
    for folder, origin in folders:
        for info in infos_in(folder):
            distribution = read_distribution(info, origin, conda)
            per_user = origin == "user-site" and interpreter.hook.user_site_last
            if not (per_user and distribution.name == frameworks.HIDDEN_BY_HOOK):
                distributions.append(distribution)
    if interpreter.kind != "embedded" and Path.cwd() not in interpreter.path:
        folders.insert(0, (Path.cwd(), "working-folder"))
    cores = []
    for (folder, origin), framework in itertools.product(folders, frameworks.ALL):
        if core := _core_in(folder, framework, distributions):
            cores.append(dataclasses.replace(core, origin=origin))
    return Inventory(
        platform=interpreter.platform,
        python=interpreter.version,
        distributions=tuple(distributions),
        cores=tuple(cores),
    )


def infos_in(folder: Path) -> Iterator[Path]:
    """The metadata folders, less those that pip has renamed on its way to removing them."""
    for name in children(folder):
        if name.endswith((".dist-info", ".egg-info")) and not name.startswith(("~", "-")):
            yield folder / name


def _origin(entry: Path, interpreter: Interpreter, variables: Mapping[str, str]) -> Origin:
    if entry in interpreter.sites:
        return "environment"
    if entry == interpreter.user_site:
        return "user-site"
    value = variables.get("PYTHONPATH")
    listed = [Path(each).resolve() for each in value.split(os.pathsep)] if value else []
    return "pythonpath" if entry in listed else "elsewhere"


def read_distribution(
    info: Path, origin: Origin = "environment", conda: Container[str] = ()
) -> Distribution:
    name, _, version = info.stem.partition("-")
    files = children(info)
    egg = info.suffix == ".egg-info"
    headers = _headers(info / ("PKG-INFO" if egg else "METADATA"))
    owned = bool(conda) and any(str(info / file) in conda for file in ("METADATA", "PKG-INFO", ""))
    stated = _VERSION.search(headers)
    return Distribution(
        name=canonicalize_name(name),
        version=stated[1] if stated else version.partition("-")[0],
        requires=tuple(_REQUIREMENT.findall(headers)),
        info=info,
        origin=origin,
        lacks=() if egg else _lacking(headers, files),
        conda=owned and peek(info / "INSTALLER").strip() not in ("pip", "uv"),
        direct=read_direct(info) if RECORD_NAME in files and not owned else None,
    )


def _lacking(headers: str, files: Collection[str]) -> tuple[str, ...]:
    is_whole = bool(_VERSION.search(headers)) and "\0" not in headers  # A power cut leaves zeros.
    present = {"METADATA": is_whole, "RECORD": "RECORD" in files}
    return tuple(name for name in present if not present[name])


def _headers(path: Path) -> str:
    """METADATA up to its first empty line. The description after it is most of the file."""
    try:
        with long(path).open(encoding="utf-8", errors="replace") as stream:
            return "".join(iter(lambda: stream.readline().lstrip("\n"), ""))
    except OSError:
        return ""


def _core_in(
    folder: Path, framework: Framework, distributions: Iterable[Distribution]
) -> CoreCopy | None:
    package, module = folder / framework.core.module, folder / f"{framework.core.module}.py"
    # Unlike Path.is_file, these take a folder that may not be read for one without the file.
    if os.path.isfile(package / "__init__.py"):  # noqa: PTH113
        location = package
    elif os.path.isfile(module):  # noqa: PTH113
        location = module
    else:
        return None
    named = (each for each in distributions if each.name == framework.core.name)
    stated = next((each.version for each in named if each.info and each.info.parent == folder), "")
    core = framework.identify(peek(location / "version.py"), children(location / "lib"), stated)
    return core and dataclasses.replace(core, location=location)
