"""Our own few requests: project pages, metadata and files. Nothing else imports httpx."""

import hashlib
import io
import os
import ssl
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import httpx
import truststore

from xpusetup import __version__
from xpusetup.files import file_sha256, replace_file
from xpusetup.installer.failures import HASH_HINT, LOGIN_HINT, NETWORK_HINT, refused_file
from xpusetup.model.errors import OperationError
from xpusetup.model.lock import IndexFile
from xpusetup.model.outcome import Reporter
from xpusetup.model.text import without_credentials


class Client:
    def __init__(
        self,
        variables: Mapping[str, str],
        reporter: Reporter,
        *,
        indexes: Iterable[str],
        insecure: Iterable[str],
    ) -> None:
        trusted = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if Path(bundle := variables.get("SSL_CERT_FILE", "")).is_file():
            trusted.load_verify_locations(bundle)
        proxy = variables.get("HTTPS_PROXY") if "HTTPS_PROXY" not in os.environ else None
        self._http = httpx.Client(
            verify=trusted,
            proxy=proxy,
            mounts={f"https://{host}": httpx.HTTPTransport(verify=False) for host in insecure},
            follow_redirects=True,
            timeout=httpx.Timeout(30, connect=5),
            headers={"User-Agent": f"xpusetup/{__version__}", "Accept-Encoding": "identity"},
        )
        urls = [httpx.URL(url) for url in indexes]
        self._logins = {url.netloc: (url.username, url.password) for url in urls if url.userinfo}
        self._reporter = reporter

    def files(self, index: str, project: str) -> list[IndexFile]:
        url = f"{index.rstrip('/')}/{project}/"
        with self._open("GET", url, {"Accept": "text/html", "Accept-Encoding": "gzip"}) as response:
            if response.status_code in (403, 404):  # PyTorch's index says 403 for "not here".
                return []
            if response.status_code == 401:
                raise OperationError(f"The index refused the request for {url}", LOGIN_HINT)
            response.raise_for_status().read()
            return parse_page(response.text, without_credentials(str(response.url)))

    def status(self, url: str) -> int:
        with self._open("GET", url, {"Range": "bytes=0-0"}) as response:
            return response.status_code

    def metadata(self, file: IndexFile) -> str:
        """A wheel's METADATA, by PEP 658 or by range requests. The wheel is never downloaded."""
        if file.has_metadata:
            with self._open("GET", f"{file.url}.metadata") as response:
                return response.raise_for_status().read().decode(errors="replace")
        with zipfile.ZipFile(io.BufferedReader(_Ranges(self, file), 64 * 1024)) as wheel:
            name = next(each for each in wheel.namelist() if each.endswith(".dist-info/METADATA"))
            return wheel.read(name).decode(errors="replace")

    def sha256(self, file: IndexFile, cache: Path) -> str:
        """The hash of a file that the index gives none for. Each is downloaded once."""
        with self._open("HEAD", file.url) as response:
            about = [
                response.headers.get(name) for name in ("ETag", "Last-Modified", "Content-Length")
            ]
        known = cache / hashlib.sha256(repr([file.url, about]).encode()).hexdigest()
        if not known.exists():
            digest = hashlib.sha256()
            for chunk in self._chunks(file, 0):
                digest.update(chunk)
            cache.mkdir(parents=True, exist_ok=True)
            replace_file(known, digest.hexdigest().encode())
        return known.read_text()

    def download(self, file: IndexFile, path: Path) -> None:
        """Fetch a file, carrying on from an interrupted attempt, and check its hash."""
        part = path.with_name(f"{path.name}.part")
        resumed = part.exists()
        with part.open("ab") as stream:
            stream.writelines(self._chunks(file, stream.tell()))
        if file_sha256(part) == file.sha256:
            part.replace(path)
            return
        part.unlink()
        if not resumed:
            raise OperationError(f"{file.name} does not match its hash in the lock", HASH_HINT)
        self.download(file, path)

    def range(self, file: IndexFile, start: int, end: int) -> tuple[bytes, int]:
        """Some bytes of a file, and its whole length."""
        with self._open("GET", file.url, {"Range": f"bytes={start}-{end}"}) as response:
            if _checked(response, file).status_code != 206:
                message = f"The index serves neither metadata nor byte ranges for {file.name}"
                raise OperationError(message, "Use an index that serves one of them.")
            return response.read(), int(response.headers["Content-Range"].rpartition("/")[2])

    def _chunks(self, file: IndexFile, start: int) -> Iterator[bytes]:
        with self._open("GET", file.url, {"Range": f"bytes={start}-"} if start else {}) as response:
            if response.status_code == 416:  # Nothing is left to fetch.
                return
            skip = start if _checked(response, file).status_code == 200 else 0
            total = int(response.headers.get("Content-Length", 0))
            with self._reporter.download(file.name, total or None) as advance:
                for chunk in response.iter_bytes():
                    advance(len(chunk))
                    yield chunk[skip:]
                    skip = max(0, skip - len(chunk))

    @contextmanager
    def _open(
        self, method: str, url: str, headers: Mapping[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        try:
            login = self._logins.get(httpx.URL(url).netloc)
            with self._http.stream(method, url, headers=headers, auth=login) as response:
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise OperationError(f"Cannot fetch {url}: {reason}", NETWORK_HINT) from None


def _checked(response: httpx.Response, file: IndexFile) -> httpx.Response:
    if response.status_code in (401, 403, 404):
        raise refused_file(file.name, response.status_code)
    return response.raise_for_status()


class _Ranges(io.RawIOBase):
    """A remote file that zipfile can seek in."""

    def __init__(self, client: Client, file: IndexFile) -> None:
        self.client, self.file, self.position = client, file, 0
        self.length = client.range(file, 0, 0)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(0, offset + (0, self.position, self.length)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.position + len(buffer), self.length)
        if end <= self.position:
            return 0
        data, _ = self.client.range(self.file, self.position, end - 1)
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def parse_page(html: str, page_url: str) -> list[IndexFile]:
    files = []

    class Links(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            values = dict(attrs)
            if tag == "a" and (href := values.get("href")):
                url, fragment = urldefrag(urljoin(page_url, href))
                algorithm, _, value = fragment.partition("=")
                digest = value if algorithm == "sha256" else None
                metadata = values.get("data-core-metadata") or values.get("data-dist-info-metadata")
                name = unquote(urlsplit(url).path.rpartition("/")[2])
                files.append(
                    IndexFile(
                        name, url, sha256=digest, has_metadata=metadata not in (None, "false")
                    )
                )

    Links().feed(html)
    return files
