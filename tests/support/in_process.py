"""Run the command line in the test's own process, which spares it Python's start-up.

What a child of xpusetup prints to the terminal is not in the result. A test of that, or of
signals, terminals or the variables that Python itself reads, uses `support.shell`.
"""

import contextlib
import gc
import importlib
import io
import os
import sys
from unittest import mock

import pytest

from support import shell


def xpusetup(*arguments, status=0, env=None, stdin=b"", cwd="."):
    streams = {
        "stdin": io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8"),
        "stdout": io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"),
        "stderr": io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"),
    }
    argv = ["xpusetup", *map(str, arguments)]
    with (
        mock.patch.multiple(sys, argv=argv, **streams),
        mock.patch.dict(os.environ, shell.variables_with(env), clear=True),
        contextlib.chdir(cwd),
        pytest.raises(SystemExit) as ending,
    ):
        _new_main()()
    gc.enable()
    result = shell.Result(
        ending.value.code or 0, _text(streams["stdout"]), _text(streams["stderr"])
    )
    assert status in (None, result.status), f"exit {result.status}\n{result.brief}"
    return shell.checked(result, arguments)


class Env(shell.Env):
    xpusetup = staticmethod(xpusetup)


def _new_main():
    """The command line expects to run once in a process, so each run imports its own."""
    for name in list(sys.modules):
        if name.startswith("xpusetup.cli"):
            del sys.modules[name]
    return importlib.import_module("xpusetup.cli.main").main


def _text(stream):
    stream.flush()
    return stream.buffer.getvalue().decode()
