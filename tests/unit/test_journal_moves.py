"""A journal's moves stay inside the application, whichever system reads its paths."""

import pytest

from xpusetup.transaction.moves import Moves


def strays(path):
    moves = Moves(application="..", switches=(), renames=(("custom_nodes/a", path),), changes=())
    return list(moves.strays())


@pytest.mark.parametrize("path", ["../b", "..\\b", "a/..\\..\\b", "/b", "\\b", "C:b", "a\0"])
def test_a_path_that_leads_outside_is_named(path):
    assert strays(path) == [path]


@pytest.mark.parametrize("path", [".", "custom_nodes/b", "custom_nodes/b..c"])
def test_a_path_inside_passes(path):
    assert strays(path) == []
