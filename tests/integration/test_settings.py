"""The user's own limits on what is installed, and from where, hold in every command."""

import json
from pathlib import Path

import pytest

from standin import Index, Wheel, catalog
from support.files import serving
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import leaving_a_mark, project, saved, sdist
from support.shell import SMALL, TINY
from support.tools import PYTHON, linux

pytestmark = [linux, pytest.mark.usefixtures("tiny", "own_cache")]
LOCK = ["lock", *SMALL, "--platform", "linux"]


def saying(name, words, version="1.0", **options):
    return Wheel(name, version, files={f"{name}.py": f"print({words!r})"}, **options)


def said(name, env):
    return Env(env).execute(f"import {name}").out.strip()


@pytest.fixture
def given(monkeypatch):
    """Put a setting in its place, which is a file or a variable."""

    def put(place, text):
        if place.isupper():
            monkeypatch.setenv(place, text)
        elif place == "pip.conf":
            write(Path.home(), {".config/pip/pip.conf": f"[global]\n{text}\n"})
        else:
            write(Path(), {place: text})

    return put


def everywhere(*lines):
    """Gives the environments that `add`, `create`, and `lock` with `sync` make of these lines."""
    write(Path(), {"r.txt": "\n".join(lines)})
    Env.empty(path="added").add("-r", "r.txt")
    xpusetup("create", "created", *SMALL, "-r", "r.txt")
    xpusetup(*LOCK, "-r", "r.txt")
    xpusetup("lock", "--check")
    xpusetup("sync", "synced")
    return [Env(name) for name in ("added", "created", "synced")]


NO_BUILDS = [
    ("more.txt", "--only-binary :all:"),
    ("more.txt", "--only-binary=other,Mine"),
    ("uv.toml", "no-build = true"),
    ("uv.toml", '[pip]\nonly-binary = [":all:"]'),
    ("pyproject.toml", '[tool.uv]\nno-build-package = ["mine"]'),
    ("pip.conf", "only-binary = :all:"),
    ("pip.conf", "timeout = 9\ronly-binary = :all:"),
    ("PIP_ONLY_BINARY", ":all:"),
    ("UV_NO_BUILD", "1"),
]


@pytest.mark.parametrize(("place", "text"), NO_BUILDS)
def test_no_build_runs_where_builds_are_forbidden(private, given, place, text):
    private(leaving_a_mark("mine", "2.0"))
    env = Env.empty()
    write(Path(), {"r.txt": "-r more.txt\nmine", "more.txt": ""})
    given(place, text)
    for command in (["add", "--env", env, "--dry-run"], ["create", "new", *SMALL], LOCK):
        assert "--no-build" in xpusetup(*command, "-r", "r.txt", status=2).err
    private(Wheel("mine"))
    assert {each.installed["mine"] for each in everywhere("-r more.txt", "mine")} == {"1.0"}
    assert not Path("ran").exists()


def test_nor_from_a_folder_or_a_lock(private, given):
    private(leaving_a_mark("mine"))
    xpusetup(*LOCK, "--with", "mine")
    Path("ran").unlink()
    given("UV_NO_BUILD", "1")
    folder = project("own", dynamic=True, first="open('../ran', 'w')\n")
    assert "forbids" in Env.empty().add(folder, status=2).out
    for command in (["sync"], ["sync", "env"], ["bundle", "wheels"]):
        assert "mine has no wheel" in xpusetup(*command, status=2).err
    assert "mine has no wheel" in xpusetup("lock", "--check", status=1).out
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("more.txt", "--no-binary mine"),
        ("more.txt", "--only-binary :all:\n--no-binary mine"),
        ("more.txt", "--no-binary :all:"),
        ("uv.toml", 'no-binary-package = ["mine"]'),
        ("PIP_NO_BINARY", "mine"),
    ],
)
def test_no_wheel_is_taken_where_wheels_are_forbidden(private, given, place, text):
    private(leaving_a_mark("mine", code="print('built')"), saying("mine", "wheel"))
    write(Path(), {"more.txt": ""})
    given(place, text)
    assert {said("mine", each) for each in everywhere("-r more.txt", "mine")} == {"built"}


def test_what_is_installed_stays_where_wheels_are_forbidden(private, given):
    private(sdist("app", requires=["mine"]))
    env = Env.create()
    env.install(saved(Wheel("mine")))
    given("PIP_NO_BINARY", ":all:")
    assert env.add("app").changes.keys() == {"app"}


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("PIP_CONSTRAINT", "limits.txt"),
        ("UV_CONSTRAINT", "limits.txt"),
        ("UV_OVERRIDE", "limits.txt"),
        ("pip.conf", "constraint = limits.txt"),
        ("uv.toml", 'constraint-dependencies = ["lib<2"]'),
        ("pyproject.toml", '[tool.uv]\noverride-dependencies = ["lib==1"]'),
        ("UV_EXCLUDE_NEWER", "2024-06-01"),
        ("PIP_UPLOADED_PRIOR_TO", "2025-01-01"),
        ("uv.toml", 'exclude-newer-package = { lib = "2024-06-01" }'),
        ("uv.toml", 'resolution = "lowest"'),
    ],
)
def test_a_limit_on_versions_holds(private, given, place, text):
    newer = Wheel("lib", "2", uploaded="2025-01-01T12:00:00Z")
    private(Wheel("app", requires=["lib"]), Wheel("lib", "1"), newer)
    write(Path(), {"limits.txt": "lib<2\n"})
    given(place, text)
    assert {each.installed["lib"] for each in everywhere("app")} == {"1"}


def test_a_constraint_holds_by_its_url_and_beside_the_guard(private, given):
    private(Wheel("lib", "1"), Wheel("lib", "2"))
    env = Env.create()
    with serving(write(Path("site").absolute(), {"c.txt": "lib<2"})) as site:
        given("pip.conf", f"constraint = {site.url}/c.txt")
        assert env.add("lib").changes == {"lib": (None, "1")}
        refused = env.add("lib==2", status=2).json["error"]["hint"]
    assert "`lib<2` is set in" in refused
    assert "pip.conf" in refused


def test_a_constraint_that_is_missing_stops_the_command(given):
    given("PIP_CONSTRAINT", "gone.txt")
    assert "PIP_CONSTRAINT names gone.txt" in Env.empty().add("six", status=2).out


@pytest.mark.parametrize("key", ["constraint-dependencies", "override-dependencies"])
def test_a_lock_that_a_limit_rules_out_is_not_synced_and_lock_moves_it(private, given, key):
    private(Wheel("lib", "1"), Wheel("lib", "2"))
    xpusetup(*LOCK, "--with", "lib")
    given("uv.toml", f'{key} = ["lib<2"]')
    assert "lib 2 does not meet `lib<2`" in xpusetup("sync", status=2).err
    xpusetup("lock", "--check", status=1)
    assert xpusetup("lock", "--json").changes == {"lib": ("2", "1")}
    xpusetup("sync")


def test_an_override_loosens_a_pin_and_an_exclude_leaves_a_package_out(private, given):
    private(Wheel("app", requires=["lib==1", "unwanted"]), Wheel("lib", "1"), Wheel("lib", "2"))
    given("uv.toml", 'override-dependencies = ["lib>=2"]\nexclude-dependencies = ["unwanted"]')
    assert {each.installed["lib"] for each in everywhere("app")} == {"2"}


def test_a_limit_on_torch_steers_the_stack_and_the_option_wins(given):
    given("uv.toml", 'constraint-dependencies = ["torch==2.7.1+cu128"]')
    plain = ["--gpu", "a770", "--python", PYTHON]
    env = Env.create(*plain)
    assert env.installed["torch"] == "2.7.1+xpu"
    plan = xpusetup("create", "new", *plain, "--torch", "2.8", "--dry-run", "--json")
    assert "pin-overridden" in plan.ids("note")
    given("uv.toml", 'constraint-dependencies = ["torch<2"]')
    assert env.add("six").changes.keys() == {"six"}


def test_the_guards_own_file_is_no_limit_of_the_users(index):
    index.publish(
        "pytorch",
        catalog.xpu_release({**catalog.PUBLISHED["torch"][3], "requires": [], "sycl": None}),
    )
    env = Env.create()
    as_under_run = {"UV_CONSTRAINT": (env.path / ".xpusetup/constraints.txt").as_uri()}
    moved = env.repair("--torch", "2.8", env=as_under_run)
    assert moved.changes["torch"][1] == "2.8.0+xpu"
    assert "pin-overridden" not in moved.ids("note")


def test_repair_keeps_to_them_too(index, private, given):
    index.publish("pytorch", catalog.xpu_release({**TINY, "requires": ["lib"]}))
    private(Wheel("lib", "1"), Wheel("lib", "2"), leaving_a_mark("lib", "1.5"))
    env = Env.empty()
    env.install("torch==2.7.1", index=index.url("cpu"))
    given(
        "uv.toml",
        'no-build = true\nconstraint-dependencies = ["lib<2"]\nexclude-newer = "2030-01-01"',
    )
    repaired = env.repair("--gpu", "a770")
    assert env.installed["lib"] == "1"
    assert "exclude-newer" in repaired.finding("setting-not-applied")["evidence"][0]
    assert not Path("ran").exists()


@pytest.fixture
def company():
    with Index() as server:
        server.publish("private", [saying("toy", "own"), saying("six", "own", "99")])
        yield server


@pytest.mark.parametrize("place", ["pip.conf", "PIP_EXTRA_INDEX_URL"])
@pytest.mark.parametrize("own_is", ["the extra", "the main one"])
def test_pips_private_index_wins_over_a_public_namesake(
    index, company, given, monkeypatch, place, own_is
):
    index.publish("private", [saying("toy", "namesake", "2.0"), Wheel("pip", "99")])
    main, extra = index.url("private"), company.url("private")
    if own_is == "the main one":
        main, extra = extra, main
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    given("PIP_INDEX_URL", main)
    given(place, extra if place.isupper() else f"extra-index-url = {extra}")
    assert {said("toy", each) for each in everywhere("toy")} == {"own"}


def _project(company, more=""):
    settings = (
        '[project]\nname = "a"\nversion = "1"\ndependencies = ["toy", "six"]\n'
        f'[tool.uv.sources]\ntoy = {{ index = "my.own" }}\n{more}'
        f'[[tool.uv.index]]\nname = "my.own"\nurl = "{company.url("private")}"\nexplicit = true\n'
    )
    write(Path(), {"app/pyproject.toml": settings})


def test_an_explicit_index_serves_only_its_packages_with_its_login(private, company, given):
    private(saying("toy", "namesake"))
    company.password = "me:p@ss w%41rd"
    given("UV_INDEX_MY_OWN_USERNAME", "me")
    given("UV_INDEX_MY_OWN_PASSWORD", "p@ss w%41rd")
    _project(company)
    for env in everywhere("-r app/pyproject.toml"):
        assert (said("toy", env), env.installed["six"]) == ("own", "1.17.0")
    assert "p@ss" not in Path("pylock.toml").read_text()


def test_the_login_reaches_the_locks_files(company, given, monkeypatch):
    company.password, company.locked_files = "me:word", True
    monkeypatch.setattr(company, "_servers", [company._servers[0]] * 2)  # One host, as is usual.
    given("UV_INDEX_MY_OWN_USERNAME", "me")
    given("UV_INDEX_MY_OWN_PASSWORD", "word")
    _project(company)
    xpusetup(*LOCK, "-r", "app/pyproject.toml")
    Path("app/pyproject.toml").unlink()
    xpusetup("sync", env={"UV_NO_CACHE": 1})
    xpusetup("bundle", "wheels")
    assert said("toy", ".venv") == "own"
    assert "word" not in Path("pylock.toml").read_text()


def test_a_projects_override_holds_and_its_lock_notices_a_change(private):
    private(Wheel("lib", "1"), Wheel("lib", "2"))
    head = '[project]\nname = "a"\ndependencies = ["lib==2"]\n[tool.uv]\n'
    write(Path(), {"app/pyproject.toml": head + 'override-dependencies = ["lib==1"]'})
    assert {each.installed["lib"] for each in everywhere("-r app/pyproject.toml")} == {"1"}
    write(Path(), {"app/pyproject.toml": head})
    xpusetup("lock", "--check", status=1)


@pytest.mark.parametrize("where", ["folder", "server", "pip.conf"])
def test_a_patched_wheel_wins_over_the_public_one_of_its_name(private, given, where):
    private(saying("toy", "public"))
    folder = saved(saying("toy", "patched"), "patches").parent
    with serving(folder) as site:
        line = {"folder": "-f patches", "server": f"-f {site.url}/", "pip.conf": ""}[where]
        given("pip.conf", f"find-links = {folder}" if where == "pip.conf" else "")
        made = everywhere(line, "toy", "six")
        xpusetup("bundle", "wheels")
    xpusetup("sync", "bundled", "--lock", "wheels")
    assert {said("toy", each) for each in (*made, "bundled")} == {"patched"}


@pytest.mark.parametrize("setting", ["find-links", "extra-index-url"])
def test_a_machines_copy_of_a_public_wheel_is_locked_by_its_url(index, given, setting):
    copy, house = saying("lib", "public"), Path("house").absolute()
    index.publish("private", [copy, saying("toy", "public"), Wheel("pip", "99")])
    given("UV_DEFAULT_INDEX", index.url("private"))
    for wheel in (copy, saying("toy", "patched"), saying("mine", "own")):
        saved(wheel, house)
        link = f'<a href="../{wheel.filename}">{wheel.filename}</a>'
        write(house, {f"{wheel.name}/index.html": link})
    given("pip.conf", f"{setting} = {house.as_uri()}")
    write(Path(), {"project/requirements.txt": "lib\ntoy\nmine"})
    assert "takes mine and toy from outside its folder" in xpusetup(*LOCK, cwd="project").out
    xpusetup("lock", "--check", cwd="project")
    (house / copy.filename).unlink()
    xpusetup("sync", cwd="project")
    words = [said(name, "project/.venv") for name in ("lib", "toy", "mine")]
    assert words == ["public", "patched", "own"]


def test_a_patch_that_comes_later_is_locked_and_synced(private):
    private(saying("toy", "public"))
    write(Path(), {"r.txt": "-f patches\ntoy"})
    xpusetup(*LOCK, "-r", "r.txt")
    xpusetup("sync")
    for words in ("patched", "patched again"):
        saved(saying("toy", words), "patches")
        assert "is not the file that is locked" in xpusetup("lock", "--check", status=1).out
        xpusetup("lock")
        xpusetup("sync", "--check", status=1)
        xpusetup("sync")
        assert said("toy", ".venv") == words
        xpusetup("sync", "--check")


@pytest.mark.parametrize("strategy", ["first-index", "unsafe-best-match"])
def test_no_index_holds_for_the_users_packages_beside_a_new_stack(private, given, strategy):
    given("UV_INDEX_STRATEGY", strategy)
    private(saying("toy", "public", "2.0"), saying("lib", "public", "2.0"), Wheel("absent"))
    saved(saying("toy", "own", requires=["lib"]), "wheels")
    saved(saying("lib", "own"), "wheels")
    for env in everywhere("--no-index", "-f wheels", "toy"):
        assert (said("toy", env), said("lib", env)) == ("own", "own")
    write(Path(), {"r.txt": "--no-index\n-f wheels\nabsent"})
    xpusetup("create", "new", *SMALL, "-r", "r.txt", status=2)


def test_a_builds_settings_reach_it_through_a_lock_and_a_bundle(private, given):
    private(sdist("mine"))
    given("MODE", "s3cr3t")
    made = everywhere("mine --config-settings=mode=${MODE}")
    xpusetup("bundle", "wheels")
    xpusetup("sync", "bundled", "--lock", "wheels")
    for env in (*made, Env("bundled")):
        assert json.loads((env.site / "settings.json").read_text()) == {"mode": "s3cr3t"}
    assert "s3cr3t" not in Path("pylock.toml").read_text()


def test_a_builds_constraints_hold(private, given):
    first = "import tool\nassert tool.version == '1'\n"
    private(Wheel("tool", "1"), Wheel("tool", "2"), sdist("mine", needs=["tool"], first=first))
    write(Path(), {"builds.txt": "tool<2"})
    given("UV_BUILD_CONSTRAINT", "builds.txt")
    everywhere("mine")
    xpusetup("bundle", "wheels")


def test_a_conflict_stays_a_conflict_although_some_index_answers_403(index, private, given):
    private(Wheel("lib"))
    given("UV_DEFAULT_INDEX", index.url("private").replace("/simple", "/refusing"))
    error = Env.empty().add("lib==3", "other", status=2).json["error"]["message"]
    assert error.startswith("The requirements cannot be met together")


def test_a_files_only_binary_holds_for_a_folder_and_through_its_lock_for_a_builds_tools(private):
    write(Path(), {"r.txt": f"--only-binary :all:\n{project('own')}"})
    assert "own has no wheel" in xpusetup(*LOCK, "-r", "r.txt", status=2).err
    private(sdist("mine", needs=["tool"]), Wheel("tool"), leaving_a_mark("tool", "2"))
    everywhere("--only-binary :all:", "--no-binary mine", "mine")
    xpusetup("sync", "anew", env={"UV_NO_CACHE": 1})
    xpusetup("bundle", "wheels")
    assert not Path("ran").exists()


def test_lock_follows_the_pip_file_of_the_projects_environment(index, company, given):
    index.publish(
        "private", [saying("toy", "namesake"), Wheel("pip", "99"), leaving_a_mark("mine")]
    )
    given("UV_DEFAULT_INDEX", index.url("private"))
    settings = f"[global]\nextra-index-url = {company.url('private')}\nonly-binary = :all:\n"
    write(Env.empty(path=".venv").path, {"pip.conf": settings})
    xpusetup(*LOCK, "--with", "mine", status=2)
    xpusetup(*LOCK, "--with", "toy")
    xpusetup("sync", "other")
    assert said("toy", "other") == "own"
    assert not Path("ran").exists()


@pytest.mark.parametrize("own_is", ["the extra", "the main one"])
def test_between_two_whole_indexes_of_pips_the_best_version_wins(
    index, company, monkeypatch, own_is
):
    index.publish("private", [saying("toy", "namesake", "0.5"), Wheel("pip", "99")])
    company.publish("private", [Wheel("pip", "99")])
    urls = [index.url("private"), company.url("private")]
    main, extra = urls if own_is == "the extra" else reversed(urls)
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", main)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra)
    assert {said("toy", each) for each in everywhere("toy")} == {"own"}


def test_a_version_that_pips_extra_index_lacks_comes_from_the_next(index, company, given):
    index.publish("private", [saying("toy", "public", "0.5"), Wheel("pip", "99")])
    given("UV_DEFAULT_INDEX", index.url("private"))
    given("PIP_EXTRA_INDEX_URL", company.url("private"))
    assert {said("toy", each) for each in everywhere("toy==0.5")} == {"public"}

    given("UV_INDEX", company.url("private").replace("127.0.0.1", "localhost"))
    assert "PIP_EXTRA_INDEX_URL" in Env.empty().add("toy==0.5", status=2).json["error"]["hint"]


def test_pips_extra_index_may_answer_403_for_what_it_lacks(index, given):
    given("PIP_EXTRA_INDEX_URL", index.url("private").replace("/simple", "/refusing"))
    assert Env.empty().add("six").changes.keys() == {"six"}


@pytest.mark.parametrize(
    ("place", "text", "moved"),
    [("UV_EXCLUDE_NEWER", "2024-06-01", "lib"), ("UV_OVERRIDE", "o.txt", "six")],
)
def test_check_notices_a_setting_that_would_move_the_lock(private, given, place, text, moved):
    newer = Wheel("lib", "2", requires=['six; extra == "more"'], uploaded="2025-01-01T12:00:00Z")
    private(Wheel("lib", "1"), newer)
    write(Path(), {"o.txt": "lib[more]"})
    xpusetup(*LOCK, "--with", "lib")
    before = Path("pylock.toml").read_bytes()
    given(place, text)
    assert f"would change {moved}" in xpusetup("lock", "--check", status=1).out
    assert Path("pylock.toml").read_bytes() == before
    xpusetup("lock")
    xpusetup("lock", "--check")
