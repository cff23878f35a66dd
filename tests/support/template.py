"""An environment that `create` built once, to be copied for each test that asks for the same."""

import base64
import hashlib
import os
import shutil
from pathlib import Path

from support.in_process import Env
from support.shell import Result


class Template:
    def __init__(self, env, folder):
        self._origin, self._created = env.path.parent.parent, env.created
        self._folder = shutil.copytree(env, folder, symlinks=True)
        self._naming_the_origin = [
            path.relative_to(folder)
            for path in folder.rglob("*")
            if path.is_file() and not path.is_symlink()
            if bytes(self._origin) in path.read_bytes()
        ]

    def copy(self):
        """As `Env.create()` leaves it, with the test's own folder in every script and setting."""
        env = Env(shutil.copytree(self._folder, "env", symlinks=True))
        old, new = str(self._origin), str(env.path.parent.parent)
        rows = {}
        for path in (env.path / name for name in self._naming_the_origin):
            before = path.read_bytes()
            path.write_bytes(after := before.replace(os.fsencode(old), os.fsencode(new)))
            rows[_recorded(before)] = _recorded(after)
        for record in env.site.glob("*.dist-info/RECORD"):
            text = record.read_bytes()
            for before, after in rows.items():
                text = text.replace(before, after)
            record.write_bytes(text)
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


def _is_plain(tmp_path):
    """Whether `create` would read and write nothing else in the test's folder."""
    has_files = any(path.is_file() for path in tmp_path.rglob("*"))
    has_own_cache = tmp_path in Path(os.environ["UV_CACHE_DIR"]).parents
    # Elsewhere a launcher is a program, and a URL spells the path in another way.
    return os.name == "posix" and not has_files and not has_own_cache


def _recorded(content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return b"sha256=%b,%d" % (digest, len(content))
