"""Each fault, from the healthy twin through `doctor` and `repair` to `undo`."""

import pytest

from support.scenarios import SCENARIOS
from support.shell import snapshot, xpusetup
from support.tools import linux

pytestmark = [linux, pytest.mark.usefixtures("gcc")]


@pytest.mark.parametrize("case", SCENARIOS, ids=str)
def test_it_is_named_repaired_and_undone(case, index):
    env = case.build()
    healthy = env.installed
    assert env.created.ids() == []
    env.execute(case.code)

    case.damage(env, index)
    attempt = env.execute(case.code, status=None)
    assert (attempt.status != 0) == case.fails
    broken = snapshot(env)
    diagnosis = env.doctor()
    assert diagnosis.ids()[0] == case.cause
    assert len(diagnosis.ids("error")) <= 1, "a consequence belongs in the evidence"
    assert diagnosis.finding(case.cause)["fix"] == "xpusetup repair env"
    assert snapshot(env) == broken
    # From the text alone, it may be unsure but never confidently wrong.
    assert set(xpusetup("explain", "--json", stdin=attempt.text.encode()).ids("error")) <= {
        case.cause
    }

    repaired = env.repair()
    assert repaired.ids() == []
    env.execute(case.code)
    assert env.installed.keys() == healthy.keys()
    assert env.installed["torch"] == healthy["torch"]
    if case.touches is not None:
        assert repaired.changes.keys() == set(case.touches.split())

    mended = snapshot(env)
    assert env.repair().changes == {}
    assert snapshot(env) == mended

    env.undo(env={"UV_OFFLINE": 1})
    assert snapshot(env) == broken
