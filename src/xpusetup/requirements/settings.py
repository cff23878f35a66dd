"""The files and variables that hold the user's own uv and pip settings."""

import codecs
import configparser
import contextlib
import dataclasses
import locale
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xpusetup.disk import scratch_folder
from xpusetup.files import UTF16_MARKS, read_bytes, read_toml, well_formed
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.request import RequirementLine
from xpusetup.model.sources import Policy, Sources
from xpusetup.model.tables import CondaNames
from xpusetup.model.text import matches
from xpusetup.model.urls import Url
from xpusetup.requirements.files import Gathered, gather
from xpusetup.requirements.lines import local_place
from xpusetup.requirements.network import Network, is_set, read_network
from xpusetup.requirements.setting_sources import (
    Setting,
    all_sources,
    listed,
    present,
    sources_of_table,
)

PIP_CONFIG = "pip.ini" if sys.platform == "win32" else "pip.conf"
# How to reach a network and where to keep a cache. `setting_sources` has those that choose files.
_UV_OPTIONS = (
    *("allow-insecure-host", "cache-dir", "concurrent-*", "*-proxy", "index-strategy"),
    *("keyring-provider", "link-mode", "no-cache", "offline", "python-downloads"),
    "python-install-mirror",
)
_UV_VARIABLES = (
    *("UV_CACHE_DIR", "UV_CONCURRENT_*", "UV_CREDENTIALS_DIR", "UV_GIT_LFS", "UV_HTTP_*"),
    *("UV_INDEX_STRATEGY", "UV_INSECURE_HOST", "UV_KEYRING_PROVIDER", "UV_LINK_MODE"),
    *("UV_NO_CACHE", "UV_NO_PROGRESS", "UV_OFFLINE", "UV_PYTHON_DOWNLOADS*", "UV_PYTHON_INSTALL_*"),
    *("UV_INDEX_*_USERNAME", "UV_INDEX_*_PASSWORD"),
)
_MISLEADING = ("UV_*", "PIP_*", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX")
_HINT = "Correct the file, or move it away."


@dataclass(frozen=True, kw_only=True)
class Settings:
    variables: Mapping[str, str] = field(repr=False)  # For uv.
    uv_options: Mapping[str, object] = field(default_factory=dict, repr=False)
    sources: Sources = field(default_factory=Sources)
    network: Network = field(default_factory=Network)
    pips_extra: Mapping[Url, str] = field(default_factory=dict)  # Each with the place that sets it.
    # Requirements files, which `applications` reads. uv reads those of build constraints itself.
    constraints: tuple[Setting, ...] = ()
    overrides: tuple[Setting, ...] = ()
    excludes: tuple[Setting, ...] = ()
    build_constraints: tuple[Setting, ...] = ()
    # Those of the constraints that have hashes, once they are read.
    hashed: tuple[RequirementLine, ...] = ()


class _Table(NamedTuple):
    settings: dict[str, Any]
    path: Path


def read_settings(variables: Mapping[str, str], prefix: Path | None = None) -> Settings:
    pip = pip_settings(variables, prefix)
    for name, value in variables.items():
        if name.startswith("PIP_") and value:
            pip[name.removeprefix("PIP_").lower().replace("_", "-")] = Setting(value, name)
    pip_values = {name: setting.value for name, setting in pip.items()}
    with well_formed("A uv.toml or pyproject.toml"):
        tables = list(_uv_tables(variables))
        options: dict[str, Any] = {}
        for table, _ in reversed(tables):
            for part in (table, table.get("pip", {})):
                options |= {name: part[name] for name in part if matches(name, _UV_OPTIONS)}
        of_uv = [sources_of_table(table, path, variables) for table, path in tables]
        sources = all_sources(variables, of_uv, pip)
        network = read_network(variables, options, pip_values)
    return Settings(
        variables=harmless(variables) | network.variables,
        uv_options=options,
        sources=sources,
        network=network,
        pips_extra={
            url: each.place for each in _pick(pip, "extra-index-url") for url in present(each)
        },
        constraints=_files([*_of(variables, "UV_CONSTRAINT"), *_pips_constraints(pip, variables)]),
        overrides=_files(_of(variables, "UV_OVERRIDE")),
        excludes=_files(_of(variables, "UV_EXCLUDE")),
        build_constraints=_files(
            [*_of(variables, "UV_BUILD_CONSTRAINT"), *_pick(pip, "build-constraint")]
        ),
    )


def _of(variables: Mapping[str, str], name: str) -> list[Setting]:
    return [Setting(variables.get(name, ""), name)]


def _pick(pip: Mapping[str, Setting], name: str) -> list[Setting]:
    return [pip[name]] if name in pip else []


def _pips_constraints(pip: Mapping[str, Setting], variables: Mapping[str, str]) -> list[Setting]:
    """Where the guard's setting is the only one, it may hide one of the user's."""
    strongest = _pick(pip, "constraint")
    return strongest if _files(strongest) else _pick(pip_settings(variables, None), "constraint")


def _files(settings: Iterable[Setting]) -> tuple[Setting, ...]:
    """Less the guard, which holds the stack that is there and so would keep it from moving."""
    return tuple(
        Setting(file, setting.place)
        for setting in settings
        for file in listed(setting.value)
        if not re.fullmatch(names.GUARD_URL, file)
    )


def harmless(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if matches(name, _UV_VARIABLES) or not matches(name, _MISLEADING)
    }


def pip_settings(variables: Mapping[str, str], prefix: Path | None) -> dict[str, Setting]:
    """What `pip install` would take from its files, in pip's own order of precedence."""
    named = variables.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return {}
    system, user = _config_folders(variables)
    files = [*(folder / "pip" / PIP_CONFIG for folder in system), Path("/etc", PIP_CONFIG)]
    files += [Path.home() / folder / PIP_CONFIG for folder in (".pip", "pip", user / "pip")]
    if prefix:
        files.append(prefix / PIP_CONFIG)
    if named:
        files.append(Path(named))
    parsed = {path: _parse_pip_file(path) for path in filter(os.path.isfile, files)}
    settings = {}
    for section in ("global", "install"):
        for path, parser in parsed.items():
            for name, value in parser.items(section) if parser.has_section(section) else ():
                settings[name.replace("_", "-")] = Setting(value, str(path))
    return settings


def _parse_pip_file(path: Path) -> configparser.RawConfigParser:
    """configparser's own message is not shown, as it repeats the line with any password in it."""
    parser = configparser.RawConfigParser(strict=False)
    data = read_bytes(path, _HINT).removeprefix(codecs.BOM_UTF8)
    if data.startswith(UTF16_MARKS):
        raise RequestError(f"{path} is saved as UTF-16, which pip cannot read", "Save it as UTF-8.")
    try:
        parser.read_file(data.decode(locale.getpreferredencoding(), "replace").splitlines())
    except configparser.MissingSectionHeaderError as error:
        problem = f"line {error.lineno} comes before any section, such as `[global]`"
    except configparser.ParsingError as error:
        problem = f"line {error.errors[0][0]} is not of the form `name = value`"
    else:
        return parser
    raise RequestError(f"Cannot read {path}: {problem}", _HINT)


def _config_folders(variables: Mapping[str, str]) -> tuple[list[Path], Path]:
    if sys.platform == "win32":
        shared = Path(variables.get("PROGRAMDATA", r"C:\ProgramData"))
        return [shared], Path(variables.get("APPDATA") or Path.home() / "AppData/Roaming")
    folders = (variables.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    user = Path(variables.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [*map(Path, folders)], user


def _uv_tables(variables: Mapping[str, str]) -> Iterator[_Table]:
    """uv's settings, the strongest first."""
    if named := variables.get("UV_CONFIG_FILE"):
        files = [Path(named).absolute()]
    elif is_set(variables, "UV_NO_CONFIG"):
        return
    else:
        if nearest := _nearest_table():
            yield nearest
        system, user = _config_folders(variables)
        files = [folder / "uv/uv.toml" for folder in (user, *system, Path("/etc"))]
    for path in filter(os.path.isfile, files):
        yield _Table(read_toml(path, _HINT), path)


def _nearest_table() -> _Table | None:
    """uv passes over a pyproject.toml that has no [tool.uv], or that it cannot read."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        own, project = folder / "uv.toml", folder / "pyproject.toml"
        if os.path.isfile(own):  # noqa: PTH113
            return _Table(read_toml(own, _HINT), own)
        with contextlib.suppress(RequestError, KeyError):
            return _Table(read_toml(project, _HINT)["tool"]["uv"], project)
    return None


def with_files_read(
    settings: Settings, conda: CondaNames, fetch: Callable[[Url], bytes]
) -> Settings:
    sources = settings.sources

    def lines_in(files: Iterable[Setting]) -> list[RequirementLine]:
        nonlocal sources
        lines: list[RequirementLine] = []
        for file in files:
            gathered = _read(file, conda, fetch)
            sources |= gathered.sources
            place = f"{Url(file.value)}, which {file.place} names"
            lines += [dataclasses.replace(line, place=place) for line in gathered.lines]
        return lines

    constraints, overrides = lines_in(settings.constraints), lines_in(settings.overrides)
    policy = Policy(
        constraints={line.text: line.place for line in constraints},
        overrides={line.text: line.place for line in overrides},
        excludes=tuple(line.name for line in lines_in(settings.excludes)),
    )
    hashed = [line for line in (*constraints, *overrides) if line.hashes]
    return dataclasses.replace(
        settings,
        sources=sources | Sources(policy=policy),
        hashed=tuple(dataclasses.replace(line, constraint=True) for line in hashed),
    )


def _read(file: Setting, conda: CondaNames, fetch: Callable[[Url], bytes]) -> Gathered:
    url = Url(file.value)
    try:
        if url.is_local:
            return gather((), [local_place(url).expanduser()], conda)
        with scratch_folder() as folder:
            copy = Path(folder, "constraints.txt")
            copy.write_bytes(fetch(url))
            return gather((), [copy], conda)
    except RequestError as error:
        error.hint += f" {file.place} names {url}."
        raise
