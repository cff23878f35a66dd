"""`lock`, `sync` and `bundle`."""

import dataclasses
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from packaging.pylock import Pylock

from standin import Index, Wheel, catalog
from standin.wheels import RealWheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.shell import SMALL, TINY, run, snapshot, uv
from support.tools import MINOR, PYTHON, linux, program

LOCK = Path("pylock.toml")
LINUX_TAG = f"cp{MINOR.replace('.', '')}-linux"
NO_MIRRORS = dict.fromkeys(["XPUSETUP_INDEX_PYTORCH", "XPUSETUP_INDEX_INTEL"])


def lock(*arguments, **options):
    return xpusetup("lock", "--json", *arguments, **options)


def locked(path=LOCK):
    return {each["name"]: each["version"] for each in tomllib.loads(path.read_text())["packages"]}


def synced(path="env", *arguments, **options):
    xpusetup("sync", path, *arguments, **options)
    return Env(path)


def real(env):
    return {name: each for name, each in env.installed.items() if "xpusetup" not in each}


def test_it_writes_a_standard_lock_for_both_systems():
    lock(*SMALL, "--gpu", "b580")
    data = tomllib.loads(LOCK.read_text())
    Pylock.from_dict(data)
    assert all(wheel["hashes"]["sha256"] for each in data["packages"] for wheel in each["wheels"])
    runtimes = {
        each["version"]: each["marker"]
        for each in data["packages"]
        if each["name"] == "intel-sycl-rt"
    }
    assert ("linux" in runtimes["2025.0.4"], "win32" in runtimes["2025.0.5"]) == (True, True)
    table = data["tool"]["xpusetup"]
    assert table["request"] == {"gpus": ["arc-a770", "b580"], "python": MINOR, "torch": "2.7"}
    assert (table["schema"], table["gpus"], table["drivers"]["linux"]) == (
        1,
        ["arc-a770", "arc-b580"],
        "24.31.30508.5",
    )
    assert table["matrix"] in xpusetup("--version").out


@linux
def test_one_lock_gives_the_same_packages_to_xpusetup_uv_and_pip():
    lock(*SMALL)
    first, second = synced("first"), synced("second")
    first.execute("import torchvision")
    uv("pip", "sync", "--python", (by_uv := Env.empty(path="uv")).python, LOCK)
    run(
        first.python,
        "-m",
        "pip",
        "--python",
        (by_pip := Env.empty(path="pip")).python,
        "install",
        "--no-compile",
        "-r",
        LOCK,
    )
    assert real(first) == real(second) == by_uv.installed == by_pip.installed
    assert (first.path / "pip.conf").exists()


def test_pins_move_only_when_they_are_told_to(private, index):
    private(Wheel("one", "1"), Wheel("two", "1"), Wheel("three", "1", ["two"]))
    Path("requirements.txt").write_text("one\n")
    lock(*SMALL, "-r", "requirements.txt", "--with", "two")
    first = LOCK.read_bytes()
    private(Wheel("one", "2"), Wheel("two", "2"))
    index.requests.clear()
    lock()
    lock("--check")
    assert (LOCK.read_bytes(), index.requests) == (first, [])
    assert lock("--with", "three").changes == {"three": (None, "1")}
    assert lock("--without", "three").changes == {"three": ("1", None)}
    assert LOCK.read_bytes() == first
    assert lock("--upgrade-package", "Two").changes == {"two": ("1", "2")}
    assert lock("--upgrade").changes == {"one": ("1", "2")}
    Path("requirements.txt").write_text("one<2\n")
    assert lock("--check", status=1).json["steps"] == [
        "Now required: one<2",
        "No longer required: one",
    ]
    assert lock().changes == {"one": ("2", "1")}
    assert "does not name it" in lock("--without", "absent", status=2).out


def test_adding_a_package_keeps_a_stack_that_is_no_longer_the_newest(private, own_matrix):
    private(Wheel("one"))
    whole = (path := own_matrix / "torch.toml").read_text(encoding="utf-8")
    path.write_text(whole[: whole.index('[[release]]\nversion = "2.8.0')], encoding="utf-8")
    lock("--gpu", "a770", "--python", MINOR)
    path.write_text(whole, encoding="utf-8")
    assert lock("--with", "one").changes.keys() == {"one"}
    assert lock("--upgrade-package", "torch").changes["torch"][0] == "2.7.1+xpu"


def test_only_the_hashless_files_that_it_needs_are_downloaded_and_once(index):
    index.hashes = False
    lock(*SMALL)
    lock("--upgrade")
    assert sorted(Counter(index.downloads).values()) == [1] * 6
    assert all(f"cp{MINOR.replace('.', '')}" in name for name in index.downloads)
    synced(env={"UV_CACHE_DIR": Path("cache").absolute()})
    xpusetup("bundle", "wheels")
    assert sorted(Counter(index.downloads).values()) == [1] * 6


def test_a_hashless_wheel_of_the_users_is_downloaded_once_too(index, tiny, private):
    index.hashes = False
    private(Wheel("mine", files={"mine.py": f"# {Path.cwd()}"}))
    lock(*SMALL, "--with", "mine", "--platform", "linux")
    synced()
    assert index.downloads.count("mine-1.0-py3-none-any.whl") == 1


def test_an_error_page_is_never_locked(index, tiny):
    index.hashes = False
    (torch,) = (w for w in catalog.xpu_release(TINY) if w.name == "torch" and LINUX_TAG in w.tag)
    index.publish("pytorch", [RealWheel("torch", torch.filename, b"<html>Log in", torch.metadata)])
    assert "is not a wheel" in lock(*SMALL, status=3).json["error"]["message"]
    assert not LOCK.exists()


def test_a_lock_is_for_one_python():
    error = lock("--gpu", "a770", "--python", "3.11", "--python", "3.12", status=2).json["error"]
    assert "one Python" in error["message"]


def test_it_holds_no_credentials_and_no_absolute_path(index):
    index.password, wheel = "me:hunter2", Wheel("mine")
    index.publish("private", [Wheel("secret")])
    pytorch, extra = (
        index.url(each).replace("://", "://me:hunter2@") for each in ("pytorch", "private")
    )
    Path(wheel.filename).write_bytes(wheel.content)
    Path("r.txt").write_text(f"--extra-index-url {extra}\nsecret\n")
    lock(
        *SMALL,
        "--index-pytorch",
        pytorch,
        "-r",
        Path("r.txt").absolute(),
        "--with",
        Path(wheel.filename).absolute(),
    )
    assert "hunter2" not in LOCK.read_text()
    assert Path.cwd().parent.name not in LOCK.read_text()
    Path("elsewhere").mkdir()
    lock("--check", "-o", "../pylock.toml", cwd="elsewhere")
    assert {"mine", "secret"} <= synced("env", "--index-pytorch", pytorch).installed.keys()


def test_a_wheel_by_its_relative_path_and_a_source_archive(real_default_index):
    wheel = Wheel("mine")
    Path("a/b").mkdir(parents=True)
    Path("a/b", wheel.filename).write_bytes(wheel.content)
    lock(*SMALL, "--with", f"./a/b/{wheel.filename}", "--with", "docopt==0.6.2")
    assert f'path = "a/b/{wheel.filename}"' in LOCK.read_text()
    synced(env={"UV_NO_CACHE": 1}).execute("import docopt, mine")
    xpusetup("bundle", "wheels")
    offline = {"UV_NO_CACHE": 1, "UV_OFFLINE": 1}
    synced("other", "--lock", "wheels", env=offline).execute("import docopt, mine")


@linux
def test_a_git_requirement_stays_at_its_commit(tiny, private):
    private(Wheel("one"))
    write(
        Path("repo"), {"pyproject.toml": '[project]\nname = "mine"\nversion = "3"\n', "mine.py": ""}
    )
    git = [
        program("git"),
        "-C",
        "repo",
        "-c",
        "user.name=test",
        "-c",
        "user.email=t@example.invalid",
    ]
    for step in (["init"], ["add", "."], ["commit", "-m", "One"]):
        run(*git, *step)
    # git fetches this address from the local folder.
    run(
        "git",
        "config",
        "--global",
        f"url.{Path('repo').absolute()}.insteadOf",
        "https://git.invalid/mine",
    )
    lock(*SMALL, "--with", "mine @ git+https://git.invalid/mine")
    run(*git, "commit", "--allow-empty", "-m", "Two")
    assert lock("--with", "one").changes.keys() == {"one"}
    assert lock("--upgrade-package", "mine").changes.keys() == {"mine"}


def test_an_entry_lost_in_a_merge_is_noticed_and_restored(tiny):
    lock(*SMALL)
    whole = LOCK.read_text()
    LOCK.write_text(whole[: whole.rindex("[[packages]]")])
    lock("--check", status=1)
    lock()
    assert LOCK.read_text() == whole


def test_a_failure_names_its_cause_and_leaves_the_old_lock():
    lock(*SMALL)
    before = snapshot(Path())
    assert "No index has a package named mine" in lock("--with", "mine", status=2).out
    assert snapshot(Path()) == before


@linux
def test_it_locks_what_a_working_environment_holds(env, private, index):
    private(Wheel("one", "1"))
    env.add("one")
    env.uninstall("torchvision")
    private(Wheel("one", "2"))
    lock("--from", env, "--gpu", "a770")
    assert locked() == real(env)
    env.uninstall("umf")
    assert lock("--from", env, "--gpu", "a770", status=2).ids() == ["runtime-missing"]


@linux
def test_sync_brings_an_environment_to_the_lock_and_undo_takes_it_back(env, index, private):
    private(Wheel("stray"), Wheel("wanted"))
    lock(*SMALL, "--with", "wanted")
    env.install("stray", "pip==24.0")
    env.install("torch==2.15.0", "triton==3.9.0", index=index.url("cuda"))
    before, _ = snapshot(env), index.requests.clear()
    drift = xpusetup("sync", env, "--check", "--json", status=1).changes
    assert drift == {
        "stray": ("1.0", None),
        "torch": ("2.15.0", "2.7.1+xpu"),
        "triton": ("3.9.0", None),
        "wanted": (None, "1.0"),
    }
    assert (snapshot(env), index.requests) == (before, [])
    assert xpusetup("sync", env, "--json").ids() == []
    assert env.installed["pip"] == "24.0"
    env.execute("from triton._C.libtriton import intel")
    xpusetup("sync", env, "--check")
    env.undo()
    assert snapshot(env) == before


def test_a_replaced_file_stops_sync_with_nothing_changed(index, tiny):
    lock(*SMALL)
    index.publish(
        "pytorch", [dataclasses.replace(w, files={"x": "x"}) for w in catalog.xpu_release(TINY)]
    )
    env, cache = Env.empty(), {"UV_CACHE_DIR": Path("cache").absolute()}
    before = snapshot(env)
    for command in (["sync", env], ["sync", "new"], ["bundle", "wheels"]):
        assert "does not match its hash" in xpusetup(*command, status=3, env=cache).err
    assert (snapshot(env), Path("new").exists()) == (before, False)


def test_mirrors_serve_the_files_by_name_and_old_locks_need_no_matrix_entry(own_matrix):
    with Index() as origin:
        origin.publish("pytorch", catalog.xpu_release(TINY))
        origin.publish("private", [Wheel("pip", "99")])
        lock(*SMALL, env={**origin.variables, "UV_DEFAULT_INDEX": origin.url("private")})
    path = own_matrix / "torch.toml"
    path.write_text(
        path.read_text(encoding="utf-8").replace('version = "2.7.1+', 'version = "2.7.9+'),
        encoding="utf-8",
    )
    with Index() as mirror:
        mirror.wheels = origin.wheels
        variables = {**mirror.variables, "UV_DEFAULT_INDEX": mirror.url("private")}
        assert synced(env=variables).installed["pip"] == "99"
        xpusetup("bundle", "wheels", env=variables)
    failure = xpusetup("sync", "other", status=3, env={**NO_MIRRORS, "UV_HTTP_RETRIES": 0})
    assert "cannot be reached" in failure.err.replace("Cannot fetch", "cannot be reached")


def test_bundle_warns_about_the_other_machines_driver():
    lock("--gpu", "b580", "--torch", "2.15")
    for driver, expected in [
        ("32.0.101.9033", []),
        ("32.0.101.8801", ["driver-too-old"]),
        ("26.31.39395.13", []),
        ("1.3.30508", []),
        ("22.43.24595.41", ["driver-too-old"]),
    ]:
        result = xpusetup("bundle", "wheels", "--dry-run", "--json", "--driver", driver)
        assert result.ids(machine=True) == expected
    assert "not a driver version" in xpusetup("bundle", "w", "--driver", "new", status=2).err


@linux
def test_a_bundle_installs_with_no_index_and_no_cache():
    with Index() as index:
        lock(*SMALL, env=index.variables)
        xpusetup("bundle", "made", env=index.variables)
    Path("made").rename("moved here")
    assert {path.suffix for path in Path("moved here").iterdir()} == {".whl", ".toml", ".txt"}
    offline = {"UV_CACHE_DIR": Path("cache").absolute(), "UV_OFFLINE": 1, **index.variables}
    env = synced("env", "--lock", "moved here/pylock.toml", env=offline)
    env.execute("import torchvision")
    run(PYTHON, "-m", "venv", "plain")
    Env("plain").pip(
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--find-links",
        ".",
        "-r",
        "requirements.txt",
        cwd="moved here",
    )
    Env("plain").execute("import torchvision")
    next(Path("moved here").glob("umf*")).unlink()
    assert "is missing" in xpusetup("sync", "other", "--lock", "moved here", status=2).err


@pytest.mark.parametrize("ranges", [True, False])
def test_a_bundle_for_another_system_resumes(index, tiny, ranges):
    lock(*SMALL)
    index.truncated, index.ranges = {"torch"}, ranges
    xpusetup("bundle", "wheels", "--platform", "windows", status=3, env={"UV_HTTP_RETRIES": 0})
    assert list(Path("wheels").glob("*.part"))
    index.truncated = set()
    index.downloads.clear()
    xpusetup("bundle", "wheels", "--platform", "windows")
    assert sorted(name.split("-")[0] for name in index.downloads) == ["torch"] * (not ranges) + [
        "torchvision"
    ]
    assert len(list(Path("wheels").glob("*win_amd64.whl"))) == 3


def test_a_bundle_tries_again_by_itself(index, tiny):
    lock(*SMALL)
    index.truncated, index.failing = {"torch"}, 2
    xpusetup("bundle", "wheels")
    assert (index.failing, list(Path("wheels").glob("*.part"))) == (0, [])


def test_a_bundle_overwrites_nothing_of_the_users(tiny):
    lock(*SMALL)
    assert "would overwrite" in xpusetup("bundle", ".", status=2).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[packages]]", "<<<<<<< HEAD\n[[packages]]", "merge-conflict markers"),
        ("schema = 1", "schema = 2", "has schema 2"),
        ('lock-version = "1.0"', 'lock-version = "2.0"', "not a valid lock"),
        ("tool.xpusetup", "tool.other", "no [tool.xpusetup]"),
        ('name = "torch-2', 'name = "../torch-2', "unsafe name"),
        ('name = "torch-2', 'name = "C:torch-2', "unsafe name"),
        ("sha256", "md5", "without a name or a SHA-256"),
    ],
)
def test_a_bad_lock_exits_2_with_the_cause(tiny, old, new, message):
    lock(*SMALL)
    LOCK.write_text(LOCK.read_text().replace(old, new))
    for command in (["sync"], ["bundle", "wheels"], ["lock"]):
        assert message in xpusetup(*command, status=2).err


@linux
def test_a_lock_for_another_platform_or_python_is_refused(tiny):
    lock(*SMALL, "--platform", "windows")
    assert "is for Windows, not for Linux" in xpusetup("sync", status=2).err
    lock("--platform", "linux")
    other = "3.12" if MINOR == "3.11" else "3.11"
    lock("--python", other)
    assert f"is for Python {other}" in xpusetup("sync", Env.empty(), status=2).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_line_ends_and_a_byte_order_mark_make_no_difference(tiny, encoding):
    lock(*SMALL)
    LOCK.write_text(LOCK.read_text(), encoding=encoding, newline="\r\n")
    lock("--check")
    assert synced().installed["torch"] == "2.7.1+xpu"
