"""A mirror's servers can disagree on a new release: one lists it, and the next does not yet."""

from pathlib import Path

import pytest

from standin import Wheel
from support.in_process import Env, xpusetup
from support.shell import SMALL, TINY, snapshot
from support.tools import linux
from xpusetup.cli import console
from xpusetup.uv.index.client import Client
from xpusetup.uv.process import Uv

pytestmark = linux
ALWAYS = 1000
TORCH = f"torch-{TINY['version']}"


@pytest.fixture
def lagging(index, private, tiny, monkeypatch):
    """Hide a release from the first so many calls of a method, which come after resolving."""
    private(Wheel("mine", "1"), Wheel("mine", "2"))

    def hide(release, owner, method, times):
        real, calls = getattr(owner, method), []

        def without_it(*arguments, **options):
            calls.append(arguments)
            listed = index.wheels
            if len(calls) <= times:
                index.wheels = {
                    section: {name: each for name, each in wheels.items() if release not in name}
                    for section, wheels in listed.items()
                }
            try:
                return real(*arguments, **options)
            finally:
                index.wheels = listed

        monkeypatch.setattr(owner, method, without_it)
        return calls

    return hide


@pytest.mark.parametrize("release", ["mine-2", TORCH])
def test_create_asks_again(lagging, release):
    calls = lagging(release, Uv, "install", times=2)
    assert Env.create(*SMALL, "--with", "mine").installed["mine"] == "2"
    assert len(calls) == 3


def test_add_asks_again(lagging):
    lagging("mine-2", Uv, "install", times=1)
    assert Env.empty().add("mine").changes["mine"][1] == "2"


def test_lock_asks_again(lagging):
    lagging("mine-2", Uv, "lock_entries", times=1)
    xpusetup("lock", *SMALL, "--with", "mine")
    assert "mine-2-py3-none-any.whl" in Path("pylock.toml").read_text()


@pytest.mark.parametrize("release", ["mine-2", "mine-"])
def test_in_the_end_the_index_is_blamed_and_not_the_request(lagging, release):
    lagging(release, Uv, "install", times=ALWAYS)
    env = Env.empty()
    before = snapshot(env)
    error = env.add("mine", status=3).json["error"]
    assert error["message"].startswith("An index no longer lists a release")
    assert "mine" in error["message"]
    assert error["hint"].startswith("Run it again")
    assert snapshot(env) == before


def test_in_a_terminal_the_hint_says_what_uv_cannot(lagging, monkeypatch):
    lagging("mine-2", Uv, "install", times=ALWAYS)
    monkeypatch.setattr(console.Console, "is_watched", True)
    hint = Env.empty().add("mine", "-v", status=3).json["error"]["hint"]
    assert "a version that it has just chosen, a mirror lags" in hint


def test_no_lock_is_written_with_a_package_that_has_no_file(lagging):
    lagging(TORCH, Client, "files", times=ALWAYS)
    error = xpusetup("lock", *SMALL, "--json", status=3).json["error"]
    assert error["message"].startswith("An index no longer lists a release")
    assert not Path("pylock.toml").exists()
