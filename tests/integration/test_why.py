"""`why`"""

import pytest

from standin import Wheel
from support.in_process import xpusetup
from support.shell import snapshot
from support.tools import MINOR, linux

pytestmark = linux


@pytest.fixture
def why(env, private):
    private(Wheel("array", "1.26"), Wheel("array", "2.1"), Wheel("old", "1", ["array<2"]))
    return lambda *words, **options: xpusetup("why", *words, "--env", env, **options)


def test_it_names_who_needs_it_and_what_holds_it(env, why, index):
    env.add("old", "array<2.1")
    before = snapshot(env)
    assert why("Array").out.splitlines()[2:] == [
        f"array 1.26, from {index.url('private')}",
        "",
        "Asked for:",
        "  `array<2.1` (the command line)",
        "",
        "Needed by:",
        "  old 1 needs array<2",
        "",
        "Held below its newest release, 2.1:",
        "  `array<2.1` (the command line) was asked for",
        "  old 1 needs array<2",
    ]
    answer = why("array", "--json").json
    assert answer["needed_by"] == [{"name": "old", "version": "1", "requirement": "array<2"}]
    assert (answer["newest"], len(answer["held_back_by"])) == ("2.1", 2)
    assert snapshot(env) == before


def test_one_that_nothing_holds_gets_the_command(env, why):
    env.install("array==1.26")
    said = why("array").out
    assert "array 1.26, of unknown origin" in said
    assert said.endswith("  xpusetup add -U array --env env\n")
    env.add("-U", "array")
    assert "It is the newest release." in why("array").out


def test_a_deeper_cause_is_uvs_proof(env, why, private):
    private(Wheel("picky", "1"), Wheel("picky", "2", ["torch>=2.9"]))
    private(Wheel("metric", "1"), Wheel("metric", "2", python=">=3.99"))
    env.add("picky", "metric")
    causes = why("picky", "--json").json["held_back_by"]
    assert any("torch>=2.9" in each for each in causes)
    assert causes[-1] == "The stack holds torch 2.7.1+xpu"
    expected = [f"metric 2 is not for Python {MINOR} on this system"]
    assert why("metric", "--json").json["held_back_by"] == expected


def test_the_stack_moves_as_a_whole(why):
    said = why("torch").out
    assert "torchvision 0.22.1+xpu needs torch==2.7.1" in said
    assert said.endswith("  xpusetup repair env --torch latest\n")


def test_the_guards_placeholder_gets_no_advice(why):
    said = why("triton").out
    assert "It is empty" in said and "xpusetup add" not in said


def test_it_does_without_a_network_and_refuses_what_is_not_installed(env, why):
    env.add("old")
    answer = why("array", "--json", env={"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}).json
    assert (answer["newest"], answer["needed_by"][0]["name"]) == (None, "old")
    assert "Did you mean `array`?" in why("aray", status=2).err
