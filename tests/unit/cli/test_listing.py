"""`gpus` and `stacks`."""

import re

from support.in_process import xpusetup


def test_gpus_and_stacks_show_it(matrix):
    assert len(xpusetup("gpus", "--json").json["gpus"]) == len(matrix.gpus.gpu)
    listed = xpusetup("stacks").out
    assert re.search(r"torch 2.15.0 +3.11 to 3.14 +Linux, WSL2, Windows +32.0.101.9033", listed)
    assert "IPEX 2.1.40 on torch 2.1.0.post3: It needs the oneAPI 2024.2.1 toolkit" in listed
    titles = [
        each["title"] for each in xpusetup("stacks", "--gpu", "flex-170", "--json").json["stacks"]
    ]
    assert "IPEX 2.6.10 on torch 2.6.0" in titles
    assert "IPEX 2.8.10 on torch 2.8.0" not in titles
