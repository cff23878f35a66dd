"""xpusetup on a pseudo-terminal, at a recorded machine, with somebody to answer its questions."""

import contextlib
import os
import re
import select
import subprocess
import sys

from support.shell import Result, checked, variables_with

_AT_THE_DESK = """\
import os, pathlib
from xpusetup.cli.main import main
from xpusetup.machine.computer import Computer
Computer.root = pathlib.Path(os.environ["DESK"], "root")
os.geteuid = lambda: 65534
main()
"""
_QUESTION = re.compile(rb"\[(y/N|1)\]: ")


def converse(desk, *answers, arguments=(), status=0, env=None, cwd=None):
    """Each answer is typed once its question is on the screen, and all of them must be asked for."""
    screen, terminal = os.openpty()
    variables = {**desk.variables, "NO_COLOR": 1, "COLUMNS": 110, **(env or {})}
    variables |= {name: None for name in os.environ if name.lower().endswith("_proxy")}
    child = subprocess.Popen(
        [sys.executable, "-c", _AT_THE_DESK, *arguments],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env=variables_with(variables),
        cwd=cwd,
    )
    os.close(terminal)
    shown, typed = b"", 0
    try:
        with contextlib.suppress(OSError):  # That is how a terminal ends on Linux.
            while True:
                assert select.select([screen], [], [], 300)[0], shown.decode()
                shown += os.read(screen, 65536)
                if len(_QUESTION.findall(shown)) > typed:
                    assert typed < len(answers), shown.decode()
                    os.write(screen, f"{answers[typed]}\n".encode())
                    typed += 1
        child.wait(60)
    finally:
        child.kill()
        os.close(screen)
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", shown.decode()).replace("\r\n", "\n")
    assert (child.returncode, typed) == (status, len(answers)), text
    return checked(Result(child.returncode, text, ""), arguments).out


def offers(text):
    return re.findall(r"(?ms)^Next: .*?\n  (xpusetup[^\n]*)", text)
