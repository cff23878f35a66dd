"""Run xpusetup, uv and Python as a user would."""

import hashlib
import json
import os
import re
import signal
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from standin import catalog
from support.tools import PYTHON, program

XPUSETUP = [sys.executable, "-m", "xpusetup"]
# The release with the smallest runtime, which most tests install.
SMALL = ["--gpu", "arc-a770", "--torch", "2.7", "--python", PYTHON]


KILLER = """\
import os, runpy, signal, sys
event, text, count = sys.argv[1:4]
del sys.argv[1:4]
seen = []
def watch(name, arguments):
    if name == event and text in str(arguments[0]):
        seen.append(arguments)
        if len(seen) == int(count):
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
runpy.run_module("xpusetup", run_name="__main__")
"""


# The same release with no runtime at all, for the tests that start from an empty cache.
TINY = {**catalog.PUBLISHED["torch"][2], "requires": [], "sycl": None}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def brief(self):
        text = re.sub(
            r'(?ms)^  "(packages|areas|stack)": .*?^  [\]}],?\n|^ \+ [^\n]*\n', "", self.text
        )
        return re.sub(r"\n {4,}", " ", text)

    @property
    def json(self):
        return json.loads(self.out)

    def ids(self, *severities, machine=False):
        return [
            each["id"]
            for each in self.json.get("findings", ())
            if each["severity"] in (severities or ("error", "warning"))
            and (machine or each["scope"] != "machine")
        ]

    def finding(self, name):
        return next(each for each in self.json["findings"] if each["id"] == name)

    @property
    def versions(self):
        return {each["name"]: each["version"] for each in self.json["packages"]}

    @property
    def changes(self):
        return {each["name"]: (each["from"], each["to"]) for each in self.json["changes"]}


def variables_with(changes):
    merged = {**os.environ, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, status=0, env=None, stdin=b"", cwd=None, timeout=900):
    """`status=None` accepts any. A variable set to None is removed."""
    done = subprocess.run(
        list(map(str, command)),
        env=variables_with(env),
        input=stdin,
        capture_output=True,
        cwd=cwd,
        timeout=timeout,
    )
    result = Result(
        done.returncode, *(each.decode(errors="replace") for each in (done.stdout, done.stderr))
    )
    assert status in (None, result.status), f"exit {result.status}\n{result.brief}"
    return result


def checked(result, arguments):
    assert "xpusetup has a bug" not in result.text, result.brief
    assert "check-failed" not in result.text, result.brief
    if "--json" in arguments:
        assert result.json["ok"] == (result.status == 0)
    return result


def unprivileged(*arguments, **options):
    """xpusetup, bound by the modes of files even where the tests run as root."""
    drop = ["--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
    prefix = [program("setpriv"), *drop] if os.geteuid() == 0 else []
    return checked(run(*prefix, *XPUSETUP, *arguments, **options), arguments)


def xpusetup(*arguments, **options):
    return checked(run(*XPUSETUP, *arguments, **options), arguments)


def killed(event, text, count, *arguments, **options):
    """xpusetup, which gets SIGKILL just before the COUNTth such event on a path with this text."""
    command = [sys.executable, "-c", KILLER, event, text, count, *arguments]
    return run(*command, **{"status": -signal.SIGKILL, **options})


def uv(*arguments, **options):
    return run(find_uv_bin(), *arguments, **options)


class Env:
    xpusetup = staticmethod(xpusetup)

    def __init__(self, path):
        self.path = Path(path).absolute()

    @classmethod
    def create(cls, *options, path="env", **settings):
        env = cls(path)
        env.created = cls.xpusetup("create", path, "--json", *(options or SMALL), **settings)
        return env

    @classmethod
    def empty(cls, *options, path="env", python=PYTHON):
        uv("venv", "--python", python, *options, Path(path).absolute())
        return cls(path)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @property
    def python(self):
        return self.path / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @property
    def site(self):
        return next(
            self.path.glob("Lib/site-*" if os.name == "nt" else "lib/*/site-packages")
        ).resolve()

    def install(self, *arguments, index=None, **options):
        """Install with uv, behind xpusetup's back. With an index, only what is named."""
        source = ["--no-deps", "--default-index", index] if index else []
        return uv("pip", "install", "--python", self.python, *source, *arguments, **options)

    def uninstall(self, *names):
        uv("pip", "uninstall", "--python", self.python, *names)

    def pip(self, *arguments, **options):
        return run(self.python, "-m", "pip", *arguments, **options)

    def execute(self, code, **options):
        return run(self.python, "-B", "-c", code, **options)

    def doctor(self, *arguments, **options):
        return self.xpusetup(
            "doctor", self, "--json", "--skip-machine", *arguments, status=None, **options
        )

    def repair(self, *arguments, **options):
        return self.xpusetup("repair", self, "--json", "--yes", *arguments, **options)

    def add(self, *arguments, **options):
        return self.xpusetup("add", "--env", self, "--json", *arguments, **options)

    def undo(self, *arguments, **options):
        return self.xpusetup("undo", self, "--json", "--yes", *arguments, **options)

    @property
    def installed(self):
        return installed(self.site)


def installed(site):
    pairs = (info.stem.split("-") for info in site.glob("*.dist-info"))
    return {name.lower().replace("_", "-"): version for name, version in pairs}


def snapshot(folder, state=True, history=False):
    """Every file, link and folder. A large file is known by its size and its identity on disk.

    The history keeps a change that was undone, so it counts only if it is asked for.
    """
    root, found = Path(folder), {}
    for parent, folders, files in os.walk(root):
        if not state and Path(parent) == root:  # Its trash may be vanishing, so do not go in.
            folders[:] = [name for name in folders if name != ".xpusetup"]
        for name in folders + files:
            path = Path(parent, name)
            if history or (path.parent.name, name) != (".xpusetup", "history.json"):
                found[str(path.relative_to(root))] = _identity(path)
    found.pop(".xpusetup", None)  # Our own folder comes and goes with what it holds.
    return {
        name: value for name, value in found.items() if state or not name.startswith(".xpusetup")
    }


def _identity(path):
    about = path.lstat()
    if stat.S_ISDIR(about.st_mode):
        return "folder"
    if stat.S_ISLNK(about.st_mode):
        content = str(path.readlink())
    elif about.st_size > 200_000:
        content = about.st_ino
    else:
        content = hashlib.sha256(path.read_bytes()).hexdigest()
    return about.st_mode, about.st_size, content


def replace(path, data):
    """Change a file without changing its twin in uv's cache."""
    path.unlink()
    path.write_bytes(data)
