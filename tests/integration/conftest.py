import pytest

from standin import catalog
from standin.native import CACHE
from support import in_process
from support.shell import TINY
from support.tools import REAL_VARIABLES


@pytest.fixture(autouse=True)
def small(small_runtime):
    """No test of this tier downloads Intel's real runtime."""


@pytest.fixture
def env():
    return in_process.Env.create()


@pytest.fixture
def tiny(index):
    """torch 2.7.1 requires nothing."""
    index.publish("pytorch", catalog.xpu_release(TINY))


@pytest.fixture
def real_default_index(small_runtime, index, monkeypatch):
    """The machine's own default index, for its small packages and its metadata."""
    no_runtime = {**TINY, "requires": ["typing-extensions>=4.10.0", "pytorch-triton-xpu==3.3.1"]}
    index.publish("pytorch", catalog.xpu_release(no_runtime))
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
        if name in REAL_VARIABLES:
            monkeypatch.setenv(name, REAL_VARIABLES[name])
    monkeypatch.setenv("UV_CACHE_DIR", str(CACHE / "uv"))


@pytest.fixture
def own_cache(small, tmp_path, monkeypatch):
    """For a test that publishes other content under a name that another test uses."""
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames and not metafunc.definition.get_closest_marker(
        "parametrize"
    ):
        first, end = map(int, metafunc.config.getoption("--seeds").split(":"))
        metafunc.parametrize("seed", range(first, end))
