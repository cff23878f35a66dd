"""pip and setuptools as wheels of a few files, which run the real code from the tests' cache.

Whole, they are most of the files of a test's environment, and Python compiles them anew in each.
"""

import contextlib
import io
import tempfile
import zipfile
from email import message_from_bytes
from pathlib import Path

from standin import Wheel
from standin.native import CACHE

WHOLE_PIP = "pip==25.2"  # This one is served as it was published.
_LARGE = ("pip", "setuptools", "pkg_resources")
_FORWARD = """\
import importlib.util, sys
spec = importlib.util.spec_from_file_location(__name__, {path!r})
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
"""


def thin(real):
    folder = _unpacked(real)
    (info,) = folder.glob("*.dist-info")
    files = {}
    for name in zipfile.ZipFile(io.BytesIO(real.content)).namelist():
        top = name.partition("/")[0]
        if top not in (*_LARGE, info.name):
            files[name] = (folder / name).read_bytes()
        elif name == f"{top}/__init__.py":
            files[name] = _FORWARD.format(path=str(folder / name))
    metadata = message_from_bytes((info / "METADATA").read_bytes())
    return Wheel(
        real.name,
        metadata["Version"],
        metadata.get_all("Requires-Dist", []),
        files,
        entry_points=(info / "entry_points.txt").read_text(),
        python=metadata["Requires-Python"],
    )


def _unpacked(real):
    folder = CACHE / "unpacked" / real.sha256[:12]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            zipfile.ZipFile(io.BytesIO(real.content)).extractall(Path(scratch, "whole"))
            with contextlib.suppress(OSError):  # Another worker was first.
                Path(scratch, "whole").rename(folder)
    return folder
