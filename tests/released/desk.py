"""A user's folder and shell, in which a release is captured and today's code is tried."""

import json
import os
import re
import subprocess
import sys
import venv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from support.tools import program

BASE_PYTHON = str(Path(sys._base_executable).resolve())
MINOR = f"3.{sys.version_info.minor}"


def read_json(path: Path):
    return json.loads(path.read_text(encoding="utf-8"))


@dataclass
class Desk:
    release: Path  # The folder of what was captured.
    root: Path
    origin: str  # Of the loopback index.
    python: str = sys.executable  # The one that has xpusetup.

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True)
        (self.root / "home").mkdir()

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def placeholders(self) -> dict[str, str]:
        return {
            "@ROOT_URL@": self.root.as_uri(),
            "@ROOT@": str(self.root),
            "@INDEX@": self.origin,
            "@PYTHON@": BASE_PYTHON,
            "@PYTHON_HOME@": sys.base_prefix,
        }

    def filled(self, text: str) -> str:
        for placeholder, value in self.placeholders.items():
            text = text.replace(placeholder, value)
        return text

    def variables(self, more: Mapping[str, str | None] | None = None) -> dict[str, str]:
        """None of the developer's settings. A variable that `more` sets to None is left out."""
        wanted = {
            "PATH": "@ROOT@/home/bin",  # Empty, so that no other Python is found.
            "LANG": "C.UTF-8",
            "HOME": "@ROOT@/home",
            "XPUSETUP_INDEX_PYTORCH": "@INDEX@/mirror/pytorch",
            "XPUSETUP_INDEX_INTEL": "@INDEX@/mirror/intel",
            "UV_DEFAULT_INDEX": "@INDEX@/mirror/default",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_NO_CONFIG": "1",
            "PIP_CONFIG_FILE": os.devnull,
            # The index refuses to act as a proxy, so a stray request cannot leave the machine.
            "HTTPS_PROXY": "@INDEX@",
            "NO_PROXY": "127.0.0.1",
            **(more or {}),
        }
        return {name: self.filled(value) for name, value in wanted.items() if value is not None}

    def add_git(self) -> None:
        """It finds its own tools on the search path of the tests, and nothing else does."""
        launcher = self.root / "home/bin/git"
        launcher.parent.mkdir()
        launcher.write_text(
            f'#!/bin/sh\nPATH="{os.environ["PATH"]}" exec "{program("git")}" "$@"\n'
        )
        launcher.chmod(0o755)

    def run(self, *command, status=0, variables=None) -> subprocess.CompletedProcess:
        """`status=None` accepts any."""
        done = subprocess.run(
            [self.filled(str(word)) for word in command],
            cwd=self.work,
            env=self.variables(variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        said = f"{done.args} gave {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
        assert status in (None, done.returncode), said
        return done

    def xpusetup(self, *arguments, **options) -> subprocess.CompletedProcess:
        return self.run(self.python, "-m", "xpusetup", *arguments, **options)

    def answer(self, *arguments, **options) -> dict:
        return json.loads(self.xpusetup(*arguments, "--json", **options).stdout)

    def restore(self, name: str, *, place: str | None = None) -> Path:
        """Put a stored folder back where it was written, with what git does not keep."""
        about = read_json(self.release / "stored" / f"{name}.json")
        folder = self.work / (place or about["place"])
        if about["venv"]:
            venv.create(folder, symlinks=True, system_site_packages=about["system_site_packages"])
        for empty in about["empty_folders"]:
            (folder / self._for_this_python(empty)).mkdir(parents=True, exist_ok=True)
        for file, mtime in about["mtimes"].items():
            target = folder / self._for_this_python(file)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(self._content(self.release / "stored" / name / file))
            os.utime(target, ns=(mtime, mtime))
        return folder

    def stored_files(self, name: str) -> dict[str, bytes]:
        """What `restore` would write."""
        about = read_json(self.release / "stored" / f"{name}.json")
        return {
            self._for_this_python(file): self._content(self.release / "stored" / name / file)
            for file in about["mtimes"]
        }

    def _content(self, path: Path) -> bytes:
        if path.suffix in (".whl", ".so") or ".so." in path.name or "objects" in path.parts[-3:]:
            return path.read_bytes()
        text = self._for_this_python(path.read_bytes().decode())
        if path.name == "pylock.toml":  # A lock is for one Python. The named ones keep theirs.
            minor = re.escape(self._captured_minor)
            text = re.sub(
                rf'(?m)^(python = "|requires-python = "==){minor}', rf"\g<1>{MINOR}", text
            )
        return self.filled(text).encode()

    def _for_this_python(self, text: str) -> str:
        return text.replace(f"lib/python{self._captured_minor}", f"lib/python{MINOR}")

    @property
    def _captured_minor(self) -> str:
        return read_json(self.release / "release.json")["python"]


def files_in(folder: Path) -> dict[str, bytes]:
    """Every file, less bytecode, the history and what makes a folder a venv."""
    scaffolding = ("bin", "lib64", "pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".lock")
    found = {}
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        ignored = parts[0] in scaffolding or "__pycache__" in parts or path.stem == "_virtualenv"
        if path.is_file() and not ignored and parts != (".xpusetup", "history.json"):
            found["/".join(parts)] = path.read_bytes()
    return found
