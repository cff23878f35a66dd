import pytest

from standin import real_torch
from support.shell import Env
from support.tools import PYTHON, REAL_VARIABLES, need


def pytest_itemcollected(item):
    """One worker runs the whole tier, so that no two of its environments exist at once."""
    item.add_marker(pytest.mark.xdist_group("system"))


@pytest.fixture
def gigabytes(isolated, tmp_path, monkeypatch):
    """For wheels that are too large to keep in the shared cache: they go when the test ends."""
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))


@pytest.fixture
def on_real_torch(index, gigabytes):
    """An environment whose torch is the real CPU build, made to pass for the XPU one."""
    try:
        real_torch.publish(index, REAL_VARIABLES)
    except real_torch.NoCpuTorchError as error:
        need(False, f"a real torch: {error}")
    return Env.create("--gpu", "arc-a770", "--torch", real_torch.RELEASE, "--python", PYTHON)
