"""Which wheels suit a platform and a Python."""

from functools import cache

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from xpusetup.model.versions import Platform, version

_NEWEST_GLIBC_MINOR = 99


def fits(filename: str, platform: Platform, python: str, *, release: str | None = None) -> bool:
    if rank(filename, platform, python) is None:
        return False
    return release is None or parse_wheel_filename(filename)[1] == version(release)


def rank(filename: str, platform: Platform, python: str) -> int | None:
    """Lower is better. None if the file is no wheel for this platform and Python."""
    try:
        tags = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    order = _tags(platform, version(python).release[:2])
    return min((order[tag] for tag in tags if tag in order), default=None)


@cache
def _tags(platform: Platform, python: tuple[int, ...]) -> dict[Tag, int]:
    # The machine's glibc is unknown, so the wheel that asks least of it ranks first.
    linux = ["manylinux1", "manylinux2010", "manylinux2014"]
    linux += [f"manylinux_2_{minor}" for minor in range(_NEWEST_GLIBC_MINOR)] + ["linux"]
    platforms = ["win_amd64"] if platform == "windows" else [f"{name}_x86_64" for name in linux]
    interpreter = f"cp{python[0]}{python[1]}"
    tags = [
        *cpython_tags(python, [interpreter], platforms),
        *compatible_tags(python, interpreter, platforms),
    ]
    return {tag: position for position, tag in reversed(list(enumerate(tags)))}
