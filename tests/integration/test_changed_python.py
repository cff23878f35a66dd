"""An environment whose base Python has become another minor version."""

import re
import sys
from pathlib import Path

import pytest

from standin import Wheel
from support import shell
from support.in_process import Env, xpusetup
from support.projects import project
from support.python_upgrade import ABI, as_if_made_with_3_9
from support.shell import SMALL, snapshot
from support.tools import MINOR, linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]
CHANGED = "base-python-changed"
HERE, THEN = f"{ABI}-{ABI}-linux_x86_64", "cp39-cp39-linux_x86_64"


def versions(env):
    return shell.installed(env.path / f"lib/python{MINOR}/site-packages")


@pytest.mark.parametrize("in_place", [False, True])
def test_it_is_found_rebuilt_and_undone(private, in_place):
    private(
        Wheel("fast", "1", tag=HERE),
        Wheel("fast", "2", tag=HERE),
        Wheel("pure", "1"),
        Wheel("pure", "2"),
    )
    local = project("local")
    env = Env.create(*SMALL, "--with", "fast==1", "--with", "pure==1", "--with", f"-e {local}")
    before = versions(env)
    as_if_made_with_3_9(env, in_place=in_place)
    broken, looked = snapshot(env, state=False), env.doctor()
    assert (looked.status, looked.ids()) == (1, [CHANGED])
    assert looked.finding(CHANGED)["fix"] == "xpusetup repair env"
    assert CHANGED in shell.xpusetup("run", "--env", env, "--", "python", "-Bc", "").err

    assert env.repair().ids() == env.doctor("--deep").ids() == []
    assert versions(env) == before
    env.execute("import fast, local, pure, torch")
    assert not list(env.path.glob("lib/python3.9/site-packages/*.dist-info"))
    assert env.repair().changes == {}
    env.undo()
    assert env.doctor().ids() == [CHANGED]
    assert snapshot(env, state=False).items() >= broken.items()


def test_what_cannot_be_had_moves_up_or_is_named(index, private):
    index.publish("cpu", [
        Wheel("fast", "1", tag=HERE), Wheel("front", "1", requires=["fast==1"]), Wheel("in-house", "1"),
    ])  # fmt: skip
    private(
        Wheel("fast", "1", tag=THEN),
        Wheel("fast", "2", tag=HERE),
        Wheel("front", "1", requires=["fast==1"]),
        Wheel("front", "2", requires=["fast==2"]),
        Wheel("in-house", "9"),  # Somebody else's.
        Wheel("picky", "1", requires=["pure<2"]),
        Wheel("pure", "1"),
        Wheel("pure", "2"),
    )
    env = Env.create()
    env.install("--no-deps", "picky==1", "pure==2")
    env.install(
        "fast==1", "front==1", "in-house==1", index=index.url("cpu"), env={"UV_INDEX": None}
    )
    (env.site / "mine.py").touch()
    as_if_made_with_3_9(env)
    result = env.repair()
    assert (result.changes["fast"], result.changes["pure"]) == (("1", "2"), ("2", "1"))
    wanted = {"fast": "2", "front": "2", "picky": "1", "pure": "1", "torch": "2.7.1+xpu"}
    assert versions(env).items() >= wanted.items()
    assert "in-house" not in versions(env)
    assert result.ids() == ["origin-unknown", "package-downgraded", "requirement-left-out"]
    assert result.finding("package-downgraded")["evidence"] == ["picky needs pure<2"]
    package, file = result.finding("requirement-left-out")["evidence"]
    assert (package.startswith("in-house 1, in "), Path(file).name) == (True, "mine.py")
    assert (Path(file).parent / "in_house/__init__.py").exists()
    assert env.doctor().ids() == []


def test_a_move_to_another_runtime_leaves_none_of_the_old(env):
    as_if_made_with_3_9(env)
    assert env.repair("--torch", "2.13").changes["torch"] == ("2.7.1+xpu", "2.13.0+xpu")
    assert [each.name for each in env.path.glob("lib/libsycl*")] == ["libsycl.so.9"]


def test_add_waits_for_the_repair(env):
    as_if_made_with_3_9(env)
    assert "xpusetup repair env" in env.add("six", status=2).json["error"]["hint"]


def test_the_fix_for_a_cpu_torch_works_where_there_is_no_gpu(index):
    (env := Env.empty()).install("torch==2.7.1", index=index.url("cpu"))
    as_if_made_with_3_9(env)
    command = env.doctor().finding(CHANGED)["fix"].splitlines()[0].replace("NAME", "a770")
    assert xpusetup(*command.split()[1:], "--yes", "--json").changes["torch"][1] == "2.7.1+xpu"


@pytest.mark.parametrize("settings_are_updated", [False, True])
def test_one_with_no_stack_gets_none(settings_are_updated):
    (env := Env.empty()).install("six")
    settings = (env.path / "pyvenv.cfg").read_text()
    as_if_made_with_3_9(env)
    if settings_are_updated:  # As `venv --upgrade` does.
        (env.path / "pyvenv.cfg").write_text(settings)
    assert env.doctor().ids("error") == [CHANGED]
    assert env.repair().changes.keys() == {"six"}


def test_an_old_folder_beside_a_new_stack_is_no_error(env):
    (old := env.path / "lib/python3.9/site-packages/torch-2.5.0.dist-info").mkdir(parents=True)
    (old.parent / "six-1.0.dist-info").mkdir()
    assert env.doctor().ids() == []


def test_a_python_that_is_gone_gets_the_commands_that_work(env):
    as_if_made_with_3_9(env)
    env.python.unlink()
    env.python.symlink_to("/nowhere/python3.9")
    hint = xpusetup("doctor", env, "--json", status=2).json["error"]["hint"]
    relink, repair = re.findall("`(.+?)`", hint)
    shell.run("sh", "-c", relink, env={"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"})
    assert env.doctor().ids() == [CHANGED]
    xpusetup(*repair.split()[1:], "--yes")
    env.execute("import torch")
