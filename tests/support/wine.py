"""Windows Python, uv and xpusetup under Wine."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from standin.native import CACHE, compiler
from support.shell import Result, checked
from support.tools import REAL_VARIABLES, ROOT, need, program

HOME = CACHE / "wine"
DRIVE = HOME / "prefix/drive_c"
BASE = DRIVE / "Python312/python.exe"
TOOL = DRIVE / "xpusetup"


def windows_path(path):
    path = Path(path).absolute()
    return (
        "C:/" + str(path.relative_to(DRIVE)) if path.is_relative_to(DRIVE) else f"Z:{path}"
    ).replace("/", "\\")


def wine(*command, status=0, env=None, wait=True):
    arguments = [windows_path(each) if isinstance(each, Path) else each for each in command]
    variables = {
        k: str(v) for k, v in {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}.items()
    }
    for name in variables.keys() & {
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "PIP_CERT",
        "REQUESTS_CA_BUNDLE",
        "XPUSETUP_CACHE_DIR",
    }:
        variables[name] = windows_path(variables[name])
    # uv lays its cache out differently on Windows, so that part has a folder of its own.
    cache = Path(variables.get("UV_CACHE_DIR", CACHE / "uv"))
    variables["WIN_UV_CACHE_DIR"] = windows_path(cache / "windows")
    # Files rather than pipes, which Wine's background programs would hold open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        child = subprocess.Popen(
            [HOME / "bin/wine", *arguments],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
        if not wait:
            return child
        child.wait(900)
        texts = (
            os.pread(each.fileno(), 10**7, 0).decode("utf-8", "replace").replace("\r\n", "\n")
            for each in (out, err)
        )
        result = Result(child.returncode, *texts)
    assert status in (None, result.status), f"exit {result.status}\n{result.brief}"
    return result


def xpusetup(*arguments, **options):
    return checked(
        wine(TOOL / "Scripts/python.exe", "-m", "xpusetup", *arguments, **options), arguments
    )


def uv(*arguments, **options):
    return wine(DRIVE / "tools/uv.exe", *arguments, **options)


def start():
    program("micromamba")
    program("apt-get")
    need(compiler("windows"), "mingw (gcc-mingw-w64-x86-64-win32)")
    subprocess.run(["bash", ROOT / "scripts/setup-wine.sh", HOME], check=True, env=REAL_VARIABLES)
    subprocess.run(
        [HOME / "bin/wineserver", "-p"],
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    wine("wineboot")
    stamp = TOOL / hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not stamp.exists():
        shutil.rmtree(TOOL, ignore_errors=True)
        uv("venv", "--no-project", "--python", BASE, TOOL)
        uv("pip", "install", "--python", TOOL, "-r", ROOT / "pyproject.toml")
        stamp.touch()
    (TOOL / "Lib/site-packages/checkout.pth").write_text(windows_path(ROOT / "src"))


def stop():
    subprocess.run([HOME / "bin/wineserver", "-k"], check=False)
