"""What holds in every tier. docs/testing.md describes the tiers."""

import gc
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from standin import Index
from standin.default_index import default_index
from standin.native import CACHE, compiler
from support import tools
from support.repositories import serving
from support.shell import Env
from xpusetup.stacks.matrix import load

pytest.register_assert_rewrite("support.scenarios")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")

_DEVELOPERS = (
    "PIP_*",
    "UV_*",
    "XPUSETUP_*",
    "PYTHON*",
    "VIRTUAL_ENV",
    "CONDA_*",
    "LD_LIBRARY_PATH",
    "ZE_*",
    "ONEAPI_*",
    "OCL_*",
    "SYCL_*",
)
_NEEDED = ("PIP_CERT", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")


def pytest_addoption(parser):
    parser.addoption("--system", action="store_true", help="also run tests/system")
    parser.addoption("--seeds", default="0:8", help="FIRST:END, for the comparisons with uv")


def pytest_ignore_collect(collection_path, config):
    """pytest does not ask about a path that is named on its command line."""
    if collection_path == Path(__file__).parent / "system" and not config.getoption("--system"):
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """A folder for this run alone, as pytest ends by deleting those of the runs beside it."""
    if not config.option.basetemp:  # A worker is given one.
        # On the cache's file system uv links files. Elsewhere it copies them, and /tmp may be memory.
        (CACHE / "tmp").mkdir(parents=True, exist_ok=True)
        config.option.basetemp = tempfile.mkdtemp(dir=CACHE / "tmp")
        config.add_cleanup(partial(_delete, config.option.basetemp))


def pytest_collection_finish(session):
    """As in xpusetup's own process, looking for cycles would take a good part of the time."""
    gc.freeze()
    gc.set_threshold(50_000)
    session.config.add_cleanup(gc.unfreeze)  # lief reports what is left at the exit as a leak.


@pytest.fixture(scope="session", autouse=True)
def shipped_matrix_is_read_once():
    """For the commands that run in the tests' process. A test's own matrix is read each time."""
    read, remembered = load._load, cache(load._load)

    def either(kind, path):
        return (remembered if path.parent == tools.ROOT / "matrices" else read)(kind, path)

    with mock.patch.object(load, "_load", either):
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working folder and home, which are deleted however the test ends."""
    for name in list(os.environ):
        if name not in _NEEDED and any(fnmatch(name, pattern) for pattern in _DEVELOPERS):
            monkeypatch.delenv(name)
    home, work, temporary = tmp_path / "home", tmp_path / "work", tmp_path / "tmp"
    for folder in (home, work, temporary):
        folder.mkdir()
    variables = {
        "HOME": home,
        "TMPDIR": temporary,
        "XDG_CONFIG_DIRS": home,
        "XDG_CONFIG_HOME": home / ".config",
        "XPUSETUP_CACHE_DIR": home / "cache",
        "XPUSETUP_DEV_CACHE": CACHE,
        "UV_CACHE_DIR": CACHE / "uv",
        "UV_PYTHON_DOWNLOADS": "never",
        "PIP_NO_CACHE_DIR": 1,
        "PIP_DISABLE_PIP_VERSION_CHECK": 1,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(work)
    yield
    os.chdir(tmp_path.parent)
    _delete(tmp_path)


def _delete(root):
    """Delete a tree, with the folders in it that a test has made unreadable."""
    for parent, names, _ in os.walk(root):
        for name in names:
            folder = Path(parent, name)
            with suppress(FileNotFoundError):  # A command's trash is deleted after it has ended.
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture(scope="session")
def server():
    with Index() as index:
        yield index


@pytest.fixture(autouse=True)
def index(isolated, server, monkeypatch):
    """The stand-in in place of PyTorch's and Intel's indexes, put back as it was after the test."""
    before = {name: dict(wheels) for name, wheels in server.wheels.items()}
    server.downloads.clear()
    server.requests.clear()
    server.link.sent = 0
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    yield server
    server.wheels = before
    server.hashes = server.metadata = server.ranges = True
    server.password, server.forbidden, server.truncated = None, set(), set()
    server.locked_files, server.failing = False, 0
    server.stalled.clear()


@pytest.fixture(scope="session")
def default_server():
    with default_index() as index:
        yield index


@pytest.fixture(scope="session")
def passing_cache(tmp_path_factory):
    """uv files a wheel under its URL, so what a stand-in served is of no use to the next run."""
    folder = tmp_path_factory.mktemp("uv")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def small_runtime(isolated, default_server, passing_cache, monkeypatch):
    """A stand-in in place of the default index too, and so of Intel's runtime."""
    monkeypatch.delenv("UV_INDEX_URL", raising=False)
    monkeypatch.setenv("UV_DEFAULT_INDEX", default_server.url("default"))
    monkeypatch.setenv("PIP_INDEX_URL", default_server.url("default"))
    monkeypatch.setenv("UV_CACHE_DIR", str(passing_cache))


@pytest.fixture
def private(index, monkeypatch):
    """Publish packages on an index that uv is told of."""
    monkeypatch.setenv("UV_INDEX", index.url("private"))
    return lambda *wheels: index.publish("private", wheels)


@pytest.fixture
def hub(tmp_path):
    """A server of git repositories."""
    with serving(tmp_path / "hub") as server:
        yield server


@pytest.fixture(scope="session")
def matrix():
    return load.load_matrix()


@pytest.fixture
def own_matrix(tmp_path, monkeypatch):
    folder = shutil.copytree(tools.ROOT / "matrices", tmp_path / "matrix")
    monkeypatch.setenv("XPUSETUP_MATRIX", str(folder))
    return folder


@pytest.fixture
def comfy_at_home(hub, own_matrix):
    """ComfyUI's row names a repository on the loopback."""
    rows, url = own_matrix / "applications.toml", hub.comfy().url
    rows.write_text(rows.read_text().replace("https://github.com/Comfy-Org/ComfyUI", url))


@pytest.fixture
def gcc():
    tools.need(compiler("linux"), "gcc")


@pytest.fixture
def env():
    return Env.create()
