import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import in_process
from support.shell import SMALL, XPUSETUP, Env, run, unprivileged, uv, xpusetup
from support.tools import PYTHON, ROOT, linux, program


def test_completion_knows_the_gpus():
    variables = {
        "_XPUSETUP_COMPLETE": "complete_bash",
        "COMP_WORDS": "xpusetup create --gpu arc-b5",
        "COMP_CWORD": 3,
    }
    assert xpusetup(env=variables).out.split() == ["arc-b580", "arc-b570"]


@pytest.mark.parametrize(
    "arguments",
    [
        "create --gup a770", "create --gpu a770 --platform mac", "create --gpu a770 --driver new",
        "create --gpu a770 --python nowhere", "create --gpu a770 -r .", "create --gpu a770 --with a=1",
        "create --gpu a770 --index-pytorch here", "create --gpu a770 --platform wsl", "gpus --matrix absent",
        "doctor absent", "repair absent", "undo absent", "add", "add -r https://host.invalid/r.txt", "explain absent", "explain .", "sync",
        "bundle wheels", "lock --gpu a770 -o lock.txt", "lock --check", "init", "stacks --gpu=",
    ],
)  # fmt: skip
def test_bad_input_gives_one_json_object_with_a_message_and_a_hint(arguments):
    result = in_process.xpusetup(*arguments.split(), "--json", status=2).json
    assert (result["schema"], result["ok"]) == (1, False)
    assert result["error"]["message"]
    assert result["error"]["hint"]


@linux
@pytest.mark.parametrize(
    "arguments",
    [
        "doctor secret", "doctor secret/env", "repair secret", "add six --env secret", "explain secret/log",
        "create secret/env --gpu a770", "sync --lock secret", "bundle wheels --lock secret/pylock.toml",
    ],
)  # fmt: skip
def test_an_unreadable_path_is_bad_input(arguments):
    Path("secret").mkdir(0)
    error = unprivileged(*arguments.split(), "--json", status=2).json["error"]
    assert error["message"].startswith("Cannot read secret")


@linux
def test_a_folder_that_cannot_be_listed_does_not_pass_for_empty():
    Path("mine/bin").mkdir(parents=True)
    Path("mine").chmod(0o300)
    assert "Cannot read mine" in unprivileged("create", "mine", *SMALL, status=2).err
    assert Path("mine/bin").exists()


@linux
def test_a_failed_write_names_the_users_file():
    Path("team").mkdir(0o555)
    result = unprivileged("lock", *SMALL, "-o", "team/pylock.toml", status=3)
    assert "team/pylock.toml: Permission denied" in result.err


@linux
@pytest.mark.parametrize("arguments", ["gpus", "gpus --json", "--help"])
def test_a_closed_pipe_is_no_error(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    finished = subprocess.run(
        [*XPUSETUP, *arguments.split()], stdout=writer, stderr=subprocess.PIPE
    )
    assert finished.stderr == b""


def test_verbose_shows_each_uv_command():
    assert "$ uv pip compile" in xpusetup("add", "--env", Env.empty(), "six", "--dry-run", "-v").err


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_when_installed_outside_the_checkout(source, real_default_index):
    clone = Path("clone").absolute()
    for name in ("src", "matrices"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    if source == "git":
        git = [
            program("git"),
            "-C",
            clone,
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
        ]
        for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
            run(*git, *step)
        requirement = f"git+{clone.as_uri()}"
    else:
        uv("build", "--python", PYTHON, clone)
        requirement = next(clone.glob("dist/*.whl"))
    variables = {"UV_TOOL_DIR": Path("tools").absolute(), "UV_TOOL_BIN_DIR": Path("bin").absolute()}
    uv("tool", "install", "--python", PYTHON, requirement, env=variables)
    clone.rename("gone")
    tool = shutil.which("xpusetup", path="bin")
    assert "torch 2.7.1" in run(tool, "create", "--dry-run", "--gpu", "a770", "--torch", "2.7").out
    assert (
        "torch-wrong-build"
        in run(tool, "explain", stdin=b"Torch not compiled with XPU enabled").out
    )
    # Its own private environment is never taken for the user's.
    own = Path("tools/xpusetup").absolute()
    path = own / Path(sys.executable).parent.name
    assert (
        "Found no Python"
        in run(tool, "doctor", env={"PATH": path, "VIRTUAL_ENV": own}, status=2).err
    )
