"""Outside the stack, each command installs the files that uv would, or refuses where uv does."""

import pytest

from standin import Index, Wheel
from support.in_process import Env, xpusetup
from support.policies import Draw, origins
from support.shell import SMALL
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("tiny", "own_cache")]


@pytest.fixture(scope="module")
def company():
    with Index() as server:
        yield server


def test_the_same_files_or_the_same_refusal(seed, index, company, monkeypatch, record_property):
    company.wheels["private"].clear()
    index.publish("private", [Wheel("pip", "99")])
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url("private"))
    draw = Draw(seed, index, company)
    print(*draw.lines, *draw.table, draw.for_us, sep="\n")
    twin = Env.empty(path="twin")
    by_uv = twin.install("-r", "r.txt", env=draw.for_uv, status=None)
    print(by_uv.err)
    is_refused = by_uv.status
    record_property("outcome", "refused" if is_refused else "installed")

    routes = {
        "added": [["add", "--env", Env.empty(path="added"), "-r", "r.txt"]],
        "created": [["create", "created", *SMALL, "-r", "r.txt"]],
        "synced": [["lock", *SMALL, "-r", "r.txt"], ["lock", "--check"], ["sync", "synced"]],
    }
    for name, commands in routes.items():
        for command in commands:
            result = xpusetup(*command, env=draw.for_us, status=None)
            if result.status:
                break
        assert result.status in ((2, 3) if is_refused else (0,)), result.text
        assert is_refused or origins(Env(name)) == origins(twin), name
