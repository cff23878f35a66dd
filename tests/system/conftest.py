import pytest


def pytest_itemcollected(item):
    """One worker runs the whole tier, so that no two of its environments exist at once."""
    item.add_marker(pytest.mark.xdist_group("system"))
