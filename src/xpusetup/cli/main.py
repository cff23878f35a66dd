"""The entry point, and the one place that exits."""

import gc
import io
import sys
from typing import NoReturn


def main() -> NoReturn:
    # A command is short and makes few cycles. Looking for them, from the first import to the
    # exit, would take a sixth of `doctor`'s time.
    gc.disable()
    from xpusetup.cli.app import dispatch

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A cp1252 console cannot show every path.
            stream.reconfigure(errors="backslashreplace")
    status = dispatch(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
