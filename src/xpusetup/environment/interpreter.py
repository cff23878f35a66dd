"""Find the interpreter that a path names, and ask it about itself."""

import os
import re
from pathlib import Path
from typing import Any

from xpusetup.files import children, looking_at, peek, shortened
from xpusetup.machine import process
from xpusetup.machine.computer import find_shell
from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Hook, Interpreter, Kind, is_store
from xpusetup.model.text import quote

_SCRIPT = Path(__file__).with_name("interpreter_script.py")
_SCRIPTS = (".bat", ".cmd", ".sh")
_LAYOUTS = ("Scripts/python.exe", "python.exe", "bin/python", "bin/python3")
# Only pyenv-win starts Python through a batch file.
_PYTHON = re.compile(r"(?i)(python|pypy|py)[\d.]*(w|t|d|m)?(\.exe)?|python[\d.]*\.bat")


def broken_hint(executable: Path) -> str:
    folder = shortened(executable.parent.parent)
    if not os.path.isfile(folder / "pyvenv.cfg"):  # noqa: PTH113
        return (
            "If its Python was removed or upgraded, install that Python again, "
            "or move the environment away and build a new one with `xpusetup create`."
        )
    path = quote(folder, find_shell())
    sees_base = re.search(
        r"(?im)^include-system-site-packages *= *true", peek(folder / "pyvenv.cfg")
    )
    options = "--without-pip --system-site-packages" if sees_base else "--without-pip"
    relink = f"rm {path}/bin/python* && python3 -m venv {options} {path}"
    if executable.suffix == ".exe":
        relink = f"py -m venv --upgrade {options} {path}"
    return (
        "If its Python was removed or upgraded, install that Python again. Or keep the packages "
        f"and move to the Python that you have: `{relink}`, and then `xpusetup repair {path}`."
    )


def query(executable: Path, *, timeout: float = 60) -> Interpreter:
    options = start_options(executable)
    try:
        finished = process.run([executable, *options, "-B", _SCRIPT], timeout=timeout)
    except OSError as error:
        raise RequestError(
            f"Cannot start {executable}: {error.strerror}", broken_hint(executable)
        ) from None
    if finished.status is None and not finished.answer:
        hint = "Look for a .pth file or a sitecustomize.py in it that waits for something."
        raise RequestError(f"{executable} did not answer within {timeout:g} seconds", hint)
    if not (answer := finished.answer):
        said = finished.noise[-400:] or "it gave no answer"
        raise RequestError(
            f"{executable} is not a working Python 3: {said}", broken_hint(executable)
        )
    paths, hook = answer["paths"], answer["hook"]
    kind = _kind(answer)
    sites = (Path(paths[name]).resolve() for name in ("purelib", "platlib"))
    address = Path(answer["executable" if kind in ("system", "store") else "prefix"])
    marked_as_managed = kind == "system" and Path(paths["stdlib"], "EXTERNALLY-MANAGED").exists()
    return Interpreter(
        executable=Path(answer["executable"]),
        address=address.relative_to(Path.cwd()) if Path.cwd() in address.parents else address,
        options=options,
        shell=find_shell(),
        version=answer["version"],
        platform="windows" if answer["windows"] else "linux",
        kind=kind,
        prefix=Path(answer["prefix"]),
        base_prefix=Path(answer["base_prefix"]),
        root=Path(paths["data"]).resolve(),
        sites=tuple(dict.fromkeys(sites)),
        scripts=Path(paths["scripts"]).resolve(),
        path=tuple(dict.fromkeys(Path(entry).resolve() for entry in answer["path"])),
        user_base=Path(answer["user_base"]).resolve() if answer["user_base"] else None,
        user_site=Path(answer["user_site"]).resolve() if answer["user_site"] else None,
        externally_managed=kind == "store" or marked_as_managed,
        unsuitable=_unsuitable(answer),
        hook=Hook(
            user_site_last=hook.get("user_site_last", False),
            folders=tuple(hook.get("folders", ())),
            preload=tuple(hook.get("preload", ())),
        ),
    )


def _kind(answer: dict[str, Any]) -> Kind:
    prefix = Path(answer["prefix"])
    if answer["prefix"] != answer["base_prefix"]:
        return "venv"
    if answer["windows"] and any(prefix.glob("python*._pth")):
        return "embedded"
    if (prefix / "conda-meta").is_dir():
        return "conda"
    return "store" if is_store(prefix) else "system"


def _unsuitable(answer: dict[str, Any]) -> str | None:
    if answer["implementation"] != "cpython":
        return f"it is {answer['implementation']}, not CPython"
    if answer["bits"] != 64 or answer["architecture"] not in ("linux-x86_64", "win-amd64"):
        return f"it is a {answer['bits']}-bit {answer['architecture']} build"
    return "it is a free-threaded build" if answer["free_threaded"] else None


def start_options(executable: Path) -> tuple[str, ...]:
    """`-s`, which leaves the per-user packages out, if a script beside its folder gives that."""
    depth = 2 if executable.parent.name.lower() in ("bin", "scripts") else 1
    top = executable.parents[min(depth, len(executable.parents) - 1)]
    folders = [re.escape(name) for name in executable.relative_to(top).parts[:-1]]
    command = re.compile(
        r"(?i)" + r"[\\/]+".join([*folders, r"python[\w.]*"]) + r"""["']?\s+(?-i:-s)\b"""
    )
    scripts = (top / name for name in children(top) if name.lower().endswith(_SCRIPTS))
    return ("-s",) if any(command.search(peek(each)) for each in scripts if each.is_file()) else ()


def interpreter_in(path: Path) -> Path | None:
    """The interpreter of a folder, or the path itself if it is a file. Links are not followed."""
    candidates = [path / layout for layout in _LAYOUTS] if path.is_dir() else [path]
    return next((each.absolute() for each in candidates if os.path.lexists(each)), None)


def locate(path: Path) -> Path:
    with looking_at(path):
        return _named(path)


def _named(path: Path) -> Path:
    found = interpreter_in(path)
    if found and not found.exists():
        raise RequestError(f"{found} leads to a Python that no longer exists", broken_hint(found))
    if found and not any(_PYTHON.fullmatch(each.name) for each in (found, found.resolve())):
        hint = "Give the environment's folder, or its python."  # Asking it would run it.
        raise RequestError(f"{path} is not a Python", hint)
    if found:
        return found
    if path.is_dir():
        next(path.iterdir(), None)  # A folder that may not be read has its own message.
    hint = "Give an environment's folder or its python, or make one with `xpusetup create`."
    for half_made in (each for each in (path / ".venv", path / "venv") if each.is_dir()):
        hint = (
            f"Did you mean {half_made}? It has no Python: move it away, and run `xpusetup create`."
        )
    problem = "is not a Python environment" if path.exists() else "does not exist"
    raise RequestError(f"{path} {problem}", hint)
