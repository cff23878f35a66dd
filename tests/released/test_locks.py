"""A release's locks, bundle and team matrix open whole."""

import tomllib

import pytest
from packaging.pylock import Pylock

from .desk import files_in

LIST_VERSIONS = """\
from importlib.metadata import distributions
for each in distributions():
    if "+xpusetup" not in each.version:
        print(each.name, each.version)
"""


def read_lock(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def linux_versions(lock):
    return {
        package["name"]: package["version"]
        for package in lock["packages"]
        if "win32" not in package.get("marker", "")
    }


def installed(desk):
    lines = desk.run(desk.work / ".venv/bin/python", "-c", LIST_VERSIONS).stdout.splitlines()
    return dict(line.split() for line in lines)


def test_each_lock_is_up_to_date_and_plans_its_own_packages(desk, lock):
    path = desk.restore("locks") / lock
    before, table = path.read_bytes(), read_lock(path)["tool"]["xpusetup"]
    assert desk.answer("lock", "--check", "-o", lock)["ok"]

    plan = desk.answer("sync", "--lock", lock, "--dry-run")
    planned = {change["name"]: change["to"] for change in plan["changes"]}
    assert planned == linux_versions(read_lock(path))
    assert plan["stack"]["title"] == table["stack"]
    assert plan["stack"]["untested"] == table.get("untested", False)
    for key in ("framework", "python", "platforms", "gpus", "matrix"):
        assert plan["stack"][key] == table[key]
    assert path.read_bytes() == before


def test_sync_builds_what_the_lock_holds(desk):
    lock = read_lock(desk.restore("locks") / "pylock.toml")
    desk.xpusetup("sync")
    assert installed(desk) == linux_versions(lock)
    assert desk.answer("sync", "--check")["changes"] == []


def test_a_mirror_stands_in_for_the_index_that_the_lock_names(desk):
    path = desk.restore("locks") / "pylock.toml"
    path.write_text(path.read_text().replace("/mirror/pytorch", "/mirror/gone"))
    desk.xpusetup("sync", "--index-pytorch", "@INDEX@/option/pytorch")
    assert installed(desk) == linux_versions(read_lock(path))


def test_lock_extends_the_recorded_request_and_moves_nothing_else(desk):
    path = desk.restore("locks") / "pylock.toml"
    before = read_lock(path)
    changes = desk.answer("lock", "--with", "epsilon")["changes"]
    after = read_lock(path)
    assert [(each["name"], each["from"], each["to"]) for each in changes] == [
        ("epsilon", None, "1.0")
    ]
    assert linux_versions(after) == {**linux_versions(before), "epsilon": "1.0"}
    old, new = before["tool"]["xpusetup"], after["tool"]["xpusetup"]
    for key in ("stack", "python", "platforms", "gpus"):
        assert new[key] == old[key]
    packages = sorted([*old["request"]["packages"], "epsilon"])
    assert new["request"] == {**old["request"], "packages": packages}
    assert set(old["requirements"]) <= set(new["requirements"])


def test_lock_notices_a_change_to_a_file_that_it_recorded(desk):
    (desk.restore("locks") / "requirements.txt").write_text("alpha\nepsilon\n")
    assert not desk.answer("lock", "--check", status=1)["ok"]


def test_the_cache_variable_names_where_computed_hashes_go(desk):
    stack = ("--gpu", "arc-a770", "--ipex", "--torch", "2.8.0", "--python", "3.11")
    desk.xpusetup("lock", *stack, variables={"XPUSETUP_CACHE_DIR": "@ROOT@/named"})
    assert any(path.is_file() for path in (desk.root / "named").rglob("*"))


def test_sync_installs_the_bundle_with_no_index(desk):
    lock = read_lock(desk.restore("bundle") / "pylock.toml")
    names = ("XPUSETUP_INDEX_PYTORCH", "XPUSETUP_INDEX_INTEL", "UV_DEFAULT_INDEX")
    empty = dict.fromkeys(names, "@INDEX@/mirror/gone")
    desk.xpusetup("sync", "--lock", "wheels/pylock.toml", variables=empty)
    assert installed(desk) == linux_versions(lock)


def test_bundle_knows_the_folder_for_its_own_and_finishes_it(desk):
    desk.restore("locks")
    folder = desk.restore("bundle")
    wheels = {name: data for name, data in files_in(folder).items() if name.endswith(".whl")}
    (folder / min(wheels)).unlink()
    assert sorted(desk.answer("bundle", "wheels", "--platform", "linux")["files"]) == sorted(wheels)
    assert wheels.items() <= files_in(folder).items()


def test_the_teams_matrix_steers_the_choice(desk):
    """The team named a GPU, held torch back, and set its own mirror."""
    desk.restore("matrix")
    request = ("--matrix", "matrix", "--gpu", "Lab Card", "--python", "@PYTHON@")
    answer = desk.answer("create", *request, variables={"XPUSETUP_INDEX_PYTORCH": None})
    assert (answer["stack"]["matrix"], answer["stack"]["gpus"]) == ("team.1", ["arc-a770"])
    (torch,) = [package for package in answer["packages"] if package["name"] == "torch"]
    assert torch["index"] == f"{desk.origin}/team/pytorch"
    assert installed(desk)["torch"] == "2.10.0+xpu"


USE_OWN_CODE = "import app, helper, library, alpha, gamma; print(gamma.version)"


@pytest.mark.stored("own-code")
def test_a_lock_of_a_project_a_folder_and_a_repository_is_current_and_syncs(desk):
    desk.add_git()
    path = desk.restore("own-code") / "pylock.toml"
    before = read_lock(path)
    desk.xpusetup("lock", "--check")
    desk.xpusetup("sync")
    assert desk.run(".venv/bin/python", "-c", USE_OWN_CODE).stdout == "app\n1.0\n"
    assert desk.answer("sync", "--check")["changes"] == []

    desk.xpusetup("lock", "--with", "epsilon")
    old, new = (Pylock.from_dict(each).packages for each in (before, read_lock(path)))
    assert [each for each in new if each.name != "epsilon"] == list(old)


@pytest.mark.stored("own-code")
def test_that_lock_still_notices_a_change_to_what_its_folder_requires(desk):
    settings = desk.restore("own-code") / "libs/helper/pyproject.toml"
    settings.write_text(settings.read_text().replace("gamma<2", "gamma"))
    assert "helper" in desk.answer("lock", "--check", status=1)["steps"][0]


@pytest.mark.stored("built-bundle")
def test_sync_installs_the_wheels_that_a_bundle_built(desk):
    desk.restore("built-bundle")
    empty = {"UV_DEFAULT_INDEX": "@INDEX@/mirror/gone"}
    desk.xpusetup("sync", "--lock", "wheels/pylock.toml", variables=empty)
    assert desk.run(".venv/bin/python", "-c", USE_OWN_CODE).stdout == "app\n1.0\n"
    assert desk.answer("sync", "--check", "--lock", "wheels")["changes"] == []


@pytest.mark.stored("matrix/driver-steps.toml")
def test_the_teams_driver_steps_are_read(desk):
    steps = desk.restore("matrix") / "driver-steps.toml"
    assert "error" not in desk.answer("driver", "--matrix", "matrix", status=None)
    steps.write_text("no_such_key = 1\n" + steps.read_text())
    assert "error" in desk.answer("driver", "--matrix", "matrix", status=2)
