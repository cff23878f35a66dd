"""The user's own uv and pip settings, less those that could bring in another torch."""

import configparser
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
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


@dataclass(frozen=True)
class Settings:
    sources: Sources
    uv_options: Mapping[str, object]
    variables: Mapping[str, str]  # For uv and for our own requests.


def read_settings(variables: Mapping[str, str], prefix: Path | None = None) -> Settings:
    with well_formed("A uv.toml or pyproject.toml"):
        uv = list(_uv_tables(variables))
        indexes = [index for table in uv for index in _indexes(table, variables)]
    pip = pip_settings(variables, prefix)
    defaults = [
        *(
            _unnamed(variables.get(name, ""), variables)
            for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
        ),
        variables.get("PIP_INDEX_URL"),
        *(url for url, default in indexes if default),
        pip.get("index-url"),
    ]
    listed = f"{variables.get('UV_INDEX', '')} {variables.get('UV_EXTRA_INDEX_URL', '')}".split()
    sources = Sources(
        default=next(filter(None, defaults), None),
        extra=(*(_unnamed(each, variables) for each in listed), *(u for u, d in indexes if not d)),
        insecure=tuple(variables.get("PIP_TRUSTED_HOST", pip.get("trusted-host", "")).split()),
    )
    options = {k: v for table in reversed(uv) for k, v in table.items() if matches(k, _UV_OPTIONS)}
    kept = harmless(variables)
    bundles = (variables.get("PIP_CERT"), pip.get("cert"), variables.get("REQUESTS_CA_BUNDLE"))
    if bundle := next(filter(None, bundles), None):
        kept.setdefault("SSL_CERT_FILE", bundle)
    proxy = options.get("https-proxy") or variables.get("PIP_PROXY") or pip.get("proxy")
    if proxy and not any(matches(name, ["http*_proxy", "all_proxy"]) for name in kept):
        kept |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    return Settings(sources, options, kept)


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
    files += [prefix / PIP_CONFIG] if prefix else []
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(os.path.isfile, [*files, *([Path(named)] if named else [])]):
        try:
            parser.read_string(read_text(path, _HINT), str(path))
        except configparser.Error as error:
            raise RequestError(redact(f"Cannot read {path}: {error}"), _HINT) from None
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    return {key.replace("_", "-"): value for each in sections for key, value in each.items()}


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
    near = [
        each / n
        for each in (Path.cwd(), *Path.cwd().parents)
        for n in ("uv.toml", "pyproject.toml")
    ]
    files = [*filter(os.path.isfile, near)][:1]
    files += [folder / "uv/uv.toml" for folder in (user, *system, Path("/etc"))]
    if named := variables.get("UV_CONFIG_FILE"):
        files = [Path(named)]
    for path in filter(os.path.isfile, files):
        table = read_toml(path, _HINT)
        yield table.get("tool", {}).get("uv", {}) if path.name == "pyproject.toml" else table


def _indexes(table: dict[str, Any], variables: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    for index in table.get("index", ()):
        if isinstance(index, dict) and "url" in index and not index.get("explicit"):
            yield (
                _unnamed(f"{index.get('name', '')}={index['url']}", variables),
                bool(index.get("default")),
            )
    for part in (table, table.get("pip", {})):
        yield from ((url, False) for url in part.get("extra-index-url", ()))
        if "index-url" in part:
            yield part["index-url"], True


def _unnamed(index: str, variables: Mapping[str, str]) -> str:
    """The URL of `name=URL`, with the credentials that uv would look up under that name."""
    name, equals, url = index.partition("=")
    if not equals or "/" in name:
        return index
    key = f"UV_INDEX_{name.upper().replace('-', '_')}"
    login = [
        quote(variables.get(f"{key}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")
    ]
    return url.replace("://", f"://{':'.join(login)}@", 1) if any(login) else url
