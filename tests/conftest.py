import os
import shutil

import pytest
from hypothesis import settings

from standin import Index
from standin.native import CACHE, compiler
from support import tools
from support.shell import Env
from xpusetup.matrix.load import SHIPPED, load_matrix
from xpusetup.records.text import matches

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


@pytest.fixture(scope="session")
def server():
    with Index() as index:
        yield index


@pytest.fixture
def index(server):
    """The stand-in index, put back as it was after each test."""
    before = {name: dict(wheels) for name, wheels in server.wheels.items()}
    server.downloads.clear()
    server.requests.clear()
    yield server
    server.wheels = before
    server.hashes = server.metadata = server.ranges = True
    server.password, server.forbidden, server.truncated = None, set(), set()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, index):
    """An empty working folder and home, and the stand-in in place of the real indexes."""
    for name in [n for n in os.environ if matches(n, _DEVELOPERS) and n not in _NEEDED]:
        monkeypatch.delenv(name)
    home = tmp_path / "home"
    for folder in (home, tmp_path / "work"):
        folder.mkdir()
    variables = {
        **index.variables,
        **dict.fromkeys(("HOME", "XDG_CONFIG_DIRS"), home),
        "XDG_CONFIG_HOME": home / ".config",
        "XPUSETUP_CACHE_DIR": home / "cache",
        "UV_CACHE_DIR": CACHE / "uv",
        "PIP_CACHE_DIR": CACHE / "pip",
        "PIP_DISABLE_PIP_VERSION_CHECK": 1,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def private(index, monkeypatch):
    """Publish packages on an index that uv is told of."""
    monkeypatch.setenv("UV_INDEX", index.url("private"))
    return lambda *wheels: index.publish("private", wheels)


@pytest.fixture(scope="session")
def matrix():
    return load_matrix()


@pytest.fixture
def own_matrix(tmp_path, monkeypatch):
    folder = shutil.copytree(SHIPPED, tmp_path / "matrix")
    monkeypatch.setenv("XPUSETUP_MATRIX", str(folder))
    return folder


@pytest.fixture
def gcc():
    tools.need(compiler("linux"), "gcc")


@pytest.fixture
def env():
    return Env.create()
