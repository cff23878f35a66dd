"""Have a release write each of its formats."""

import shutil
import signal
from pathlib import Path

import tomlkit

from support.projects import project
from support.shell import KILLER

from ..desk import MINOR, Desk
from .store import store

STACK = ("--gpu", "arc-a770", "--torch", "2.10.0")
CREATE = ("create", *STACK, "--python", "@PYTHON@")

RESULT = """
[[result]]
stack = "torch 2.10.0+xpu"
system = "linux"
gpu = "arc-a770"
passed = true
date = 2026-12-01
driver = "1.3.30000"
python = "3.12"
detail = "Made up, to fill every key"
"""
APPLICATION = """
[[application]]
slug = "studio"
title = "Studio"
marks = ["studio.py"]
requirements = ["first.txt"]
start = ["python", "studio.py", "--device", "xpu"]
"""
PACKAGE = """
[[package]]
names = ["lab-kernels"]
cuda_only = true
replacement = "epsilon"
confidence = "inferred"
source = "Made up"
"""
TEAM_TABLES = {"results.toml": RESULT, "applications.toml": APPLICATION, "packages.toml": PACKAGE}


def team_matrix(desk: Desk, shipped: Path) -> None:
    """The shipped matrix, as a team would edit it."""
    folder = shutil.copytree(shipped, desk.work / "matrix")
    header, torch, gpus = (
        tomlkit.parse((folder / f"{name}.toml").read_text()) for name in ("matrix", "torch", "gpus")
    )
    header["revision"] = "team.1"
    for name in header["indexes"]:
        header["indexes"][name] = f"{desk.origin}/team/{name}"
    versions = [release["version"] for release in torch["release"]]
    for release in torch["release"][versions.index("2.10.0+xpu") + 1 :]:
        release["unavailable"] = "The team has not approved it."
    for gpu in gpus["gpu"]:
        if gpu["slug"] == "arc-a770":
            gpu["names"].append("Lab Card")
    for name, document in (("matrix", header), ("torch", torch), ("gpus", gpus)):
        (folder / f"{name}.toml").write_text(tomlkit.dumps(document))
    for name, table in TEAM_TABLES.items():
        with (folder / name).open("a") as file:
            file.write(table)
    store(desk, "matrix", "matrix")


def locks_and_bundle(desk: Desk) -> None:
    # Both packages have a 2.0, which only a lock that is read whole keeps out.
    (desk.work / "requirements.txt").write_text("alpha\nbeta<2\n")
    team = ("--gpu", "arc-b580", "--driver", "32.0.101.8801", "-r", "requirements.txt")
    desk.xpusetup("lock", *STACK, *team, "--python", MINOR, "--with", "gamma<2")
    (desk.work / "requirements.txt").write_text("alpha\n")
    desk.xpusetup("lock")

    variants = {
        "ipex": ("--ipex", "--torch", "2.8.0", "--allow-unsupported-gpu"),
        "tensorflow": ("--framework", "tensorflow", "--platform", "linux"),
        "untested": ("--torch", "9.0.0", "--allow-untested", "--platform", "linux"),
    }
    for name, options in variants.items():
        output = f"pylock.{name}.toml"
        desk.xpusetup("lock", "-o", output, "--gpu", "arc-a770", "--python", MINOR, *options)
    desk.xpusetup("sync", "--python", "@PYTHON@")
    desk.xpusetup("lock", "-o", "pylock.from.toml", "--from", ".venv", "--gpu", "arc-a770")
    shutil.rmtree(desk.work / ".venv")
    store(desk, "locks", ".")

    desk.xpusetup("bundle", "wheels", "--platform", "linux")
    store(desk, "bundle", "wheels")


def own_code(desk: Desk) -> None:
    """A lock of a project, a folder and a repository, and the bundle that builds their wheels."""
    desk.add_git()
    project("app", requires=["alpha"], folder=desk.work, code="print('app')")
    project("helper", requires=["gamma<2"], folder=desk.work / "libs/helper")
    clone = project("library", folder=desk.root / "library")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init", "--template="), ("add", "."), (*author, "commit", "-m", "All")):
        desk.run("git", "-C", clone, *step)
    desk.run("git", "clone", "--bare", "--template=", clone, "library.git")
    desk.run("git", "-C", "library.git", "remote", "remove", "origin")
    own = ("-e", ".", "--with", "./libs/helper", "--with", "git+@ROOT_URL@/work/library.git")
    desk.xpusetup("lock", *STACK, "--python", MINOR, *own)
    store(desk, "own-code", ".")
    desk.xpusetup("bundle", "wheels", "--platform", "linux")
    store(desk, "built-bundle", "wheels")


def killed_add(desk: Desk) -> None:
    """Beside a constraint of the user's own, for which the guard takes one file more."""
    desk.xpusetup(*CREATE, "--no-guard", "--with", "gamma<2")
    (desk.work / ".venv/mine.txt").write_text("beta<2\n")
    setting = desk.filled("[install]\nconstraint = @ROOT_URL@/work/.venv/mine.txt\n")
    (desk.work / ".venv/pip.conf").write_text(setting)
    desk.xpusetup("add", "epsilon", "--guard")
    store(desk, "before-killed-add", ".venv")
    # Every rename is made by then, and the journal is still pending.
    _kill(desk, "os.rename", "/2/pending.json", 1, "add", "gamma==2.0", "delta")
    store(desk, "killed-add", ".venv")


def changes(desk: Desk) -> None:
    desk.xpusetup(*CREATE, "--with", "gamma<2")
    store(desk, "created", ".venv")
    desk.xpusetup("repair", "--torch", "2.11.0", "--yes")
    store(desk, "changed", ".venv")
    # The old files are all in the backup by then, and two of the new ones are in place.
    _kill(desk, "os.rename", "/.xpusetup/2/", 4, "repair", "--torch", "2.10.0", "--yes")
    store(desk, "killed", ".venv")


def unfinished(desk: Desk) -> None:
    _kill(desk, "os.remove", ".xpusetup/creating", 1, *CREATE)
    store(desk, "unfinished", ".venv")


def guard(desk: Desk) -> None:
    """The guard, written into a pip.conf that the user had already."""
    desk.xpusetup(*CREATE, "--no-guard")
    (desk.work / ".venv/pip.conf").write_text("# Mine\n[install]\nno-compile = true\n")
    store(desk, "unguarded", ".venv")
    desk.xpusetup("add", "torch", "--guard")
    desk.xpusetup("undo", "--discard", "--yes")
    store(desk, "guarded", ".venv")


def hook(desk: Desk) -> None:
    """Both uses of the hook: a library that is out of reach, and a per-user IPEX."""
    desk.run("@PYTHON@", "-m", "venv", "--without-pip", "--system-site-packages", ".venv")
    for wheel in (
        "faults/torch-2.10.0+xpu",
        "faults/intel_sycl_rt-2025.3.1",
        "pytorch/triton_xpu-3.6.0",
    ):
        _install(desk, "--python", ".venv", f"{wheel}-py3-none-any.whl")
    ipex = "intel/intel_extension_for_pytorch-2.8.10+xpu-py3-none-any.whl"
    _install(desk, "--python", ".venv", "--prefix", "@ROOT@/home/.local", ipex)
    desk.xpusetup("repair", "--yes")
    desk.xpusetup("undo", "--discard", "--yes")
    store(desk, "hooked", ".venv")
    store(desk, "per-user", "../home/.local")


def _kill(desk: Desk, event: str, text: str, count: int, *arguments: str) -> None:
    desk.run(desk.python, "-c", KILLER, event, text, count, *arguments, status=-signal.SIGKILL)


def _install(desk: Desk, *arguments: str) -> None:
    """Install with uv, behind xpusetup's back. The last argument is a stored wheel."""
    *options, wheel = arguments
    name, version, _ = Path(wheel).name.split("-", 2)
    index = f"@INDEX@/mirror/{Path(wheel).parent}"
    uv = (desk.python, "-m", "uv", "pip", "install", "--no-deps", "--reinstall")
    desk.run(*uv, *options, "--default-index", index, f"{name}==={version}")
