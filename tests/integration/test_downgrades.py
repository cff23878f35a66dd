"""Nothing goes down, or lands far behind, without a word."""

import sys

import pytest

from standin import Wheel, catalog
from support.in_process import Env
from support.shell import SMALL, TINY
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
    assert as_json.err.index("hub goes down") < as_json.err.index("Fetching the new files")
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
    assert found["fix"].splitlines()[1] == "xpusetup repair env --torch 2.12.1"
    created = Env.create(*GPU, "--with", "picky", path="new")
    assert (created.installed["torch"], created.installed["picky"]) == ("2.12.1+xpu", "5")
    assert created.created.ids() == []


def test_an_installed_package_that_holds_another_back_is_blamed_and_not_the_stack(
    env, publish, private
):
    publish("fsspec 2025.5.1", "fsspec 2024.1", "viewer 4 fsspec")
    publish("viewer 5 fsspec>=2025;python_version>='3.9'")
    # As with numpy under opencv: after five releases that it cannot use, uv settles fsspec first.
    private(*(Wheel("fsspec", f"2026.{month}", python=">=4") for month in range(1, 8)))
    env.install("fsspec<2025")
    added = env.add("viewer")
    assert added.changes == {"viewer": (None, "4")}
    assert added.finding("package-downgraded")["evidence"] == ["viewer 5 needs fsspec>=2025"]
    held_back = added.finding("package-held-back")
    assert held_back["summary"].endswith("would change one that is installed")
    assert held_back["evidence"][-1] == "That would change fsspec 2024.1"
    assert held_back["fix"].endswith("xpusetup add 'viewer>=5' --env env")
    assert env.add("-U", "viewer").finding("package-held-back") == held_back
    assert env.add("viewer>=5").changes == {"viewer": ("4", "5"), "fsspec": ("2024.1", "2025.5.1")}


def test_the_stack_is_named_for_a_package_that_is_only_a_little_behind(env, publish):
    publish("picky 5.1 torch>=2.9,<2.13", "picky 5.0")
    fix = env.add("picky").finding("package-held-back")["fix"]
    assert fix.splitlines()[1:] == [
        "xpusetup repair env --torch 2.12.1",
        "xpusetup add 'picky>=5.1' --env env",
    ]
    env.repair("--torch", "2.12.1")
    assert env.add("picky>=5.1").changes == {"picky": ("5.0", "5.1")}


def test_a_requirement_with_a_marker_is_quoted_without_it(env, private):
    needs = ["hub<1.22; python_version >= '3.9' and sys_platform != 'darwin'"]
    private(Wheel("hub", "1.33"), Wheel("hub", "1.21"), Wheel("optimum", "2.2", needs))
    env.add("hub")
    (cause,) = env.add("optimum").finding("package-downgraded")["evidence"]
    assert cause.endswith(" needs hub<1.22")


def test_a_release_that_only_a_newer_python_has_is_named(env, private):
    private(Wheel("metric", "2.9"), Wheel("metric", "3.0", python=">=3.14"))
    found = env.add("metric").finding("package-downgraded")
    assert found["evidence"] == [f"metric 3.0 is not for Python 3.{sys.version_info.minor}"]
    assert "--python" in found["fix"]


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


@pytest.mark.usefixtures("own_cache")
def test_a_named_package_that_the_stack_itself_keeps_far_behind_is_told(index, publish):
    publish("hub 1.2", "hub 3.0")
    index.publish("pytorch", catalog.xpu_release({**TINY, "requires": ["hub<2"]}))
    created = Env.create(*SMALL, "--with", "hub").created
    assert created.finding("package-downgraded")["summary"].startswith("hub 1.2 is taken, far")
