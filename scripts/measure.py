"""Run a command, and print the time, disk, memory and processes that it took. Linux only.

    python scripts/run.py measure python scripts/run.py test

The command gets an empty cache and temporary folder, so the figures are those of a first run.
It is stopped if it passes a limit.
"""

import argparse
import contextlib
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from standin.native import CACHE

GB = 10**9
PR_SET_CHILD_SUBREAPER = 36  # From prctl(2).


@dataclass(frozen=True)
class Usage:
    disk: float = 0  # In GB.
    memory: float = 0  # In GB.
    processes: int = 0

    def highest(self, other: "Usage") -> "Usage":
        return Usage(
            max(self.disk, other.disk),
            max(self.memory, other.memory),
            max(self.processes, other.processes),
        )


def descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def disk_of(folder: Path) -> float:
    """A file with several hard links counts once, and no symbolic link is followed."""
    blocks = {}
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with contextlib.suppress(OSError):  # The command deletes files as we count.
                about = os.lstat(f"{parent}/{name}")
                blocks[about.st_ino] = about.st_blocks
    return sum(blocks.values()) * 512 / GB


def sample(folder: Path) -> Usage:
    memory, running = 0, 0
    for process in descendants():
        with contextlib.suppress(psutil.Error):
            # The proportional set size divides each shared page among its users.
            memory += process.memory_full_info().pss
            running += 1
    return Usage(disk_of(folder), memory / GB, running)


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def reap_orphans(command: subprocess.Popen[bytes]) -> None:
    for child in psutil.Process().children():
        if child.pid != command.pid:
            os.waitpid(child.pid, os.WNOHANG)


def stop_all() -> None:
    while remaining := descendants():
        for process in remaining:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(remaining, timeout=5)


def measure(arguments: list[str], folder: Path, limits: Usage) -> int:
    temporary = folder / "tmp"
    temporary.mkdir(parents=True, exist_ok=True)
    variables = os.environ | {"XPUSETUP_DEV_CACHE": str(folder), "TMPDIR": str(temporary)}
    # Daemons and orphans then stay our descendants, where they can be counted and stopped.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    peak, started = Usage(), time.monotonic()
    command = subprocess.Popen(arguments, env=variables)
    try:
        while command.poll() is None:
            peak = peak.highest(sample(folder))
            reap_orphans(command)
            if peak.highest(limits) != limits:
                print("\nStopped, because it passed a limit.", file=sys.stderr)
                break
            with contextlib.suppress(subprocess.TimeoutExpired):
                command.wait(timeout=2)
        wall = time.monotonic() - started
    finally:
        stop_all()
    print(f"Wall time       {wall:.0f} s")
    print(f"CPU time        {cpu_seconds():.0f} s")
    print(f"Peak disk       {peak.disk:.2f} GB")
    print(f"Disk kept       {disk_of(folder):.2f} GB")
    print(f"Peak memory     {peak.memory:.2f} GB")
    print(f"Peak processes  {peak.processes}")
    return 1 if command.returncode is None else command.returncode


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cache", type=Path, help="use and keep this cache folder")
    parser.add_argument("--disk", type=float, default=10, help="the limit in GB (10)")
    parser.add_argument("--memory", type=float, default=4, help="the limit in GB (4)")
    parser.add_argument("--processes", type=int, default=200, help="the limit (200)")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("name a command")
    limits = Usage(options.disk, options.memory, options.processes)
    if options.cache:
        return measure(options.command, options.cache.absolute(), limits)
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="xpusetup-measure-", dir=CACHE.parent) as folder:
        return measure(options.command, Path(folder), limits)


if __name__ == "__main__":
    sys.exit(main())
