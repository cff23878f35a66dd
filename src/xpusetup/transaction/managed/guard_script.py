"""Installed by xpusetup, so that pip and uv keep the Intel GPU stack of this environment.

xpusetup_guard.pth, beside this file, calls `hold` when Python starts to install something.
`xpusetup repair --no-guard` removes both.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

OURS = re.compile(r"file:\S*/\.xpusetup/(constraints|guard)\.txt")


def hold(*, state: str, setting: str, url: str) -> None:
    """`state` leads from here to the guard's folder. pip's own file has `setting` = `url`."""
    folder = (Path(__file__).resolve().parent / state).resolve()
    program, *words = sys.argv
    action = next(at for at, word in enumerate(words) if word in ("install", "sync"))
    is_for_here = is_inside(named_python(words), folder.parent)
    if program == "-m" and "pip" in words[:action]:
        hold_uv((folder / "constraints.txt").as_uri() if is_for_here else "", action + 2)
    elif program == "-m" or "pip" in program.lower():
        present = (folder / url.rpartition("/")[2]).as_uri()
        hold_pip(f"PIP_{setting.upper()}", present if is_for_here else "", moved=present != url)


def hold_uv(url: str, position: int) -> None:
    """uv reads no setting from an environment. It splits this one at spaces, which no URL has."""
    os.environ["UV_CONSTRAINT"] = " ".join([*users_own("UV_CONSTRAINT"), url]).strip()
    if not os.environ["UV_CONSTRAINT"]:
        del os.environ["UV_CONSTRAINT"]
    # The option replaces the variable. A venv runs this twice.
    has_option = any(word.startswith(("-c", "--constraint")) for word in sys.argv)
    if url and has_option and url not in sys.argv:
        sys.argv[position:position] = ["--constraint", url]


def hold_pip(variable: str, url: str, *, moved: bool) -> None:
    """A variable outranks pip's file, which has the guard in all other cases."""
    own = users_own(variable)
    # pip fills a build's own environment by starting itself again, and no ordinary index has
    # the builds that the guard names.
    in_a_build = {"PIP_BUILD_TRACKER", "PIP_REQ_TRACKER"} & set(os.environ)
    if in_a_build and "--prefix" in sys.argv:
        os.environ[variable] = " ".join(own) or os.devnull
    elif url and (own or moved):
        os.environ[variable] = " ".join([*own, url])


def users_own(variable: str) -> list[str]:
    return [each for each in os.environ.get(variable, "").split() if not OURS.fullmatch(each)]


def named_python(words: list[str]) -> str:
    for word, following in zip(words, [*words[1:], ""]):
        option, equals, value = word.partition("=")
        if option in ("--python", "-p"):
            return value if equals else following
    return ""


def is_inside(python: str, root: Path) -> bool:
    """Also if it names no path. A venv's python is itself a link that leads outside."""
    if not os.path.exists(python):
        return True
    folder = Path(python if os.path.isdir(python) else os.path.dirname(python)).resolve()
    return root in (folder, folder.parent)
