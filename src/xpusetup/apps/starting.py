"""What an application's folder keeps for its start: the user's options, and a launcher."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from xpusetup.files import peek, read_text, replace_file
from xpusetup.model import names
from xpusetup.model.errors import RequestError
from xpusetup.model.tables import Checkout
from xpusetup.transaction.moves import own_folder

_OPTIONS = "options.json"
_MARK = "Written by xpusetup."


def remembered_options(checkout: Checkout) -> list[str]:
    path = checkout.folder / names.STATE_FOLDER / _OPTIONS
    hint = "Give them again, with `xpusetup run --remember -- OPTIONS`."
    try:
        return msgspec.json.decode(read_text(path, hint), type=list[str]) if path.exists() else []
    except (msgspec.DecodeError, RecursionError) as error:
        raise RequestError(
            f"The options in {path} are not a list of texts: {error}", hint
        ) from None


def remember_options(checkout: Checkout, options: Sequence[str]) -> None:
    path = own_folder(checkout.folder) / _OPTIONS
    if options:
        path.touch(0o600)  # One may be a password.
        replace_file(path, json.dumps(options).encode())
    else:
        path.unlink(missing_ok=True)


def launcher_of(checkout: Checkout) -> Path:
    suffix = "cmd" if sys.platform == "win32" else "sh"
    return checkout.folder / f"start-{checkout.application.slug}.{suffix}"


def write_launcher(checkout: Checkout, arguments: Sequence[str]) -> Path:
    """It runs this xpusetup with these arguments, and its window stays open after a failure."""
    path, command = launcher_of(checkout), [sys.executable, "-P", "-m", "xpusetup", *arguments]
    if path.exists() and _MARK not in peek(path):
        raise RequestError(f"{path} is a file of your own", "Rename it, and run this again.")
    if sys.platform == "win32":
        words = " ".join('"' + each.replace("%", "%%") + '"' for each in command)
        # cmd reads each line in the code page of that moment, and a path may be in any script.
        lines = ["@echo off", f"rem {_MARK}", "chcp 65001 >nul", 'pushd "%~dp0"']
        text = "\r\n".join([*lines, f"{words} -- %*", "if errorlevel 1 pause", ""])
    else:
        lines = ["#!/bin/sh", f"# {_MARK}", 'cd -- "$(dirname -- "$0")" || exit']
        lines += [f'{shlex.join(command)} -- "$@" && exit', "status=$?"]
        lines += ["[ -t 0 ] && printf 'Press Enter to close. ' && read -r _", 'exit "$status"', ""]
        text = "\n".join(lines)
    replace_file(path, text.encode(errors="surrogateescape"))
    path.chmod(path.stat().st_mode | 0o111)
    return path
