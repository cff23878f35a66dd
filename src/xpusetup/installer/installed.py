"""What is installed, offered to uv's resolver as wheels that hold nothing but metadata.

`uv pip compile` knows no environment. With these it can keep a package that no index has, and
never has to read an environment that it would refuse.
"""

import itertools
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from packaging.tags import platform_tags

from xpusetup.model import names
from xpusetup.model.inventory import Distribution
from xpusetup.model.versions import minor

# uv refuses a URL among a wheel's requirements. What it names is installed, or is on an index.
_URL = re.compile(r"^([^;@]*?)\s*@\s*\S+?(?=;?\s|$)")


def write_wheels(distributions: Iterable[Distribution], python: str, folder: Path) -> None:
    tags = _best_tags(python)
    for each in distributions:
        stem = f"{names.module_of(each.name)}-{each.version}"
        lines = ["Metadata-Version: 2.1", f"Name: {each.name}", f"Version: {each.version}"]
        lines += ["Requires-Dist: " + _URL.sub(r"\1", text) for text in each.requires]
        with zipfile.ZipFile(folder / f"{stem}-{tags}.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join([*lines, ""]))


def _best_tags(python: str) -> str:
    """A build number and tags that outrank the index's wheels, so that uv reads this metadata."""
    cpython = f"cp{minor(python).replace('.', '')}"
    platforms = ".".join([*itertools.islice(platform_tags(), 2), "any"])
    return f"999999-{cpython}.py3-{cpython}.none-{platforms}"
