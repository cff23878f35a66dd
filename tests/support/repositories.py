"""Real git repositories, served over HTTP on the loopback by git's own server."""

import base64
import contextlib
import itertools
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.applications import LAYOUTS
from support.comfy import MAIN
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import SMALL, run
from support.tools import program

_SECONDS = itertools.count(1_700_000_000, 60)


def git(folder, *arguments, **options):
    time = f"{next(_SECONDS)} +0000"
    variables = {"GIT_AUTHOR_DATE": time, "GIT_COMMITTER_DATE": time}
    settings = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]
    command = [program("git"), *(word for each in settings for word in ("-c", each))]
    return run(*command, "-C", folder, *arguments, env=variables, **options).out.strip()


def head(folder="."):
    return git(folder, "rev-parse", "HEAD")


def is_clean(folder="."):
    git(folder, "fsck", "--no-dangling")
    return git(folder, "status", "--porcelain") == ""


class Repository:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        folder.mkdir(parents=True)
        git(folder, "init", "-b", "master")

    def commit(self, files, tag=None):
        """A file whose content is None is deleted."""
        for name in (name for name, content in files.items() if content is None):
            git(self.folder, "rm", "-q", name)
        write(self.folder, {name: text for name, text in files.items() if text is not None})
        git(self.folder, "add", "--all", "--force")
        git(self.folder, "commit", "--allow-empty", "-m", "A change")
        if tag:
            git(self.folder, "tag", "-a", "-m", tag, tag)
        return head(self.folder)


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.login, self.git, self.fetches = Path(folder), None, program("git"), 0

    def repository(self, name):
        return Repository(self.folder / name, f"http://127.0.0.1:{self.server_port}/{name}")

    def comfy(self, requires=""):
        """Its first release is v0.1.0."""
        repository = self.repository("ComfyUI")
        files = {
            **LAYOUTS["comfyui"],
            **release(requires),
            ".gitignore": "__pycache__/\n/custom_nodes/\n/models/\n/output/\n.venv/\n",
            "custom_nodes/example.txt": "",
            "models/checkpoints/put_them_here": "",
        }
        repository.commit(files, "v0.1.0")
        return repository

    def node(self, name, code="", requires="", **files):
        repository = self.repository(name)
        repository.commit({"__init__.py": code, "requirements.txt": requires, **files})
        return repository


def install(repository, *options):
    """ComfyUI, into the working folder."""
    xpusetup("install", "comfyui", "--from", repository.url, *SMALL, *options)
    return Env(".venv")


def release(requires="", imports=""):
    return {"main.py": MAIN.format(imports=imports), "requirements.txt": f"torch\n{requires}"}


@contextlib.contextmanager
def serving(folder):
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (path, _, query) = self.server, self.path.partition("?")
        wanted = server.login and f"Basic {base64.b64encode(server.login.encode()).decode()}"
        if wanted and self.headers["Authorization"] != wanted:
            return self._answer(401, {"WWW-Authenticate": "Basic"}, b"")
        if path.startswith("/moved/"):
            return self._answer(301, {"Location": self.path.removeprefix("/moved")}, b"")
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        server.fetches += b"want " in body
        variables = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path.replace(".git/", "/"),
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        done = subprocess.run(
            [server.git, "http-backend"], input=body, env=variables, capture_output=True
        )
        fields, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in fields.decode().splitlines())
        return self._answer(int(headers.pop("Status", "200")[:3]), headers, content)

    do_POST = do_GET

    def _answer(self, status, headers, content):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
