"""The entry point, and the one place that exits."""

import gc
import io
import sys
from typing import NoReturn


def main() -> NoReturn:
    # A command is short and makes few cycles. Looking for them takes a tenth of its time.
    gc.disable()
    # Threads start our child processes, and would wait 5 ms for their turn after each system call.
    sys.setswitchinterval(0.0002)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A cp1252 console cannot show every path.
            stream.reconfigure(errors="backslashreplace")
    import xpusetup.cli.commands  # noqa: F401
    from xpusetup.cli.app import dispatch

    status = dispatch(sys.argv[1:] or ["--help"])
    gc.freeze()
    sys.exit(status)
