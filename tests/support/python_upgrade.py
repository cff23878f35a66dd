"""An environment as a system upgrade leaves it."""

import re
import sys

from support.shell import replace

ABI = f"cp3{sys.version_info.minor}"


def as_if_made_with_3_9(env, *, in_place=False):
    """Windows has one site-packages for every version."""
    settings, site = env.path / "pyvenv.cfg", env.site
    settings.write_text(re.sub(r"(version\w* = ).*", r"\g<1>3.9.18", settings.read_text()))
    for wheel in site.glob("*/WHEEL"):
        replace(wheel, wheel.read_bytes().replace(ABI.encode(), b"cp39"))
    if not in_place:
        site.parent.rename(site.parent.with_name("python3.9"))
