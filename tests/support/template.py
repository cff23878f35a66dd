"""An environment that `create` built once, to be copied for each test that asks for the same."""

import base64
import hashlib
import os
import shutil
import stat
from pathlib import Path

from support.in_process import Env
from support.shell import Result


class Template:
    def __init__(self, env, folder):
        self._kind, self._origin, self._created = type(env), env.path.parent.parent, env.created
        own = filter(_is_its_own, env.path.rglob("*"))
        self._own = {each.relative_to(env.path): each.read_bytes() for each in own}
        self._modes = {name: (env.path / name).stat().st_mode for name in self._own}
        self._folder = shutil.copytree(env, folder, symlinks=True, copy_function=os.link)
        for name in self._own:
            (folder / name).unlink()

    def copy(self):
        """As `create` leaves it, with the test's own folder in every script and setting."""
        env = self._kind(shutil.copytree(self._folder, "env", symlinks=True, copy_function=os.link))
        old, new = str(self._origin), str(env.path.parent.parent)
        own = {name: data.replace(old.encode(), new.encode()) for name, data in self._own.items()}
        rows = {
            _row(data): _row(own[name]) for name, data in self._own.items() if data != own[name]
        }
        for name, data in own.items():
            for before, after in rows.items() if name.name == "RECORD" else ():
                data = data.replace(before, after)
            (env.path / name).write_bytes(data)
            (env.path / name).chmod(self._modes[name])
        said = (text.replace(old, new) for text in (self._created.out, self._created.err))
        env.created = Result(self._created.status, *said)
        return env


class Templates:
    """One for each set of variables and wheels that `create` has met."""

    def __init__(self, folder):
        self._folder, self._known = folder, []

    def environment(self, tmp_path, index):
        if not _is_plain(tmp_path):
            return Env.create()
        variables = {name: text.replace(str(tmp_path), "") for name, text in os.environ.items()}
        del variables["PYTEST_CURRENT_TEST"]
        situation = variables, {name: dict(wheels) for name, wheels in index.wheels.items()}
        for known, template in self._known:
            if known == situation:
                return template.copy()
        env = Env.create()
        self._known.append((situation, Template(env, self._folder / str(len(self._known)))))
        return env


def _is_its_own(path):
    """Whether a file was written for this environment. uv links the others from its cache."""
    about = path.lstat()
    is_small_file = stat.S_ISREG(about.st_mode) and about.st_size < 10_000_000
    return is_small_file and about.st_nlink == 1 and path.suffix != ".pyc"


def _is_plain(tmp_path):
    """Whether `create` would read and write nothing else in the test's folder."""
    has_files = any(path.is_file() for path in tmp_path.rglob("*"))
    has_own_cache = tmp_path in Path(os.environ["UV_CACHE_DIR"]).parents
    # Elsewhere a launcher is a program, and a URL spells the path in another way.
    return os.name == "posix" and not has_files and not has_own_cache


def _row(content):
    """How a RECORD describes a file."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return b"sha256=%b,%d" % (digest, len(content))
