"""A package is never replaced by another of its name, as a private one by a public one."""

import shlex
import shutil
from pathlib import Path

import pytest

from standin import Index, Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import leaving_a_mark, saved, sdist
from support.python_upgrade import as_if_made_with_3_9
from support.shell import SMALL, snapshot
from support.tools import MINOR, linux

pytestmark = [linux, pytest.mark.usefixtures("own_cache", "tiny")]
UNKNOWN = "origin-unknown"


def release(whose, version="1.0"):
    return Wheel("ours", version, files={"ours.py": f"print({whose!r})"})


@pytest.fixture(scope="module")
def company_server():
    with Index() as index:
        yield index


@pytest.fixture
def company(company_server, private):
    """Its index has `ours`, and so has one that uv is told of, which stands for the public one."""
    private(release("public"), release("public", "9"))
    company_server.wheels["private"] = {}
    company_server.password, company_server.locked_files = None, False
    company_server.publish("private", [release("company")])
    return company_server


def by_a_file(env, company):
    write(Path(), {"ours.txt": f"--extra-index-url {company.url('private')}\nours\n"})
    env.add("-r", "ours.txt")


def by_a_file_that_is_gone(env, company):
    by_a_file(env, company)
    Path("ours.txt").unlink()


def by_a_variable(env, company):
    env.add("ours", env={"UV_INDEX": company.url("private")})


def by_links(env, company):
    saved(release("company"), "wheels")
    env.add("ours==1.0", env={"UV_FIND_LINKS": "wheels"})


def by_uv(env, company):
    env.install("ours", env={"UV_INDEX": company.url("private")})


KNOWN = pytest.mark.parametrize(
    "install", [by_a_file, by_a_file_that_is_gone, by_a_variable, by_links]
)


def whose(env):
    return env.execute("import ours").out.strip()


def lose_metadata(env):
    (env.site / "ours-1.0.dist-info/METADATA").unlink()


@KNOWN
@pytest.mark.parametrize("command", [Env.repair, lambda env: env.add("six")])
def test_lost_metadata_comes_back_from_its_origin(company, install, command):
    install(env := Env.empty(), company)
    lose_metadata(env)
    assert command(env).changes["ours"] == ("1.0", "1.0")
    assert whose(env) == "company"


@pytest.mark.parametrize("command", [Env.repair, lambda env: env.add("six")])
def test_one_of_unknown_origin_stays_and_is_named(company, command):
    by_uv(env := Env.empty(), company)
    lose_metadata(env)
    result = command(env)
    assert ("ours" in result.changes, UNKNOWN in result.ids()) == (False, True)
    assert whose(env) == "company"
    by_a_file(env, company)
    assert (whose(env), env.doctor().ids("warning").count("metadata-damaged")) == ("company", 0)


@pytest.mark.parametrize("ranges", [True, False])
def test_one_whose_record_agrees_is_restored(company, index, ranges):
    (env := Env.empty()).install("ours==1.0")
    lose_metadata(env)
    index.ranges = ranges
    assert env.repair().changes == {"ours": ("1.0", "1.0")}


def test_a_copy_that_another_tool_put_in_its_place_is_of_unknown_origin(company):
    (env := Env.empty()).add("ours==1.0")
    env.install("--reinstall", "ours", env={"UV_INDEX": company.url("private")})
    lose_metadata(env)
    assert UNKNOWN in env.repair().ids()
    assert whose(env) == "company"


def test_a_namesakes_build_is_never_run(company, index):
    by_uv(env := Env.empty(), company)
    index.wheels["private"] = {}
    index.publish("private", [leaving_a_mark("ours")])
    lose_metadata(env)
    assert UNKNOWN in env.repair().ids()
    assert not Path("ran").exists()


@KNOWN
def test_a_new_python_gets_it_from_its_origin(company, install):
    install(env := Env.empty(), company)
    as_if_made_with_3_9(env)
    assert env.repair().changes == {"ours": ("1.0", "1.0")}
    assert whose(env) == "company"


def test_a_new_python_gets_no_namesake_even_for_a_package_that_needs_it(company, private):
    private(Wheel("user", requires=["ours"]))
    by_uv(env := Env.empty(), company)
    env.install("user")
    as_if_made_with_3_9(env)
    assert {UNKNOWN, "requirement-unmet"} <= set(env.repair(status=1).ids())
    assert not (env.path / f"lib/python{MINOR}/site-packages/ours.py").exists()
    assert "company" in (env.path / "lib/python3.9/site-packages/ours.py").read_text()


@pytest.mark.parametrize("lost", [["METADATA", "RECORD"], ["METADATA", "RECORD", "../ours.py"]])
def test_with_no_record_the_files_that_are_left_are_compared(company, private, lost):
    private(Wheel("user", requires=["ours"]))
    by_uv(env := Env.empty(), company)
    for name in lost:
        (env.site / "ours-1.0.dist-info" / name).unlink()
    is_left = "../ours.py" not in lost
    assert (UNKNOWN in env.add("user").ids()) == is_left
    assert whose(env) == ("company" if is_left else "public")


def test_an_exact_pin_takes_the_indexs_all_the_same(company):
    by_uv(env := Env.empty(), company)
    lose_metadata(env)
    assert UNKNOWN not in env.add("ours==1.0").ids()
    assert whose(env) == "public"


def test_the_fix_for_a_wheel_that_has_lost_its_metadata_ends_the_finding(company):
    by_its_path(env := Env.empty(), company)
    lose_metadata(env)
    command = env.doctor().finding("metadata-damaged")["fix"].splitlines()[0]
    xpusetup(*shlex.split(command)[1:])
    assert (whose(env), "metadata-damaged" in env.doctor().ids()) == ("company", False)


@pytest.fixture
def public_is_the_default(company, private, index, monkeypatch):
    private(Wheel("user", requires=["ours>=2"]))
    monkeypatch.delenv("UV_INDEX")
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url("private"))


def by_uv_in_a_release_of_its_own(env, company):
    company.publish("private", [release("company", "1.5")])
    by_uv(env, company)


def by_uv_from_a_wheel(env, company):
    env.install(saved(release("company")))


def by_links_that_are_gone(env, company):
    by_links(env, company)
    env.add("ours")
    shutil.rmtree("wheels")


def with_a_login_that_is_gone(env, company):
    company.password = "me:s3cr3t"
    env.add("ours", env={"UV_INDEX": company.url("private").replace("://", "://me:s3cr3t@")})


@pytest.mark.usefixtures("public_is_the_default")
@pytest.mark.parametrize(
    "install", [by_uv, by_uv_in_a_release_of_its_own, by_uv_from_a_wheel, by_links_that_are_gone]
)
def test_a_dependent_does_not_move_it_to_a_namesakes_release(company, install):
    install(env := Env.empty(), company)
    assert env.add("user", status=2).ids() == [UNKNOWN]
    assert whose(env) == "company"
    assert env.add("user", "ours==9").changes.keys() == {"user", "ours"}


@pytest.mark.usefixtures("public_is_the_default")
def test_one_that_pip_took_from_the_default_index_moves_as_a_dependent_needs():
    (env := Env.empty()).install("ours==1.0")
    added = env.add("user")
    assert (added.changes["ours"], UNKNOWN in added.ids()) == (("1.0", "9"), False)


@pytest.mark.usefixtures("public_is_the_default")
def test_uvs_cache_serves_a_move_that_cannot_be_compared_offline():
    Env.empty(path="other").add("user")
    (env := Env.empty()).install("ours==1.0")
    assert env.add("user", env={"UV_OFFLINE": "1"}).changes["ours"] == ("1.0", "9")


@pytest.mark.parametrize("install", [by_links, by_links_that_are_gone, with_a_login_that_is_gone])
def test_an_upgrade_does_not_leave_the_origin_for_a_namesake(company, install):
    install(env := Env.empty(), company)
    upgraded = env.add("-U", "ours")
    assert (upgraded.changes, UNKNOWN in upgraded.ids()) == ({}, install is not by_links)
    assert xpusetup("why", "ours", "--env", env, "--json").json["newest"] != "9"


def by_a_url_with_a_login(env, company):
    company.password, company.locked_files = "me:s3cr3t", True
    url = company.file_url("private", release("company").filename)
    env.add(url.replace("://", "://me:s3cr3t@"))


@pytest.mark.parametrize(
    "install", [by_links_that_are_gone, with_a_login_that_is_gone, by_a_url_with_a_login]
)
def test_an_origin_out_of_reach_does_not_stop_the_move_to_a_new_python(company, install):
    install(env := Env.empty(), company)
    env.add("six")
    as_if_made_with_3_9(env)
    repaired = env.repair()
    assert repaired.changes.keys() == {"six"}
    assert "ours 1.0" in repaired.finding("requirement-left-out")["evidence"][0]


@pytest.mark.parametrize("install", [by_a_file, by_a_file_that_is_gone, by_a_variable])
@pytest.mark.parametrize("request_", [["-U", "ours"], ["ours>1"], ["user"]])
def test_a_newer_release_comes_from_its_origin(company, private, install, request_):
    private(Wheel("user", requires=["ours>=2"]))
    install(env := Env.empty(), company)
    company.publish("private", [release("company", "2")])
    assert env.add(*request_).changes["ours"] == ("1.0", "2")


def test_another_mirror_of_the_same_files_serves_as_well(company, index):
    by_a_variable(env := Env.empty(), company)
    index.wheels["private"] = {}
    index.publish("private", [release("company"), release("company", "2")])
    company.wheels["private"] = {}
    assert env.add("-U", "ours").changes == {"ours": ("1.0", "2")}


def test_a_files_index_serves_later_packages_with_a_password_that_is_not_stored(company, private):
    private(Wheel("more", "9"))
    company.publish("private", [Wheel("more", "1")])
    company.password = "me:s3cr3t"
    url = company.url("private").replace("://", "://me:s3cr3t@")
    write(Path(), {"ours.txt": f"--extra-index-url {url}\nours\n"})
    (env := Env.empty()).add("-r", "ours.txt")
    assert env.add("more").changes == {"more": (None, "1")}
    assert "s3cr3t" not in (env.path / ".xpusetup/manifest.json").read_text()

    Path("ours.txt").unlink()
    assert "ours.txt" in env.add("six", status=3).json["error"]["hint"]
    Path("ours.txt").touch()
    assert env.add("six").changes.keys() == {"six"}


def lock_from(env, *options, **settings):
    return xpusetup("lock", "--from", env, "--gpu", "a770", "--json", *options, **settings)


@KNOWN
def test_a_lock_of_an_environment_holds_its_own_file(company, install):
    install(env := Env.create(), company)
    lock_from(env)
    xpusetup("sync", "--check", env)
    xpusetup("sync", env)
    assert xpusetup("why", "ours", "--env", env, "--json").json["origin"]
    xpusetup("lock", "--check")
    xpusetup("lock", "--upgrade")
    xpusetup("sync", "other")
    assert whose(Env("other")) == "company"


def test_no_lock_is_written_for_a_release_that_no_index_has(company):
    by_uv_in_a_release_of_its_own(env := Env.create(), company)
    assert lock_from(env, status=2).ids() == [UNKNOWN]


def test_no_lock_is_written_for_one_of_unknown_origin(company):
    by_uv(env := Env.create(), company)
    assert lock_from(env, status=2).ids() == [UNKNOWN]
    assert not Path("pylock.toml").exists()
    lock_from(env, "--without", "ours", "--dry-run")
    lock_from(env, "--with", "ours==1.0", "--dry-run")
    lock_from(env, "--with", saved(release("company")), "--dry-run")
    write(Path(), {"index.txt": f"--extra-index-url {company.url('private')}\n"})
    lock_from(env, "-r", "index.txt")
    assert (
        company.file_url("private", release("company").filename) in Path("pylock.toml").read_text()
    )


def test_what_pip_built_from_an_indexs_archive_is_locked(private):
    private(sdist("built", code="answer = 42"))
    (env := Env.create()).install("built")
    lock_from(env)
    assert "built-1.0.tar.gz" in Path("pylock.toml").read_text()


def by_its_path(env, company):
    env.add(saved(release("company")))


@pytest.mark.parametrize("install", [by_a_file, by_links, by_uv, by_its_path])
def test_sync_sees_another_file_of_the_locked_version(company, install):
    xpusetup("lock", *SMALL, "--with", "ours==1.0")
    install(env := Env.create(), company)
    before = snapshot(env)
    assert xpusetup("sync", "--check", env, "--json", status=1).changes == {"ours": ("1.0", "1.0")}
    assert snapshot(env) == before
    xpusetup("sync", env)
    assert whose(env) == "public"


def test_sync_remembers_what_it_has_compared_and_says_what_it_could_not(company, index):
    xpusetup("lock", *SMALL, "--with", "ours==1.0")
    (env := Env.create()).install("ours==1.0")
    offline = {"env": {"UV_OFFLINE": "1"}}
    assert xpusetup("sync", "--check", env, "--json", **offline).ids("note") == [UNKNOWN]
    assert xpusetup("sync", env, "--json").changes == {}
    index.requests.clear()
    assert "findings" not in xpusetup("sync", "--check", env, "--json").json
    assert index.requests == []
