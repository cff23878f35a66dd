"""Facts that this machine cannot produce, handed to the code below the command line."""

import dataclasses
import os
from pathlib import Path

import pytest

from standin.native import library
from support import in_process
from support.in_process import Env, xpusetup
from support.machines import fake_level_zero, write
from support.scenarios import with_ipex
from support.tools import PYTHON, linux
from xpusetup.doctor.checks import layout
from xpusetup.doctor.diagnose import diagnose
from xpusetup.environment.interpreter import query
from xpusetup.environment.live import live_test
from xpusetup.environment.observe import observe
from xpusetup.machine.computer import Computer, observe_host
from xpusetup.model.findings import errors
from xpusetup.model.machine import Adapter, Host

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


def test_the_stores_python_is_a_note(matrix):
    python, host = query(Env.empty().python), observe_host()
    for base, expected in ((python.base_prefix, False), (Path("WindowsApps/Python"), True)):
        environment = observe(dataclasses.replace(python, base_prefix=base), host, matrix)
        assert (
            "store-python" in [f.id for f in diagnose(environment, host, None, matrix)]
        ) == expected


@pytest.mark.parametrize(("glibc", "expected"), [("2.40", []), ("2.41", ["execstack-refused"])])
def test_an_executable_stack_is_refused_by_a_new_glibc(matrix, glibc, expected):
    env = with_ipex()
    path = env.site / "intel_extension_for_pytorch/lib/libintel-ext-pt-cpu.so"
    path.write_bytes(library(path.name, flags=["-Wl,-z,execstack"]))
    host = Host("linux", glibc=glibc, variables=os.environ)
    assert [
        each.id
        for each in errors(diagnose(observe(query(env.python), host, matrix), host, None, matrix))
    ] == expected


def test_a_check_that_crashes_becomes_a_finding(env, matrix, monkeypatch):
    env.uninstall("intel-sycl-rt")
    monkeypatch.setattr(layout, "CHECKS", (lambda *facts: 1 / 0, *layout.CHECKS))
    host = observe_host()
    found = diagnose(observe(query(env.python), host, matrix), host, None, matrix)
    assert {each.id for each in found} == {"check-failed", "runtime-missing"}


def test_create_runs_the_live_test_when_a_gpu_is_present(monkeypatch):
    for name, value in fake_level_zero(Path("ze").absolute()).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Computer, "adapters", (Adapter("56a0"),))
    created = in_process.xpusetup(
        "create", "env", "--torch", "2.7", "--python", PYTHON, "--json"
    ).json
    assert created["stack"]["gpus"] == ["arc-a770"]
    assert (created["areas"][-1]["name"], created["areas"][-1]["state"]) == ("Live test", "ok")


def test_the_live_test_survives_a_hang(matrix):
    write((env := Env.empty()).site, {"torch/__init__.py": "import time; time.sleep(600)"})
    result = live_test(observe(query(env.python), observe_host(), matrix), timeout=2)
    assert (result.outcome, result.step) == ("hung", "import torch")


def lock(*arguments, **options):
    return xpusetup("lock", "--json", *arguments, **options)


def test_sync_warns_about_another_gpu_and_an_old_driver(monkeypatch):
    lock("--gpu", "a770", "--torch", "2.15")
    for adapter, expected in [
        (Adapter("56a1", windows_driver="32.0.101.9033"), []),
        (Adapter("e20b", windows_driver="32.0.101.8801"), ["lock-unsuited", "driver-too-old"]),
    ]:
        monkeypatch.setattr(Computer, "adapters", (adapter,))
        planned = in_process.xpusetup("sync", "env", "--dry-run", "--json")
        assert [each["id"] for each in planned.json["findings"]] == expected
