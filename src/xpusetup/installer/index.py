"""What we ourselves ask of an index: project pages, metadata and files."""

import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import httpx

from xpusetup.disk import move
from xpusetup.files import file_sha256
from xpusetup.installer import downloads
from xpusetup.installer.failures import HASH_HINT, LOGIN_HINT, refused_file
from xpusetup.installer.members import extract, own_file, remote_wheel
from xpusetup.installer.session import Session
from xpusetup.model.errors import LoginError, OperationError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import IndexFile
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.urls import Url, without_credentials
from xpusetup.planning.wheels import fits

_PAGE_HEADERS = {"Accept": "text/html", "Accept-Encoding": "gzip"}
_IDENTIFYING = ("ETag", "Last-Modified", "Content-Length")
_NO_WHEEL_HINT = (
    "A proxy or a login page may have answered in its place. Open the URL in a browser."
)


class NoRangesError(OperationError):
    """The server sends only whole files."""


class Client:
    def __init__(self, session: Session, reporter: Reporter) -> None:
        self._session, self._reporter = session, reporter

    def files(self, index: Url, project: str) -> list[IndexFile]:
        url = index.page(project)

        def read(response: httpx.Response) -> list[IndexFile]:
            if response.status_code in (403, 404):  # PyTorch's index says 403 for "not here".
                return []
            if response.status_code == 401:
                raise LoginError(f"The index refused the request for {url}", LOGIN_HINT)
            response.raise_for_status().read()
            return parse_page(response.text, without_credentials(str(response.url)))

        return self._session.fetch(url, read, headers=lambda: _PAGE_HEADERS)

    def wheels(self, package: Package, interpreter: Interpreter) -> list[IndexFile]:
        """Those of a resolved package that suit this interpreter."""
        if not package.index or package.index.is_local:
            return []
        files = self.files(self._session.with_secrets(package.index), package.name)
        platform, python = interpreter.platform, interpreter.version
        return [
            each for each in files if fits(each.name, platform, python, release=package.version)
        ]

    def content(self, url: Url) -> bytes:
        return self._session.fetch(url, lambda response: response.raise_for_status().read())

    def status(self, url: Url) -> int:
        return self._session.fetch(
            url, lambda response: response.status_code, headers=lambda: {"Range": "bytes=0-0"}
        )

    def metadata(self, file: IndexFile) -> str:
        """A wheel's METADATA, by PEP 658 or by range requests. The wheel is never downloaded."""
        if file.has_metadata:
            return self.content(Url(f"{file.url.reveal()}.metadata")).decode(errors="replace")
        with remote_wheel(file.name, partial(self.range, file)) as wheel:
            return own_file(wheel, "METADATA")

    def members(
        self, file: IndexFile, wanted: Mapping[Path, str], announce: Callable[[int], None]
    ) -> None:
        """Write a wheel's files with these hashes, as a RECORD has them, to these paths."""
        with remote_wheel(file.name, partial(self.range, file)) as wheel:
            extract(wheel, wanted, self._reporter, announce)

    def length(self, file: IndexFile) -> int:
        """Zero if the server does not say."""

        def read(response: httpx.Response) -> int:
            stated = _checked(response, file).headers.get("Content-Length", "")
            return int(stated) if stated.isdecimal() else 0

        return self._session.fetch(file.url, read, method="HEAD")

    def sha256(self, file: IndexFile) -> str:
        """The hash of a wheel that the index gives none for. Each is downloaded once."""
        headers = self._session.fetch(file.url, lambda response: response.headers, method="HEAD")
        identity = [file.url.public, *map(headers.get, _IDENTIFYING)]
        if digest := downloads.known_hash(identity):
            return digest
        part = downloads.place_for(identity)
        self._append(file, part)
        if not zipfile.is_zipfile(part):
            part.unlink()
            raise OperationError(f"What came from {file.url} is not a wheel", _NO_WHEEL_HINT)
        return downloads.keep(part, file.name, identity)

    def download(self, file: IndexFile, path: Path) -> None:
        """Fetch a file, carrying on from an interrupted attempt, and check its hash."""
        part = path.with_name(f"{path.name}.part")
        resumed = part.exists()
        self._append(file, part)
        if file_sha256(part) == file.sha256:
            move(part, path)
            return
        part.unlink()
        if not resumed:
            raise OperationError(f"{file.name} does not match its hash in the lock", HASH_HINT)
        self.download(file, path)

    def range(self, file: IndexFile, start: int, end: int) -> tuple[bytes, int]:
        """Some bytes of a file, and its whole length."""

        def read(response: httpx.Response) -> tuple[bytes, int]:
            length = _checked(response, file).headers.get("Content-Range", "").rpartition("/")[2]
            if response.status_code != 206 or not length.isdecimal():
                message = f"The index serves neither metadata nor byte ranges for {file.name}"
                raise NoRangesError(message, "Use an index that serves one of them.")
            return response.read(), int(length)

        return self._session.fetch(
            file.url, read, headers=lambda: {"Range": f"bytes={start}-{end}"}
        )

    def _append(self, file: IndexFile, part: Path) -> None:
        """Fetch what a partial download still lacks."""
        with part.open("ab") as stream:

            def rest() -> dict[str, str]:
                return {"Range": f"bytes={stream.tell()}-"} if stream.tell() else {}

            def write(response: httpx.Response) -> None:
                if response.status_code == 416:  # Nothing is left to fetch.
                    return
                if _checked(response, file).status_code == 200:  # It sends the whole file.
                    stream.truncate(stream.seek(0))
                total = int(response.headers.get("Content-Length", 0))
                with self._reporter.download(file.name, total or None) as advance:
                    for chunk in response.iter_bytes():
                        advance(stream.write(chunk))

            self._session.fetch(file.url, write, headers=rest)


def _checked(response: httpx.Response, file: IndexFile) -> httpx.Response:
    if response.status_code in (401, 403, 404):
        raise refused_file(file.name, response.status_code)
    return response.raise_for_status()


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
                        name, Url(url), sha256=digest, has_metadata=metadata not in (None, "false")
                    )
                )

    Links().feed(html)
    return files
