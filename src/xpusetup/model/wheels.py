"""Which wheels suit a platform and a Python."""

import re
from functools import cache
from urllib.parse import unquote

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from xpusetup.model.request import RequirementLine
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


def wheel_named_by(line: RequirementLine) -> str | None:
    """The name of the wheel that a line gives by its path or its URL."""
    location = (line.requirement.url or "") if line.requirement else line.text
    found = re.search(r"[^/\\]+\.whl(?=$|[#?\[;\s])", unquote(location))
    return found[0] if found else None


def is_tied_to_a_release(line: RequirementLine) -> bool:
    """Whether it asks for one release or series, and for the same on every Python."""
    marker = line.requirement and line.requirement.marker
    if line.constraint or (marker and "python" in str(marker)):
        return False
    is_pinned = any(clause.operator in ("==", "===", "~=") for clause in line.specifier)
    return is_pinned or bool(wheel_named_by(line))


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
