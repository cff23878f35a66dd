"""Which GPU a recorded machine is taken to have."""

from pathlib import Path

import pytest

from support.machines import card, lay_out
from support.tools import linux
from xpusetup.machine.computer import find_adapters
from xpusetup.model.machine import Host
from xpusetup.model.request import Request
from xpusetup.stacks.target import target_of

A770, NVIDIA = card("56a0"), card("2684", slot=5, vendor="0x10de", driver="nvidia")


@linux
@pytest.mark.parametrize(
    ("files", "slugs"),
    [
        (A770 | NVIDIA | card("a780", slot=2), ["arc-a770"]),
        (card("7d55", slot=2) | NVIDIA, ["arc-meteor-lake"]),
        (card("56c1", kind="0x038000"), ["flex-140"]),
        (card("ffff") | card("a780", slot=2), ["0xffff"]),
        (card("643e", kind="0x120000") | card("e20b", slot=4), ["arc-b580"]),
    ],
)
def test_detection_on_linux(files, slugs, matrix):
    adapters = find_adapters(Host("linux"), lay_out(Path("root"), files))
    assert [
        gpu.slug for gpu in target_of(Request(), Host("linux"), adapters, matrix, python=None).gpus
    ] == slugs
