"""What is installed, offered to uv's resolver as wheels that hold nothing but metadata.

`uv pip compile` knows no environment. With these it can keep a package that no index has, and
never has to read an environment that it would refuse.

uv looks in the same places for a build's requirements, where such a wheel is of no use. So each has
a version of its own, such as 1.0+installed, which meets what 1.0 meets and which builds can refuse.
"""

import itertools
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from packaging.tags import platform_tags

from xpusetup.model import names
from xpusetup.model.inventory import Distribution
from xpusetup.model.sources import Policy
from xpusetup.model.versions import label, minor

_LABEL = "+installed"
# uv refuses a URL among a wheel's requirements. What it names is installed, or is on an index.
_URL = re.compile(r"^([^;@]*?)\s*@\s*\S+?(?=;?\s|$)")


def offered(installed: Distribution) -> str:
    return installed.version if label(installed.version) else installed.version + _LABEL


def as_installed(version: str) -> str:
    return version.removesuffix(_LABEL)


def with_label_explained(said: str) -> str:
    """For uv's words, where they name one of these wheels."""
    note = f"`{_LABEL}` marks the environment's own copy, which an isolated build cannot use."
    return f"{said}\n{note}" if _LABEL in said else said


def write_offers(
    distributions: Iterable[Distribution], python: str, folder: Path, policy: Policy
) -> None:
    """Where wheels are ruled out, each is a source archive whose metadata needs no build."""
    tags = _best_tags(python)
    for each in distributions:
        stem = f"{names.module_of(each.name)}-{offered(each)}"
        lines = ["Metadata-Version: 2.2", f"Name: {each.name}", f"Version: {offered(each)}"]
        lines += ["Requires-Dist: " + _URL.sub(r"\1", text) for text in each.requires]
        file, metadata = f"{stem}-{tags}.whl", f"{stem}.dist-info/METADATA"
        if policy.forbids_a_wheel(each.name):
            file, metadata = f"{stem}.zip", f"{stem}/PKG-INFO"
        with zipfile.ZipFile(folder / file, "w") as archive:
            archive.writestr(metadata, "\n".join([*lines, ""]))


def _best_tags(python: str) -> str:
    """A build number and tags that outrank the index's wheels, so that uv reads this metadata."""
    cpython = f"cp{minor(python).replace('.', '')}"
    platforms = ".".join([*itertools.islice(platform_tags(), 2), "any"])
    return f"999999-{cpython}.py3-{cpython}.none-{platforms}"
