"""Programs that some tests need. Without one they skip, except in CI, where they fail."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from standin.native import CACHE

ROOT = Path(__file__).parents[2]
PYTHON = str(Path(sys._base_executable).resolve())
MINOR = f"3.{sys.version_info.minor}"
linux = pytest.mark.skipif(sys.platform != "linux", reason="about Linux")
# Taken before the tests hide the developer's own settings.
REAL_VARIABLES = dict(os.environ)


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def program(name):
    return need(shutil.which(name), name)


def shared(name):
    """Other people's files, which a clone need not have beside it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}")
    return path


@contextmanager
def alone(name):
    import fcntl

    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def conda_create(prefix, *packages):
    # Copies, so that what a test does to a file cannot reach conda's cache.
    command = [program("micromamba"), "create", "-qy", "--always-copy", "-p", prefix]
    variables = REAL_VARIABLES | {
        "MAMBA_ROOT_PREFIX": str(CACHE / "mamba"),
        "CONDA_PKGS_DIRS": str(CACHE / "mamba/pkgs"),
    }
    with alone("mamba"):
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, *channel, *packages], check=True, env=variables, timeout=900)
        # The downloads are kept. Their unpacked copies would take four times the room.
        for record in list((CACHE / "mamba/pkgs").glob("**/info/repodata_record.json")):
            shutil.rmtree(record.parents[1])
    return prefix


def from_conda(*packages):
    """A prefix with these conda-forge packages, kept between runs."""
    prefix = CACHE / "conda" / "-".join(packages).replace("=", "")
    with alone(prefix.name):
        if not (prefix / "whole").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            conda_create(prefix, *packages)
            (prefix / "whole").touch()
    return prefix


def python_of(version):
    """The running Python, or one from conda-forge that goes with the test's folder."""
    if version == MINOR:
        return PYTHON
    prefix = Path.cwd().parent / f"python{version}"
    if not prefix.exists():
        conda_create(prefix, f"python={version}")
    return str(prefix / "bin/python")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
