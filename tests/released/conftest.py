"""Every test here runs once for each captured release."""

import sys
from pathlib import Path

import pytest

from .desk import Desk
from .index import serving

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/release.json"))


def pytest_generate_tests(metafunc):
    if "lock" in metafunc.fixturenames:
        pairs = [
            (release, path.name)
            for release in RELEASES
            for path in sorted(release.glob("stored/locks/pylock*.toml"))
        ]
        ids = [f"{release.name}-{name}" for release, name in pairs]
        metafunc.parametrize(("release", "lock"), pairs, ids=ids)
    elif "release" in metafunc.fixturenames:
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
