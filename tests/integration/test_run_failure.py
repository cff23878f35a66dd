"""`run` reads why its program failed, and the program does not notice."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import shell
from support.comfy import comfy, module, node
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import SMALL, XPUSETUP, run
from support.systems import Desk
from support.terminal import converse
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
COUNTS = """
import os, signal, sys, time
seen = []
for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(each, lambda number, _: seen.append(number))
print(os.getpid(), flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.3)
sys.exit(10 * len(seen) + seen[0])
"""


def python(env, code):
    return ["run", "--env", str(env), "--", "python", "-c", code]


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        ("import yaml", 1, "Fix: xpusetup add pyyaml --env env"),
        ("import rare", 1, "does not know which package has rare"),
        ("from sympy import gone", 1, "another release of sympy than 1.14.0"),
        ("import sys; print('XPU out of memory', file=sys.stderr); exit(7)", 7, "[out-of-memory]"),
    ],
)
def test_the_cause_and_the_fix_follow_the_programs_own_words(env, code, status, said):
    done = shell.xpusetup(*python(env, f"print('mine'); {code}"), status=status)
    assert done.out == "mine\n"
    assert said in done.err.partition("xpusetup has read why")[2]


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("exit(3)", 3),
        ("1/0", 1),
        ("import traceback\ntry: import yaml\nexcept ImportError: traceback.print_exc()", 0),
        ("import os; os.kill(os.getpid(), 15)", -signal.SIGTERM),
        ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("import ctypes; ctypes.string_at(0)", -signal.SIGSEGV),
        ("raise KeyboardInterrupt", -signal.SIGINT),
    ],
)
def test_with_no_cause_to_name_the_end_is_the_programs_own(env, code, status):
    alone = run(env.python, "-c", code, status=status)
    assert shell.xpusetup(*python(env, code), status=status).err == alone.err


@pytest.mark.usefixtures("own_cache")
def test_an_application_that_dies_of_a_version_is_sent_to_repair(private):
    private(module("hub", "1"), module("hub", "2", "new = 1"))
    private(module("models", "1", "from hub import new", ["hub>=2"]))
    comfy(requires="models", imports="import models")
    Env.create(*SMALL, path=".venv").install("--no-deps", "hub==1")
    told = shell.xpusetup("run", status=1).err.partition("xpusetup has read why")[2]
    assert "models 1 needs hub>=2, but 1 is installed [requirement-unmet]" in told
    assert "Fix: xpusetup repair .venv" in told


def test_neither_an_add_on_nor_a_caught_error_is_blamed_for_another_end():
    comfy()
    env = Env.create(*SMALL, path=".venv")
    node("fails", "import yaml")
    node("hopes", "import traceback\ntry: import rare\nexcept ImportError: traceback.print_exc()")
    started = xpusetup("explain", "--json", stdin=run(env.python, "main.py").err.encode())
    assert started.ids() == ["add-on-failed"]
    with Path("main.py").open("a") as main:
        main.write("raise OSError('address in use')")
    log = shell.xpusetup("run", status=1).err
    assert log.endswith("OSError: address in use\n")
    assert "That was: OSError: address in use" in xpusetup("explain", stdin=log.encode()).out


def test_explain_names_each_add_on_of_a_log_and_no_harmless_line():
    harmless = "print(\"Warning: No module named 'xformers'. ImportError: going on without\")"
    comfy(imports=harmless)
    env = Env.create(*SMALL, path=".venv")
    node("first", "import yaml")
    node("second", "from sympy import gone")
    node("third", "import six", "six")
    log = run(env.python, "main.py")
    explained = xpusetup("explain", "--json", stdin=log.text.encode())
    with_carriage_returns = log.text.replace("\n", "\r").encode()
    assert xpusetup("explain", "--json", stdin=with_carriage_returns).json == explained.json
    found = [(each["summary"], each["fix"].splitlines()[0]) for each in explained.json["findings"]]
    assert found == [
        ("The add-on first did not load", "xpusetup add pyyaml --env .venv"),
        (
            "The add-on second did not load",
            "It was written for another release of sympy than 1.14.0.",
        ),
        ("The add-on third did not load", "xpusetup repair .venv"),
    ]


def test_each_add_on_that_fails_gets_its_own_cause():
    comfy()
    env = Env.create(*SMALL, path=".venv")
    node("a", "", "idna\nopencv-python-headless")
    node("b", "import cv2", "opencv-python")
    node("c", "import six", "six\nsix")
    log = run(env.python, "main.py")
    for command in (["explain"], ["doctor", "--run"]):
        said = xpusetup(*command, stdin=log.text.encode(), status=None).out
        assert [line.partition("cause: ")[2] for line in said.splitlines() if "cause:" in line] == [
            "ComfyUI lacks opencv-python for the add-on b",
            "ComfyUI lacks six for the add-on c",
        ]


@pytest.mark.parametrize("own", [None, "mine"])
def test_the_program_sees_what_it_would_have_seen(env, own):
    write(Path("mine"), {"sitecustomize.py": "mark = 1"})
    code = (
        "import os, sys; print(sys.path, os.environ.get('PYTHONPATH'), sys.stderr,"
        " hasattr(sys.modules.get('sitecustomize'), 'mark'))"
    )
    alone = run(env.python, "-c", code, env={"PYTHONPATH": own})
    assert shell.xpusetup(*python(env, code), env={"PYTHONPATH": own}).out == alone.out


def test_it_keeps_its_terminal(env):
    code = "import os; print('terminals:', len({os.ttyname(n) for n in range(3)})); import yaml"
    shown = converse(Desk("ubuntu-24.04"), arguments=python(env, code), status=1)
    assert "terminals: 1" in shown
    assert "xpusetup add pyyaml" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_is_passed_on(env, number):
    with subprocess.Popen([*XPUSETUP, *python(env, COUNTS)], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(number)
    assert child.returncode == 10 + number


def test_ctrl_c_arrives_once(env):
    screen, terminal = os.openpty()
    command = [*XPUSETUP, *python(env, COUNTS)]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(terminal)) as child:
        os.read(screen, 100)
        os.write(screen, b"\x03")
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert child.returncode == 10 + signal.SIGINT


def test_the_program_does_not_outlive_a_kill(env):
    with subprocess.Popen([*XPUSETUP, *python(env, COUNTS)], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.kill()
        assert child.stdout.read() == b""  # It ends when nobody holds the pipe.
