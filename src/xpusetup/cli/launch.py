"""Hand the terminal and the command line over to another program, with Windows' quotes too."""

import contextlib
import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xpusetup.disk import scratch_folder
from xpusetup.model.errors import RequestError

_PAUSE = 1  # Seconds.
_RECORDER = Path(__file__).with_name("recorder_script.py")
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


@contextlib.contextmanager
def recording(variables: dict[str, str]) -> Iterator[tuple[dict[str, str], Path | None]]:
    """The variables under which Python copies its standard error to a file, and that file."""
    with contextlib.ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch_folder())
            shutil.copy(_RECORDER, folder / "sitecustomize.py")
            (copy := folder / "stderr").touch()
        except OSError:  # A read-only container is no reason not to start.
            yield variables, None
            return
        search_path = os.pathsep.join(filter(None, [str(folder), variables.get("PYTHONPATH")]))
        yield variables | {"PYTHONPATH": search_path}, copy


def launch(
    command: list[str], variables: dict[str, str], folder: Path, meanwhile: Callable[[], None]
) -> int:
    """Its status. Outside Windows that is negative for a signal. `meanwhile` is called now and then."""
    try:
        return _call(command, variables, folder, meanwhile)
    except OSError as error:
        hint = "Check that it is a program. After an environment is moved, use `python -m NAME`."
        raise RequestError(f"Cannot start {command[0]}: {error.strerror}", hint) from None


def end_as(status: int) -> int:
    """By the signal that ended the program, so that a shell's loop stops as it would have."""
    if sys.platform != "win32" and status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no other action.
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
        return 128 - status  # The first process of a container does not get it.
    return status


if sys.platform == "win32":

    def _call(
        command: list[str], variables: dict[str, str], folder: Path, meanwhile: Callable[[], None]
    ) -> int:
        # The console sends Ctrl-C to the child as well, and it is the child's to handle.
        for each in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(each, lambda *_: None)
        if command[0].lower().endswith((".bat", ".cmd")):
            line = batch_line(command, os.environ.get("COMSPEC", "cmd.exe"))
            child = subprocess.Popen(line, env=variables | PERCENT, cwd=folder)
        else:
            child = subprocess.Popen(command, env=variables, cwd=folder)
        while (status := child.poll()) is None:
            try:
                child.wait(_PAUSE)
            except subprocess.TimeoutExpired:
                meanwhile()
        return status - 2**32 if status >= 2**31 else status

else:
    import resource

    _PASSED_ON = {
        getattr(signal, f"SIG{name}")
        for name in ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "WINCH"]
    }
    _PR_SET_PDEATHSIG = 1

    def _call(
        command: list[str], variables: dict[str, str], folder: Path, meanwhile: Callable[[], None]
    ) -> int:
        awaited, system = {*_PASSED_ON, signal.SIGCHLD}, ctypes.CDLL(None)
        before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, the status is lost.

        def in_the_child() -> None:
            system.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # That one cannot be passed on.
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

        try:
            child = subprocess.Popen(
                command, env=variables, cwd=folder, close_fds=False, preexec_fn=in_the_child
            )
            while child.poll() is None:
                if not (sent := signal.sigtimedwait(awaited, _PAUSE)):
                    meanwhile()
                    continue
                # A key or a new size comes from the kernel, and has reached the child as well.
                is_of_the_terminal = sent.si_code > 0 and sent.si_signo != signal.SIGHUP
                if sent.si_signo in _PASSED_ON and not is_of_the_terminal:
                    child.send_signal(sent.si_signo)
            while signal.sigtimedwait(awaited, 0):  # What came as it ended was meant for it.
                pass
            return child.returncode
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
