"""A command that cannot finish says so, and leaves nothing lying about."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import in_process
from support.machines import write
from support.shell import SMALL, XPUSETUP, Env, run, snapshot, xpusetup
from support.tools import linux, wait_for

pytestmark = linux
PROJECT = {"pyproject.toml": '[project]\nname = "mine"\nversion = "1"\n'}


def with_fault(fault, *arguments, status):
    """xpusetup, in a Python that calls `fault` at each event of its audit log."""
    code = (
        "import os, runpy, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, about: {fault})\n"
        "runpy.run_module('xpusetup', run_name='__main__')"
    )
    return run(sys.executable, "-c", code, *arguments, status=status)


@pytest.mark.parametrize("arguments", ["gpus --json", "gpus", "--version", "--help"])
def test_output_that_is_lost_is_no_success(arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*XPUSETUP, *arguments.split()], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, b"could not be written" in done.stderr) == (3, True)


@pytest.mark.parametrize("module", ["typer", "xpusetup.cli.console", "xpusetup.cli.options"])
def test_an_early_ctrl_c_prints_no_traceback(module):
    fault = f"event == 'import' and about[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    assert "Traceback" not in with_fault(fault, "gpus", status=130).err


def test_a_ctrl_c_in_code_that_an_import_generates_exits_with_130():
    """A dataclass or a named tuple is made by `exec`, and some modules are imported late."""
    Path("typer.py").write_text("exec('raise KeyboardInterrupt')")
    xpusetup("gpus", env={"PYTHONPATH": Path.cwd()}, status=130)


@pytest.mark.parametrize("command", ["lock", "init"])
def test_the_next_run_clears_the_draft_of_a_killed_one(command, tiny):
    write(Path(), PROJECT)
    fault = "event == 'os.rename' and str(about[1]).endswith('.toml') and os._exit(9)"
    with_fault(fault, command, *SMALL, status=9)
    assert list(Path().glob("*.tmp"))
    xpusetup(command, *SMALL)
    assert {path.name for path in Path().iterdir()} <= {"pyproject.toml", "pylock.toml"}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL] if os.name != "nt" else [])
def test_a_stopped_lock_leaves_no_temporary_folder(index, tiny, how):
    index.metadata, index.stalled = False, {"torch"}
    cache = {"UV_CACHE_DIR": str(Path.home() / "uv")}
    child = subprocess.Popen(
        [*XPUSETUP, "lock", *SMALL], env=os.environ | cache, start_new_session=True
    )
    wait_for(lambda: any(path.endswith(".whl") for path in index.requests))
    os.killpg(child.pid, how)
    assert child.wait() == (130 if how == signal.SIGTERM else -how)
    assert snapshot(Path()) == {}
    if how == signal.SIGKILL:  # Nothing can tidy up then, so the next run does.
        index.stalled.clear()
        xpusetup("lock", *SMALL)
    assert list(Path(os.environ["TMPDIR"]).glob("xpusetup-*")) == []


def test_a_second_file_without_its_option_is_named():
    write(Path(), {"a.txt": "six", "b.txt": "numpy"})
    result = in_process.xpusetup("add", "--env", Env.empty(), "-r", "a.txt", "b.txt", status=2)
    assert "Put `-r` before each requirements file" in result.err
