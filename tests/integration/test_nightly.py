"""`--torch nightly`"""

import tomllib
from pathlib import Path

import pytest

from standin import catalog
from support.in_process import Env, xpusetup
from support.shell import uv
from support.tools import PYTHON, linux

GPU = ["--gpu", "arc-a770", "--python", PYTHON]
NIGHTLY = [*GPU, "--torch", "nightly"]
TORCH = "2.17.0.dev20261220+xpu"


@pytest.fixture(autouse=True)
def night(index):
    def publish(day, **options):
        index.publish("nightly", catalog.nightly(day, **options))

    index.hashes = False
    publish("20261219")
    publish("20261220")
    return publish


def planned(*options):
    return xpusetup("create", "--dry-run", "--json", *NIGHTLY, *options).versions


def test_it_takes_the_newest_night_on_which_all_exist_and_agree(night, index):
    for day, lacking in {
        "21": "torchvision",
        "22": "torchaudio",
        "23": "triton",
        "24": "torch-",
    }.items():
        night(f"202612{day}", without=lacking)
    night("20261225", without="linux")
    versions = planned("--with", "torchaudio", "--platform", "linux")
    assert {
        name: versions[name] for name in ("torch", "torchvision", "torchaudio", "triton-xpu")
    } == {
        "torch": TORCH,
        "torchvision": "0.31.0.dev20261220+xpu",
        "torchaudio": "2.11.0.dev20261220+xpu",
        "triton-xpu": "3.10.0+git20261220",
    }
    assert versions["intel-sycl-rt"] == "2025.0.4"
    assert planned("--platform", "windows")["torch"] == "2.17.0.dev20261225+xpu"
    assert not index.downloads


def test_a_companion_may_have_been_built_a_day_later(night):
    night("20261231", vision_day="20270101")
    assert planned()["torchvision"] == "0.31.0.dev20270101+xpu"


def test_one_that_is_gone_is_refused():
    error = xpusetup("create", "--json", *GPU, "--torch", "2.17.0.dev20260101", status=2).json[
        "error"
    ]
    assert "`--torch nightly` takes the newest" in error["hint"]


@linux
def test_a_nightly_is_untested_and_no_damage(night, index):
    env = Env.create(*NIGHTLY)
    assert (env.installed["torch"], env.created.json["stack"]["untested"]) == (TORCH, True)
    assert (env.doctor().ids(), env.doctor().ids("note")) == ([], ["stack-untested"])
    night("20261221")
    assert env.repair().changes == {}
    assert env.add("torchaudio").changes == {"torchaudio": (None, "2.11.0.dev20261220+xpu")}
    assert env.add("-U", "torch").finding("package-held-back")["fix"].endswith("--torch nightly")

    env.uninstall("triton-xpu")
    assert env.repair().changes == {"triton-xpu": (None, "3.10.0+git20261220")}
    env.install("torch==2.15.0", index=index.url("cpu"))
    assert env.repair().changes["torch"] == ("2.15.0", TORCH)

    env.install("torch==2.15.0", index=index.url("cpu"))
    index.wheels["nightly"] = {
        name: each for name, each in index.wheels["nightly"].items() if "1220" not in name
    }
    assert env.repair().changes["torch"][1] == "2.17.0.dev20261221+xpu"
    assert env.repair("--torch", "latest").changes["torch"][1] == "2.15.0+xpu"


@linux
def test_a_lock_stays_on_its_night_until_it_is_upgraded(night):
    def lock(*options):
        xpusetup("lock", *options)
        document = tomllib.loads(Path("pylock.toml").read_text())
        assert document["tool"]["xpusetup"]["untested"]
        return next(each["version"] for each in document["packages"] if each["name"] == "torch")

    assert lock(*NIGHTLY) == TORCH
    night("20261221")
    xpusetup("lock", "--check")
    assert lock("--with", "six") == TORCH
    xpusetup("sync", "env", "--python", PYTHON)
    assert Env("env").installed["torch"] == TORCH
    assert lock("--upgrade") == "2.17.0.dev20261221+xpu"
    Path("pylock.toml").unlink()
    assert lock("--from", "env", "--gpu", "a770") == TORCH


@linux
def test_init_moves_a_project_to_the_nightlies_and_back():
    Path("pyproject.toml").write_text('[project]\nname = "app"\nversion = "1"\ndependencies = []\n')
    xpusetup("init", *GPU)
    xpusetup("init", *NIGHTLY)
    assert not xpusetup("init", *GPU, "--json").json["changed"]
    uv("sync", "--python", PYTHON)
    assert Env(".venv").installed["torch"] == TORCH
    xpusetup("init", *GPU, "--torch", "latest")
    uv("sync", "--python", PYTHON)
    assert Env(".venv").installed["torch"] == "2.15.0+xpu"
