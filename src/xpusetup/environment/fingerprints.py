"""Which wheel an installed package came out of, as far as its RECORD tells."""

import hashlib
import os

from xpusetup.environment.files import recorded
from xpusetup.model.inventory import Distribution


def fingerprint(installed: Distribution) -> str:
    """The same for each install of one wheel. Empty if the RECORD is lost."""
    digests = sorted(wheel_files(installed).values())
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16] if digests else ""


def wheel_files(installed: Distribution) -> dict[str, str]:
    """The hash of each file in site-packages that came out of the wheel as it is."""
    if not installed.info:
        return {}
    site = f"{installed.info.parent}{os.sep}"
    inside = (row for row in recorded(installed.info) if row.path.startswith(site))
    named = {row.path.removeprefix(site).replace(os.sep, "/"): row.digest for row in inside}
    return {name: digest for name, digest in named.items() if digest and is_content(name)}


def is_content(name: str) -> bool:
    """An installer adds bytecode and its own records, and rewrites scripts."""
    top, _, rest = name.partition("/")
    if top.endswith(".dist-info"):
        return rest == "METADATA"
    return not name.endswith(".pyc") and not (top.endswith(".data") and rest.startswith("scripts/"))
