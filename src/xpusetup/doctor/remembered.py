"""What was seen when an environment was last loaded, for the commands that run nobody's code.

It lies in the cache, as `doctor` changes no environment. Each result holds only until a package, or a
file that its error passed through, changes.
"""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from xpusetup.disk import cache_folder
from xpusetup.files import peek, replace_file
from xpusetup.model.environment import Environment
from xpusetup.model.loads import Load


def remember_loads(environment: Environment) -> None:
    """The failures, and that a package which looks built for other hardware does load."""
    suspects = {build.package for build in environment.foreign_builds}
    loads = [each for each in environment.loads if each.failure or each.package in suspects]
    path = _file(environment)
    with contextlib.suppress(OSError, UnicodeError):
        if loads:
            path.parent.mkdir(parents=True, exist_ok=True)
            stamped = [(each, _stamp(each, environment)) for each in loads]
            replace_file(path, msgspec.json.encode(stamped))
        else:
            path.unlink(missing_ok=True)


def recall(environment: Environment) -> tuple[Load, ...]:
    try:
        stamped = msgspec.json.decode(peek(_file(environment)), type=list[tuple[Load, str]])
    except ValueError:
        return ()
    return tuple(
        load
        for load, stamp in stamped
        if (load.kind == "module" or environment.checkout) and stamp == _stamp(load, environment)
    )


def _file(environment: Environment) -> Path:
    key = hashlib.sha256(os.fsencode(environment.interpreter.root)).hexdigest()[:16]
    return cache_folder("loads") / f"{key}.json"


def _stamp(load: Load, environment: Environment) -> str:
    infos = [str(each.info) for each in environment.inventory.distributions]
    paths = [*infos, load.path, *(load.failure.files if load.failure else ())]
    return hashlib.sha256(ascii([(path, _changed_at(path)) for path in paths]).encode()).hexdigest()


def _changed_at(path: str) -> int:
    try:
        return Path(path).stat().st_mtime_ns
    except (OSError, ValueError):
        return 0
