"""The interpreters that a new environment can be built on."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from xpusetup.environment.interpreter import locate, query
from xpusetup.files import children
from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.interpreter import is_store
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.versions import minor, version
from xpusetup.requirements.settings import Settings, harmless
from xpusetup.uv.jobs import Python
from xpusetup.uv.process import Uv, UvError

_USABLE = ("cpython", "default", "x86_64")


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
    return Python.of(interpreter)


def installed_pythons(matrix: Matrix, reporter: Reporter) -> list[Python]:
    """Those that we would choose unasked, newest first."""
    settings = Settings(variables=harmless(os.environ))
    uv = Uv(settings=settings, indexes={}, matrix=matrix, reporter=reporter)
    try:
        listed = uv.pythons(os.pathsep.join(_search_path()))
    except UvError as error:
        hint = "Name an interpreter with `--python PATH`."
        raise OperationError(f"uv cannot list the installed Pythons.\n{error}", hint) from None
    found = []
    for each in listed:
        number, path = each["version"], Path(each["path"])
        usable = (each["implementation"], each["variant"], each["arch"]) == _USABLE
        avoided = version(number).is_prerelease or matrix.avoids_python(number) or is_store(path)
        if usable and not avoided:
            found.append(Python(number, path=path))
    return sorted(found, key=lambda python: version(python.version), reverse=True)


def pick(wanted: str, installed: Iterable[Python]) -> Python:
    fitting = (each for each in installed if wanted in (each.version, minor(each.version)))
    return next(fitting, Python(wanted))


def _search_path() -> Iterator[str]:
    programs = "" if os.name == "nt" else "bin"
    for entry in map(Path, os.get_exec_path()):
        # pyenv's shims are slow, and fail for every version that is not switched on.
        versions = entry.parent / "versions"
        if entry.name == "shims" and (names := children(versions)):
            yield from (str(versions / name / programs) for name in names)
        else:
            yield str(entry)
    yield str(Path(sys.base_prefix, programs))
