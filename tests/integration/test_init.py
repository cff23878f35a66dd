import tomllib
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import uv
from support.tools import PYTHON

PROJECT = """\
# My project.
[project]
name = "mine"
version = "1"
requires-python = ">=3.11"
dependencies = [
    "six",  # Old, but needed.
    "torch>=2",
]

[tool.other]
kept = true
"""
PATH = Path("pyproject.toml")
INIT = ["init", "--gpu", "a770", "--torch", "2.7"]


def test_uv_keeps_the_xpu_build_after_it(private, real_default_index):
    PATH.write_text(PROJECT)
    assert '+    "torch==2.7.1",' in xpusetup(*INIT, "--dry-run").out
    assert PATH.read_text() == PROJECT
    xpusetup(*INIT)
    edited = PATH.read_text()
    assert edited.startswith("# My project.\n")
    assert '    "six",  # Old, but needed.\n    "torch==2.7.1",\n' in edited
    assert not xpusetup("init", "--gpu", "a770", "--json").json["changed"]
    assert PATH.read_text() == edited

    private(Wheel("app", requires=["torch", "triton"]))
    uv("sync", "--python", PYTHON)
    uv("add", "app", "torchaudio")
    assert (
        uv("run", "python", "-c", "import torchaudio; print(torchaudio.__version__)").out.strip()
        == "2.7.1+xpu"
    )
    assert not [
        name for name in Env(".venv").installed if name.startswith("nvidia") or name == "triton"
    ]
    locked = tomllib.loads(Path("uv.lock").read_text())["package"]
    assert sorted(each["version"] for each in locked if each["name"] == "torch") == [
        "2.7.1",
        "2.7.1+xpu",
    ]
    assert not [each for each in locked if each["name"].startswith("nvidia")]


def test_it_moves_to_another_release_and_keeps_the_line_ends():
    PATH.write_text(PROJECT, newline="\r\n")
    xpusetup(*INIT)
    xpusetup("init", "--gpu", "a770", "--torch", "2.12")
    assert "pytorch-triton-xpu" not in PATH.read_text()
    assert "triton-xpu==3.7.1" in PATH.read_text()
    assert PATH.read_bytes().count(b"\n") == PATH.read_bytes().count(b"\r\n")


@pytest.mark.parametrize(
    "routing",
    [
        '[tool.uv.sources]\ntorch = { index = "cu" }\n[[tool.uv.index]]\nname = "cu"\nurl = "URL"\nexplicit = true\n',
        '[[tool.uv.index]]\nurl = "URL"\n',
    ],
)
def test_another_routing_is_reported_and_left(index, routing):
    PATH.write_text(text := PROJECT + routing.replace("URL", index.url("cuda")))
    assert "whl/cu128" in xpusetup(*INIT, status=2).err
    assert PATH.read_text() == text


@pytest.mark.parametrize(
    "text", [None, "", "[project", '[project]\ndependencies = "torch"', "[project]\n[tool]\nuv = 1"]
)
def test_what_is_no_project_is_refused(text):
    if text is not None:
        PATH.write_text(text)
    assert "pyproject.toml" in xpusetup(*INIT, status=2).err


def test_it_respects_the_rest_of_the_project():
    mac = "torch>=2.9; sys_platform == 'darwin'"
    text = PROJECT.replace('"torch>=2"', f'"{mac}"').replace(
        "[tool.other]", "[tool]\nuv = { package = false }\n[tool.other]"
    )
    PATH.write_text(text + '[dependency-groups]\nml = ["torch==2.6.0"]\n')
    assert "group `ml`" in xpusetup(*INIT, status=2).err
    PATH.write_text(text)
    Path("uv.toml").touch()
    Path(".python-version").write_text("3.14\n")
    assert xpusetup(*INIT, "--json").ids() == ["index-misconfigured", "python-unsupported"]
    data = tomllib.loads(PATH.read_text())
    assert {mac, "torch==2.7.1; sys_platform != 'darwin'"} <= set(data["project"]["dependencies"])
    assert data["tool"]["uv"]["package"] is False


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("words", ["Intel® Arc™", "é", "英特尔"])
def test_the_projects_own_words_stay(encoding, words):
    PATH.write_text(PROJECT.replace("My project", words), encoding=encoding)
    first_line = PATH.read_bytes().splitlines()[0]
    xpusetup(*INIT)
    assert PATH.read_bytes().splitlines()[0] == first_line


@pytest.mark.parametrize(
    ("encoding", "cause"), [("cp1252", "is not UTF-8 in line 1"), ("utf-16", "is saved as UTF-16")]
)
def test_a_file_that_uv_could_not_read_is_refused(encoding, cause):
    PATH.write_text(PROJECT.replace("My project", "Intel®"), encoding=encoding)
    before = PATH.read_bytes()
    assert cause in xpusetup(*INIT, status=2).err
    assert PATH.read_bytes() == before


def asking_for(*lines):
    PATH.write_text(PROJECT.replace('"torch>=2"', ", ".join(f'"{line}"' for line in lines)))


def test_the_users_pins_and_extras_stay():
    asking_for("torch[opt-einsum]>=2", "numpy==1.26.4", "setuptools==69.5.1")
    xpusetup(*INIT, "--ipex")
    dependencies = tomllib.loads(PATH.read_text())["project"]["dependencies"]
    assert {"torch[opt-einsum]==2.7.0", "numpy==1.26.4", "setuptools==69.5.1"} <= set(dependencies)
    assert not xpusetup(*INIT, "--ipex", "--json").json["changed"]


def test_a_pin_that_the_stack_cannot_live_with_is_named():
    asking_for("torch", "setuptools>=82")
    assert "`setuptools>=82`" in xpusetup(*INIT, "--ipex", status=2).err


def test_what_needs_cuda_is_said_to_stay():
    asking_for("torch", "onnxruntime-gpu")
    result = xpusetup(*INIT, "--json")
    assert result.ids("warning", "note") == ["cuda-only-package"]
    assert "onnxruntime-gpu" in PATH.read_text()


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"pyproject.toml": PROJECT + "[tool.pdm]\ndistribution = false\n"}, 2),
        ({"pyproject.toml": PROJECT, "pdm.lock": ""}, 2),
        ({"pyproject.toml": PROJECT, "poetry.lock": ""}, 2),
        ({"pyproject.toml": PROJECT + '[tool.pdm.build]\nincludes = ["mine"]\n'}, 0),
    ],
)
def test_another_managers_project_is_refused_but_not_its_build_backend(files, status):
    write(Path(), files)
    result = xpusetup(*INIT, status=status)
    assert ("reads no setting of uv's" in result.text) == bool(status)
