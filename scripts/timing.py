"""Run commands for the benchmark, and time them side by side."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from uv import find_uv_bin

UV, PYTHON = find_uv_bin(), str(Path(sys.executable).resolve())
XPUSETUP = str(Path(sys.executable).with_name("xpusetup"))
Action = Callable[[], object]
Row = tuple[str, float, float, str]  # What, our figure, the baseline's, the target.
# A child's peak starts at its parent's, and ours holds the wheels. So a small process asks.
_PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def run(*command: str | Path, statuses: tuple[int, ...] = (0,)) -> str:
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode not in statuses:
        sys.exit(f"{command} failed:\n{finished.stdout}{finished.stderr}")
    return finished.stdout


def peak_megabytes(*command: str | Path, statuses: tuple[int, ...] = (0,)) -> float:
    """Of the largest process that the command runs, itself included."""
    return int(run(PYTHON, "-S", "-c", _PEAK, *command, statuses=statuses)) / 1024


def seconds(action: Action) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(*actions: Action, runs: int, before: Action = lambda: None) -> list[float]:
    """The actions take turns, so that a busy moment slows them alike. The first turn warms up."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(runs + 1):
        for action, taken in zip(actions, times, strict=True):
            before()
            taken.append(seconds(action))
    return [statistics.median(taken[1:]) for taken in times]
