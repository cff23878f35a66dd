"""Each fault, from the healthy twin through `doctor` and `repair` to `undo`."""

import pytest

from support.scenarios import SCENARIOS, play
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


@pytest.mark.parametrize("case", SCENARIOS, ids=str)
def test_it_is_named_repaired_and_undone(case, index):
    play(case, index)
