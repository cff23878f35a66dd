"""Running a child process that may crash or hang."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Our scripts mark their answers, as libraries and start-up hooks print to the same stream.
_MARK = "@xpusetup "


@dataclass(frozen=True)
class Finished:
    status: int | None  # None if it ran out of time.
    output: str

    @property
    def answer(self) -> dict[str, Any]:
        """All that the script said. A later value of a key replaces an earlier one."""
        lines = (line for line in self.output.splitlines() if _MARK + "{" in line)
        return {k: v for line in lines for k, v in json.loads(line.partition(_MARK)[2]).items()}

    @property
    def noise(self) -> str:
        return "\n".join(line for line in self.output.splitlines() if _MARK not in line).strip()


def run(
    command: Sequence[str | Path], timeout: float, variables: Mapping[str, str] | None = None
) -> Finished:
    # A file rather than a pipe, which a grandchild could hold open past the timeout.
    with tempfile.TemporaryFile() as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        child = subprocess.Popen(command, env=variables, **streams)
        # A thread, because waiting with a timeout polls, and notices a quick child's end late.
        waiter = threading.Thread(target=child.wait, daemon=True)
        waiter.start()
        try:
            waiter.join(timeout)
            status = child.returncode
        finally:
            child.kill()
        output.seek(max(0, output.seek(0, 2) - 1_000_000))
        return Finished(status, output.read().decode(errors="replace"))
