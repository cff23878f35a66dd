import os
import shutil
import sys
from pathlib import Path

import certifi
import pytest

from standin import catalog
from standin.default_index import default_index
from standin.native import CACHE
from support.shell import TINY, uv
from support.template import Templates
from support.thin import WHOLE_PIP, thin
from support.tools import PYTHON, REAL_VARIABLES

_TINY = list(catalog.xpu_release(TINY))
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT")


@pytest.fixture(scope="session")
def default_server():
    with default_index() as index:
        wheels = index.wheels["default"].values()
        index.publish("default", [thin(each) for each in wheels if _can_be_thin(each)])
        yield index


def _can_be_thin(wheel):
    return wheel.name in ("pip", "setuptools") and not wheel.filename.startswith(
        WHOLE_PIP.replace("==", "-")
    )


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    """The stand-ins need none, and every start of uv, pip or httpx would load the machine's hundreds."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    path = tmp_path_factory.mktemp("roots") / "one.pem"
    path.write_text(first + end)
    return path


@pytest.fixture(autouse=True)
def small(small_runtime, one_certificate, monkeypatch):
    """No test of this tier downloads Intel's real runtime."""
    monkeypatch.setattr(certifi, "where", lambda: str(one_certificate))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    for name in _CERTIFICATES:
        monkeypatch.setenv(name, str(one_certificate))


@pytest.fixture(autouse=True)
def without_pyenv(monkeypatch):
    """uv would start each of the developer's Pythons whenever it looks for one."""
    monkeypatch.setenv("PATH", os.pathsep.join(_search_path()))


def _search_path():
    return [each for each in os.get_exec_path() if Path(each).name != "shims"]


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    return Templates(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def env(templates, tmp_path, index):
    return templates.environment(tmp_path, index)


@pytest.fixture
def tiny(index):
    """torch 2.7.1 requires nothing."""
    index.publish("pytorch", _TINY)


@pytest.fixture
def real_default_index(small_runtime, index, monkeypatch):
    """The machine's own default index, for its small packages and its metadata."""
    no_runtime = {**TINY, "requires": ["typing-extensions>=4.10.0", "pytorch-triton-xpu==3.3.1"]}
    index.publish("pytorch", catalog.xpu_release(no_runtime))
    for name in (
        "UV_DEFAULT_INDEX",
        "UV_INDEX_URL",
        "PIP_INDEX_URL",
        "SSL_CERT_DIR",
        *_CERTIFICATES,
    ):
        monkeypatch.delenv(name, raising=False)
        if name in REAL_VARIABLES:
            monkeypatch.setenv(name, REAL_VARIABLES[name])
    monkeypatch.setattr(certifi, "where", certifi.core.where)
    monkeypatch.setenv("UV_CACHE_DIR", str(CACHE / "uv"))


@pytest.fixture(scope="session")
def known_pythons(tmp_path_factory):
    """A uv cache that holds only what uv would start each installed Python to find out."""
    folder = tmp_path_factory.mktemp("pythons")
    folders = [*_search_path(), str(Path(PYTHON).parent), str(Path(sys.executable).parent)]
    variables = {"PATH": os.pathsep.join(folders)}
    uv("python", "list", "--only-installed", "--offline", "--cache-dir", folder, env=variables)
    return folder


@pytest.fixture
def own_cache(small, known_pythons, tmp_path, monkeypatch):
    """For a test that publishes other content under a name that another test uses."""
    monkeypatch.setenv("UV_CACHE_DIR", str(shutil.copytree(known_pythons, tmp_path / "uv")))


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames and not metafunc.definition.get_closest_marker(
        "parametrize"
    ):
        first, end = map(int, metafunc.config.getoption("--seeds").split(":"))
        metafunc.parametrize("seed", range(first, end))
