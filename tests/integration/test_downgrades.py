"""Nothing goes down, or lands far behind, without a word."""

import pytest

from standin import Wheel
from support.in_process import Env
from support.tools import PYTHON

GPU = ["--gpu", "arc-a770", "--python", PYTHON]


@pytest.fixture
def publish(private):
    """Each release as `NAME VERSION REQUIREMENT...`."""

    def publish(*releases):
        private(
            *(Wheel(name, version, needs) for name, version, *needs in map(str.split, releases))
        )

    return publish


def test_what_is_installed_is_kept_where_a_slightly_older_release_allows(env, publish):
    publish("datasets 5.2 hub>=1.31", "datasets 1.2.1", "hub 1.33", "hub 1.21")
    publish("optimum 2.2 datasets hub<1.22", "optimum 2.0 datasets hub")
    env.add("datasets")
    added = env.add("optimum")
    assert (added.changes, added.ids()) == ({"optimum": (None, "2.0")}, ["package-held-back"])
    again = env.add("-U", "optimum")
    assert (again.changes, again.ids()) == ({}, ["package-held-back"])


def test_an_ancient_release_that_merely_lacks_the_cap_is_no_way_out(env, publish):
    publish("hub 2.8", "hub 1.33", "optimum 2.4 hub<2", "optimum 1.27 hub<2", "optimum 1.15 hub")
    env.add("hub")
    assert env.add("optimum").changes == {"optimum": (None, "2.4"), "hub": ("2.8", "1.33")}


def test_a_forced_downgrade_is_told_once_with_its_cause_before_anything_is_done(env, publish):
    publish("hub 1.33", "hub 1.21", "helper 1 hub<1.22", "optimum 2.2 helper")
    env.add("hub")
    found = env.add("optimum", "--dry-run").finding("package-downgraded")
    assert found["summary"] == "hub goes down from 1.33 to 1.21"
    assert found["evidence"] == ["helper needs hub<1.22"]
    as_json = env.add("optimum")
    assert as_json.err.index("hub goes down") < as_json.err.index("Staging")
    assert as_json.ids() == ["package-downgraded"]
    env.undo()
    assert env.xpusetup("add", "optimum", "--env", env).text.count("hub goes down") == 1


def test_only_real_requirements_are_blamed_and_no_stack_is_named_in_vain(env, publish):
    publish("fsspec 2025.5.1", "fsspec 2024.1", "tuner 9 fsspec<2025 torch<2.8", "tuner 0.1 fsspec")
    found = env.add("tuner").finding("package-downgraded")
    assert found["evidence"] == ["tuner 9 needs fsspec<2025"]
    assert "repair" not in found["fix"]


def test_a_downgrade_that_was_asked_for_is_no_warning(env, publish):
    publish("hub 1.33", "hub 1.21")
    env.add("hub")
    assert env.add("hub<1.30").ids() == []


def test_the_stack_that_would_avoid_it_is_named_and_create_chooses_it(env, publish):
    publish("picky 5 torch>=2.9,<2.13", "picky 0.1")
    found = env.add("picky").finding("package-downgraded")
    assert found["summary"] == "picky 0.1 is taken, far behind its newest release, 5"
    assert any("torch>=2.9,<2.13" in line for line in found["evidence"])
    assert found["fix"].endswith("xpusetup repair env --torch 2.12.1")
    created = Env.create(*GPU, "--with", "picky", path="new")
    assert (created.installed["torch"], created.installed["picky"]) == ("2.12.1+xpu", "5")
    assert created.created.ids() == []


def test_create_tells_of_a_package_that_another_holds_far_back(publish):
    publish("old 1 lib<2", "lib 1", "lib 2", "app 3 lib>=2", "app 1 lib")
    found = Env.create(*GPU, "--with", "old", "--with", "app").created.finding("package-downgraded")
    assert found["summary"].startswith("app 1 is taken")
    assert any("lib<2" in line for line in found["evidence"])


def test_upgrading_torch_points_to_the_command_that_does(env):
    added = env.add("-U", "torch")
    assert (added.changes, added.finding("package-held-back")["fix"]) == (
        {},
        "xpusetup repair env --torch latest",
    )
    assert (
        "repair env --torch 2.15.0" in env.add("--torch", "latest", status=2).json["error"]["hint"]
    )
    assert env.repair("--torch", "latest").changes["torch"] == ("2.7.1+xpu", "2.15.0+xpu")
    assert env.add("-U", "torch").ids() == []
