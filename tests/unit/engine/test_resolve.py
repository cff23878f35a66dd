"""From a desired state to a plan, with a fake in place of uv."""

import dataclasses
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.facts import INTERPRETER
from support.fake_resolver import INDEX, FakeResolver
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.desired import DesiredState
from xpusetup.engine.manifest import Manifest
from xpusetup.engine.plan import make_plan, manifest_after
from xpusetup.engine.resolve import resolve
from xpusetup.model.environment import Environment
from xpusetup.model.findings import ids_of, with_id
from xpusetup.model.inventory import Distribution, Inventory
from xpusetup.model.machine import Host
from xpusetup.model.request import Request, RequirementLine, Requirements
from xpusetup.stacks.matrix.load import load_matrix
from xpusetup.uv.failures import ConflictError

MATRIX = load_matrix()
COMPUTER = SimpleNamespace(host=Host("linux", glibc="2.39"), adapters=())


def lines(*texts, **fields):
    return tuple(dataclasses.replace(RequirementLine.of(text), **fields) for text in texts)


def state(*asked, installed=(), earlier=(), **fields):
    """Each installed package is `NAME VERSION REQUIREMENT...`, as a release is."""
    distributions = tuple(
        Distribution(name=name, version=version, requires=tuple(needs))
        for name, version, *needs in map(str.split, installed)
    )
    inventory = Inventory(platform="linux", python=INTERPRETER.version, distributions=distributions)
    return DesiredState(
        requirements=Requirements(others=lines(*asked)),
        asked=lines(*asked),
        manifest=Manifest().with_lines(earlier),
        environment=Environment(interpreter=INTERPRETER, inventory=inventory),
        **fields,
    )


def resolved(desired, resolver):
    return resolve(desired, resolver, Chooser(Request(gpus=("b580",)), COMPUTER, resolver))


def changes(result):
    return {each.name: (each.old, each.new) for each in make_plan(result, MATRIX).changes}


def test_a_plain_request_takes_one_resolution_and_keeps_what_is_installed():
    uv = FakeResolver(MATRIX, "app 1 lib", "lib 1", "lib 2")
    result = resolved(state("app", installed=["lib 1"]), uv)
    assert (changes(result), result.outcome.findings) == ({"app": (None, "1")}, ())
    assert len(uv.jobs) == 1


def test_what_is_met_already_needs_no_index():
    uv = FakeResolver(MATRIX, "lib 1")
    assert changes(resolved(state("lib", installed=["lib 1"]), uv)) == {}
    assert [job.sources.no_index for job in uv.jobs] == [True]


def test_the_next_manifest_has_the_request_and_the_origin_of_what_is_new():
    uv = FakeResolver(MATRIX, "app 1 lib", "lib 1")
    result = resolved(state("app", installed=["lib 1"], earlier=lines("lib<2")), uv)
    manifest = manifest_after(result, make_plan(result, MATRIX))
    assert [line.text for line in manifest.lines] == ["lib<2", "app"]
    assert {name: origin.index for name, origin in manifest.origins.items()} == {"app": INDEX}


def test_remembered_build_settings_and_hashes_reach_the_job():
    earlier = lines("lib==1", build_settings=("mode=fast",), hashes=("sha256:ab",))
    desired = state("lib", installed=["lib 1"], earlier=earlier, upgrade=["lib"])
    job = resolved(desired, FakeResolver(MATRIX, "lib 1")).resolution.job
    assert job.build_settings == {"lib": ("mode=fast",)}
    assert [line.hashes for line in job.hashed] == [("sha256:ab",)]


def test_a_conflict_with_an_earlier_request_names_it():
    uv = FakeResolver(MATRIX, "app 1 lib>=2", "lib 1", "lib 2")
    with pytest.raises(ConflictError) as refusal:
        resolved(state("app", installed=["lib 1"], earlier=lines("lib<2")), uv)
    assert "keeps to `lib<2` (the command line)" in refusal.value.hint


@pytest.mark.parametrize("is_a_repair", [False, True])
def test_each_command_spares_an_installed_package_or_warns(is_a_repair):
    releases = ["app 2.2 lib<2", "lib 1", "lib 2"]
    desired = state("app", installed=["lib 2"], is_a_repair=is_a_repair)
    result = resolved(desired, FakeResolver(MATRIX, *releases, "app 2.1 lib"))
    assert changes(result) == {"app": (None, "2.1")}
    result = resolved(desired, FakeResolver(MATRIX, *releases))
    assert changes(result) == {"app": (None, "2.2"), "lib": ("2", "1")}
    (warning,) = with_id(result.outcome.findings, "package-downgraded")
    assert warning.summary == "lib goes down from 2 to 1"


def test_a_dependent_moves_with_what_it_needs_or_the_change_is_refused():
    releases = ["app 1 lib>=2", "lib 1", "lib 2", "user 1 lib<2"]
    desired = state("app", installed=["lib 1", "user 1 lib<2"])
    result = resolved(desired, FakeResolver(MATRIX, *releases, "user 2 lib"))
    assert changes(result) == {"app": (None, "1"), "lib": ("1", "2"), "user": ("1", "2")}
    with pytest.raises(ConflictError):
        resolved(desired, FakeResolver(MATRIX, *releases))


def test_a_release_that_no_index_has_stays_unless_a_repair_needs_another():
    uv = FakeResolver(MATRIX, "app 1 ours>=2", "ours 9")
    with pytest.raises(ConflictError) as refusal:
        resolved(state("app", installed=["ours 1"]), uv)
    assert ids_of(refusal.value.findings) == {"origin-unknown"}
    repaired = resolved(state("app", installed=["ours 1"], is_a_repair=True), uv)
    assert changes(repaired)["ours"] == ("1", "9")
    assert ids_of(repaired.outcome.findings) == {"requirement-left-out"}


@pytest.mark.parametrize("older", [[], ["app 1 torch"]])
def test_a_new_environment_gets_the_newest_stack_that_holds_no_package_back(older):
    uv = FakeResolver(MATRIX, "app 2 torch<2.10", *older)
    chooser = Chooser(Request(gpus=("b580",)), COMPUTER, uv)
    requirements = Requirements(others=lines("app"))
    stacks = chooser.stacks(requirements, chooser.target(python="3.12"))
    result = resolve(DesiredState(stack=stacks, requirements=requirements), uv, chooser)
    assert changes(result)["torch"][1].startswith("2.9.")
    assert changes(result)["app"] == (None, "2")
    assert "package-held-back" not in ids_of(result.outcome.findings)


RANGES = st.sampled_from(["", "<2", ">=2", "<3", ">=3", "!=2"])


@given(needs=st.lists(RANGES, min_size=1, max_size=3), limit=RANGES, has=st.sampled_from("123"))
def test_no_plan_breaks_an_earlier_request_that_was_met(needs, limit, has):
    apps = [f"app 1.{number} lib{needed}" for number, needed in enumerate(needs)]
    (earlier,) = lines(f"lib{limit}")
    desired = state("app", installed=[f"lib {has}"], earlier=[earlier], may_break_dependents=True)
    allowed = {each for each in "123" if each in earlier.specifier or has not in earlier.specifier}
    can_be_met = any(
        each in line.specifier
        for line in lines(*(f"lib{each}" for each in needs))
        for each in allowed
    )
    try:
        plan = changes(resolved(desired, FakeResolver(MATRIX, "lib 1", "lib 2", "lib 3", *apps)))
    except ConflictError:
        assert not can_be_met
    else:
        assert plan.get("lib", (has, has))[1] in allowed
