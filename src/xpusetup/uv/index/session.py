"""Our own requests, sent the way that uv sends its own. Only this and `index` import httpx."""

import contextlib
import netrc
import os
import ssl
import subprocess
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import IO, TypeVar

import certifi
import httpx
import tenacity
import truststore

from xpusetup import __version__
from xpusetup.model.errors import OperationError
from xpusetup.model.urls import Url
from xpusetup.requirements.network import Network, as_proxy
from xpusetup.uv.failures import NETWORK_HINT, OFFLINE_HINT

T = TypeVar("T")
_PASSING = (408, 429, 500, 502, 503, 504)  # The statuses that are worth another try.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30


class Session:
    def __init__(self, network: Network, indexes: Iterable[Url]) -> None:
        self._network = network
        timeout = httpx.Timeout(
            network.patience["UV_HTTP_TIMEOUT"], connect=network.patience["UV_HTTP_CONNECT_TIMEOUT"]
        )
        self._http = httpx.Client(
            transport=_Routes(network),
            trust_env=False,
            follow_redirects=True,
            timeout=timeout,
            headers={"User-Agent": f"xpusetup/{__version__}", "Accept-Encoding": "identity"},
        )
        self._indexes = [index for index in indexes if not index.is_local]
        self._login = cache(self._find_login)

    def with_secrets(self, index: Url) -> Url:
        """An index that uv has named, as the user gave it."""
        return next((each for each in self._indexes if each.place == index.place), index)

    def fetch(
        self,
        url: Url,
        read: Callable[[httpx.Response], T],
        *,
        method: str = "GET",
        headers: Callable[[], Mapping[str, str]] = dict,
        body: bytes | None = None,
    ) -> T:
        """What `read` makes of the answer. After a passing fault, it and `headers` run again."""
        if self._network.offline:
            raise OperationError(f"Cannot fetch {url}: uv is set to work offline", OFFLINE_HINT)

        @tenacity.retry(
            retry=tenacity.retry_if_exception(_is_passing),
            wait=tenacity.wait_exponential(_FIRST_PAUSE, max=_LONGEST_PAUSE),
            stop=tenacity.stop_after_attempt(self._network.patience["UV_HTTP_RETRIES"] + 1),
            reraise=True,
        )
        def send() -> T:
            address = httpx.URL(url.reveal())
            login = self._login(address.netloc) or url.login
            request = self._http.stream(
                method, address, headers=headers(), auth=login, content=body
            )
            with request as response:
                if response.status_code in _PASSING:
                    response.raise_for_status()
                return read(response)

        try:
            return send()
        except httpx.HTTPStatusError as error:
            reason = f"it answers {error.response.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
        raise OperationError(f"Cannot fetch {url}: {reason}", NETWORK_HINT)

    def exchange(
        self, method: str, url: Url, headers: Mapping[str, str], body: bytes | None, into: IO[bytes]
    ) -> tuple[int, str, str]:
        """For git. It gives the answer's status, its type, and the URL that redirects have led to."""

        def read(response: httpx.Response) -> tuple[int, str, str]:
            into.seek(0)
            into.truncate()
            for chunk in response.iter_bytes():
                into.write(chunk)
            reached = str(response.url) if response.history else url.reveal()
            return response.status_code, response.headers.get("Content-Type", ""), reached

        return self.fetch(url, read, method=method, headers=lambda: headers, body=body)

    def _find_login(self, netloc: bytes) -> tuple[str, str] | None:
        """From an index's URL on that host, the keyring or .netrc, as uv looks for it."""
        host = httpx.URL(f"//{netloc.decode()}").host
        for index in self._indexes:
            if index.login and httpx.URL(index.reveal()).netloc == netloc:
                user, password = index.login
                if not password and self._network.keyring:
                    password = _from_keyring([index.public, netloc.decode()], user)
                return user, password
        return _from_netrc(host)


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in _PASSING
    return isinstance(error, httpx.TransportError)


class _Routes(httpx.BaseTransport):
    """Chooses the proxy and the certificates for each request, redirected ones too."""

    def __init__(self, network: Network) -> None:
        self._network = network
        system = {scheme: as_proxy(text) for scheme, text in urllib.request.getproxies().items()}
        self._proxies = {**system, **network.proxies}
        self._transport = cache(self._make_transport)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, network = request.url, self._network
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if proxy and (network.bypasses_proxy(url.host) or urllib.request.proxy_bypass(url.host)):
            proxy = None
        insecure = {host.rpartition("://")[2].rstrip("/") for host in network.insecure}
        checked = insecure.isdisjoint([url.host, url.netloc.decode(), "*"])
        return self._transport(proxy, checked).handle_request(request)

    def _make_transport(self, proxy: Url | None, checked: bool) -> httpx.HTTPTransport:
        try:
            return httpx.HTTPTransport(
                verify=self._context() if checked else False,
                proxy=proxy.reveal() if proxy else None,
            )
        except (ValueError, httpx.InvalidURL):
            hint = "Give it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT."
            raise OperationError(f"The proxy {proxy} cannot be used", hint) from None

    def _context(self) -> ssl.SSLContext:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for roots in (Path(certifi.where()), *self._network.roots):
            context.load_verify_locations(roots)
        if self._network.identity:
            context.load_cert_chain(self._network.identity)
        return context


def _from_keyring(services: Iterable[str], user: str) -> str:
    for service in services:
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["keyring", "get", service, user]
            return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()
    return ""


def _from_netrc(host: str) -> tuple[str, str] | None:
    for path in filter(None, [os.environ.get("NETRC"), *Path.home().glob("[._]netrc")]):
        with contextlib.suppress(OSError, ValueError, netrc.NetrcParseError):
            if found := netrc.netrc(path).authenticators(host):
                return found[0], found[2]
    return None
