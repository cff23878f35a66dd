"""Run the command line in the test's own process, which spares it Python's start-up."""

import gc
import importlib
import io
import sys
from unittest import mock

import pytest

from support.shell import Result, checked


def xpusetup(*arguments, status=0, stdin=b""):
    streams = {
        "stdin": io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8"),
        "stdout": io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"),
        "stderr": io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n"),
    }
    argv = ["xpusetup", *map(str, arguments)]
    with mock.patch.multiple(sys, argv=argv, **streams), pytest.raises(SystemExit) as ending:
        _new_main()()
    gc.enable()
    result = Result(ending.value.code or 0, _text(streams["stdout"]), _text(streams["stderr"]))
    assert status in (None, result.status), f"exit {result.status}\n{result.brief}"
    return checked(result, arguments)


def _new_main():
    """The command line expects to run once in a process, so each run imports its own."""
    for name in list(sys.modules):
        if name.startswith("xpusetup.cli"):
            del sys.modules[name]
    return importlib.import_module("xpusetup.cli.main").main


def _text(stream):
    stream.flush()
    return stream.buffer.getvalue().decode()
