"""How this machine reaches an index: uv's own settings, and pip's where uv has none."""

import contextlib
import ipaddress
import os
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import certifi

from xpusetup.model.text import matches, unique
from xpusetup.model.urls import Url

# uv's own defaults, each with the pip settings that may ask for more patience.
_PATIENCE = {
    "UV_HTTP_TIMEOUT": (30, ("timeout", "default-timeout")),
    "UV_HTTP_CONNECT_TIMEOUT": (10, ()),
    "UV_HTTP_RETRIES": (3, ("retries",)),
}
LITTLE_PATIENCE = {"UV_HTTP_TIMEOUT": 3, "UV_HTTP_CONNECT_TIMEOUT": 3, "UV_HTTP_RETRIES": 0}


@dataclass(frozen=True, kw_only=True)
class Network:
    proxies: Mapping[str, Url] = field(default_factory=dict)  # By scheme, ahead of the system's.
    no_proxy: tuple[str, ...] = ()
    insecure: tuple[str, ...] = ()  # The hosts whose certificates go unchecked.
    roots: tuple[Path, ...] = ()  # Files of certificates to trust besides the system's.
    pip_adds_roots: bool = False  # uv does not read one of those by itself.
    identity: Path | None = None  # The client's certificate.
    patience: Mapping[str, int] = field(default_factory=dict)  # By uv's variables.
    keyring: bool = False
    offline: bool = False

    @property
    def variables(self) -> dict[str, str]:
        """What uv has to be told, besides the roots."""
        variables = {name: str(value) for name, value in self.patience.items()}
        for scheme, proxy in self.proxies.items():
            variables[f"{scheme.upper()}_PROXY"] = proxy.reveal()
        if self.identity:
            variables["SSL_CLIENT_CERT"] = str(self.identity)
        return variables

    def bypasses_proxy(self, host: str) -> bool:
        return any(_covers(entry, host) for entry in self.no_proxy)


def read_network(
    variables: Mapping[str, str], uv: Mapping[str, Any], pip: Mapping[str, str]
) -> Network:
    own_roots = _files([variables.get("SSL_CERT_FILE")])
    pip_roots = _files([pip.get("cert") or variables.get("REQUESTS_CA_BUNDLE")])
    identities = _files([variables.get("SSL_CLIENT_CERT"), pip.get("client-cert")])
    no_proxy = variables.get("NO_PROXY") or variables.get("no_proxy") or ""
    insecure = f"{variables.get('UV_INSECURE_HOST', '')} {pip.get('trusted-host', '')}".split()
    keyring = variables.get("UV_KEYRING_PROVIDER") or uv.get("keyring-provider")
    return Network(
        proxies=_proxies(variables, uv, pip),
        no_proxy=(*no_proxy.replace(",", " ").split(), *uv.get("no-proxy", ())),
        insecure=(*insecure, *uv.get("allow-insecure-host", ())),
        roots=unique([*own_roots, *pip_roots]),
        pip_adds_roots=not set(pip_roots) <= set(own_roots),
        identity=next(iter(identities), None),
        patience=_patience(variables, pip),
        keyring=keyring == "subprocess",
        offline=is_set(variables, "UV_OFFLINE") or bool(uv.get("offline")),
    )


def is_set(variables: Mapping[str, str], name: str) -> bool:
    return variables.get(name, "").lower() in ("1", "true", "yes", "on")


@cache  # Reading the system's takes longer than most runs of uv.
def all_roots(added: tuple[Path, ...]) -> bytes:
    """One file for uv, which takes the certificates in SSL_CERT_FILE in place of all others."""
    system = ssl.create_default_context()
    system.load_verify_locations(certifi.where())
    known = [ssl.DER_cert_to_PEM_cert(each).encode() for each in system.get_ca_certs(True)]
    return b"\n".join([*known, *(path.read_bytes() for path in added)])


def _files(names: Iterable[str | None]) -> list[Path]:
    paths = [Path(name).expanduser() for name in names if name]
    return list(filter(os.path.isfile, paths))


def _proxies(
    variables: Mapping[str, str], uv: Mapping[str, Any], pip: Mapping[str, str]
) -> dict[str, Url]:
    in_variables = any(
        value and matches(name, ["http*_proxy", "all_proxy"]) for name, value in variables.items()
    )
    fallback = None if in_variables else pip.get("proxy")
    named = {scheme: uv.get(f"{scheme}-proxy") or fallback for scheme in ("http", "https")}
    return {scheme: as_proxy(text) for scheme, text in named.items() if text}


def as_proxy(text: str) -> Url:
    return Url(text if "://" in text else f"http://{text}")


def _patience(variables: Mapping[str, str], pip: Mapping[str, str]) -> dict[str, int]:
    patience = {}
    for name, (default, pip_names) in _PATIENCE.items():
        own = _numbers([variables.get(name)])
        patience[name] = own[0] if own else max([default, *_numbers(map(pip.get, pip_names))])
    return patience


def _numbers(texts: Iterable[str | None]) -> list[int]:
    whole_parts = (text.partition(".")[0].strip() for text in texts if text)
    return [int(each) for each in whole_parts if each.isdecimal()]


def _covers(entry: str, host: str) -> bool:
    """Whether an entry of NO_PROXY names this host: by its domain, its address or its network."""
    name = entry.lower().replace("[", "").replace("]", "").removeprefix("*.").removeprefix(".")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    return name in ("*", host) or host.endswith(f".{name}")
