"""What others do to an environment between a kill and the next command is never lost or mixed."""

import random
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import project, saved
from support.shell import SMALL, killed, replace, run, snapshot
from support.tools import linux

pytestmark = linux
RENAMES = 19  # Of the `add` below: its journal, its swap and its commit.


def release(name, number, requires=()):
    code = f"v = {number}"
    files = {f"{name}/__init__.py": code, f"{name}/only{number}.py": code}
    files |= {f"shared/{name}.py": code, f"{name}-{number}.data/data/share/{name}.txt": code}
    return Wheel(name, str(number), requires, files)


@pytest.fixture
def env(private):
    private(*(release(name, number) for name in ("app", "lib") for number in (1, 2, 3)))
    private(Wheel("other", files={"shared/other.py": ""}), Wheel("user", requires=["lib>=2"]))
    env = Env.empty()
    env.install("app==1", "lib==1", "other")
    return env


def kill_add(env, step=RENAMES):
    killed("os.rename", env, step, "add", "--env", env, "app==2", "lib==2")


def by_pip(env, wheel):
    run(sys.executable, "-m", "pip", "--python", env.python, "install", "--no-index", saved(wheel))


def assert_whole(env, besides=()):
    """Each package has all of its own files and only those, and every file has its package."""
    owned = set()
    for each in distributions(path=[str(env.site)]):
        files = [Path(file.locate()).resolve() for file in each.files]
        code = {path.read_text() for path in files if path.suffix in (".py", ".txt")}
        assert each.name not in ("app", "lib") or code == {f"v = {each.version}"}, each.name
        owned.update(files)
    folders = [env.path / "share", *(env.site / name for name in ("app", "lib", "shared"))]
    present = {path for folder in folders for path in folder.rglob("*") if path.is_file()}
    assert {path for path in present - owned if path.suffix != ".pyc"} == set(besides)


def test_a_version_from_pip_and_a_file_of_ones_own_stay(env):
    kill_add(env)
    by_pip(env, release("app", 3))
    write(env.site, {"app/mine.py": "mine"})
    assert "Kept the `add` that was cut off" in env.add("six").err
    assert env.installed == {"app": "3", "lib": "2", "other": "1.0", "six": "1.17.0"}
    assert_whole(env, besides=[env.site / "app/mine.py"])


@pytest.mark.parametrize("step", range(2, RENAMES + 1))
def test_a_third_party_acts_after_a_kill_at_each_rename(env, step):
    chance = random.Random(step)
    kill_add(env, step)
    name, number = chance.choice(["app", "lib"]), chance.choice([1, 2, 3, 3])
    if chance.random() < 0.3:
        by_pip(env, release(name, number))
    else:
        env.install(f"{name}=={number}")
    mine = [env.site / chance.choice(["app", "lib"]) / "mine.py"][: chance.randrange(2)]
    write(Path(), dict.fromkeys(mine, "mine"))

    if chance.random() < 0.6:  # The recovery is killed too.
        killed("os.rename", env, chance.randrange(1, 9), "repair", env, "-y", status=None)
    next_commands = [("repair", env, "-y"), ("run", "--env", env, "--", "true")]
    run(sys.executable, "-m", "xpusetup", *chance.choice(next_commands))

    assert env.installed.keys() == {"app", "lib", "other"}
    assert env.installed[name] == str(number)
    assert_whole(env, besides=mine)
    assert "operation-unfinished" not in env.doctor().ids()


@pytest.mark.parametrize("step", range(2, RENAMES + 1))
def test_the_packages_that_nobody_touched_are_all_old_or_all_new(env, step):
    kill_add(env, step)
    write(env.site, {"app/mine.py": "mine"})
    env.repair()
    assert env.installed["app"] == env.installed["lib"]
    assert_whole(env, besides=[env.site / "app/mine.py"])


def test_a_package_that_has_lost_a_file_since_is_not_finished(env):
    kill_add(env, RENAMES - 1)
    (env.site / "lib/only2.py").unlink()
    env.repair()
    assert env.installed["lib"] == "1"
    assert_whole(env)


def test_an_edit_stays_and_undo_says_that_it_cannot_go_back(env):
    kill_add(env)
    replace(env.site / "app/__init__.py", b"v = 'edited'")
    assert "cannot be taken back whole" in env.undo(status=2).out
    assert env.execute("import app; print(app.v)").out == "edited\n"
    assert env.installed["app"] == "2"


def test_a_package_that_was_uninstalled_does_not_come_back(env):
    kill_add(env)
    env.uninstall("app")
    env.repair()
    assert env.installed.keys() == {"lib", "other"}
    assert_whole(env)


def test_a_later_package_keeps_the_version_that_it_needs(env):
    kill_add(env)
    env.install("user")
    env.repair()
    assert env.installed["lib"] == "2"


def test_a_later_package_that_has_no_part_in_it_does_not_stop_the_way_back(env):
    kill_add(env)
    env.install("six")
    assert "Took back the `add`" in env.repair().err
    assert env.installed == {"app": "1", "lib": "1", "other": "1.0", "six": "1.17.0"}
    assert_whole(env)


def test_undo_does_not_put_a_removed_package_back_beside_a_later_copy(env, private):
    private(Wheel("other", "2", files={"elsewhere.py": ""}))
    xpusetup("remove", "other", "--env", env)
    env.install("other==2")
    assert env.undo().changes == {"other": ("2", None)}
    assert env.undo().changes == {"other": (None, "1.0")}
    assert_whole(env)


@pytest.fixture
def unfinished(tiny, private):
    private(*(release("app", number) for number in (1, 2)), Wheel("mine"))
    killed("os.remove", ".xpusetup/creating", 1, "create", "env", *SMALL, "--with", "app==1")
    return Env("env")


def test_a_second_create_keeps_what_was_installed_since_the_first(unfinished):
    unfinished.install("mine")
    by_pip(unfinished, Wheel("theirs"))
    own = {"bin/script": "a", unfinished.site / "loose.py": "b", "notes.txt": "c"}
    write(unfinished.path, own)
    again = xpusetup("create", "env", *SMALL, "--with", "app==2", "--no-guard")
    assert "mine 1.0 and theirs 1.0" in again.err
    unfinished.execute("import torch, mine, theirs, app; assert app.v == 2")
    assert {name: (unfinished.path / name).read_text() for name in own} == own
    assert not (unfinished.path / "pip.conf").exists()
    assert_whole(unfinished)
    assert unfinished.doctor("--deep").ids("error") == []


def test_it_refuses_to_replace_a_version_that_was_installed_since(unfinished):
    unfinished.install("app==2")
    before = snapshot(unfinished)
    assert "app 2" in xpusetup("create", "env", *SMALL, "--with", "app==1", status=2).err
    assert snapshot(unfinished) == before
    xpusetup("create", "env", *SMALL, "--with", "app==2")


def test_a_second_create_that_fails_keeps_it_too(unfinished, index):
    unfinished.install("mine")
    index.forbidden.add("torch")
    xpusetup("create", "env", *SMALL, env={"UV_NO_CACHE": 1}, status=3)
    unfinished.execute("import mine")
    index.forbidden.clear()
    xpusetup("create", "env", *SMALL)
    unfinished.execute("import torch, mine")


def test_sync_keeps_it_too(unfinished):
    unfinished.install("mine")
    xpusetup("lock", *SMALL)
    xpusetup("sync", "env")
    unfinished.execute("import torch, mine")


def test_a_failed_create_leaves_a_file_that_was_put_there_while_it_ran(tiny, private):
    notes = Path("env/notes.txt").absolute()
    fail = f"open({str(notes)!r}, 'w').write('mine'); raise SystemExit(1)\n"
    xpusetup("create", "env", *SMALL, "--with", project("bad", first=fail), status=3)
    assert notes.read_text() == "mine"
    xpusetup("create", "env", *SMALL)
    assert notes.read_text() == "mine"
