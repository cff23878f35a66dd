import shutil
from types import SimpleNamespace

import pytest

from standin import real_torch
from support.shell import Env, run
from support.template import Template
from support.tools import PYTHON, REAL_VARIABLES, alone, need


def pytest_itemcollected(item):
    """Three queues, as the tier mostly waits. The tests in each run one after another."""
    if "windows" in item.path.name:
        queue = "wine"  # They share one Wine.
    else:
        queue = "gigabytes" if "gigabytes" in item.fixturenames else "system"
    item.add_marker(pytest.mark.xdist_group(queue))


def pytest_collection_modifyitems(items):
    """The test that needs the most disk comes before the shared cache has filled."""
    items.sort(key=lambda item: item.path.name != "test_tensorflow.py")


@pytest.fixture
def gigabytes(isolated, tmp_path, monkeypatch):
    """For wheels that are too large to keep in the shared cache: they go when the test ends.

    Only one such test runs at a time.
    """
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    with alone("gigabytes"):
        yield


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """What a file's first test on the real torch has built, for the others to copy."""
    kept = SimpleNamespace(folder=tmp_path_factory.mktemp("kept"), template=None)
    yield kept
    shutil.rmtree(kept.folder)


@pytest.fixture
def on_real_torch(index, gigabytes, kept):
    """An environment whose torch is the real CPU build, made to pass for the XPU one."""
    try:
        real_torch.publish(index, REAL_VARIABLES)
    except real_torch.NoCpuTorchError as error:
        need(False, f"a real torch: {error}")
    if kept.template:
        return kept.template.copy()
    env = Env.create("--gpu", "arc-a770", "--torch", real_torch.RELEASE, "--python", PYTHON)
    run(env.python, "-c", "import torchvision")  # Later imports write no bytecode, but read this.
    kept.template = Template(env, kept.folder / "env")
    return env
