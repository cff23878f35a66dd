"""What we ourselves ask of an index: pages, metadata, files, and single members of a wheel."""

import io
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import httpx

from xpusetup.disk import move
from xpusetup.environment.files import record_rows
from xpusetup.files import file_sha256
from xpusetup.model.errors import LoginError, OperationError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.lock import IndexFile
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.urls import Url, without_credentials
from xpusetup.model.wheels import fits
from xpusetup.uv.failures import HASH_HINT, LOGIN_HINT, refused_file
from xpusetup.uv.index import downloads
from xpusetup.uv.index.session import Session

_PAGE_HEADERS = {"Accept": "text/html", "Accept-Encoding": "gzip"}
_IDENTIFYING = ("ETag", "Last-Modified", "Content-Length")
_NO_WHEEL_HINT = (
    "A proxy or a login page may have answered in its place. Open the URL in a browser."
)
# From a first to a last byte: those bytes, and the length of the whole file.
Range = Callable[[int, int], tuple[bytes, int]]
_LEAST, _MOST = 64 * 1024, 16 * 1024 * 1024  # Bytes in one request.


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


@contextmanager
def remote_wheel(name: str, fetch: Range) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BufferedReader(_Ranges(fetch), _LEAST)) as wheel:
            yield wheel
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError) as error:
        hint = "Try again. If it stays so, use another index."
        raise OperationError(f"{name} is not a whole wheel: {error}", hint) from None


def own_file(wheel: zipfile.ZipFile, name: str) -> str:
    """The text of a file in its dist-info, and not in that of a package which it has vendored."""
    tops = (each.partition("/")[0] for each in wheel.namelist())
    info = next((top for top in tops if top.endswith(".dist-info")), ".dist-info")
    return wheel.read(f"{info}/{name}").decode(errors="replace")


def extract(
    wheel: zipfile.ZipFile,
    wanted: Mapping[Path, str],
    reporter: Reporter,
    announce: Callable[[int], None],
) -> None:
    """Write to each path the member for which the wheel's RECORD has this hash, if it has all.

    `announce` is first given the length of the download.
    """
    members = {digest: path for path, digest, _ in record_rows(own_file(wheel, "RECORD"))}
    if not members.keys() >= set(wanted.values()):
        return
    announce(sum(wheel.getinfo(members[digest]).compress_size for digest in wanted.values()))
    for path, digest in wanted.items():
        member = wheel.getinfo(members[digest])
        path.unlink(missing_ok=True)
        with (
            wheel.open(member) as source,
            path.open("wb") as target,
            reporter.download(member.filename, member.compress_size) as advance,
        ):
            while chunk := source.read(_MOST):
                advance(target.write(chunk) * member.compress_size // member.file_size)
        if member.external_attr >> 16 & stat.S_IXUSR:
            path.chmod(path.stat().st_mode | 0o111)


class _Ranges(io.RawIOBase):
    """A remote file that zipfile can seek in."""

    def __init__(self, fetch: Range) -> None:
        self.fetch, self.position = fetch, 0
        self.length = fetch(0, 0)[1]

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
        data = self.fetch(self.position, end - 1)[0][: end - self.position]
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
