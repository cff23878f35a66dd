"""Fetch one file from the real default index."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


def download(
    requirement: str, folder: Path, *options: str, variables: Mapping[str, str] | None = None
) -> Path:
    """The file that pip chooses, in a folder that has no other. The rest is for pip."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir"]
    subprocess.run([*pip, "--dest", str(folder), *options, requirement], check=True, env=variables)
    (fetched,) = folder.iterdir()
    return fetched
