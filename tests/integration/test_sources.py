"""`add` and `sync` with what comes from no index: a file, a URL, a repository or a folder."""

import json
from pathlib import Path

import pytest

from standin import Index, Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import commit, hosted, project, saved, sdist
from support.shell import SMALL, snapshot
from support.tools import linux

pytestmark = linux


def _served(index, file):
    index.publish("private", [file])
    return index.file_url("private", file.filename)


SOURCES = {
    "wheel": lambda index: [f"./{saved(Wheel('mine')).name}"],
    "wheel in a folder with a space": lambda index: [saved(Wheel("mine"), "my wheels")],
    "wheel in a folder with a #": lambda index: [f"./C#/{saved(Wheel('mine'), 'C#').name}"],
    "folder with a #": lambda index: [project("mine", folder="C#/mine") and "./C#/mine"],
    "editable with a #": lambda index: ["-e", project("mine", folder="C#/mine")],
    "url": lambda index: [_served(index, Wheel("mine"))],
    "named url": lambda index: [f"mine @ {_served(index, Wheel('mine'))}"],
    "source archive": lambda index: [_served(index, sdist("mine"))],
    "git": lambda index: [commit(project("mine"))],
    "folder": lambda index: [f"./{project('mine').name}"],
    "folder with no stated version": lambda index: [project("mine", dynamic=True)],
    "editable": lambda index: ["-e", project("mine", folder="my project")],
    "editable here": lambda index: ["-e", project("mine", folder=".") and "."],
}


@pytest.mark.parametrize("source", SOURCES)
def test_it_installs_whether_or_not_uv_has_it_cached(index, source):
    arguments = SOURCES[source](index)
    for name in ("first", "second"):
        env = Env.empty(path=Path.home() / name)
        before = snapshot(env)
        assert env.add(*arguments).changes == {"mine": (None, "1.0")}
        env.execute("import mine", cwd="/")
        assert env.add(*arguments).changes == {}
        env.undo()
        assert snapshot(env) == before


@pytest.mark.parametrize("password", ["hunter2", "hunter%402", "hun/ter 2"])
def test_a_urls_password_reaches_the_server(index, password):
    url = _served(index, Wheel("mine")).replace("://", f"://me:{password}@")
    index.password, index.locked_files = f"me:{password.replace('%40', '@')}", True
    assert Env.empty().add(url).changes == {"mine": (None, "1.0")}


def test_a_file_that_was_rebuilt_is_installed_again():
    env = Env.empty()
    for value in "12":
        env.add(saved(Wheel("mine", files={"mine.py": f"print({value})"})))
        assert env.execute("import mine").out.strip() == value


def test_what_no_index_has_stays_and_serves_the_new_package(private):
    private(Wheel("app", requires=["mine", "theirs>=2", "edited"]), Wheel("theirs", "3"))
    env = Env.empty()
    env.install(saved(Wheel("mine")), commit(project("theirs", "2")), "-e", project("edited"))
    assert env.add("app").changes == {"app": (None, "1.0")}


def test_what_is_installed_or_local_needs_no_index(index):
    env, nowhere = Env.empty(), {"UV_DEFAULT_INDEX": index.url("private")}
    env.install("six")
    env.add("six", saved(Wheel("mine", requires=["six"])), env=nowhere)
    assert not index.requests


@pytest.mark.parametrize("has", [[], ["setuptools"], ["setuptools<70"]], ids=str)
@pytest.mark.parametrize("how", [[], ["-e"]], ids=str)
def test_a_setup_py_builds_whichever_setuptools_is_installed(has, how):
    setup = "from setuptools import setup\nsetup(name='old', version='1', py_modules=['old'])"
    write(Path("old"), {"setup.py": setup, "old.py": ""})
    env = Env.empty()
    if has:
        env.install(*has)
    assert env.add(*how, "./old").changes == {"old": (None, "1")}


def test_an_sdist_builds_with_a_tool_that_is_installed_too(private):
    private(Wheel("tool"), sdist("mine", dynamic=True, needs=["tool"], first="import tool\n"))
    env = Env.empty()
    env.install("tool")
    assert env.add("mine").changes == {"mine": (None, "1.0")}


def test_a_build_can_use_the_environments_torch(env, private):
    check = "import torch\nassert torch.__version__ == '2.7.1+xpu'\n"
    private(sdist("torch-sparse", requires=["torch"], dynamic=True, first=check))
    assert env.add("torch-sparse", "--no-build-isolation").changes.keys() == {"torch-sparse"}


@pytest.mark.parametrize("editable", ["true", "false"])
def test_a_projects_own_paths_start_from_its_folder(editable):
    project("helper", folder="helper", code="print('wrong')")
    project("helper", folder="repo/helper", code="print('right')")
    with (project("app", requires=["helper"], folder="repo/app") / "pyproject.toml").open(
        "a"
    ) as end:
        end.write(f'[tool.uv.sources]\nhelper = {{ path = "../helper", editable = {editable} }}\n')
    env = Env.empty()
    assert env.add("./app", cwd="repo").changes.keys() == {"app", "helper"}
    assert env.execute("import helper", cwd="/").out == "right\n"
    assert env.add("./app", cwd="repo").changes == {}


def test_a_build_tool_that_is_installed_but_on_no_index_is_explained():
    env = Env.empty()
    env.install(saved(Wheel("tool")))
    failed = env.add(project("app", dynamic=True, needs=["tool"]), status=3)
    assert "own copy, which an isolated build cannot use" in failed.json["error"]["message"]


def _routing(requirement, url, more=""):
    """A project that takes this requirement from an index of its own."""
    folder = project("app", requires=[requirement])
    with (folder / "pyproject.toml").open("a") as end:
        end.write(f'[tool.uv.sources]\n{requirement} = {{ index = "own" }}\n')
        end.write(f'[[tool.uv.index]]\nname = "own"\nurl = "{url}"\nexplicit = true\n{more}')
    return folder


def _toy(origin, version="1.0"):
    return Wheel("toy", version, files={"toy.py": f"print({origin!r})"})


@pytest.mark.parametrize("kind", ["login", "folder of wheels", "repository"])
def test_a_projects_own_index_wins_over_a_namesake(private, monkeypatch, kind):
    private(_toy("namesake"))
    with Index() as company:
        company.publish("private", [_toy("own")])
        if kind == "login":
            company.password = "me:word"
            monkeypatch.setenv("UV_INDEX_OWN_USERNAME", "me")
            monkeypatch.setenv("UV_INDEX_OWN_PASSWORD", "word")
        if kind == "folder of wheels":
            saved(_toy("own"), "wheels")
            folder = _routing("toy", "./wheels", 'format = "flat"')
        else:
            folder = _routing("toy", company.url("private"))
        request = commit(folder) if kind == "repository" else folder
        env = Env.empty()
        env.add(request)
        assert env.execute("import toy").out == "own\n"
        company.publish("private", [_toy("own", "2.0")])
        assert env.add(request).changes == {}


def test_so_it_does_in_a_lock(private, tiny):
    private(_toy("namesake"))
    with Index() as company:
        company.publish("private", [_toy("own")])
        folder = _routing("toy", company.url("private"))
        commit(folder)
        xpusetup("lock", *SMALL, "--with", f"app @ {hosted(folder, 'https://git.invalid/app')}")
        env = Env.empty()
        xpusetup("sync", env)
        assert env.execute("import toy").out == "own\n"


@pytest.mark.parametrize("section", ["cuda", "pytorch"])
@pytest.mark.parametrize("member", ["torch", "torchaudio"])
def test_no_project_says_where_the_stack_comes_from(env, index, member, section):
    changes = env.add("-e", _routing(member, index.url(section))).changes
    assert changes.keys() == {"app", member} - {"torch"}
    assert env.installed[member] == "2.7.1+xpu"


def test_nor_a_new_stack(index):
    env = Env.create(*SMALL, "--with", _routing("torch", index.url("cuda")))
    assert env.installed["torch"] == "2.7.1+xpu"
    assert "tool.uv.sources" in env.created.finding("requirement-left-out")["evidence"][0]


def test_a_constraint_can_name_the_file_of_an_indexed_packages_requirement(private):
    private(Wheel("app", requires=["mine"]))
    write(Path(), {"r.txt": "-c c.txt\napp", "c.txt": f"mine @ {saved(Wheel('mine')).as_uri()}"})
    assert Env.empty().add("-r", "r.txt").changes.keys() == {"app", "mine"}


def test_an_editable_repository_is_installed_as_a_copy():
    Path("r.txt").write_text(f"-e {commit(project('mine'))}#egg=mine\n")
    result = Env.empty().add("-r", "r.txt")
    assert result.changes.keys() == {"mine"}
    assert "as a copy" in result.finding("requirement-left-out")["summary"]


def test_an_installed_release_is_not_traded_for_a_labelled_build(private):
    private(Wheel("base", "1"), Wheel("app", requires=["base"]))
    env = Env.empty()
    env.install("base")
    private(Wheel("base", "1+zzz"))
    assert env.add("app").changes.keys() == {"app"}


def test_config_settings_reach_the_build(private):
    private(sdist("theirs"))
    project("mine")
    for line in ("theirs", "./mine"):
        Path("r.txt").write_text(f"{line} --config-settings=mode=fast -C flag=-O2\n")
        env = Env.empty(path=f"env-{line[-4:]}")
        env.add("-r", "r.txt")
        settings = json.loads((env.site / "settings.json").read_text())
        assert settings == {"mode": "fast", "flag": "-O2"}


def test_sync_follows_a_git_requirement_to_its_new_commit(tiny):
    commit(folder := project("mine", code="print(1)"))
    xpusetup("lock", *SMALL, "--with", f"mine @ {hosted(folder, 'https://git.invalid/mine')}")
    xpusetup("sync", "env")
    commit(project("mine", code="print(2)"))
    xpusetup("sync", "env", "--check")
    xpusetup("lock", "--upgrade-package", "mine")
    assert xpusetup("sync", "env", "--check", "--json", status=1).changes.keys() == {"mine"}
    xpusetup("sync", "env")
    assert Env("env").execute("import mine").out.strip() == "2"
    xpusetup("sync", "env", "--check")


def test_sync_replaces_a_local_build_that_has_the_locked_version(tiny, private):
    private(Wheel("app"))
    xpusetup("lock", *SMALL, "--with", "app")
    xpusetup("sync", "env")
    Env("env").install("-e", project("app"))
    assert xpusetup("sync", "env", "--json").changes == {"app": ("1.0", "1.0")}
    Env("env").execute("from app import version")


def test_a_folder_with_a_number_sign_can_be_locked_synced_and_bundled(tiny):
    saved(Wheel("mine"), "C#")
    saved(Wheel("linked"), "F#")
    project("own", folder="C#/own")
    write(Path(), {"r.txt": "./C#/mine-1.0-py3-none-any.whl\n-e ./C#/own\n-f F#\nlinked\n"})
    xpusetup("lock", *SMALL, "-r", "r.txt")
    xpusetup("lock", "--with", "six")
    xpusetup("sync", "env")
    Env("env").execute("import mine, own, linked")
    assert "own-1.0-py3-none-any.whl" in xpusetup("bundle", "out", "--json").json["files"]
