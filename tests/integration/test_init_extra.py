"""`init --extra`, held to what the real uv makes of the result."""

import dataclasses
import difflib
import tomllib
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.shell import uv
from support.tools import PYTHON

PATH = Path("pyproject.toml")
INIT = ["init", "--extra", "xpu", "--gpu", "a770"]
HEAD = '# Ours.\n[project]\nname = "team"\nversion = "1"\nrequires-python = ">=3.11"\n'
WITH_EXTRAS = """\
dependencies = ["six"]  # For everybody.

[project.optional-dependencies]
cpu = [
  "torch>=2.7.0",
  "torchvision>=0.22.0",
]
# The cluster.
cuda = ["torch>=2.7.0", "torchvision>=0.22.0"]

[tool.uv]
conflicts = [
  [
    { extra = "cpu" },
    { extra = "cuda" },
  ],
]

[tool.uv.sources]
torch = [
  { index = "pytorch-cpu", extra = "cpu" },  # Laptops.
  { index = "pytorch-cuda", extra = "cuda" },
]
torchvision = [
  { index = "pytorch-cpu", extra = "cpu" },
  { index = "pytorch-cuda", extra = "cuda" },
]
"""
ROUTED = 'dependencies = ["six", "torch"]\n[tool.uv.sources]\n'


@pytest.fixture
def project(index):
    for section, label in (("cpu", "cpu"), ("cuda", "cu128")):  # As PyTorch's own indexes have it.
        newest = [each for each in index.wheels[section].values() if each.stem == "torch-2.15.0"]
        index.publish(
            section, [dataclasses.replace(each, version=f"2.15.0+{label}") for each in newest]
        )

    def write(body, head=HEAD):
        indexes = "".join(
            f'\n[[tool.uv.index]]\nname = "pytorch-{name}"\nurl = "{index.url(name)}"\nexplicit = true\n'
            for name in ("cpu", "cuda")
        )
        PATH.write_text(text := f"{head}{body}{indexes}\n# The next.\n[tool.other]\nkept = true\n")
        return text

    return write


def synced(*options):
    """The torch that these options give, and all that is installed with it."""
    uv("sync", "--python", PYTHON, *options)
    env = Env(".venv")
    asked = env.execute("import torch; print(torch.__version__)", status=None)
    return asked.out.strip(), env.installed


def as_told(result):
    (command,) = (line.split() for line in result.out.splitlines() if line.startswith("  uv sync"))
    return [each for each in command[2:] if each != "--python" and not each.startswith("3.")]


def test_each_of_three_extras_gets_its_own_torch(project):
    before = project(WITH_EXTRAS)
    colleagues = {name: synced("--extra", name) for name in ("cpu", "cuda")}
    assert [torch for torch, _ in colleagues.values()] == ["2.15.0+cpu", "2.15.0+cu128"]
    assert "`--extra xpu`" in xpusetup("init", "--gpu", "a770", status=2).err
    assert as_told(xpusetup(*INIT, "--torch", "2.7")) == ["--extra", "xpu"]

    edited = PATH.read_text()
    changed = difflib.ndiff(before.splitlines(), edited.splitlines())
    assert [line for line in changed if line.startswith("-")] == []
    assert "explicit = true\n\n# The next.\n[tool.other]" in edited
    assert tomllib.loads(edited)["tool"]["uv"]["conflicts"] == [
        [{"extra": name} for name in ("cpu", "cuda", "xpu")]
    ]
    uv("lock")
    torch, installed = synced("--extra", "xpu")
    assert torch == "2.7.1+xpu"
    assert [name for name in installed if "triton" in name] == ["pytorch-triton-xpu"]
    assert Env(".venv").doctor().ids() == []
    assert {name: synced("--extra", name) for name in colleagues} == colleagues

    assert not xpusetup(*INIT, "--json").json["changed"]
    assert PATH.read_text() == edited
    xpusetup(*INIT, "--torch", "2.12")
    assert "pytorch-triton-xpu" not in PATH.read_text()
    assert synced("--extra", "xpu")[0] == "2.12.1+xpu"
    assert {name: synced("--extra", name) for name in colleagues} == colleagues


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ('dependencies = ["six", "torch"]\n', []),
        (ROUTED + 'torch = { index = "pytorch-cuda" }  # Kept.\n', []),
        (
            'optional-dependencies.cpu = ["torch"]\n'
            + ROUTED
            + 'torch = [{ index = "pytorch-cpu", extra = "cpu" }]\n',
            [],
        ),
        (
            'dependencies = ["torch"]\n[[tool.uv.index]]\nname = "first"\nurl = "http://127.0.0.1:1"\n'
            'explicit = true\n[dependency-groups]\ndev = []\n[tool.uv.sources]\ntorch = { index = "pytorch-cpu" }\n',
            [],
        ),
        (
            'dependencies = ["torch"]\n[tool.uv]\nrequired-environments = ["sys_platform == \'linux\'"]\n',
            [],
        ),
        (
            ROUTED + 'torch = { index = "pytorch-cpu" }\ntorchvision = { index = "pytorch-cpu" }\n',
            [],
        ),
        (
            ROUTED
            + "Torch = [\n  { index = 'pytorch-cpu', marker = \"sys_platform == 'linux'\" },\n"
            "  { index = 'pytorch-cuda', marker = \"sys_platform == 'win32'\" },  # Kept.\n]\n",
            [],
        ),
        (ROUTED.replace("sources]", "sources.torch]") + 'index = "pytorch-cpu"\n', []),
        (
            ROUTED.replace("[tool.uv.sources]", "[[tool.uv.sources.torch]]")
            + 'index = "pytorch-cpu"\n',
            [],
        ),
        (
            'optional-dependencies = { gpu = ["torch"] }\n[tool.uv.sources]\ntorch = { index = "pytorch-cuda" }\n',
            ["--extra", "gpu"],
        ),
        (
            '[dependency-groups]\ncpu = ["torch"]\ncuda = ["torch"]\ndev = ["six"]\n[tool.uv]\n'
            'default-groups = ["dev", "cpu"]\nconflicts = [[{ group = "cpu" }, { group = "cuda" }]]\n'
            'sources = { torch = [{ index = "pytorch-cpu", group = "cpu" }] }\n',
            [],
        ),
    ],
)
def test_nothing_changes_for_the_others_however_they_get_torch(project, body, options):
    before = project(body)
    theirs = synced(*options)
    told = as_told(xpusetup(*INIT, "--torch", "2.7"))
    assert PATH.read_text().count("# Kept.") == before.count("# Kept.")
    assert synced(*told)[0] == "2.7.1+xpu"
    assert synced(*options) == theirs
    assert not xpusetup(*INIT, "--json").json["changed"]


def test_a_pin_of_another_build_holds_for_the_others_alone(project, index):
    index.publish("cuda", [Wheel("torch", "2.7.1+cu128", files={"torch.py": "__version__ = 'cu'"})])
    project(
        ROUTED.replace('"torch"', '"torch==2.7.1+cu128"') + 'torch = { index = "pytorch-cuda" }\n'
    )
    assert synced(*as_told(xpusetup(*INIT)))[0] == "2.7.1+xpu"
    assert synced()[0] == "cu"


@pytest.mark.parametrize("common", ["six", "torch", "torchvision"])
def test_an_older_python_of_the_others_does_not_break_the_lock(project, common):
    project(WITH_EXTRAS.replace("six", common), head=HEAD.replace("3.11", "3.9"))
    assert "--python 3." in xpusetup(*INIT, "--torch", "2.12").out
    assert 'requires-python = ">=3.9"' in PATH.read_text()
    assert "python_version >= '3.10'" in PATH.read_text()
    assert synced("--extra", "xpu")[0] == "2.12.1+xpu"
    assert not xpusetup(*INIT, "--json").json["changed"]


def test_a_source_that_a_whole_workspace_follows_is_left(project):
    before = project(
        ROUTED + 'torch = { index = "pytorch-cpu" }\n[tool.uv.workspace]\nmembers = ["m"]\n'
    )
    Path("m").mkdir()
    Path("m", PATH).write_text(HEAD.replace("team", "m") + 'dependencies = ["torch"]\n')
    for folder in (".", "m"):
        assert "its whole workspace" in xpusetup(*INIT, folder, status=2).err
    assert PATH.read_text() == before


def test_what_the_dependencies_bring_is_held_or_named(project, private):
    private(Wheel("speech", requires=["torch", "torchaudio", "triton"]))
    project(WITH_EXTRAS.replace('"six"', '"speech"'))
    uv("lock")
    warning = xpusetup(*INIT, "--torch", "2.7", "--json").finding("triton-conflict")
    (table,) = (line for line in warning["fix"].splitlines() if line.startswith("{"))
    excluding = f"[tool.uv]\nexclude-dependencies = [{table}]\n"
    PATH.write_text(PATH.read_text().replace("[tool.uv]\n", excluding))
    _, installed = synced("--extra", "xpu")
    assert (installed["torchaudio"], "triton" in installed) == ("2.7.1+xpu", False)
    assert "triton" in synced("--extra", "cuda")[1]
    assert xpusetup(*INIT, "--json").ids() == []


def test_the_users_own_lines_in_the_extra_stay(project):
    own = 'XPU = [\n  "psutil",  # Ours.\n  "torch[opt-einsum]",\n]\n# The cluster.'
    project(WITH_EXTRAS.replace("# The cluster.", own))
    xpusetup(*INIT, "--torch", "2.7", "--ipex")
    assert '  "psutil",  # Ours.\n  "torch[opt-einsum]==2.7.0+xpu;' in PATH.read_text()
    assert not xpusetup(*INIT, "--json").json["changed"]
    assert {"psutil", "intel-extension-for-pytorch"} <= synced("--extra", "xpu")[1].keys()


@pytest.mark.parametrize(
    ("body", "options", "said"),
    [
        (WITH_EXTRAS, ["--extra", "cuda"], "The extra `cuda`"),
        (WITH_EXTRAS, ["--extra", "x pu"], "cannot be the name"),
        (WITH_EXTRAS, ["--extra", ""], "cannot be the name"),
        ('dynamic = ["optional-dependencies"]\n', [], "build backend"),
        ('dependencies = ["torch<2.8"]\n', ["--torch", "2.12"], "`torch<2.8`"),
        ('dependencies = ["setuptools>=82"]\n', ["--torch", "2.7", "--ipex"], "`setuptools>=82`"),
        ('[tool.uv.sources]\ntorch = { index = "pytorch-cpu" }\n', [], "does nothing"),
        ("[tool.uv]\nconflicts = 1\n", [], "a form that uv does not take"),
    ],
)
def test_what_cannot_work_is_refused_and_left(project, body, options, said):
    before = project(body)
    assert said in xpusetup(*INIT, *options, status=2).err
    assert PATH.read_text() == before


def test_the_two_ways_are_not_mixed(project):
    project('dependencies = ["torch"]\n')
    xpusetup(*INIT)
    assert "Add `--extra xpu`." in xpusetup("init", "--gpu", "a770", status=2).err
    project('dependencies = ["torch"]\n')
    xpusetup("init", "--gpu", "a770")
    assert "everybody the XPU build" in xpusetup(*INIT, status=2).err


@pytest.mark.parametrize("way", [[], ["--extra", "xpu"]])
def test_each_release_of_ipex_can_be_locked_and_leaves_no_override_behind(project, way):
    project('dependencies = ["torch"]\n')
    for release in ("2.6", "2.7", "2.8"):
        xpusetup("init", *way, "--gpu", "a770", "--ipex", "--torch", release)
        uv("lock")
    assert tomllib.loads(PATH.read_text())["tool"]["uv"]["override-dependencies"] == []


def test_a_package_that_has_to_match_moves_with_the_stack(project, index, private):
    private(Wheel("torchcodec", "0.5"), Wheel("torchcodec", "0.9"))
    project(WITH_EXTRAS.replace('"six"', '"torchcodec"'))
    for release, codec in (("2.7", "0.5"), ("2.9", "0.9")):
        xpusetup(*INIT, "--torch", release)
        assert synced("--extra", "xpu")[1]["torchcodec"] == codec


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_may_end_without_a_line_end(project, line_end):
    PATH.write_text(project(WITH_EXTRAS).partition("\n\n# The next.")[0], newline=line_end)
    xpusetup(*INIT)
    uv("lock")
    PATH.write_bytes(PATH.read_bytes().rstrip())
    assert not xpusetup(*INIT, "--json").json["changed"]
