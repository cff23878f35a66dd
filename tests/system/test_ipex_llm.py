"""The real ipex-llm."""

from pathlib import Path

import pytest

from support.shell import Env, xpusetup
from support.tools import linux, python_of

pytestmark = [linux, pytest.mark.usefixtures("gcc", "gigabytes")]
FIVE_LINES = """\
transformers
--extra-index-url https://pytorch-extension.intel.com/release-whl/stable/xpu/us/
ipex-llm[xpu_2.6]
torch
intel-extension-for-pytorch
"""


def test_the_five_lines_of_the_ipex_llm_thread(index):
    Path("requirements.txt").write_text(FIVE_LINES)
    options = ["--gpu", "arc-a770", "-r", "requirements.txt", "--python", python_of("3.11")]
    error = xpusetup("create", "--json", *options, status=2).json["error"]
    assert "`ipex-llm[xpu_2.6]` (requirements.txt line 3)" in error["message"]
    assert "cannot coexist" in error["message"]
    assert "drop `intel-extension-for-pytorch` (requirements.txt line 5)" in error["hint"]
    assert not index.requests

    Path("requirements.txt").write_text(FIVE_LINES.removesuffix("intel-extension-for-pytorch\n"))
    env = Env.create(*options)
    assert {
        "torch": "2.6.0+xpu",
        "ipex-llm": "2.2.0",
        "transformers": "4.37.0",
    }.items() <= env.installed.items()
    assert env.created.ids("note").count("project-archived") == 1
    assert env.created.ids() == env.doctor().ids() == []
    env.execute("import torchaudio")


def test_add_brings_ipex_llm_to_an_environment_with_no_stack():
    env = Env.empty(python=python_of("3.11"))
    assert env.add("ipex-llm[xpu-2-6]", "--gpu", "a770").ids() == []
    assert env.installed["torch"] == "2.6.0+xpu"
    assert env.add("six").changes.keys() == {"six"}
