"""The real ipex-llm. It is not loaded, as the real transformers needs more than a stand-in torch."""

import dataclasses
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from standin import catalog
from standin.download import download
from standin.native import library
from support.shell import Env, xpusetup
from support.tools import REAL_VARIABLES, linux, python_of

pytestmark = [linux, pytest.mark.usefixtures("gcc", "gigabytes", "linkable_torch")]
FIVE_LINES = """\
transformers
--extra-index-url https://pytorch-extension.intel.com/release-whl/stable/xpu/us/
ipex-llm[xpu_2.6]
torch
intel-extension-for-pytorch
"""


@pytest.fixture
def linkable_torch(index, tmp_path):
    """Give the stand-in torch 2.6 the rest of what ipex-llm's kernels take from the real one."""
    folder = tmp_path / "kernels"
    kernels = download(
        "bigdl-core-xe-all==2.6.0", folder, "--python-version=3.11", variables=REAL_VARIABLES
    )
    with zipfile.ZipFile(kernels) as wheel:
        wheel.extractall(folder)
    imports = subprocess.check_output(["nm", "-Du", *folder.glob("*.so")], text=True)
    symbols = sorted(set(re.findall(r"_ZNK?(?:3c10|2at|5torch)\w+", imports)))
    files = dict(catalog.torch_files("2.6.0+xpu", "linux", sycl=8))
    more = ("libtorch.so", "libtorch_python.so", "libtorch_xpu.so", "libc10.so")
    files |= {f"torch/lib/{name}": library(name, symbols) for name in more}
    needs = dict.fromkeys(["libtorch_cpu.so", "libc10_xpu.so", *more], ())
    files["torch/_C.so"] = library("_C.so", needs=needs, flags=["-Wl,-rpath,$ORIGIN/lib"])
    published = index.wheels["pytorch"].values()
    (torch,) = (
        each for each in published if each.filename.startswith("torch-2.6.0+xpu-cp311-cp311-linux")
    )
    index.publish("pytorch", [dataclasses.replace(torch, files=files)])


def test_the_five_lines_of_the_ipex_llm_thread(index):
    Path("requirements.txt").write_text(FIVE_LINES)
    options = ["--gpu", "arc-a770", "-r", "requirements.txt", "--python", python_of("3.11")]
    error = xpusetup("create", "--json", *options, status=2).json["error"]
    assert "`ipex-llm[xpu_2.6]` (requirements.txt line 3)" in error["message"]
    assert "cannot coexist" in error["message"]
    assert "drop `intel-extension-for-pytorch` (requirements.txt line 5)" in error["hint"]
    assert not index.requests

    Path("requirements.txt").write_text(FIVE_LINES.removesuffix("intel-extension-for-pytorch\n"))
    env = Env.create(*options, "--no-verify")
    assert {
        "torch": "2.6.0+xpu",
        "ipex-llm": "2.2.0",
        "transformers": "4.37.0",
    }.items() <= env.installed.items()
    assert env.created.ids("note").count("project-archived") == 1
    assert env.created.ids() == ["package-downgraded"]
    assert "needs transformers==4.37.0" in env.created.finding("package-downgraded")["evidence"][0]
    assert env.doctor().ids() == []
    env.execute("import torchaudio")


def test_add_brings_ipex_llm_to_an_environment_with_no_stack():
    env = Env.empty(python=python_of("3.11"))
    assert env.add("ipex-llm[xpu-2-6]", "--gpu", "a770", "--no-verify").ids() == []
    assert env.installed["torch"] == "2.6.0+xpu"
    assert env.add("six", "--no-verify").changes.keys() == {"six"}
