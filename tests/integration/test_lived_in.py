"""Environments that pip, uv and their owners have been at for a while."""

import io
import os
import signal
import subprocess
import zipfile

import pytest

from standin import Wheel
from standin.wheels import RealWheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import saved
from support.shell import SMALL, XPUSETUP, killed, run, snapshot
from support.tools import PYTHON, linux, wait_for

pytestmark = linux
WORKS = "import torch; torch.rand(1, 1).to('xpu')"


def module(name, version):
    return Wheel(name, version, files={f"{name.replace('-', '_')}.py": f"version = {version!r}"})


def opencv(name):
    return Wheel(name, files={"cv2/__init__.py": f"name = {name!r}", "cv2/same.py": ""})


def test_repair_replaces_a_single_file_module_that_pip_compiled(private, index):
    private(module("typing-extensions", "4.8.0"), module("typing-extensions", "4.14.0"))
    private(module("neighbour", "1"))
    run(PYTHON, "-m", "venv", "env")
    env = Env("env")
    env.pip("install", "-i", index.url("private"), "typing_extensions==4.8.0", "neighbour")
    env.pip("install", "-i", index.url("cpu"), "torch==2.7.1")
    before = snapshot(env)
    assert env.repair("--gpu", "a770").changes["typing-extensions"] == ("4.8.0", "4.14.0")
    env.execute(f"{WORKS}; import typing_extensions as t; assert t.version == '4.14.0'")
    compiled = [path.name.partition(".")[0] for path in (env.site / "__pycache__").iterdir()]
    assert "neighbour" in compiled
    assert "typing_extensions" not in compiled
    env.undo()
    assert snapshot(env) == before


@pytest.mark.parametrize("command", ["add", "sync"])
def test_so_do_add_and_sync_where_it_is_the_only_one(private, index, tiny, command):
    private(module("six", "1"), module("six", "2"))
    xpusetup("lock", *SMALL, "--with", "six")
    env = Env.empty("--seed")
    env.pip("install", "-i", index.url("private"), "six==1")
    before = snapshot(env)
    env.add("six==2") if command == "add" else xpusetup("sync", env)
    env.execute("import six; assert six.version == '2'")
    env.undo()
    assert snapshot(env) == before


class TestOverlap:
    NAMES = ("images", "images-headless")

    @pytest.fixture(autouse=True)
    def published(self, private):
        private(*map(opencv, self.NAMES))

    def said(self, result):
        found = result.finding("packages-overlap")
        assert "images and images-headless overlap in 1 file" in found["summary"]
        assert found["severity"] == "warning"

    @pytest.mark.parametrize("together", [True, False])
    def test_add_installs_both_and_says_so(self, together):
        env = Env.empty()
        if not together:
            env.install(self.NAMES[0])
        before = snapshot(env)
        self.said(env.add(*self.NAMES))
        assert env.installed.keys() == set(self.NAMES)
        env.execute("import cv2.same")
        assert env.add(*self.NAMES).changes == {}
        env.undo()
        assert snapshot(env) == before

    def test_so_does_sync(self, tiny):
        xpusetup("lock", *SMALL, *(f"--with={name}" for name in self.NAMES))
        for env in (Env("new"), Env.empty()):
            self.said(xpusetup("sync", env, "--json"))
            assert xpusetup("sync", env, "--json").changes == {}

    def test_when_one_goes_the_other_keeps_its_files(self, tiny):
        xpusetup("lock", *SMALL, "--with", self.NAMES[0])
        env = Env.empty()
        for name in self.NAMES:
            env.install(name)
        xpusetup("sync", env)
        env.execute(f"import cv2.same; assert cv2.name == {self.NAMES[0]!r}")


@pytest.mark.parametrize("command", ["repair", "add", "sync"])
def test_lost_metadata_is_named_and_restored(env, command):
    xpusetup("lock", "--from", env, "--gpu", "a770")
    metadata = env.site / "jinja2-3.1.6.dist-info/METADATA"
    metadata.unlink()
    before = snapshot(env)
    assert "jinja2" in env.doctor().finding("metadata-damaged")["summary"]
    arguments = {"repair": [env, "-y"], "add": ["--env", env, "six"], "sync": [env]}[command]
    assert xpusetup(command, *arguments, "--json").changes["jinja2"] == ("3.1.6", "3.1.6")
    assert metadata.exists()
    assert env.doctor().ids() == []
    env.undo()
    assert snapshot(env) == before


def test_lost_metadata_that_no_index_can_restore_is_named_and_left(env):
    env.install(saved(Wheel("mine")))
    (env.site / "mine-1.0.dist-info/METADATA").unlink()
    theirs = snapshot(env.site / "mine")
    (env.site / "torch/version.py").unlink()
    assert "mine" in env.repair().finding("metadata-damaged")["summary"]
    assert env.add("six").changes.keys() == {"six"}
    env.execute(WORKS)
    assert snapshot(env.site / "mine") == theirs


def test_a_torch_that_has_lost_its_version_file_is_known_by_its_metadata(env):
    (env.site / "torch/version.py").unlink()
    assert env.doctor().ids() == ["files-damaged"]
    assert env.repair().changes.keys() == {"torch"}
    env.execute(WORKS)


def test_a_version_outside_pep_440_is_named_and_stays(env, private):
    files = {
        "METADATA": "Metadata-Version: 2.1\nName: odd\nVersion: 1.1build1\n",
        "RECORD": "odd.py,,\n",
    }
    write(env.site / "odd-1.1build1.dist-info", files)
    write(env.site, {"odd.py": ""})
    private(Wheel("app", requires=["odd"]), Wheel("odd", "2"))
    result = env.add("six", "app")
    assert result.changes.keys() == {"six", "app"}
    assert "odd" in result.finding("version-invalid")["summary"]
    assert env.add("odd>=2").changes == {"odd": ("1.1build1", "2")}
    assert env.doctor().ids() == []


def test_an_unrelated_package_with_unmet_needs_stands_in_nobodys_way(env, private):
    env.install("--no-deps", saved(Wheel("orphan", requires=["absent", "numpy<1"])))
    private(Wheel("app", requires=["numpy"]))
    assert env.add("app").changes.keys() == {"app", "numpy"}


def test_what_cannot_spare_an_installed_package_does_as_uv_does_and_says_so(private):
    private(Wheel("base", "1"), Wheel("base", "2"), Wheel("user", requires=["base<2"]))
    env = Env.empty()
    env.install("user")
    result = env.add("base==2")
    assert result.changes == {"base": ("1", "2")}
    assert result.finding("package-broken")["evidence"] == ["user 1.0 needs base<2"]


def test_the_users_own_package_is_never_traded_for_an_indexs_of_that_name(private):
    private(Wheel("base", "1"), Wheel("base", "2"), Wheel("mine", "1"), Wheel("mine", "9"))
    env = Env.empty()
    env.install(saved(Wheel("mine", "1", ["base<2"])))
    spared = env.add("--upgrade", "base")
    assert spared.changes == {}
    assert spared.finding("package-held-back")["evidence"] == ["base 1 is taken, although 2 exists"]
    result = env.add("base==2")
    assert result.changes == {"base": ("1", "2")}
    assert result.finding("package-broken")["evidence"] == ["mine 1 needs base<2"]


def test_no_bystander_moves_where_that_only_breaks_the_next(private):
    private(Wheel("base", "1"), Wheel("base", "2"), Wheel("top", "1", ["user<2"]))
    private(Wheel("user", "1", ["base<2"]), Wheel("user", "2"))
    env = Env.empty()
    env.install("top")
    assert env.add("base==2").changes == {"base": ("1", "2")}


def test_an_environment_whose_site_packages_went_with_its_last_package():
    run(PYTHON, "-m", "venv", "--without-pip", "env")
    env = Env("env")
    env.site.rmdir()
    assert env.add("six").changes.keys() == {"six"}
    env.execute("import six")
    env.undo()
    env.execute("import importlib.util; assert not importlib.util.find_spec('six')")


def test_a_wheel_whose_own_record_is_wrong_installs(private):
    wheel, edited = Wheel("sloppy"), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(wheel.content)) as old, zipfile.ZipFile(edited, "w") as new:
        for name in old.namelist():
            new.writestr(name, "# Patched." if name.endswith(".py") else old.read(name))
    private(RealWheel(wheel.name, wheel.filename, edited.getvalue()))
    assert Env.empty().add("sloppy").changes == {"sloppy": (None, "1.0")}


@pytest.mark.parametrize("sign", ["started", "pending.json"])
def test_undo_after_a_killed_add_leaves_the_change_before_it(private, index, sign):
    private(Wheel("first"), Wheel("second"))
    env = Env.empty()
    env.add("first")
    after_first = snapshot(env)
    if sign == "started":
        index.stalled.add("second")
        child = subprocess.Popen([*XPUSETUP, "add", "--env", env, "second"], start_new_session=True)
        wait_for(lambda: any("second-1.0" in path for path in index.requests))
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    else:  # Between the last rename and the commit.
        killed("os.rename", "/pending.json", 1, "add", "--env", env, "second")
    assert (env.path / ".xpusetup/2" / sign).exists()
    env.undo()
    assert snapshot(env) == after_first
    env.undo()
    assert env.installed == {}
