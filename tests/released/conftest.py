"""Every test here runs once for each captured release."""

import sys
from pathlib import Path

import pytest

from .desk import Desk, read_json
from .index import serving

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/release.json"))
# A test that takes one of these arguments runs for each name that the release has.
NAMES = {
    "case": lambda release: read_json(release / "cases.json"),
    "command": lambda release: read_json(release / "interface.json")["commands"],
    "lock": lambda release: [path.name for path in release.glob("stored/locks/pylock*.toml")],
}


def pytest_generate_tests(metafunc):
    for argument, names_in in NAMES.items():
        if argument in metafunc.fixturenames:
            pairs = [(release, name) for release in RELEASES for name in sorted(names_in(release))]
            ids = [f"{release.name}-{name or 'xpusetup'}" for release, name in pairs]
            metafunc.parametrize(("release", argument), pairs, ids=ids)
            return
    if "release" in metafunc.fixturenames:
        needed = [mark.args[0] for mark in metafunc.definition.iter_markers("stored")]
        releases = [
            each for each in RELEASES if all((each / "stored" / name).exists() for name in needed)
        ]
        assert releases, needed
        metafunc.parametrize("release", releases, ids=[release.name for release in releases])


@pytest.fixture
def desk(release, tmp_path):
    if sys.platform != "linux":
        pytest.skip("the releases were captured on Linux")
    with serving(release / "index") as origin:
        yield Desk(release, tmp_path.resolve() / "desk", origin)


@pytest.fixture
def interface(release):
    return read_json(release / "interface.json")
