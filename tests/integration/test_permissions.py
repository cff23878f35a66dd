"""A file that is rewritten keeps its mode, and a copy is no more readable than its original."""

import stat
from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import saved
from support.shell import SMALL, killed
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("tiny")]
SETTINGS = "[global]\nproxy = \n# password: s3cr3t\n"


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def readable_by_others(root, text):
    def is_open(path):
        folders = [each for each in path.parents if each.is_relative_to(root)]
        return mode(path) & 0o044 and all(mode(each) & 0o011 for each in folders)

    files = (path for path in root.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes() and is_open(path)]


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o400, 0o664], ids=oct)
def test_the_guard_keeps_the_mode_of_pips_file(wanted):
    env = Env.create(*SMALL, "--no-guard")
    config = write(env.path, {"pip.conf": SETTINGS}) / "pip.conf"
    config.chmod(wanted)
    for option in ("--guard", "--no-guard"):
        env.repair(option)
        assert ("constraint" in config.read_text()) == (option == "--guard")
        assert mode(config) == wanted
    env.undo()
    assert mode(config) == wanted


def test_a_backup_is_as_private_as_the_folder_that_a_file_came_from(private):
    private(Wheel("app", files={"app/key.py": "s3cr3t"}), Wheel("app", "2"))
    env = Env.empty()
    env.install("app==1.0", "--link-mode=copy")
    write(env.site, {"app/mine.txt": ""})
    (env.site / "app").chmod(0o700)
    env.add("app==2")
    assert readable_by_others(env.path, "s3cr3t") == []


def test_a_projects_file_is_never_more_readable_not_even_as_a_draft():
    project = write(Path(), {"pyproject.toml": '# s3cr3t\n[project]\nname = "a"\nversion = "1"\n'})
    Path("pyproject.toml").chmod(0o600)
    killed("os.rename", "pyproject.toml", 1, "init", *SMALL)
    assert readable_by_others(project.absolute(), "s3cr3t") == []
    xpusetup("init", *SMALL)
    assert mode("pyproject.toml") == 0o600


def test_a_bundles_copies_are_as_private_as_their_originals():
    wheel = saved(Wheel("mine"))
    xpusetup("lock", *SMALL, "--with", wheel)
    for path in (wheel, Path("pylock.toml")):
        path.chmod(0o600)
    xpusetup("lock", "--with", "six")
    xpusetup("bundle", "out", "--platform", "linux")
    assert [mode(each) for each in ("pylock.toml", "out/pylock.toml", f"out/{wheel.name}")] == [
        0o600
    ] * 3
