"""A team's own code in `lock`, `sync` and `bundle`: folders, editables, repositories and sdists."""

import contextlib
import os
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest

from standin import Wheel
from standin.wheels import RealWheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import commit, hosted, project, saved, sdist
from support.shell import SMALL, run, snapshot, uv
from support.tools import MINOR, PYTHON

LOCK = Path("pylock.toml")
IMPORTS = "import mine, helper, library, old, six, torch"
OFFLINE = {"UV_OFFLINE": 1, "UV_NO_CACHE": 1}
# The backend then writes a wheel as a compiler's would be named.
COMPILED = (
    "import functools, wheels\n"
    f"wheels.Wheel = functools.partial(wheels.Wheel, tag='cp{MINOR.replace('.', '')}-none-linux_x86_64')\n"
)


@pytest.fixture
def team(tiny, private, monkeypatch):
    """The working folder is a project with a folder, a repository and an sdist that it needs."""
    private(sdist("old"))
    repository = project("library", code="n = 1")
    commit(repository)
    url = hosted(repository, "https://git.invalid/library")
    monkeypatch.chdir(project("mine", requires=["six"], folder="our project"))
    project("helper", folder="libs/helper")
    Path("requirements.txt").write_text(f"-e .\n./libs/helper\n{url}\nold\n")
    lock(*SMALL, "-r", "requirements.txt")
    return repository


def lock(*arguments, **options):
    return xpusetup("lock", "--json", *arguments, **options)


def sync(*arguments, **options):
    return xpusetup("sync", "--json", *arguments, **options)


def entries():
    return {each["name"]: each for each in tomllib.loads(LOCK.read_text())["packages"]}


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_it_goes_through_a_bundle_and_a_move_to_a_machine_with_no_network(team, index):
    assert entries()["mine"]["directory"] == {"path": ".", "editable": True}
    assert entries()["helper"]["directory"]["path"] == "libs/helper"
    assert str(team.parent) not in LOCK.read_text()
    assert "build helper, library, mine and old" in xpusetup("bundle", "../w", "--dry-run").out
    xpusetup("bundle", "../made")
    os.chdir("..")
    for source in ("our project", "library", "sdists"):
        shutil.rmtree(source)
    Path("made").rename("moved here")
    index.requests.clear()

    sync("env", "--lock", "moved here", env=OFFLINE)
    Env("env").execute(IMPORTS)
    sync("env", "--lock", "moved here", "--check")
    by_uv, by_pip = Env.empty(path="by-uv"), Env.empty(path="by-pip")
    uv("pip", "sync", "--python", by_uv.python, "moved here/pylock.toml", env=OFFLINE)
    pip = [Env("env").python, "-m", "pip", "--python", by_pip.python, "install", "--no-compile"]
    run(*pip, "--no-index", "--no-deps", "-f", ".", "-r", "requirements.txt", cwd="moved here")
    by_uv.execute(IMPORTS)
    by_pip.execute(IMPORTS)
    assert index.requests == []


def test_a_colleague_has_it_in_another_place_and_so_have_uv_and_pip(team):
    there = shutil.copytree(".", Path("../elsewhere/clone").resolve())
    shutil.rmtree("src")
    lock("--check", cwd=there)
    with contextlib.chdir(there.parent):
        sync("env", "--lock", "clone")
        by_uv, by_pip = Env.empty(path="by-uv"), Env.empty(path="by-pip")
        uv("pip", "sync", "--python", by_uv.python, "clone/pylock.toml")
        pip = [Env("env").python, "-m", "pip", "--python", by_pip.python, "install"]
        run(*pip, "--no-compile", "--no-require-hashes", "-r", "clone/pylock.toml")
        (there / "src/mine.py").write_text("edited = True")
        for env in (Env("env"), by_uv, by_pip):
            env.execute(f"{IMPORTS}; assert mine.edited")


def test_sync_builds_a_folder_again_only_when_it_has_changed_or_moved(team):
    sync()
    assert sync().changes == {}
    Path("src/mine.py").write_text("edited = True")
    sync("--check")
    Path("libs/helper/src/helper.py").write_text("edited = True")
    assert sync("--check", status=1).changes.keys() == {"helper"}
    sync()
    Env(".venv").execute("import helper; helper.edited")
    os.chdir(Path.cwd().rename("../renamed"))
    assert sync().changes.keys() == {"helper", "mine"}
    Env(".venv").execute(IMPORTS)
    shutil.rmtree("libs")
    assert "the lock takes helper from it" in sync("other", status=2).out
    assert not Path("other").exists()


def test_lock_notices_what_a_project_requires_and_leaves_a_repository_at_its_commit(team, private):
    private(Wheel("more"))
    before = entries()["library"]
    (team / "src/library.py").write_text("n = 2")
    commit(team)
    edit("pyproject.toml", "[project]", '[project]\r\ndescription = "New."')
    lock("--check", env=OFFLINE)
    edit("pyproject.toml", '"six"', '"six", "more"')
    assert lock("--check", status=1).json["steps"] == ["The requirements of mine have changed"]
    assert lock().changes == {"more": (None, "1.0")}
    assert entries()["library"] == before
    lock("--check")
    assert lock("--upgrade-package", "library").changes.keys() == {"library"}


@pytest.mark.parametrize("named", ["mine", "./my code", "my code/"])
def test_an_editable_is_given_as_an_option_with_its_extras_and_taken_out_again(tiny, named):
    folder = project("mine", folder="my code")
    edit(
        folder / "pyproject.toml",
        "[build-system]",
        'optional-dependencies.a = ["six"]\n[build-system]',
    )
    lock(*SMALL, "-e", "my code")
    lock("-e", "./my code[a]")
    assert tomllib.loads(LOCK.read_text())["tool"]["xpusetup"]["request"]["packages"] == [
        "-e ./my code[a]"
    ]
    lock("--check")
    assert {"mine", "six"} <= entries().keys()
    assert lock("--without", named).changes.keys() == {"mine", "six"}


def test_a_repository_on_this_machine_is_locked_by_its_way_from_the_lock(tiny, tmp_path):
    project("library", folder="team/a repository/python", code="n = 1")
    url = commit("team/a repository")
    lock(*SMALL, "--with", f"{url}#subdirectory=python", cwd="team")
    os.chdir(Path("team").rename("moved"))
    assert tmp_path.name not in LOCK.read_text()
    Path("a repository/python/src/library.py").write_text("n = 2")
    commit("a repository")
    assert lock("--with", "six").changes.keys() == {"six"}
    xpusetup("bundle", "wheels")
    uv("pip", "sync", "--python", Env.empty(path="by-uv").python, LOCK)
    sync("direct")
    sync("direct", "--check")
    sync("bundled", "--lock", "wheels", env=OFFLINE)
    for env in ("by-uv", "direct", "bundled"):
        Env(env).execute("import library; assert library.n == 1")


def test_a_working_environment_with_an_editable_can_be_locked(env):
    env.add("-e", project("mine"))
    lock("--from", env, "--gpu", "a770")
    assert entries()["mine"]["directory"] == {"path": "mine", "editable": True}
    sync(env, "--check")


def test_sync_keeps_the_project_that_the_lock_does_not_have(tiny, monkeypatch):
    stranger = project("stranger")
    monkeypatch.chdir(project("mine", requires=["six"]))
    lock(*SMALL, "--with", "torch")
    sync()
    env = Env(".venv")
    env.add("-e", ".", "-e", project("plugin", folder="plugins/one"), "-e", stranger)
    synced = sync()
    assert synced.changes.keys() == {"six", "stranger"}
    assert synced.finding("package-broken")["evidence"] == ["mine 1.0 needs six"]
    env.execute("import mine, plugin")
    sync("--check")
    lock("--with", "six")
    assert "package-broken" not in sync().ids()


def test_a_newer_bundle_brings_newer_code_under_the_same_version(team):
    xpusetup("bundle", "../wheels")
    sync("../env", "--lock", "../wheels")
    sync()
    Path("src/mine.py").write_text("edited = True")
    xpusetup("bundle", "../wheels")
    assert sync("../env", "--lock", "../wheels", env=OFFLINE).changes.keys() == {"mine"}
    Env("../env").execute("import mine; mine.edited")
    assert "mine" not in sync("--lock", "../wheels").changes  # Here it is being worked on.


def test_only_what_needs_a_compiler_for_another_system_is_refused(tiny, private):
    private(sdist("old"), sdist("fast", first=COMPILED), sdist("faster", first=COMPILED))
    lock(*SMALL, "--with", "old", "--with", "fast", "--with", "faster")
    before = snapshot(".")
    refusal = xpusetup("bundle", "wheels", "--platform", "windows", status=2).err
    assert "a compiler is needed for fast and faster\n" in refusal
    assert snapshot(".") == before
    xpusetup("bundle", "wheels", "--platform", "linux")
    sync("--lock", "wheels", "--python", PYTHON, env=OFFLINE)
    Env(".venv").execute("import old, fast, faster")
    lock("--without", "fast", "--without", "faster")
    assert (
        "old-1.0-py3-none-any.whl"
        in xpusetup("bundle", "wheels", "--platform", "windows", "--json").json["files"]
    )


@pytest.mark.parametrize("needs", [[], ["torch"]])
def test_a_build_that_imports_torch_gets_the_locks_own(tiny, private, needs):
    first = "import torch\nassert torch.__version__ == '2.7.1+xpu'\n"
    private(sdist("kernel", first=first, needs=needs))
    lock(*SMALL, "--with", "kernel")
    assert "kernel-1.0-py3-none-any.whl" in xpusetup("bundle", "wheels", "--json").json["files"]


def test_a_build_that_fails_is_named_and_a_replaced_sdist_is_never_built(tiny, private):
    private(sdist("old", first="import os\nassert 'BREAK' not in os.environ\n"))
    lock(*SMALL, "--with", "old")
    failure = xpusetup("bundle", "wheels", env={"BREAK": 1}, status=3).err
    assert "A package could not be built" in failure
    assert "old-1.0.tar.gz" in failure
    private(sdist("old", code="other = True"))
    assert "does not match its hash" in xpusetup("bundle", "wheels", status=3).err
    assert not Path("wheels").exists()


def test_an_archive_with_the_project_in_a_folder_of_it(tiny, index):
    project("library", folder="all-1/python")
    with tarfile.open("all.tar.gz", "w:gz") as archive:
        archive.add("all-1")
    index.publish("private", [RealWheel("all", "all.tar.gz", Path("all.tar.gz").read_bytes())])
    lock(
        *SMALL, "--with", f"library @ {index.file_url('private', 'all.tar.gz')}#subdirectory=python"
    )
    assert "library-1.0-py3-none-any.whl" in xpusetup("bundle", "wheels", "--json").json["files"]


def test_a_file_that_is_deleted_does_not_come_back_from_an_earlier_build_of_setuptools(tiny):
    settings = '[project]\nname = "mine"\nversion = "1"\n'
    write(Path("mine"), {"pyproject.toml": settings, "src/kept.py": "", "src/gone.py": ""})
    lock(*SMALL, "--with", "./mine")
    sync()
    uv("build", "--wheel", "--out-dir", "by-hand", "mine")
    sync()
    Path("mine/src/gone.py").unlink()
    assert sync().changes.keys() == {"mine"}
    xpusetup("bundle", "wheels")
    sync("bundled", "--lock", "wheels")
    for env in (".venv", "bundled"):
        assert "No module named 'gone'" in Env(env).execute("import kept, gone", status=1).err


def test_a_lock_that_has_a_local_wheel_without_its_marker_is_still_current(tiny):
    """As the first release wrote it."""
    line = f"./{saved(Wheel('mine')).name}"
    Path("r.txt").write_text(f"{line} ; sys_platform == 'linux'")
    lock(*SMALL, "-r", "r.txt")
    edit(LOCK, f"{line} ; sys_platform == 'linux'", line)
    assert f'"{line}",' in LOCK.read_text()
    lock("--check")
