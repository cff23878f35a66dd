import pytest


def pytest_itemcollected(item):
    """One worker runs the whole tier, so that no two of its environments exist at once."""
    item.add_marker(pytest.mark.xdist_group("system"))


@pytest.fixture
def gigabytes(isolated, tmp_path, monkeypatch):
    """For wheels that are too large to keep in the shared cache: they go when the test ends."""
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
