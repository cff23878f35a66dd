"""A change is verified by loading its result, and taken back if that is worse than before."""

import shutil
import subprocess
from pathlib import Path

import pytest

from standin import Wheel
from support.comfy import add_ons, comfy, module, node, start
from support.in_process import Env, xpusetup
from support.projects import project
from support.shell import SMALL, XPUSETUP, replace, snapshot
from support.tools import linux, wait_for
from xpusetup.environment import loading

pytestmark = [linux, pytest.mark.usefixtures("gcc", "own_cache")]
FAILED, ADD_ON = "import-failed", "add-on-failed"
MARKS = "import os; open(os.environ['MARK'], 'a').close()"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("raise ValueError('no such luck')", "ValueError: no such luck"),
        ("import ctypes; ctypes.string_at(0)", "Python crashed"),
        ("import os; os._exit(0)", "(status 0)"),
        ("import sys; print('too old'); sys.exit(127)", "too old"),
        ("import time; time.sleep(600)", "did not finish within 3 seconds"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_new_package_that_fails_is_named_and_the_others_are_still_tried(
    env, private, monkeypatch, code, said
):
    monkeypatch.setattr(loading, "TIME_LIMIT", 3 if "sleep" in code else 300)
    private(module("aaa", code=code), module("zzz", code="import nowhere"))
    added = env.add("aaa", "six", "zzz", status=1)
    first, second = (each for each in added.json["findings"] if each["id"] == FAILED)
    assert first["summary"] == "aaa 1 cannot be imported"
    assert said in first["evidence"][0]
    assert second["summary"] == "zzz 1 cannot be imported"
    assert {"aaa", "six", "zzz"} <= env.installed.keys()


def test_what_only_looks_like_a_failure_is_none(env, private):
    private(
        module("first", code="import sys; sys.modules['json'] = None"),
        module("second", code="import json"),
        module("noisy", code="import os, sys; print('Error: \\udc80'[:7]); sys.stdout.close()"),
        module("threads", code="import threading, time; threading.Timer(600, print).start()"),
        module("writes", code="open('litter', 'w').close()"),
        module("parses", code="import argparse; argparse.ArgumentParser().parse_args()"),
        Wheel("untidy", files={"untidy.py": "", "setup.py": "1/0", "tests/__init__.py": "1/0"}),
        Wheel("data", files={"share/readme.txt": ""}),
    )
    names = ["first", "second", "noisy", "threads", "writes", "parses", "untidy", "data"]
    assert "Done." in env.xpusetup("add", *names, "--env", env).out
    assert not Path("litter").exists()


def test_the_module_is_found_whatever_the_package_is_called(env, private):
    private(
        module("pretty-name", code="1/0", imported_as="other"),
        module("cloud-storage", code="[][1]", imported_as="cloud/storage"),
    )
    project("mine", folder="mine")
    Path("mine/src/mine.py").write_text("{}[1]")
    added = env.add("pretty-name", "cloud-storage", "-e", "mine", status=1)
    assert added.ids() == [FAILED] * 3


@pytest.mark.parametrize("command", [["add", "hub==2"], ["remove", "hub"], ["sync"]])
def test_a_change_that_breaks_what_loaded_is_taken_back(env, private, command):
    private(module("hub", "1", "old = 1"), module("user", code="from hub import old"))
    env.add("hub==1", "user")
    private(module("hub", "2"))
    xpusetup("lock", *SMALL, "--with", "user", "--with", "hub==2", "--platform", "linux")
    command = [*command, *(["--env"] if command != ["sync"] else []), env]
    before = snapshot(env)
    refused = xpusetup(*command, "--json", status=1)
    assert "user no longer loaded, so it was taken back" in refused.json["error"]["message"]
    assert "hub" in refused.finding(FAILED)["evidence"][0]
    assert snapshot(env) == before
    assert env.doctor().ids() == []

    forced = xpusetup(*command, "--no-verify")
    assert "Nothing was loaded" in forced.out
    assert "Done" not in forced.out
    assert env.doctor("--run").ids("error") == [FAILED]


def test_a_dependent_that_nobody_named_is_loaded_too(env, private):
    private(module("hub", "1", "old = 1"), module("user", "1", "from hub import old", ["hub"]))
    env.install("user")
    private(module("hub", "2"))
    assert "user no longer loaded" in env.add("-U", "hub", status=1).json["error"]["message"]


def test_what_failed_before_stops_no_change(env, private):
    private(module("hub", "1"), module("user", "1", "from hub import never", ["hub"]))
    env.install("user")
    private(module("hub", "2"))
    added = env.add("-U", "hub")
    assert (added.changes, added.ids()) == ({"hub": ("1", "2")}, [FAILED])
    assert "written for another release of hub than 2" in added.finding(FAILED)["fix"]
    env.undo()
    assert env.installed["hub"] == "1"


def test_what_was_built_for_cuda_does_not_hold_the_repair_of_torch_back(index, private):
    private(module("kernels", code="import torch; assert not torch.version.xpu"))
    env = Env.empty()
    env.install("torch==2.7.1", index=index.url("cuda"))
    env.install("kernels")
    assert env.repair("--gpu", "a770").ids() == [FAILED]
    assert env.installed["torch"] == "2.7.1+xpu"


def test_only_the_commands_that_say_so_run_anybodys_code(private, monkeypatch):
    monkeypatch.setenv("MARK", str(mark := Path("mark").absolute()))
    private(module("marks", code=MARKS))
    comfy(requires="marks", imports=MARKS)
    env = Env.create(*SMALL, "--no-verify", path=".venv")
    env.uninstall("sympy")
    env.doctor("--deep")
    xpusetup("repair", "--dry-run")
    env.add("six", "--dry-run")
    env.repair("--no-verify")
    assert env.repair("--no-verify").changes == {}
    env.add("six", "--no-verify")
    assert not mark.exists()
    env.doctor("--run")
    assert mark.exists()


def test_doctor_remembers_a_failure_until_something_changes(env, private):
    private(module("forgetful", code="import six"), module("dated", code="import gone"))
    before = snapshot(env)
    assert env.add("forgetful", status=1).finding(FAILED)["fix"] == "xpusetup add six --env env"
    assert "last time" in env.doctor().finding(FAILED)["evidence"][-1]
    assert env.add("forgetful", status=1).ids() == [FAILED]
    env.undo()
    assert (snapshot(env), env.doctor().ids()) == (before, [])

    env.add("dated", status=1)
    replace(env.site / "dated/__init__.py", b"")
    assert env.doctor().ids() == []


def test_a_package_is_never_guessed_from_a_modules_name(env, private):
    private(module("forgetful", code="import rare"), module("rare"))
    env.install("forgetful")
    repaired = env.repair()
    assert "does not know which package has rare" in repaired.finding(FAILED)["fix"]
    assert (repaired.changes, "rare" in env.installed) == ({}, False)


def test_create_adds_what_the_application_imports_and_does_not_list(private):
    private(module("pyyaml", imported_as="yaml"), module("requests"))
    comfy(imports="import requests, yaml")
    created = xpusetup("create", *SMALL, "--json")
    env = Env(".venv")
    assert (created.ids(), start(env)) == ([], (0, {}))
    assert "Added requests" in created.finding("requirement-unmet")["summary"]
    assert "no backup" in env.undo(status=2).out
    assert "ComfyUI no longer loaded" in xpusetup("remove", "requests", status=1).err


def test_repair_adds_one_module_after_another_as_one_change(private):
    private(module("pyyaml", imported_as="yaml"), module("requests"))
    comfy(imports="import requests, yaml")
    node("a", "import six")
    env = Env.create(*SMALL, "--no-verify", path=".venv")
    before = snapshot(env, state=False)
    assert env.doctor("--run").finding(FAILED)["fix"] == "xpusetup repair .venv"
    assert env.repair().changes.keys() == {"requests", "pyyaml", "six"}
    assert start(env) == (0, {"a": True})
    env.undo()
    assert snapshot(env, state=False) == before


def test_each_add_on_gets_the_line_that_the_applications_log_gives_it():
    comfy()
    node("fine")
    node("lacks one", "import rare")
    node("off.disabled", "1/0")
    node("raises", "raise RuntimeError('two\\nlines')")
    created = xpusetup("create", *SMALL)
    env = Env(".venv")
    assert "warning Add-on     lacks one does not load" in created.out
    assert "may not work" in created.out
    looked = env.doctor("--run")
    assert add_ons(looked) == start(env)[1] == {"fine": True, "lacks one": False, "raises": False}
    reasons = [each["evidence"][0] for each in looked.json["findings"] if each["id"] == ADD_ON]
    assert reasons == ["ModuleNotFoundError: No module named 'rare'", "RuntimeError: two"]
    assert (env.doctor().ids(), "add_ons" in env.doctor().json) == ([ADD_ON] * 2, False)
    assert env.doctor("--app", "none").ids() == []
    shutil.rmtree("custom_nodes/raises")
    assert env.doctor().ids() == [ADD_ON]


def test_a_change_that_breaks_an_add_on_is_taken_back_and_a_broken_one_stops_none(private):
    private(module("hub", "1", "old = 1"))
    comfy()
    node("user", "from hub import old", "hub")
    env = Env.create(*SMALL, path=".venv")
    node("broken", "1/0")
    private(module("hub", "2"))
    refused = env.add("-U", "hub", status=1)
    assert (refused.ids(), env.installed["hub"]) == ([ADD_ON], "1")
    assert "After the change user no longer loaded" in refused.json["error"]["message"]
    assert add_ons(env.add("six")) == {"broken": False, "user": True}


@pytest.mark.parametrize("code", ["import ctypes; ctypes.string_at(0)", "print('no'); exit()"])
def test_an_add_on_that_takes_the_application_down_is_named(code):
    comfy()
    env = Env.create(*SMALL, path=".venv")
    node("fatal", code)
    found = env.doctor("--run").finding(FAILED)
    assert (found["summary"], found["severity"]) == ("ComfyUI does not start", "error")
    assert "It passes through the add-on fatal" in found["evidence"]
    assert "xpusetup remove --node fatal" in found["fix"]


def test_what_an_add_on_installs_as_it_loads_is_seen():
    comfy(imports="import sympy")
    env = Env.create(*SMALL, path=".venv")
    node("meddles", "import os, sys; os.system(sys.executable + ' -m pip uninstall -qy sympy')")
    assert env.add("six", status=1).finding(FAILED)["summary"] == "ComfyUI does not start"


def test_an_interruption_does_not_wait_for_the_application():
    comfy(imports="import time\nif os.path.exists('slow'): open('began', 'w'); time.sleep(600)")
    env = Env.create(*SMALL, path=".venv")
    before, _ = snapshot(env), Path("slow").touch()
    with subprocess.Popen([*XPUSETUP, "add", "six"]) as adding:
        wait_for(Path("began").exists)
        adding.terminate()
        assert adding.wait(60) == 130
    assert snapshot(env) == before


def test_a_variable_that_run_sets_aside_is_no_failure(env):
    Path("other/torch").mkdir(parents=True)
    Path("other/torch/__init__.py").write_text("1/0")
    assert FAILED not in env.add("six", env={"PYTHONPATH": Path("other").absolute()}).ids()


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ('command = ["python", "a.py"]', "command` must start with a Python script"),
        ('command = ["a.py"]\nadd_on_loads = "("', "is not a valid regular expression"),
        ('command = ["a.py"]\nadd_on_error = "(?P<path>.)"', "lacks the named group"),
    ],
)
def test_a_wrong_load_check_is_refused(own_matrix, check, said):
    row = '[[application]]\nslug = "a"\ntitle = "A"\nmarks = ["a.py"]\nstart = ["python", "a.py"]\n'
    (own_matrix / "applications.toml").write_text(f"{row}[application.check]\n{check}")
    assert said in xpusetup("apps", status=2).err
