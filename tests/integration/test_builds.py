"""Source builds that need torch. The default index has only a CUDA torch."""

from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project, sdist
from support.shell import SMALL, snapshot, uv
from support.tools import PYTHON

RECORD = "import pathlib, torch\npathlib.Path('src/built.py').write_text(f'on = {torch.__version__, torch.__file__}')\n"
WAYS = {
    "undeclared": {"dynamic": True},
    "undeclared, with static metadata": {},
    "declared": {"dynamic": True, "needs": ["torch>=2"]},
}


def kernels(**options):
    return sdist("kernels", requires=["torch"], first=RECORD, **options)


def built_on(env):
    return env.execute("import built; print(*built.on, sep='\\n')").out.splitlines()


@pytest.fixture
def no_cuda_torch(default_server):
    default_server.downloads.clear()
    yield
    assert [
        name for name in default_server.downloads if name.startswith(("torch-", "nvidia"))
    ] == []


@pytest.mark.parametrize("way", WAYS)
def test_add_builds_with_the_environments_own_torch(env, private, index, no_cuda_torch, way):
    private(kernels(**WAYS[way]))
    index.requests.clear()
    assert env.add("kernels").changes == {"kernels": (None, "1.0")}
    assert built_on(env) == ["2.7.1+xpu", str(env.site / "torch/__init__.py")]
    assert [path for path in index.requests if path.startswith("/whl/")] == []


@pytest.mark.parametrize("way", WAYS)
def test_create_builds_with_the_torch_of_its_stack(private, no_cuda_torch, way):
    private(kernels(**WAYS[way]))
    assert built_on(Env.create(*SMALL, "--with", "kernels"))[0] == "2.7.1+xpu"
    assert list(Path.home().glob("cache/environments/*")) == []


def test_lock_and_sync_do_so_too(private, no_cuda_torch):
    private(kernels(dynamic=True))
    xpusetup("lock", *SMALL, "--with", "kernels")
    xpusetup("sync", "env", "--python", PYTHON)
    assert built_on(Env("env"))[0] == "2.7.1+xpu"


def test_a_folder_without_a_name_is_built_so_and_a_dry_run_changes_nothing(env):
    folder = project("kernels", first=RECORD, dynamic=True)
    before = snapshot(env)
    env.add(folder, "--dry-run")
    assert snapshot(env) == before
    env.add(folder)
    assert built_on(env)[0] == "2.7.1+xpu"


@pytest.mark.parametrize(
    ("needs", "code"),
    [
        ("torchvision", "import torchvision; assert torchvision.__version__ == '0.22.1+xpu'"),
        ("", "import torchvision, torch"),
        ("", "import sympy, torch"),
        ("", "from importlib.metadata import version; assert version('torch') == '2.7.1+xpu'"),
    ],
)
def test_a_setup_script_can_want_torch_in_other_ways(env, no_cuda_torch, needs, code):
    requires = ["setuptools", *filter(None, [needs])]
    files = {
        "setup.py": f"{code}\nimport setuptools\nsetuptools.setup(name='kernels', version='1')\n",
        "pyproject.toml": f"[build-system]\nrequires = {requires}\n",
    }
    assert env.add(write(Path("kernels").absolute(), files)).changes == {"kernels": (None, "1")}


def test_a_folder_that_fails_before_it_has_a_name_gets_the_same_error(env):
    folder = write(Path("kernels").absolute(), {"setup.py": "import torch, ninja\n"})
    assert env.add(folder, status=3).ids() == ["build-needs-torch"]


def test_a_wheel_that_uv_once_built_with_a_cuda_torch_is_not_taken(env, private):
    private(kernels(needs=["torch"]))
    other = Env.empty(path="other")
    uv("pip", "install", "--no-deps", "--python", other.python, "kernels")
    assert "+cu" in built_on(other)[0]
    env.add("kernels")
    assert built_on(env)[0] == "2.7.1+xpu"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"needs": ["torch==2.9.1"]}, "requires another torch than 2.7.1+xpu"),
        ({"first": "import torch, ninja\n"}, "and lacks ninja"),
        (
            {"first": "import torch\nraise SystemExit('CUDA_HOME is not set')\n"},
            "CUDA_HOME is not set",
        ),
    ],
)
def test_a_build_that_cannot_work_says_what_is_missing(env, private, no_cuda_torch, options, said):
    private(sdist("kernels", dynamic=True, **options))
    before = snapshot(env)
    failed = env.add("kernels", status=3)
    assert failed.ids() == ["build-needs-torch"]
    assert said in failed.json["error"]["message"]
    assert snapshot(env) == before


def test_a_build_gets_no_torchaudio_from_the_default_index(env, private, no_cuda_torch):
    private(Wheel("torchaudio", "2.7.1", files={"torchaudio.py": "raise OSError('libcudart')"}))
    private(sdist("listing", dynamic=True, needs=["torchaudio"]))
    private(sdist("sound", dynamic=True, needs=["torchaudio"], first="import torchaudio\n"))
    assert env.add("listing").changes == {"listing": (None, "1.0")}
    said = env.xpusetup("add", "sound", "--env", env, status=3).err
    assert "and lacks torchaudio. [build-needs-torch]" in said
    assert "`xpusetup add torchaudio` first" in said
    env.add("torchaudio")
    assert env.add("sound").changes == {"sound": (None, "1.0")}
    assert (
        "sound"
        in Env.create(*SMALL, "--with", "sound", "--with", "torchaudio", path="new").installed
    )


def test_with_no_stack_no_torch_is_fetched_for_a_build(private, no_cuda_torch):
    private(sdist("kernels", dynamic=True, needs=["torch"]))
    assert (
        "xpusetup add torch"
        in Env.empty().add("kernels", status=3).finding("build-needs-torch")["fix"]
    )
