"""`remove`, and what the commands of every day leave unsaid."""

import pytest

from standin import Wheel
from support.in_process import xpusetup
from support.shell import snapshot
from support.tools import linux

pytestmark = linux


def test_it_removes_and_can_be_undone(env, private):
    private(Wheel("tool", requires=["helper"]), Wheel("helper"))
    env.add("tool")
    before = snapshot(env.path, state=False)
    assert xpusetup("remove", "tool", "--dry-run", "--json").changes == {"tool": ("1.0", None)}
    assert "needed by tool 1.0" in xpusetup("remove", "helper", status=2).err
    assert "Did you mean `helper`?" in xpusetup("remove", "tool", "helpr", status=2).err
    assert snapshot(env.path, state=False) == before
    assert xpusetup("remove", "Helper", "tool", "--json").changes.keys() == {"tool", "helper"}
    env.execute("import helper", status=1)
    env.undo()
    assert snapshot(env.path, state=False) == before


@pytest.mark.parametrize("name", ["torch", "torchvision", "intel-sycl-rt", "triton"])
def test_it_refuses_a_part_of_the_stack(env, name):
    assert "part of the Intel GPU stack" in xpusetup("remove", name, status=2).err


def test_it_does_not_advise_removing_the_stack(env):
    assert "the stack needs it" in xpusetup("remove", "sympy", status=2).err


def test_files_that_another_package_shares_stay(env, private):
    private(*(Wheel(name, files={"both/__init__.py": f"by = {name!r}"}) for name in ("one", "two")))
    env.add("one", "two")
    assert xpusetup("remove", "one", "--json").ids() == ["packages-overlap"]
    env.execute("import both")


def test_the_machines_problems_are_left_to_doctor(env):
    of_the_machine = xpusetup("doctor", "--json", status=None).ids(machine=True)
    if not of_the_machine:
        pytest.skip("this machine has no problem to repeat")
    for command in ("add", "remove"):
        text = xpusetup(command, "six").out
        assert [name for name in of_the_machine if name in text] == []
        assert "`xpusetup doctor` says what to do" in text
    assert env.add("six").ids(machine=True) == of_the_machine
