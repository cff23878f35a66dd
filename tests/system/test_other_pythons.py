"""Pythons other than the one that runs the tests, from conda-forge."""

import pytest

from standin import catalog
from support.machines import write
from support.shell import Env
from support.tools import linux, python_of

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


@pytest.mark.parametrize("python", ["3.8", "3.13"])
def test_it_inspects_other_pythons(index, python):
    env = Env.empty(python=python_of(python))
    env.install("torchvision==0.22.1", index=index.url("cpu"))
    write(env.site, catalog.torch_files("2.4.1+cu121", "none"))
    result = env.doctor("--run")
    assert result.json["areas"][0]["text"].startswith(python)
    assert "CUDA build" in result.finding("torch-wrong-build")["summary"]
