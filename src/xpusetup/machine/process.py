"""Running a child process that may crash or hang."""

import ast
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Our scripts mark their answers, as libraries and start-up hooks print to the same stream.
# An answer is a Python literal, as importing json would take a script longer than its work.
_MARK = "@xpusetup "
_MOST_OUTPUT = 1_000_000  # Bytes, from the end.


@dataclass(frozen=True)
class Finished:
    status: int | None  # None if it ran out of time.
    output: str

    @property
    def answer(self) -> dict[str, Any]:
        """All that the script said. A later value of a key replaces an earlier one."""
        answer = {}
        for line in self.output.splitlines():
            if _MARK + "{" in line:
                answer.update(ast.literal_eval(line.partition(_MARK)[2]))
        return answer

    @property
    def outcome(self) -> Any:
        """What a probe said that it came to or, if it did not get that far, how it ended."""
        return self.answer.get("outcome", "hung" if self.status is None else "crashed")

    @property
    def detail(self) -> str:
        """What a probe said of that, and the end of what its libraries printed."""
        return "\n".join(filter(None, [self.answer.get("detail"), self.noise[-500:]]))

    @property
    def noise(self) -> str:
        return "\n".join(line for line in self.output.splitlines() if _MARK not in line).strip()


def run(
    command: Sequence[str | Path],
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
    started: Callable[[subprocess.Popen[bytes]], None] = lambda _: None,
) -> Finished:
    # A file rather than a pipe, which a grandchild could hold open past the timeout.
    with tempfile.TemporaryFile() as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        child = subprocess.Popen(command, env=variables, cwd=folder, **streams)
        try:
            started(child)
            status = _wait(child, timeout)
        finally:
            child.kill()  # And do not wait: a hung driver can keep a process from dying.
        length = output.seek(0, os.SEEK_END)
        output.seek(max(0, length - _MOST_OUTPUT))
        return Finished(status, output.read().decode(errors="replace"))


def _wait(child: subprocess.Popen[bytes], timeout: float) -> int | None:
    """Given a timeout, `Popen.wait` polls, and can take twice as long as a short child."""
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(timeout)
    return child.returncode
