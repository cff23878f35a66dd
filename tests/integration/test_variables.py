"""What came from `${NAME}` is in no output and no file, and the lock works where it is set."""

import base64
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import commit, hosted, project
from support.shell import SMALL
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("tiny")]
SECRET = "s3cr3t"
MINE = Wheel("mine", files={"mine.py": "print('own')"})


@pytest.fixture
def host(monkeypatch):
    """An index that wants the secret somewhere in each request, and passes it on in its links."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, mark, query = self.path.partition("?")
            login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
            status, body = 404, b""
            if SECRET not in f"{self.path}{login}":
                status = 401
            elif path.endswith(MINE.filename):
                status, body = 200, MINE.content
            elif path.endswith(("/mine/", "/links/")):
                top = path.partition("/simple")[0].partition("/links")[0]
                digest = hashlib.sha256(MINE.content).hexdigest()
                link = f"{top}/files/{MINE.filename}{mark}{query}#sha256={digest}"
                status, body = 200, f'<a href="{link}">{MINE.filename}</a>'.encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    monkeypatch.setenv("UV_NO_CACHE", "1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def quietly(*arguments, **options):
    result = xpusetup(*arguments, "--verbose", **options)
    assert SECRET not in result.text
    return result


def assert_no_leak():
    files = (path for path in Path.home().parent.rglob("*") if path.is_file())
    leaks = [path.name for path in files if SECRET.encode() in path.read_bytes()]
    assert set(leaks) <= {".gitconfig"}


FILE = f"files/{MINE.filename}"
LINES = {
    "index path": ("--extra-index-url http://HOST/${KEY}/simple\nmine", SECRET),
    "part of a name": ("--extra-index-url http://HOST/t-${KEY}/simple\nmine", SECRET),
    "index password": ("--extra-index-url http://me:${KEY}@HOST/simple\nmine", f"{SECRET}/@"),
    "index user": ("--extra-index-url http://${KEY}@HOST/simple\nmine", SECRET),
    "whole index": ("--extra-index-url ${KEY}\nmine", f"http://HOST/{SECRET}/simple/"),
    "whole index, login": ("--extra-index-url=${KEY}\nmine", f"http://me:{SECRET}@HOST/simple"),
    "links": ("-f http://HOST/${KEY}/links/\nmine", SECRET),
    "file path": (f"mine @ http://HOST/${{KEY}}/{FILE}", SECRET),
    "file query": (f"http://HOST/{FILE}?sig=${{KEY}}", SECRET),
    "file password": (f"mine @ http://me:${{KEY}}@HOST/{FILE}", SECRET),
    "whole file": ("mine @ ${KEY}", f"http://HOST/{SECRET}/{FILE}"),
    "whole file, query": ("mine @ ${KEY}", f"http://HOST/{FILE}?sig={SECRET}"),
}


@pytest.mark.parametrize("form", LINES)
def test_it_is_never_expanded_and_sync_works(host, monkeypatch, form):
    line, value = (each.replace("HOST", host) for each in LINES[form])
    monkeypatch.setenv("KEY", value)
    write(Path(), {"r.txt": line, "bad.txt": f"{line}\nmine==9\nabsent"})
    quietly("lock", *SMALL, "-r", "r.txt")
    quietly("lock", "--check")
    quietly("lock", "--with", "six")
    quietly("sync")
    quietly("sync", "--check")
    quietly("bundle", "wheels")
    assert Env(".venv").execute("import mine").out == "own\n"

    added = ["add", "--env", Env.empty()]
    quietly(*added, "-r", "bad.txt", "--json", status=None)
    quietly(*added, "-r", "r.txt")
    assert quietly(*added, "-r", "r.txt", "--json").changes == {}
    assert_no_leak()


def test_a_colleague_syncs_with_a_value_of_their_own_and_is_told_if_there_is_none(host):
    write(Path(), {"r.txt": f"--extra-index-url http://{host}/${{KEY}}/simple\nmine"})
    quietly("lock", *SMALL, "-r", "r.txt", env={"KEY": SECRET})
    assert "KEY is not set" in quietly("sync", status=2).err
    quietly("lock", "--check")
    quietly("sync", env={"KEY": f"another-{SECRET}"})
    quietly("sync", "--check")


def test_a_repository_keeps_its_variable(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.setenv("UV_NO_CACHE", "1")
    commit(folder := project("mine"))
    hosted(folder, f"https://git.invalid/{SECRET}/mine")
    write(Path(), {"r.txt": "mine @ git+https://git.invalid/${KEY}/mine"})
    quietly("lock", *SMALL, "-r", "r.txt")
    quietly("sync")
    quietly("lock", "--from", ".venv", "--gpu", "a770", "-o", "pylock.from.toml")
    quietly("bundle", "wheels", "--lock", "pylock.from.toml")
    assert_no_leak()


def test_a_secret_that_the_shell_has_expanded_is_known_by_its_variables_name(host, monkeypatch):
    monkeypatch.setenv("INDEX_TOKEN", f"long-{SECRET}")
    monkeypatch.setenv("UV_INDEX", f"http://{host}/long-{SECRET}/simple")
    quietly("lock", *SMALL, "--with", "mine")
    monkeypatch.delenv("UV_INDEX")
    quietly("sync")
    write(Path(), {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\n'})
    quietly("init", *SMALL, "--index-pytorch", f"http://{host}/long-{SECRET}/xpu", status=2)
    assert_no_leak()


def test_a_cuda_index_in_a_variable_is_left_out_and_the_lock_does_not_need_it():
    write(
        Path(),
        {"r.txt": "--extra-index-url ${TORCH}\n-i https://download.pytorch.org/whl/${KIND}\nsix"},
    )
    cuda = {"TORCH": "https://download.pytorch.org/whl/cu121", "KIND": "cu121"}
    locked = quietly("lock", *SMALL, "-r", "r.txt", "--json", env=cuda)
    assert len(locked.finding("requirement-left-out")["evidence"]) == 1
    assert "${" not in Path("pylock.toml").read_text()
    plan = quietly(
        "create", *SMALL, "-r", "r.txt", "--dry-run", env={**cuda, "XPUSETUP_INDEX_PYTORCH": None}
    )
    assert "https://download.pytorch.org/whl/xpu" in plan.out


@pytest.mark.parametrize("name", ["UV_INDEX", "PIP_EXTRA_INDEX_URL"])
def test_a_token_in_the_path_of_an_indexs_own_variable(host, monkeypatch, name):
    monkeypatch.setenv(name, f"http://{host}/tkn9A8b7{SECRET}/simple")
    quietly("lock", *SMALL, "--with", "mine")
    quietly("lock", "--check")
    quietly("sync")
    quietly("add", "mine==5", status=2)
    assert_no_leak()


@pytest.mark.parametrize("login", ["", "me:expired@"])
@pytest.mark.parametrize("own_is", ["the extra", "the main one"])
def test_an_index_of_pips_that_wants_a_login_is_not_passed_over(
    host, index, monkeypatch, login, own_is
):
    index.publish("private", [Wheel("mine"), Wheel("pip", "99")])
    urls = [index.url("private"), f"http://{login}{host}/simple"]
    main, extra = urls if own_is == "the extra" else reversed(urls)
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", main)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra)
    assert "refused" in Env.empty().add("mine", status=3).json["error"]["message"]
    assert "refused" in xpusetup("lock", *SMALL, "--with", "mine", status=3).err


def test_an_index_whose_variable_is_not_set_is_not_passed_over(host, private):
    private(Wheel("mine"))
    write(Path(), {"r.txt": f"--extra-index-url http://{host}/${{KEY}}/simple\nmine"})
    for command in ("create", "lock"):
        assert "needs KEY" in quietly(command, *SMALL, "-r", "r.txt", status=2).err


def test_a_lock_that_holds_the_value_is_out_of_date_and_lock_takes_it_out(host, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    write(Path(), {"r.txt": f"--extra-index-url http://{host}/${{KEY}}/simple\nmine"})
    quietly("lock", *SMALL, "-r", "r.txt")
    lock = Path("pylock.toml")
    lock.write_text(lock.read_text().replace("${KEY}", SECRET))
    assert "holds the value of a variable" in quietly("lock", "--check", status=1).out
    quietly("lock")
    assert_no_leak()
