"""The interpreters that a new environment can be built on."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from xpusetup.environment.interpreter import query
from xpusetup.environment.locate import locate
from xpusetup.files import children
from xpusetup.installer.settings import Settings, harmless
from xpusetup.installer.uv import Uv, UvError
from xpusetup.model.environment import is_store
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.request import Sources
from xpusetup.model.versions import minor, version

_USABLE = ("cpython", "default", "x86_64")


@dataclass(frozen=True)
class Python:
    version: str
    path: Path | None = None  # None if uv has to find or fetch it.


def named_python(text: str) -> Python:
    """What `--python` names: a version or a path."""
    if match := re.fullmatch(r"(?:python)?(\d+\.\d+(?:\.\d+)?)", text.strip()):
        return Python(match[1])
    if not os.path.lexists(text):
        hint = "Give a version as MAJOR.MINOR, or the path of a python."
        raise RequestError(f"`--python {text}` is neither a version nor a file", hint)
    interpreter = query(locate(Path(text)))
    if interpreter.unsuitable:
        message = f"No stack has wheels for {text}: {interpreter.unsuitable}"
        raise RequestError(message, "Leave out `--python`.")
    return Python(interpreter.version, interpreter.executable)


def look_for_pythons(reporter: Reporter) -> Callable[[Matrix], list[Python]]:
    """Start uv's search now. The result gives those that we would choose unasked, newest first."""
    uv = Uv(Settings(Sources(), {}, harmless(os.environ)), {}, reporter)
    search = ThreadPoolExecutor(1).submit(uv.pythons, os.pathsep.join(_search_path()))

    def result(matrix: Matrix) -> list[Python]:
        try:
            listed = search.result()
        except UvError as error:
            hint = "Name an interpreter with `--python PATH`."
            raise OperationError(f"uv cannot list the installed Pythons.\n{error}", hint) from None
        found = [
            Python(each["version"], Path(each["path"]))
            for each in listed
            if (each["implementation"], each["variant"], each["arch"]) == _USABLE
            and not version(each["version"]).is_prerelease
            and not matrix.avoids_python(each["version"])
            and not is_store(Path(each["path"]))
        ]
        return sorted(found, key=lambda python: version(python.version), reverse=True)

    return result


def pick(wanted: str, installed: list[Python]) -> Python:
    fitting = (each for each in installed if wanted in (each.version, minor(each.version)))
    return next(fitting, Python(wanted))


def venv_options(python: Python, matrix: Matrix) -> list[str]:
    if python.path:
        return ["--python", str(python.path.absolute())]
    if python.version != minor(python.version):
        return ["--python", python.version]
    avoided = "".join(f",!={bad}" for bad in matrix.header.python.avoid if bad != minor(bad))
    return ["--managed-python", "--python", f"=={python.version}.*{avoided}"]


def _search_path() -> Iterator[str]:
    for entry in map(Path, os.get_exec_path()):
        # pyenv's shims are slow, and fail for every version that is not switched on.
        versions = entry.parent / "versions"
        if entry.name == "shims" and (names := children(versions)):
            yield from (str(versions / name / ("" if os.name == "nt" else "bin")) for name in names)
        else:
            yield str(entry)
    yield str(Path(sys.base_prefix, "" if os.name == "nt" else "bin"))
