"""Run the command line in the test's own process, which spares it Python's start-up.

What a child of xpusetup prints to the terminal is not in the result. A test of that, or of
signals, terminals or the variables that Python itself reads, uses `support.shell`.
"""

import contextlib
import io
import os
import sys
from unittest import mock

from support import shell
from xpusetup.cli.app import dispatch


def xpusetup(*arguments, status=0, env=None, stdin=b"", cwd="."):
    streams = {
        "stdin": io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8"),
        "stdout": io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"),
        "stderr": io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"),
    }
    with (
        mock.patch.multiple(sys, **streams),
        mock.patch.dict(os.environ, shell.variables_with(env), clear=True),
        contextlib.chdir(cwd),
    ):
        exit_status = dispatch(list(map(str, arguments)))
    result = shell.Result(exit_status, _text(streams["stdout"]), _text(streams["stderr"]))
    assert status in (None, result.status), f"exit {result.status}\n{result.brief}"
    return shell.checked(result, arguments)


class Env(shell.Env):
    xpusetup = staticmethod(xpusetup)


def _text(stream):
    stream.flush()
    return stream.buffer.getvalue().decode()
