"""Every command that the README and First steps print is run, at a recorded machine."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from standin import Wheel
from support.applications import PROGRAM, application
from support.installing import unpacked
from support.machines import write
from support.shell import Env, run
from support.systems import Desk
from support.terminal import converse
from support.tools import ROOT, linux

pytestmark = linux
README, FIRST_STEPS = ROOT / "README.md", ROOT / "docs/first-steps.md"
RUN_ELSEWHERE = {
    "sh scripts/install.sh": "tests/system/test_install.py",
    r"scripts\install.cmd": "tests/system/test_install_windows.py",
    "python scripts/run.py test": ".ci/run",
}
NEEDS_HARDWARE = "It needs an Intel GPU"
FROM_A_CLONE = "python scripts/run.py xpusetup create --gpu arc-a770"


def commands_of(page):
    """Those of its code blocks and its tables, in order, less those that are marked for hardware."""
    text = page.read_text(encoding="utf-8")
    text = re.sub(rf"{NEEDS_HARDWARE}[^\n]*\n\n```sh\n[^\n]*\n```", "", text)
    found = []
    for block, span in re.findall(r"(?s)```(?:sh\n(.*?)|.*?)```|`([^`\n]+)`", text):
        found += [line.partition("  #")[0].strip() for line in block.splitlines()]
        found += [span] if re.match(r"(xpusetup|python|sh|sudo|uv|pip)( |$)|scripts.", span) else []
    return list(dict.fromkeys(found))


def typed_at(desk, command, *answers, **options):
    return converse(desk, *answers, arguments=shlex.split(command)[1:], **options)


def to_run(page):
    return [each for each in commands_of(page) if each not in RUN_ELSEWHERE]


def test_what_is_run_elsewhere_is_there():
    for command, file in RUN_ELSEWHERE.items():
        assert command.replace("\\", "/").removeprefix("sh ") in (ROOT / file).read_text()


@pytest.mark.usefixtures("small_runtime")
def test_the_transcript_is_real():
    application("comfyui")
    shown = iter(converse(Desk("ubuntu-24.04"), "y", "y", "y", "n", "y").splitlines())
    transcript = re.search(r"(?s)```console\n\$ xpusetup\n(.*?)```", README.read_text())[1]
    assert [line for line in transcript.splitlines() if line != "..." and line not in shown] == []


@pytest.mark.usefixtures("small_runtime")
def test_the_readmes_commands(index, private, comfy_at_home):
    private(Wheel("transformers", "5", ["numpy"]))
    desk = Desk("ubuntu-24.04", driver=True)
    write(Path(), {"requirements.txt": "torch==2.7.1+cu128\n", "main.py": PROGRAM})
    write(Path(), {"error.txt": "AssertionError: Torch not compiled with XPU enabled"})
    alone, from_a_clone, *commands = to_run(README)
    assert (alone, from_a_clone) == ("xpusetup", FROM_A_CLONE)  # Each has a test of its own.
    env, shown = Env(".venv"), {}
    for command in commands:
        name = command.split()[1]
        if name == "repair":
            env.install("-U", "torch", index=index.url("cpu"))
        shown[name] = typed_at(desk, command, *["y"] * (name in ("repair", "undo")))
    assert json.loads(shown["run"].splitlines()[-1])[1] == ["main.py"]
    assert "transformers 5 needs numpy" in shown["why"]
    assert "No problems found." in shown["doctor"]
    assert "[torch-wrong-build]" in shown["explain"]
    assert "xpu" not in env.installed["torch"]


@pytest.mark.usefixtures("gigabytes")
def test_the_command_for_a_clone():
    clone = unpacked(Path("clone").absolute())
    run(sys.executable, *FROM_A_CLONE.split()[1:], cwd=clone)
    Env(clone / ".venv").execute("import torch")


@pytest.mark.usefixtures("small_runtime")
def test_the_walk_through(comfy_at_home):
    desk = Desk("ubuntu-24.04")
    answers = {"xpusetup": ["n"], "xpusetup driver --install": ["y"]}
    commands = to_run(FIRST_STEPS)
    assert len(commands) == 9
    for command in commands:
        # The guide offers one of these two, and `install` has made the environment.
        status = 2 if command == "xpusetup create" else 0
        shown = typed_at(desk, command, *answers.get(command, ()), status=status)
    assert "Arc A770" in shown
    assert "numpy" in Env(".venv").installed
