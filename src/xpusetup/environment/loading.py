"""Really import modules, and really start an application, in child processes that may crash or hang."""

import dataclasses
import re
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from xpusetup.disk import scratch_folder
from xpusetup.machine import process
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.loads import Load, add_on_loads
from xpusetup.model.tables import Checkout
from xpusetup.model.tracebacks import Traceback, tracebacks_in

# Seconds for one module, or for the application. A first import compiles, and is scanned for viruses.
TIME_LIMIT = 300
_MOST_FAILURES = 10  # Each takes a new Python, and so many have one cause.
_SCRIPT = Path(__file__).with_name("loading_script.py")
# faulthandler lists the innermost frame first, and the thread that crashed or the main one last.
_FRAME = re.compile(r'(?m)^  File "(.+)", line \d+ in ')
_THREAD = re.compile(r"(?m)^(?:Current thread|Thread) 0x")


@dataclass(frozen=True)
class Loader:
    interpreter: Interpreter
    variables: Mapping[str, str]
    writes_bytecode: bool = False
    _children: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def side_by_side(
        self, core: Sequence[Load], modules: Sequence[Load], checkout: Checkout | None
    ) -> tuple[Load, ...]:
        with ThreadPoolExecutor() as background:
            started = background.submit(self._application, checkout) if checkout else None
            try:
                return (*self._imports(core, modules), *(started.result() if started else ()))
            finally:  # An interruption does not wait for the application.
                for child in self._children:
                    child.kill()

    def _imports(self, core: Sequence[Load], modules: Sequence[Load]) -> Iterator[Load]:
        """Each comes after the core, as in a program. Without that, the others are not tried.

        One that fails after others gets a Python of its own, as they may be to blame.
        """
        waiting, failures = [*core, *modules], 0
        first = list[Load]()
        while waiting and failures < _MOST_FAILURES:
            names = [each.name for each in (*first, *waiting)]
            with scratch_folder() as folder:  # Some modules write into the working folder.
                loaded, failure, _ = self._start("import", names, folder)
            loaded = max(loaded - len(first), 0)
            yield from waiting[:loaded]
            del waiting[:loaded]
            if not (failure and waiting):
                return
            is_of_the_core = waiting[0] in core
            if is_of_the_core or not loaded:
                yield dataclasses.replace(waiting.pop(0), failure=failure)
                failures += 1
            if is_of_the_core:
                return
            first = list(core)

    def _application(self, checkout: Checkout) -> list[Load]:
        """The application and, if that loads, its add-ons."""
        check = checkout.application.check
        assert check
        with scratch_folder() as scratch:
            command = [word.replace("{scratch}", str(scratch)) for word in check.command]
            _, failure, log = self._start("run", command, checkout.folder)
        whole = Load(kind="application", name=checkout.title, is_essential=True, failure=failure)
        return [whole] if failure else [whole, *add_on_loads(log, checkout.application)]

    def _start(
        self, task: str, words: Sequence[str], folder: Path
    ) -> tuple[int, Traceback | None, str]:
        """How many modules were imported, what went wrong then, and all that was printed."""
        variables = {**self.variables, "PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}
        python = self.interpreter.command
        if not self.writes_bytecode:  # An embedded Python ignores the variable.
            python, variables = [*python, "-B"], variables | {"PYTHONDONTWRITEBYTECODE": "1"}
        began = time.monotonic()
        finished = process.run(
            [*python, _SCRIPT, str(TIME_LIMIT), task, *words],
            timeout=TIME_LIMIT * (len(words) + 1),  # The script keeps the limit for each.
            variables=variables,
            folder=folder,
            started=self._children.append,
        )
        failure = _failure(finished, took_too_long=time.monotonic() - began >= TIME_LIMIT)
        return finished.answer.get("loaded", 0), failure, finished.noise


def _failure(finished: process.Finished, *, took_too_long: bool) -> Traceback | None:
    if finished.outcome == "finished":
        return None
    if finished.outcome == "failed":
        *_, raised = tracebacks_in(finished.answer["traceback"])
        if not raised.error.startswith("SystemExit"):
            return raised
        # It has caught its own error, and printed that or words of its own.
        said = finished.noise.splitlines()
        printed = [
            each for each in tracebacks_in(finished.noise) if each.last_line == len(said) - 1
        ]
        if printed and printed[-1].files:
            return printed[-1]
        message = raised.error.partition(": ")[2]
        last_words = message if not re.fullmatch(r"\d*|None", message) else "".join(said[-1:])
        ended = f"It ended Python{f', after: {last_words}' if last_words else ''}"
        return dataclasses.replace(raised, errors=(ended,))
    error = f"Python crashed, with no error of its own (status {finished.status})"
    if took_too_long:
        error = f"It did not finish within {TIME_LIMIT} seconds"
    files = _FRAME.findall(_THREAD.split(finished.noise)[-1])
    return Traceback(errors=(error,), files=tuple(reversed(files)), text=finished.noise[-2000:])
