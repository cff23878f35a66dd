import dataclasses
import os
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from standin import Wheel, catalog
from support import shell
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import SMALL, TINY, XPUSETUP
from support.tools import MINOR, PYTHON, linux, wait_for

GPU = ["--gpu", "arc-a770", "--python", PYTHON]
IPEX = "intel-extension-for-pytorch"


def test_it_builds_a_clean_environment_with_pip(index):
    env = shell.Env.create("--gpu", "A770", "--torch", "2.7", "--python", MINOR)
    assert env.execute("import torch; print(torch.__version__)").out.strip() == "2.7.1+xpu"
    assert {"pip", "torchvision", "pytorch-triton-xpu", "intel-sycl-rt"} <= env.installed.keys()
    assert "torchaudio" not in env.installed
    assert env.created.ids() == env.doctor("--deep").ids() == []
    assert {each["index"] for each in env.created.json["packages"]} == {index.url("pytorch"), None}


def test_with_no_gpu_it_asks_for_one():
    assert "--gpu" in xpusetup("create", status=2).err
    assert not Path(".venv").exists()


def test_the_wheels_metadata_chooses_the_runtime_not_the_matrix(own_matrix):
    path = own_matrix / "torch.toml"
    path.write_text(
        path.read_text(encoding="utf-8")
        .replace("2025.0.4", "2025.0.99")
        .replace("2025.0.5", "2025.0.99"),
        encoding="utf-8",
    )
    env = Env.create()
    assert env.created.versions["intel-sycl-rt"] in ("2025.0.4", "2025.0.5")
    assert env.created.ids() == []


@pytest.mark.parametrize("metadata", [True, False])
def test_each_wheel_is_downloaded_once(index, metadata):
    index.metadata = index.hashes = metadata
    release = TINY
    index.publish("pytorch", catalog.xpu_release(release))
    Env.create(env={"UV_CACHE_DIR": Path("cache").absolute()})
    assert sorted(Counter(index.downloads).values()) == [1, 1, 1]


def test_no_setting_brings_in_another_torch(index, real_default_index):
    cuda = index.url("cuda")
    write(Path(), {
        "other.txt": "torch==2.8.0\n",
        "uv.toml": f'override-dependencies = ["torch==2.8.0"]\n[[index]]\nname = "pytorch"\nurl = "{cuda}"\n',
    })  # fmt: skip
    variables = {
        "UV_OVERRIDE": "other.txt",
        "UV_CONSTRAINT": "other.txt",
        "UV_TORCH_BACKEND": "cpu",
        "UV_INDEX": f"pytorch={cuda}",
        "UV_NO_SOURCES": "1",
        "UV_EXCLUDE_NEWER": "2999-01-01",
        "PIP_EXTRA_INDEX_URL": cuda,
        "PIP_INDEX_URL": cuda,
    }
    assert Env.create(env=variables).installed["torch"] == "2.7.1+xpu"
    assert not [path for path in index.requests if "cu128" in path]


@pytest.mark.parametrize("setting", ["UV_DEFAULT_INDEX", "PIP_INDEX_URL", "uv.toml", "pip.conf"])
def test_everything_else_comes_from_the_users_mirror(index, setting):
    mirror = index.url("private")
    index.publish(
        "pytorch",
        catalog.xpu_release({**TINY, "requires": ["only-here"]}),
    )
    index.publish("private", [Wheel("only-here"), Wheel("pip", "99")])
    write(Path(), {"uv.toml": f'[pip]\nindex-url = "{mirror}"\n'} if setting == "uv.toml" else {})
    write(Path(), {"my.conf": f"[global]\nindex_url = {mirror}\n"})
    variables = dict.fromkeys(["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"])
    variables |= {"PIP_CONFIG_FILE": "my.conf"} if setting == "pip.conf" else {setting: mirror}
    env = Env.create(env={**variables, "UV_CACHE_DIR": Path("cache").absolute()})
    assert (env.installed["only-here"], env.installed["pip"]) == ("1.0", "99")


def test_an_applications_requirements(index):
    index.publish("private", [
        Wheel("sampler", requires=["torchaudio", "triton", "xformers"]), Wheel("xformers"),
        Wheel("helper", "1.0"), Wheel("helper", "2.0"),
    ])  # fmt: skip
    write(Path(), {
        "limits.txt": "helper<2\n",
        "mine/pyproject.toml": '[project]\nname = "mine"\nversion = "3"\ndependencies = ["torch"]\n',
        "mine/mine.py": "",
    })  # fmt: skip
    lines = [
        f"--index-url {index.url('cuda')}",
        f"--extra-index-url {index.url('private')}",
        "-c limits.txt",
    ]
    lines += ["torch==2.7.1+cu121", "triton==3.3.1", "nvidia-cudnn-cu12==9.5.1.17", "nvidia-ml-py"]
    lines += ["sampler", "helper", "-e ./mine", "absent; sys_platform == 'darwin'"]
    Path("requirements.txt").write_text("\n".join(lines), encoding="utf-16", newline="\r\n")
    env = Env.create(*GPU, "-r", "requirements.txt")
    expected = {
        "torch": "2.7.1+xpu",
        "torchaudio": "2.7.1+xpu",
        "helper": "1.0",
        "mine": "3",
        "triton": "3.3.1+xpusetup",
    }
    assert expected.items() <= env.installed.items()
    assert [name for name in env.installed if "nvidia" in name or name == "xformers"] == [
        "nvidia-ml-py"
    ]
    assert len(env.created.finding("requirement-left-out")["evidence"]) == 4
    env.execute("import mine, triton; from triton._C.libtriton import intel")


@pytest.mark.parametrize("ancient", [True, False])
def test_a_package_that_needs_an_older_torch_gets_the_newest_stack_it_accepts(private, ancient):
    private(Wheel("picky", "5.0", ["torch<2.8"]), *[Wheel("picky", "0.1", ["torch"])] * ancient)
    env = Env.create(*GPU, "--with", "picky")
    assert (env.installed["torch"], env.installed["picky"]) == ("2.7.1+xpu", "5.0")
    assert "picky" in env.created.json["stack"]["reasons"][0]


def test_an_old_release_is_never_taken_silently(private):
    private(Wheel("picky", "5.0", ["torch>=2.9"]), Wheel("picky", "0.1", ["torch"]))
    warning = Env.create(*SMALL, "--with", "picky").created.finding("package-held-back")
    assert warning["evidence"] == ["picky 0.1 is taken, although 5.0 exists"]


def test_a_package_that_needs_ipex_gets_the_gpu_line(private):
    private(Wheel("needy", requires=[IPEX]))
    xpusetup("lock", *GPU, "--platform", "linux", "--with", "needy")
    assert 'version = "2.8.10+xpu"' in Path("pylock.toml").read_text()


def test_packages_that_cannot_be_had_exit_2(private):
    private(Wheel("picky", "5.0", ["torch<2"]))
    assert "picky" in xpusetup("create", *SMALL, "--with", "picky", status=2).err
    assert (
        "no-such-package-x" in xpusetup("create", *GPU, "--with", "no-such-package-x", status=2).err
    )
    private(Wheel("nvidian", requires=["torch==2.7.1+cu121"]))
    assert "no XPU build" in xpusetup("create", *GPU, "--with", "nvidian", status=2).err
    assert not Path(".venv").exists()


def test_a_folder_that_is_in_use_is_refused():
    write(Path(), {"full/notes.txt": "mine"})
    Env.empty()
    assert "is not empty" in xpusetup("create", "full", *SMALL, status=2).err
    assert "xpusetup repair env" in xpusetup("create", "env", *SMALL, status=2).err
    assert "is a file" in xpusetup("create", "full/notes.txt", *SMALL, status=2).err
    assert "Cannot make" in xpusetup("create", "full/notes.txt/env", *SMALL, status=2).err


def test_an_unreachable_index_exits_3_and_shows_no_password(monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/whl/xpu"
        result = shell.xpusetup("create", "-v", *SMALL, "--index-pytorch", url, status=3)
        assert "cannot be reached" in result.err
        assert "HTTPS_PROXY" in result.err
        planned = xpusetup("create", "--dry-run", "--json", *SMALL, "--index-pytorch", url)
    assert "hunter2" not in result.text + planned.text
    assert not Path(".venv").exists()


@pytest.mark.parametrize(
    ("project", "options", "hint"),
    [("torchvision", [], "mirror"), (IPEX, ["--ipex"], "--drop-ipex")],
)
def test_a_listed_file_that_answers_403_is_named(index, project, options, hint):
    for section in ("pytorch", "intel"):  # New content, so that uv's cache cannot serve it.
        wheels = [w for w in index.wheels[section].values() if w.name == project]
        index.publish(
            section, [dataclasses.replace(w, files={"new.py": str(Path.cwd())}) for w in wheels]
        )
    index.forbidden = {project}
    result = xpusetup("create", "--json", *SMALL, *options, status=3)
    assert project.replace("-", "_") in result.json["error"]["message"]
    assert "403" in result.json["error"]["message"]
    assert hint in result.json["error"]["hint"]
    assert not Path(".venv").exists()


def test_a_password_reaches_the_index_and_not_the_output(index):
    index.password = "me:hunter2"
    url = index.url("pytorch").replace("://", "://me:hunter2@")
    assert "hunter2" not in shell.Env.create(*SMALL, "--index-pytorch", url, "-v").created.text
    assert "refused" in xpusetup("create", *SMALL, status=3).err


@linux
@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_an_interrupted_create_does_not_block_the_next(how, index):
    def as_in_a_terminal():  # A shell's background job, such as this run, may ignore Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    index.stalled.add("torch")  # So that it cannot finish before the signal comes.
    child = subprocess.Popen(
        [*XPUSETUP, "create", "env", *SMALL],
        env=os.environ | {"UV_CACHE_DIR": str(Path("cache").absolute())},
        start_new_session=True,
        preexec_fn=as_in_a_terminal,
    )
    wait_for(Path("env/pyvenv.cfg").exists)
    os.killpg(child.pid, how)
    assert child.wait() in (130, -9)
    index.stalled.clear()
    assert Path("env").exists() == (how != signal.SIGINT)
    assert Env.create().doctor().ids() == []


@pytest.mark.parametrize("place", ["pythonpath", "working folder"])
def test_it_reports_a_cpu_torch_that_shadows_the_new_one(place):
    folder = Path("other" if place == "pythonpath" else ".").absolute()
    write(folder, {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.7.1+cpu'"})
    env = shell.Env.create(env={"PYTHONPATH": folder} if place == "pythonpath" else {})
    found = env.created.finding("torch-shadowed")
    assert (found["severity"], found["scope"]) == ("error", "shell")
    assert str(folder / "torch") in found["evidence"][0]
    assert ("PYTHONPATH" in found["fix"]) == (place == "pythonpath")


def test_a_python_that_is_absent_is_named():
    result = xpusetup("create", "--gpu", "a770", "--python", "3.12.99", status=3)
    assert "Python 3.12.99 is not installed" in result.err
    assert not Path(".venv").exists()


def test_spaces_brackets_and_chinese_in_the_path():
    env = shell.Env.create(path="my [red] 环境 (1)/env")
    env.execute("import torch")
    assert "my [red]" in shell.xpusetup("doctor", env, "--skip-machine").out
    assert "already satisfied" in env.pip("install", "triton", env={"PYTHONUTF8": 1}).out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pyproject.toml[ui]",
            '[project]\ndependencies = ["torch==2.1.0"]\noptional-dependencies.ui = ["six"]',
        ),
        ("environment.yml", "dependencies: [pytorch=2.1.0, cudatoolkit=11.8, six]"),
    ],
)
def test_an_explicit_torch_overrides_a_projects_pin(name, text):
    Path(name.partition("[")[0]).write_text(text)
    assert "--torch" in xpusetup("create", "--gpu", "a770", "-r", name, status=2).err
    env = Env.create(*SMALL, "-r", name)
    assert "torch==2.1.0" in env.created.finding("pin-overridden")["evidence"][0]
    assert (env.installed["torch"], "six" in env.installed) == ("2.7.1+xpu", True)
    xpusetup("lock", *SMALL, "-r", name)
    xpusetup("lock", "--check")


def test_an_environment_file_names_the_python():
    Path("environment.yml").write_text("dependencies: [python=3.10.4, pytorch]")
    plan = xpusetup("create", "--gpu", "a770", "-r", "environment.yml", "--dry-run", "--json")
    assert plan.json["stack"]["python"] == "3.10"
