"""The user's own uv and pip settings, less those that could bring in another torch."""

import codecs
import configparser
import contextlib
import locale
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from xpusetup.files import UTF16_MARKS, read_bytes, read_toml, well_formed
from xpusetup.installer.network import Network, is_set, read_network
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Sources
from xpusetup.model.text import matches
from xpusetup.model.urls import Url, with_password_encoded

PIP_CONFIG = "pip.ini" if sys.platform == "win32" else "pip.conf"
# How to reach a network and where to keep a cache. Nothing that could choose another torch.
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
    pips_extra: tuple[Url, ...] = ()  # The further indexes and links that only pip reads.


class Setting(NamedTuple):
    value: str
    place: str  # The file or the variable that holds it.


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
        sources = _sources(variables, tables, pip)
        network = read_network(variables, options, pip_values)
    pips_extra = " ".join(pip_values.get(name, "") for name in ("extra-index-url", "find-links"))
    return Settings(
        variables=harmless(variables) | network.variables,
        uv_options=options,
        sources=sources,
        network=network,
        pips_extra=tuple(map(Url, listed(pips_extra))),
    )


def harmless(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if matches(name, _UV_VARIABLES) or not matches(name, _MISLEADING)
    }


def listed(urls: str) -> list[str]:
    return with_password_encoded(urls).split()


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
        parser.read_string(data.decode(locale.getpreferredencoding(), "replace"))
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


def _sources(
    variables: Mapping[str, str], tables: Sequence[_Table], pip: Mapping[str, Setting]
) -> Sources:
    defaults = [
        Setting(_unnamed(variables[name], variables), name)
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        if variables.get(name)
    ]
    in_variables = f"{variables.get('UV_INDEX', '')} {variables.get('UV_EXTRA_INDEX_URL', '')}"
    extra = [_unnamed(each, variables) for each in listed(in_variables)]
    links = [each for each in variables.get("UV_FIND_LINKS", "").split(",") if each]
    no_index = is_set(variables, "UV_NO_INDEX")
    for table, path in tables:
        for index in table.get("index", ()):
            if not isinstance(index, dict) or "url" not in index or index.get("explicit"):
                continue
            url = index_url(index, path, variables)
            if index.get("format") == "flat":
                links.append(url)
                no_index |= bool(index.get("default"))
            elif index.get("default"):
                defaults.append(Setting(url, str(path)))
            else:
                extra.append(url)
        for part in (table, table.get("pip", {})):
            extra += [_from(path, url) for url in part.get("extra-index-url", ())]
            links += [_from(path, url) for url in part.get("find-links", ())]
            no_index |= bool(part.get("no-index"))
            if "index-url" in part:
                defaults.append(Setting(_from(path, part["index-url"]), str(path)))
    # Whoever keeps pip off the indexes means that for us too, unless uv is told of one.
    pip_values = {name: setting.value for name, setting in pip.items()}
    uv_has_an_index = extra or any(each.place != "PIP_INDEX_URL" for each in defaults)
    if is_set(pip_values, "no-index") and not uv_has_an_index:
        no_index, links = True, [*links, *_pips_links(pip_values.get("find-links", ""))]
    default = next(iter(defaults), pip.get("index-url"))
    return Sources(
        default=Url(default.value) if default and default.value else None,
        default_named_in=default.place if default else "",
        extra=tuple(map(Url, extra)),
        links=tuple(Url(_from(Path.cwd() / "here", each)) for each in links),
        no_index=no_index,
    )


def index_url(index: Mapping[str, str], file: Path, variables: Mapping[str, str]) -> str:
    """The URL of an `[[index]]` table, with its login. A relative path starts beside `file`."""
    return _unnamed(f"{index.get('name', '')}={_from(file, index['url'])}", variables)


def _pips_links(setting: str) -> list[str]:
    """pip expands `~`, and passes over a path that does not exist."""
    links = map(os.path.expanduser, listed(setting))
    return [link for link in links if "://" in link or Path(link).exists()]


def _from(file: Path, location: str) -> str:
    """A relative path starts from the file that names it."""
    return location if "://" in location else str(file.parent / location)


def _unnamed(index: str, variables: Mapping[str, str]) -> str:
    """The URL of `name=URL`, with the credentials that uv would look up under that name."""
    name, equals, url = index.partition("=")
    if not equals or "/" in name or ":" in name:
        return index
    key = f"UV_INDEX_{name.upper().replace('-', '_')}"
    user = quote(variables.get(f"{key}_USERNAME", ""), safe="")
    password = quote(variables.get(f"{key}_PASSWORD", ""), safe="")
    return url.replace("://", f"://{user}:{password}@", 1) if user or password else url
