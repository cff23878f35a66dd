"""The entry point, and the one place that exits."""

import io
import os
import signal
import sys

_INTERRUPTED = 130


def main() -> None:
    try:
        status = _run()
    except KeyboardInterrupt:  # Before a command began, or after it had ended.
        status = _INTERRUPTED
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Before 3.14, Python ends by the signal if an interrupt left its last `exec`, caught or not.
    exec("")
    sys.exit(status)


def _run() -> int:
    # A request to stop, or a closed terminal, tidies up as Ctrl-C does. `nohup` is respected.
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A pipe on Windows would get a code page.
            is_chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            encoding = None if is_chosen else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Imported here, so that a Ctrl-C while they load prints no traceback.
    from xpusetup.cli.app import dispatch
    from xpusetup.cli.launch import arguments

    return dispatch(arguments())
