"""A hash that the user gives is checked by every command, before any of that file's code runs."""

from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.machines import write
from support.projects import leaving_a_mark, project, saved
from support.shell import SMALL, snapshot
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("tiny", "own_cache")]
LOCK = ["lock", *SMALL, "--platform", "linux"]
WRONG = "0" * 64
MINE = Wheel("mine")
FORMS = {
    "pin": "mine==1.0 --hash=sha256:{digest}",
    "two hashes": f"mine==1.0 \\\n --hash=sha256:{'1' * 64} \\\n --hash sha256:{{digest}}",
    "required": "--require-hashes\nmine==1.0 --hash=sha256:{digest}",
    "url": "{url}#sha256={digest}",
    "named url": "mine @ {url}#sha256={digest}",
    "url and option": "{url} --hash=sha256:{digest}",
    "path": "./{file} --hash=sha256:{digest}",
    "path and fragment": "./{file}#sha256={digest}",
}


def commands():
    yield ["add", "--env", Env.empty()]
    yield ["create", "new", *SMALL]
    yield LOCK


def requiring(text):
    write(Path(), {"r.txt": text})
    return ["-r", "r.txt"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["wheel", "source"])
def test_a_wrong_hash_is_refused_and_the_right_one_taken(index, private, form, kind):
    file = MINE if kind == "wheel" else leaving_a_mark("mine")
    private(file)
    places = {"url": index.file_url("private", file.filename), "file": saved(file).name}
    all_commands = list(commands())
    wrong = requiring(FORMS[form].format(digest=WRONG, **places))
    before = snapshot(".")
    for command in all_commands:
        refused = xpusetup(*command, *wrong, status=3).err
        assert "does not match its hash" in refused
        assert "known to replace" not in refused
        assert snapshot(".") == before

    right = requiring(FORMS[form].format(digest=file.sha256, **places))
    for command in all_commands:
        xpusetup(*command, *right)
    assert Env("env").installed["mine"] == Env("new").installed["mine"] == "1.0"
    assert file.sha256 in Path("pylock.toml").read_text()
    xpusetup("lock", "--check")
    requiring(FORMS[form].format(digest=WRONG, **places))
    xpusetup("lock", "--check", status=1)


def test_a_hash_in_an_argument_counts_too(index, private):
    private(MINE)
    url = f"{index.file_url('private', MINE.filename)}#sha256={WRONG}"
    Env.empty().add(url, status=3)
    xpusetup(*LOCK, "--with", url, status=3)


def test_another_algorithm_is_checked_or_refused_by_name(private):
    private(MINE)
    wrong = requiring(f"mine==1.0 --hash=sha512:{WRONG * 2}")
    Env.empty().add(*wrong, status=3)
    assert "SHA-256" in xpusetup(*LOCK, *wrong, status=2).err


@pytest.mark.parametrize("setting", ["file", "PIP_REQUIRE_HASHES", "UV_REQUIRE_HASHES"])
@pytest.mark.parametrize("lacking", ["line", "dependency"])
def test_where_hashes_are_required_nothing_comes_without(private, setting, lacking):
    app = Wheel("app", requires=["mine"])
    private(app, leaving_a_mark("mine"))
    line = "mine==1.0" if lacking == "line" else f"app==1.0 --hash=sha256:{app.sha256}"
    options = requiring(f"--require-hashes\n{line}" if setting == "file" else line)
    for command in commands():
        refused = xpusetup(*command, *options, env={setting: 1}, status=2).err
        assert "Hashes are required" in refused
        assert "mine" in refused
    assert not Path("ran").exists()


def test_a_hash_of_a_torch_that_is_replaced_cannot_hold_and_that_is_said(private):
    private(MINE)
    lines = [
        f"{name} --hash=sha256:{WRONG}" for name in ("torch==2.7.1", "nvidia-cublas-cu12==12.8.4.1")
    ]
    options = requiring(
        "\n".join(["--require-hashes", *lines, f"mine==1.0 --hash=sha256:{MINE.sha256}"])
    )
    env = Env.create(*SMALL, *options)
    assert env.installed["torch"] == "2.7.1+xpu"
    said = env.created.finding("setting-not-applied")
    assert "cannot hold" in said["summary"]
    assert "`torch==2.7.1` (r.txt line 2)" in said["evidence"]


def test_a_hash_of_the_xpu_build_holds():
    xpusetup(*LOCK)
    xpusetup("bundle", "wheels")
    env = Env.create(*SMALL, "-r", "wheels/requirements.txt", env={"UV_REQUIRE_HASHES": 1})
    assert "setting-not-applied" not in env.created.ids()
    wrong = requiring(f"torch==2.7.1+xpu --hash=sha256:{WRONG}")
    xpusetup("create", "new", *SMALL, *wrong, status=3)
    xpusetup(*LOCK, *wrong, status=3)


def test_a_file_that_differs_from_its_lock_is_not_talked_away(private):
    private(MINE)
    xpusetup(*LOCK, "--with", "mine")
    private(Wheel("mine", files={"mine.py": "other"}))
    for command in (["sync"], ["bundle", "wheels"]):
        hint = xpusetup(*command, "--json", env={"UV_NO_CACHE": 1}, status=3).json["error"]["hint"]
        assert "Keep the hash" in hint
        assert "upgrade" not in hint


@pytest.mark.parametrize("kind", ["folder", "wheel"])
def test_so_does_one_in_the_requirements_of_a_package(index, private, kind):
    private(MINE)

    def app(digest):
        requires = [f"mine @ {index.file_url('private', MINE.filename)}#sha256={digest}"]
        wheel = Wheel("app", requires=requires)
        return (
            project("app", requires=requires, folder=digest)
            if kind == "folder"
            else saved(wheel, digest)
        )

    env = Env.empty()
    for digest, status in ((WRONG, 3), (MINE.sha256, 0)):
        env.add(app(digest), status=status)
        xpusetup(*LOCK, "--with", app(digest), status=status)
