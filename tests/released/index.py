"""A release's stored wheels, served on the loopback as every index."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote
from zipfile import ZipFile


@contextmanager
def serving(wheels: Path) -> Iterator[str]:
    """Serve the folder `wheels/SECTION` as the index `ORIGIN/ANY-NAME/SECTION`. Yields ORIGIN."""
    handler = type("Handler", (_Handler,), {"wheels": wheels})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _page(section: Path, project: str) -> bytes | None:
    links = []
    for wheel in sorted(section.glob(f"{project.replace('-', '_')}-*.whl")):
        href, attribute = f"../{quote(wheel.name)}", ""
        if section.name != "intel":  # Intel's index has neither hashes nor metadata files.
            href += f"#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"
            attribute = ' data-core-metadata="true"'
        links.append(f'<a href="{href}"{attribute}>{wheel.name}</a>')
    return "\n".join(links).encode() or None


def _file(section: Path, name: str) -> bytes | None:
    wheel = section / name.removesuffix(".metadata")
    if not wheel.is_file():
        return None
    if wheel.name == name:
        return wheel.read_bytes()
    with ZipFile(wheel) as archive:
        (metadata,) = [each for each in archive.namelist() if each.endswith("/METADATA")]
        return archive.read(metadata)


class _Handler(BaseHTTPRequestHandler):
    wheels: Path
    wbufsize = -1

    def do_GET(self) -> None:
        match unquote(self.path).split("/"):
            case ["", _, section, project, ""]:
                body, kind = _page(self.wheels / section, project), "text/html"
            case ["", _, section, name]:
                body, kind = _file(self.wheels / section, name), "application/octet-stream"
            case _:
                body, kind = None, "text/plain"
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if body and self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
