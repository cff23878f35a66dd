"""The distributions and the frameworks' cores on an import path, and where each came from."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.direct_url import DirectUrl, DirectUrlValidationError
from packaging.utils import canonicalize_name

from xpusetup.disk import long
from xpusetup.environment.files import conda_owners, rewrite_recorded
from xpusetup.files import children, path_of, peek
from xpusetup.model.environment import Environment
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import CoreCopy, Direct, Distribution, Inventory, Origin
from xpusetup.model.urls import Url
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Framework

_REQUIREMENT = re.compile(r"(?im)^Requires-Dist:[ \t]*(.+?)\r?$")
_VERSION = re.compile(r"(?im)^Version:[ \t]*(\S+)")
RECORD_NAME = "direct_url.json"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_BUILD_PRODUCTS = ("__pycache__", ".egg-info")
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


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


def has_changed(environment: Environment) -> bool:
    """Whether something has installed or removed a package since it was observed."""
    now = itertools.chain.from_iterable(map(infos_in, environment.interpreter.sites))
    return set(now) != {each.info for each in environment.inventory.own}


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
        requires=tuple(_REQUIREMENT.findall(headers) or (_of_an_egg(info) if egg else ())),
        info=info,
        origin=origin,
        lacks=() if egg else _lacking(headers, files),
        conda=owned and peek(info / "INSTALLER").strip() not in ("pip", "uv"),
        direct=read_direct(info) if RECORD_NAME in files and not owned else None,
    )


def _of_an_egg(info: Path) -> list[str]:
    """An older setuptools wrote them to a file of their own."""
    with contextlib.suppress(ValueError):
        return PathDistribution(info).requires or []
    return []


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


def read_direct(info: Path) -> Direct | None:
    try:
        record = DirectUrl.from_dict(json.loads(peek(info / RECORD_NAME)))
    except (DirectUrlValidationError, ValueError, AttributeError):
        return None
    url, subdirectory = Url(record.url), record.subdirectory
    if vcs := record.vcs_info:
        return Direct(
            kind="repository", url=url, vcs=vcs.vcs, commit=vcs.commit_id, subdirectory=subdirectory
        )
    if folder := record.dir_info:
        return Direct(kind="editable" if folder.editable else "folder", url=url)
    hashes = (record.archive_info and record.archive_info.hashes) or {}
    return Direct(kind="archive", url=url, subdirectory=subdirectory, sha256=hashes.get("sha256"))


def complete_record(info: Path, direct: Direct) -> None:
    """uv writes a URL's secret query into the record, and leaves out an archive's hash."""
    path = info / RECORD_NAME
    record = json.loads(peek(path))
    record["url"] = Url(record["url"]).public
    if direct.sha256:
        record["archive_info"] = {"hashes": {"sha256": direct.sha256}}
    rewrite_recorded([info], {path: json.dumps(record).encode()})


def source_changed(distribution: Distribution) -> bool:
    """Whether the local file or folder that it came from was edited after the install."""
    direct, info = distribution.direct, distribution.info
    if not (direct and info and direct.url.is_local) or direct.commit or direct.sha256:
        return False
    installed, source = _changed_at(info / RECORD_NAME), path_of(direct.url.reveal())
    if direct.kind == "folder":
        return any(_changed_at(path) > installed for path in _project_tree(source))
    # An editable's code is used in place, so only its settings call for a new build.
    watched = [source / name for name in _PROJECT_FILES] if direct.kind == "editable" else [source]
    return any(_changed_at(path) > installed for path in watched)


def _project_tree(root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        if _ENVIRONMENT_MARKS.intersection([*folders, *files]):
            folders.clear()
            continue
        folders[:] = filter(_is_source, folders)
        yield from (Path(parent, name) for name in filter(_is_source, files))
        yield Path(parent)  # Only this shows that a file is gone.


def _is_source(name: str) -> bool:
    return not name.startswith(".") and not name.endswith(_BUILD_PRODUCTS)


def _changed_at(path: Path) -> int:
    """A copy keeps its original's time of modification, so the time of the copying counts too."""
    try:
        about = path.stat()
    except OSError:
        return 0
    return max(about.st_mtime_ns, about.st_ctime_ns)
