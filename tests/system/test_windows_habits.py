"""What Windows' shells, consoles and file system do differently, under Wine."""

import json
import os
import pty
import select
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from standin import Wheel
from standin.native import library
from support import wine as windows
from support.comfy import module
from support.shell import checked, installed, snapshot
from support.tools import linux, wait_for
from support.wine import BASE, HOME, TOOL, uv, windows_path, wine, xpusetup

pytestmark = linux
PYTHON = TOOL / "Scripts/python.exe"
RECORDS = {"manifest.json", "history.json"}
NOT_COMPILED = "AssertionError: Torch not compiled with XPU enabled"
# Wine takes a path of any length, and moves a file that is open. These make Python refuse both.
LIMIT_OF_260 = """
def check(*paths, longest=259):
    for path in paths:
        if isinstance(path, (str, os.PathLike)) and not os.fspath(path).startswith('\\\\\\\\?'):
            if len(os.path.abspath(path)) > longest:
                raise FileNotFoundError(2, 'The path is too long', path)
def watch(event, about):
    if event in ('open', 'os.rename', 'os.listdir', 'os.scandir', 'os.remove', 'os.rmdir'):
        check(*about[:2])
    if event == 'os.mkdir':
        check(about[0], longest=247)
def limited(stat):
    return lambda path, **options: check(path) or stat(path, **options)
os.stat, os.lstat = limited(os.stat), limited(os.lstat)
"""
VIRUS_SCANNER = """
scanned = set()
def watch(event, about):
    if event == 'os.rename' and about[0] not in scanned:
        scanned.add(about[0])
        raise PermissionError(13, 'Access is denied', about[0], 5)
"""


@pytest.fixture(scope="module", autouse=True)
def running():
    windows.start()
    yield
    windows.stop()


def venv(path="env"):
    uv("venv", "--python", BASE, path)
    return Path(path).absolute()


def under(rule, *arguments):
    start = "sys.addaudithook(watch)\nrunpy.run_module('xpusetup', run_name='__main__')"
    Path("strict.py").write_text(f"import os, runpy, sys\n{rule}\n{start}")
    return checked(wine(PYTHON, "strict.py", *arguments), arguments)


def typed(line, **options):
    """As cmd runs what a user types."""
    command = line.replace("xpusetup", f'"{windows_path(PYTHON)}" -m xpusetup', 1)
    Path("typed.bat").write_text(f"@{command}\n@exit /b %errorlevel%\n")
    return wine("cmd", "/c", "typed.bat", **options)


def test_a_path_that_fits_the_environment_need_not_fit_the_stage(private):
    env = venv()
    room = 258 - len(windows_path(env / "Lib/site-packages/deep/v1.py"))
    folder = "/".join(["deep", "a" * (room // 2), "b" * (room - room // 2 - 10)])
    private(*(Wheel("deep", n, files={f"{folder}/v{n}_module.py": "", "deep/a": n}) for n in "12"))
    under(LIMIT_OF_260, "add", "--env", env, "deep==1")
    (env / "Lib/site-packages" / folder / "mine.txt").touch()  # So that files move one by one.
    before = snapshot(env, state=False)
    under(LIMIT_OF_260, "add", "--env", env, "deep==2")
    assert (env / "Lib/site-packages" / folder / "v2_module.py").exists()
    under(LIMIT_OF_260, "undo", env, "--yes")
    assert snapshot(env, state=False) == before
    assert {each.name for each in (env / ".xpusetup").iterdir()} == RECORDS


def test_a_rename_waits_for_a_virus_scanner(private):
    private(Wheel("app", "1"), Wheel("app", "2"))
    env = venv()
    uv("pip", "install", "--python", env, "app==1")
    under(VIRUS_SCANNER, "add", "--env", env, "app==2")
    assert installed(env / "Lib/site-packages") == {"app": "2"}


def test_a_large_backup_is_deleted_after_the_command_has_ended(private):
    files = {f"app/{number}.py": "" for number in range(2100)}
    private(Wheel("app", "1", files=files), Wheel("app", "2"), Wheel("other"))
    env = venv()
    uv("pip", "install", "--python", env, "app==1")
    xpusetup("add", "--env", env, "app==2")
    xpusetup("add", "--env", env, "other")
    wait_for(lambda: {each.name for each in (env / ".xpusetup").iterdir()} == {"2", *RECORDS})


def test_a_dll_that_another_environment_has_loaded_through_a_hard_link(private):
    private(*(Wheel("app", n, files={"app/app.dll": library("app.dll", [f"v{n}"])}) for n in "12"))
    env = venv()
    uv("pip", "install", "--python", env, "app==1")
    Path("app.dll").hardlink_to(env / "Lib/site-packages/app/app.dll")
    code = (
        "import ctypes, os, sys, time; ctypes.WinDLL(sys.argv[1]); open('up', 'w')\n"
        "while not os.path.exists('down'): time.sleep(.1)"
    )
    child = wine(BASE, "-c", code, Path("app.dll"), wait=False)
    try:
        wait_for(Path("up").exists)
        assert xpusetup("add", "--env", env, "app==2", "--json").changes == {"app": ("1", "2")}
    finally:
        Path("down").touch()
        child.wait(60)


def test_explain_takes_its_text_as_an_argument():
    for line in (
        f'xpusetup explain --json "{NOT_COMPILED}"',
        f"xpusetup explain --json {NOT_COMPILED}",
    ):
        assert "torch-wrong-build" in typed(line).out


@contextmanager
def in_a_console(*arguments, status):
    """It gives a function that waits for some words on the screen, and then types."""
    keyboard, console = pty.openpty()
    command = [HOME / "bin/wine", windows_path(PYTHON), "-m", "xpusetup", *arguments]
    child = subprocess.Popen(
        command, stdin=console, stdout=console, stderr=console, start_new_session=True
    )
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return text in screen

    def after(words, keys=""):
        wait_for(lambda: shows(words.encode()))
        os.write(keyboard, keys.encode())

    try:
        yield after
        assert child.wait(60) == status
    finally:
        child.kill()
        os.close(keyboard)
        os.close(console)


def test_explain_reads_what_is_pasted_into_a_console():
    with in_a_console("explain", status=0) as after:
        after("Ctrl-Z", f"{NOT_COMPILED}\r\x1a\r")
        after("torch-wrong-build")


def test_xpusetup_alone_asks_in_a_console_and_runs_the_step():
    uv("venv", "--python", BASE, ".venv")
    with in_a_console(status=2) as after:
        after("[y/N]", "y\r")
        after("--gpu")  # `add` has run, and found no GPU to choose a stack for.


def test_doctor_does_not_run_a_batch_file():
    Path("app.bat").write_text("@echo ran > ran.txt\n")
    assert "is not a Python" in xpusetup("doctor", "app.bat", status=2).err
    assert not Path("ran.txt").exists()


def test_run_hands_a_batch_file_its_arguments_as_they_are():
    env, arguments = venv(), ["x&y", "a b", "(c|d)>e", "100%", "f^g", "h\\", ""]
    Path("app.bat").write_text(
        '@python -c "import json, sys; print(json.dumps(sys.argv[1:]))" %*\n'
    )
    Path("y.bat").write_text("@echo ran > ran.txt\n")
    result = xpusetup("run", "--env", env, "--", "app.bat", *arguments)
    assert json.loads(result.out) == arguments
    assert not Path("ran.txt").exists()


def test_a_quoted_path_may_end_in_a_backslash():
    venv("my env")
    result = typed(r'xpusetup doctor ".\my env\" --json --skip-machine', status=None)
    assert result.json["environment"].endswith("\\my env")


def test_a_printed_command_can_be_pasted_into_cmd(private):
    private(Wheel("app"))
    env = venv("R&D (1)")
    lines = xpusetup("add", "--env", env, "app", env={"PROMPT": "$P$G"}).out.splitlines()
    (command,) = (
        line.partition("back:")[2].strip() for line in lines if "To take the change back" in line
    )
    typed(f"{command} --yes")
    assert installed(env / "Lib/site-packages") == {}


def test_a_change_is_loaded_and_one_that_crashes_python_is_taken_back(private):
    private(module("hub", "1"), module("user", code="import hub"))
    env = venv("env")
    assert "2 packages imported" in xpusetup("add", "--env", env, "hub", "user").out
    private(module("hub", "2", "import faulthandler; faulthandler._sigsegv()"))
    refused = xpusetup("add", "--env", env, "-U", "hub", "--json", status=1)
    assert "Python crashed" in refused.finding("import-failed")["evidence"][0]
    assert installed(env / "Lib/site-packages")["hub"] == "1"


def test_run_reads_why_its_program_failed():
    done = xpusetup("run", "--env", venv("env"), "--", "python", "-c", "import yaml", status=1)
    assert "No module named 'yaml'" in done.err.partition("xpusetup has read why")[0]
    assert "Fix: xpusetup add pyyaml" in done.err


def test_redirected_output_is_utf_8():
    assert "环境é" in xpusetup("doctor", venv("环境é"), "--skip-machine", status=None).out


def test_a_file_that_is_rewritten_keeps_its_access_list():
    """Wine shows a file's mode as its access list, and the other way round."""
    project = Path("pyproject.toml")
    project.write_text('[project]\nname = "a"\nversion = "1"\n')
    project.chmod(0o600)
    xpusetup("init", "--gpu", "arc-a770")
    assert "xpu" in project.read_text()
    assert project.stat().st_mode & 0o007 == 0  # The group stands for the system's account.


def test_a_version_that_was_installed_after_a_kill_stays(private):
    private(*(Wheel(name, n) for name in ("app", "lib") for n in "123"))
    env = venv()
    uv("pip", "install", "--python", env, "app==1", "lib==1")
    die = "def watch(event, about):\n    event == 'os.rename' and str(about[1]).endswith('lib') and os._exit(0)"
    under(die, "add", "--env", env, "app==2", "lib==2")
    uv("pip", "install", "--python", env, "app==3")
    assert "left halfway" in xpusetup("repair", env, "--yes").err
    assert installed(env / "Lib/site-packages") == {"app": "3", "lib": "1"}
    wine(
        env / "Scripts/python.exe",
        "-c",
        "import app, lib; assert app.version + lib.version == '31'",
    )
