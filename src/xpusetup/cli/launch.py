"""Hand the terminal and the command line over to another program, with Windows' quotes too."""

import ctypes
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from xpusetup.model.errors import RequestError

# A quoted argument that ends in one backslash, as when Tab completes a folder with a space.
_BEFORE_A_QUOTE = re.compile(r'(?<![^\s=])"([^"]*[^"\\])\\"(?=\s|$)')
_START_OF_A_PATH = re.compile(r"[A-Za-z]:(\\|$)|\.{0,2}\\")
# cmd has no way to escape a percent sign in quotes, but expands a variable only once.
PERCENT = {"XPUSETUP_PERCENT": "%"}


def arguments() -> list[str]:
    """Our own. In `"C:\\my env\\"` the backslash would escape the quote, and swallow what follows."""
    if sys.platform != "win32" or not any('"' in each for each in sys.argv):
        return sys.argv[1:]
    get_line = ctypes.windll.kernel32.GetCommandLineW
    split = ctypes.windll.shell32.CommandLineToArgvW
    get_line.restype, split.restype = ctypes.c_wchar_p, ctypes.POINTER(ctypes.c_wchar_p)
    line, number = get_line(), ctypes.c_int()
    if with_paths_closed(line) == line:
        return sys.argv[1:]
    words = split(with_paths_closed(line), ctypes.byref(number))
    pythons_own = len(sys.orig_argv) - len(sys.argv) + 1
    return list(words[pythons_own : number.value])


def with_paths_closed(line: str) -> str:
    def closed(match: re.Match[str]) -> str:
        text = match[1]
        is_a_path = _START_OF_A_PATH.match(text) or os.path.isdir(text) or match.end() == len(line)  # noqa: PTH112
        return f'"{text}\\\\"' if is_a_path else match[0]

    return _BEFORE_A_QUOTE.sub(closed, line)


def batch_line(command: Sequence[str], cmd: str) -> str:
    """The line that runs a .bat file. cmd reads it, and would obey a `&` outside quotes."""

    def quoted(argument: str) -> str:
        if re.search("[\r\n]", argument):
            hint = "Start the program itself, not its batch file."
            raise RequestError("A batch file cannot take an argument with a line break", hint)
        if re.fullmatch(r"[\w.:\\/+@#$*?-]+", argument):
            return argument
        text = re.sub(r'(\\*)("|$)', r"\1\1\2\2", argument)
        return '"' + text.replace("%", "%XPUSETUP_PERCENT%") + '"'

    return f'"{cmd}" /d /v:off /s /c "{" ".join(map(quoted, command))}"'


def launch(command: list[str], variables: dict[str, str], folder: Path) -> int:
    try:
        os.chdir(folder)
        if sys.platform == "win32":
            # The console sends Ctrl-C to the child as well, and it is the child's to handle.
            for each in (signal.SIGINT, signal.SIGBREAK):
                signal.signal(each, lambda *_: None)
            if command[0].lower().endswith((".bat", ".cmd")):
                line = batch_line(command, os.environ.get("COMSPEC", "cmd.exe"))
                status = subprocess.call(line, env=variables | PERCENT)
            else:
                status = subprocess.call(command, env=variables)
            return status - 2**32 if status >= 2**31 else status
        # Python ignores these, and exec would keep that.
        for each in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(each, signal.SIG_DFL)
        os.execve(command[0], command, variables)
    except OSError as error:
        hint = "Check that it is a program. After an environment is moved, use `python -m NAME`."
        raise RequestError(f"Cannot start {command[0]}: {error.strerror}", hint) from None
