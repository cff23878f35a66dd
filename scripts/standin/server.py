"""A loopback index that behaves as PyTorch's and Intel's do."""

import base64
import hashlib
import html
import re
import ssl
import sys
import threading
import time
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from packaging.utils import canonicalize_name

from standin import catalog
from standin.wheels import RealWheel, Wheel

# Each section's path for project pages, and its path for files on the second port.
SECTIONS = {
    "pytorch": ("/whl/xpu/", "/whl/xpu/"),
    "intel": ("/release-whl/stable/xpu/us/", "/ipex_stable/xpu/./"),
    "nightly": ("/whl/nightly/xpu/", "/whl/nightly/xpu/"),
    "cpu": ("/whl/cpu/", "/whl/cpu/"),
    "cuda": ("/whl/cu128/", "/whl/cu128/"),
    "private": ("/simple/", "/packages/"),
    "default": ("/default/simple/", "/default/packages/"),
}
_LONG_AGO = "2020-01-01T00:00:00Z"
_PACKET = 64 * 1024
_IN_FLIGHT = 0.02  # Seconds that a sender may be ahead, so that the line does not idle.


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # uv opens dozens at once, and a dropped one waits a whole second.

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests kill clients, and let them refuse a certificate, on purpose.
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


class Link:
    """The line that all answers share. It counts their bytes, and can be slowed down."""

    def __init__(self) -> None:
        self.sent = 0
        self.megabits: float | None = None  # In a second.
        self._free_at = 0.0
        self._lock = threading.Lock()

    def carry(self, length: int) -> None:
        with self._lock:
            self.sent += length
            if not self.megabits:
                return
            self._free_at = max(self._free_at, time.monotonic()) + length * 8e-6 / self.megabits
            arrival = self._free_at
        time.sleep(max(arrival - time.monotonic() - _IN_FLIGHT, 0))


class Index:
    """Serves project pages on one port and files on another, until closed."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._origin = f"{'https' if tls else 'http'}://127.0.0.1"
        self.wheels: dict[str, dict[str, Wheel | RealWheel]] = {name: {} for name in SECTIONS}
        self.hashes = True  # Intel's section never has hashes or metadata files.
        self.metadata = True
        self.ranges = True
        self.password: str | None = None  # As "user:password"; asked for on every page.
        self.locked_files = False  # It is asked for on every file too.
        self.failing = 0  # So many of the next requests get a 503.
        self.forbidden: set[str] = set()  # Projects whose files answer 403.
        self.truncated: set[str] = set()  # Projects whose downloads stop halfway.
        self.stalled: set[str] = set()  # Projects whose files wait until they leave this set.
        self.downloads: list[str] = []  # Each file that was sent whole.
        self.requests: list[str] = []
        self.link = Link()
        for release in catalog.PUBLISHED["torch"]:
            self.publish("pytorch", catalog.xpu_release(release))
            self.publish("cpu", catalog.other_release(release, "cpu"))
            self.publish("cuda", catalog.other_release(release, "cu128"))
        for release in catalog.PUBLISHED["ipex"]:
            self.publish("intel", catalog.intel_release(release))
        handler = type("Handler", (_Handler,), {"index": self})
        self._servers = [_Server(("127.0.0.1", 0), handler) for _ in range(2)]
        for server in self._servers:
            # Each handshake is left to its own thread, or a slow client would stop the rest.
            if tls:
                server.socket = tls.wrap_socket(
                    server.socket, server_side=True, do_handshake_on_connect=False
                )
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, section: str, wheels: Iterable[Wheel | RealWheel]) -> None:
        self.wheels[section].update({wheel.filename: wheel for wheel in wheels})

    def url(self, section: str) -> str:
        return f"{self._origin}:{self._servers[0].server_port}{SECTIONS[section][0].rstrip('/')}"

    def file_url(self, section: str, filename: str) -> str:
        folder = "/whl/" if section == "pytorch" and "triton" in filename else SECTIONS[section][1]
        return f"{self._origin}:{self._servers[1].server_port}{folder}{quote(filename)}"

    @property
    def variables(self) -> dict[str, str]:
        """The variables that point xpusetup here."""
        return {
            "XPUSETUP_INDEX_PYTORCH": self.url("pytorch"),
            "XPUSETUP_INDEX_INTEL": self.url("intel"),
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def page(self, section: str, project: str) -> bytes | None:
        links = []
        for filename, wheel in sorted(self.wheels[section].items()):
            if canonicalize_name(wheel.name) == project:
                href, extra = self.file_url(section, filename), ""
                if self.hashes and section != "intel":
                    href += f"#sha256={wheel.sha256}"
                if self.metadata and wheel.metadata and section != "intel":
                    digest = hashlib.sha256(wheel.metadata).hexdigest()
                    extra = f' data-core-metadata="sha256={digest}"'
                if python := getattr(wheel, "python", ""):
                    extra += f' data-requires-python="{html.escape(python)}"'
                if section in ("private", "default"):  # PyTorch's and Intel's give no dates.
                    extra += f' data-upload-time="{getattr(wheel, "uploaded", "") or _LONG_AGO}"'
                links.append(f'<a href="{href}"{extra}>{filename}</a><br/>')
        return "\n".join(["<html><body>", *links, "</body></html>"]).encode() if links else None

    def close(self) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Handler(BaseHTTPRequestHandler):
    index: Index
    wbufsize = -1

    def do_GET(self) -> None:
        index, path = self.index, unquote(urlsplit(self.path).path).replace("/./", "/")
        index.requests.append(path)
        expected = f"Basic {base64.b64encode((index.password or '').encode()).decode()}"
        folder, _, name = path.rstrip("/").rpartition("/")
        is_locked = index.password and (path.endswith("/") or index.locked_files)
        if is_locked and self.headers["Authorization"] != expected:
            return self._send(401)
        if index.failing:
            index.failing -= 1
            return self._send(503)
        for section, (pages, files) in SECTIONS.items():
            wheel = index.wheels[section].get(name.removesuffix(".metadata"))
            if wheel and f"{folder}/" in (files.replace("/./", "/"), "/whl/"):
                return self._send_file(wheel, name)
            if f"{folder}/" == pages and path.endswith("/"):
                page = index.page(section, name)
                missing = 404 if section in ("private", "default") else 403
                return (
                    self._send(200, page, {"Content-Type": "text/html"})
                    if page
                    else self._send(missing)
                )
        return self._send(403)

    do_HEAD = do_GET

    def _send_file(self, wheel: Wheel | RealWheel, name: str) -> None:
        index, data = self.index, memoryview(wheel.content)
        if name.endswith(".metadata"):
            return self._send(200, wheel.metadata)
        while wheel.name in index.stalled:
            time.sleep(0.02)
        if wheel.name in index.forbidden:
            return self._send(403)
        headers = {"ETag": f'"{wheel.sha256[:16]}"'}
        if self.headers["If-None-Match"] == headers["ETag"]:
            return self._send(304, headers=headers)
        if index.ranges:
            headers["Accept-Ranges"] = "bytes"
            if match := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or ""):
                first, last = match.groups()
                start = int(first) if first else max(len(data) - int(last), 0)
                end = min(int(last) + 1, len(data)) if first and last else len(data)
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
                return self._send(206 if start < end else 416, data[start:end], headers)
        if wheel.name in index.truncated:
            return self._send(
                200, data[: len(data) // 2], {**headers, "Content-Length": str(len(data))}
            )
        if self.command == "GET":
            index.downloads.append(name)
        return self._send(200, data, headers)

    def _send(
        self, status: int, body: bytes | memoryview = b"", headers: dict[str, str] | None = None
    ) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        if self.path.startswith("/default/") and status < 400:  # Nothing there ever changes.
            self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        for start in range(0, len(body), _PACKET) if self.command == "GET" else ():
            packet = body[start : start + _PACKET]
            self.index.link.carry(len(packet))
            self.wfile.write(packet)

    def log_message(self, format: str, *args: object) -> None:
        pass
