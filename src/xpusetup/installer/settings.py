"""The user's own uv and pip settings, less those that could bring in another torch."""

import configparser
import itertools
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from xpusetup.files import read_text, read_toml, well_formed
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Sources
from xpusetup.model.text import matches, redact

PIP_CONFIG = "pip.ini" if sys.platform == "win32" else "pip.conf"
# How to reach a network and where to keep a cache. Nothing that changes what is chosen.
_UV_OPTIONS = (
    *("allow-insecure-host", "cache-dir", "concurrent-*", "*-proxy", "keyring-provider"),
    *("link-mode", "no-cache", "offline", "python-downloads", "python-install-mirror"),
)
_UV_VARIABLES = (
    *("UV_CACHE_DIR", "UV_CONCURRENT_*", "UV_CREDENTIALS_DIR", "UV_HTTP_*", "UV_INSECURE_HOST"),
    *("UV_KEYRING_PROVIDER", "UV_LINK_MODE", "UV_NO_CACHE", "UV_NO_PROGRESS", "UV_OFFLINE"),
    *("UV_PYTHON_DOWNLOADS*", "UV_PYTHON_INSTALL_*"),
)
_MISLEADING = ("UV_*", "PIP_*", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX")
_HINT = "Correct the file, or move it away."


@dataclass(frozen=True, kw_only=True)
class Settings:
    sources: Sources
    uv_options: Mapping[str, object]
    variables: Mapping[str, str]  # For uv and for our own requests.


class _Index(NamedTuple):
    url: str
    default: bool


def read_settings(variables: Mapping[str, str], prefix: Path | None = None) -> Settings:
    indexes: list[_Index] = []
    with well_formed("A uv.toml or pyproject.toml"):
        tables = list(_uv_tables(variables))
        for table in tables:
            indexes += _indexes(table, variables)
    options = {}
    for table in reversed(tables):
        options.update({name: table[name] for name in table if matches(name, _UV_OPTIONS)})
    pip = pip_settings(variables, prefix)
    return Settings(
        sources=_sources(variables, indexes, pip),
        uv_options=options,
        variables=_with_network(variables, pip, uv_proxy=options.get("https-proxy")),
    )


def _sources(
    variables: Mapping[str, str], indexes: Sequence[_Index], pip: Mapping[str, str]
) -> Sources:
    defaults = [
        _unnamed(variables.get("UV_DEFAULT_INDEX", ""), variables),
        _unnamed(variables.get("UV_INDEX_URL", ""), variables),
        variables.get("PIP_INDEX_URL"),
        *(index.url for index in indexes if index.default),
        pip.get("index-url"),
    ]
    listed = f"{variables.get('UV_INDEX', '')} {variables.get('UV_EXTRA_INDEX_URL', '')}".split()
    extra = [_unnamed(each, variables) for each in listed]
    extra += [index.url for index in indexes if not index.default]
    insecure = variables.get("PIP_TRUSTED_HOST", pip.get("trusted-host", "")).split()
    return Sources(
        default=next(filter(None, defaults), None), extra=tuple(extra), insecure=tuple(insecure)
    )


def _with_network(
    variables: Mapping[str, str], pip: Mapping[str, str], *, uv_proxy: str | None
) -> dict[str, str]:
    """The harmless variables, with pip's certificate and proxy under the names that uv reads."""
    kept = harmless(variables)
    bundle = variables.get("PIP_CERT") or pip.get("cert") or variables.get("REQUESTS_CA_BUNDLE")
    if bundle:
        kept.setdefault("SSL_CERT_FILE", bundle)
    proxy = uv_proxy or variables.get("PIP_PROXY") or pip.get("proxy")
    if proxy and not any(matches(name, ["http*_proxy", "all_proxy"]) for name in kept):
        kept |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    return kept


def harmless(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if matches(name, _UV_VARIABLES) or not matches(name, _MISLEADING)
    }


def pip_settings(variables: Mapping[str, str], prefix: Path | None) -> dict[str, str]:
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
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(os.path.isfile, files):
        try:
            parser.read_string(read_text(path, _HINT), str(path))
        except configparser.Error as error:
            raise RequestError(redact(f"Cannot read {path}: {error}"), _HINT) from None
    settings = {}
    for section in filter(parser.has_section, ("global", "install")):
        for name, value in parser[section].items():
            settings[name.replace("_", "-")] = value
    return settings


def _config_folders(variables: Mapping[str, str]) -> tuple[list[Path], Path]:
    if sys.platform == "win32":
        shared = Path(variables.get("PROGRAMDATA", r"C:\ProgramData"))
        return [shared], Path(variables.get("APPDATA") or Path.home() / "AppData/Roaming")
    listed = (variables.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    user = Path(variables.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [*map(Path, listed)], user


def _uv_tables(variables: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """uv's settings, the strongest first."""
    if variables.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return
    system, user = _config_folders(variables)
    near = itertools.product((Path.cwd(), *Path.cwd().parents), ("uv.toml", "pyproject.toml"))
    files = list(filter(os.path.isfile, itertools.starmap(Path, near)))[:1]
    files += [folder / "uv/uv.toml" for folder in (user, *system, Path("/etc"))]
    if named := variables.get("UV_CONFIG_FILE"):
        files = [Path(named)]
    for path in filter(os.path.isfile, files):
        table = read_toml(path, _HINT)
        yield table.get("tool", {}).get("uv", {}) if path.name == "pyproject.toml" else table


def _indexes(table: dict[str, Any], variables: Mapping[str, str]) -> Iterator[_Index]:
    for index in table.get("index", ()):
        if isinstance(index, dict) and "url" in index and not index.get("explicit"):
            url = _unnamed(f"{index.get('name', '')}={index['url']}", variables)
            yield _Index(url, default=bool(index.get("default")))
    for part in (table, table.get("pip", {})):
        for url in part.get("extra-index-url", ()):
            yield _Index(url, default=False)
        if "index-url" in part:
            yield _Index(part["index-url"], default=True)


def _unnamed(index: str, variables: Mapping[str, str]) -> str:
    """The URL of `name=URL`, with the credentials that uv would look up under that name."""
    name, equals, url = index.partition("=")
    if not equals or "/" in name:
        return index
    key = f"UV_INDEX_{name.upper().replace('-', '_')}"
    user = quote(variables.get(f"{key}_USERNAME", ""), safe="")
    password = quote(variables.get(f"{key}_PASSWORD", ""), safe="")
    return url.replace("://", f"://{user}:{password}@", 1) if user or password else url
