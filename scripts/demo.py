"""See xpusetup create, diagnose and repair an environment, without the GPU or the real index."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from standin import Index

NOTICE = """\
The torch in this demo is a STAND-IN, served from this machine. It has the real one's name,
requirements and native links, and none of its code. uv and Intel's runtime wheels are real.
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", default="2.7", help="the release; 2.7 has the smallest runtime")
    torch = parser.parse_args().torch
    print(NOTICE, flush=True)
    with Index() as index, tempfile.TemporaryDirectory(prefix="xpusetup-demo-") as folder:
        programs = {"xpusetup": [sys.executable, "-m", "xpusetup"], "uv": [find_uv_bin()]}

        def step(story: str, program: str, *arguments: str, expected: int = 0) -> None:
            print(f"\n### {story}\n$ {shlex.join([program, *arguments])}", flush=True)
            command = [*programs[program], *arguments]
            status = subprocess.call(command, cwd=folder, env=os.environ | index.variables)
            if status != expected:
                sys.exit(f"The demo stopped: that command's exit status was {status}.")

        step(
            "Build an environment",
            "xpusetup",
            "create",
            "demo",
            "--gpu",
            "arc-a770",
            "--torch",
            torch,
        )
        break_it = [
            "pip",
            "install",
            "--python",
            str(Path(folder, "demo")),
            "--no-deps",
            "-U",
            "torch",
        ]
        step(
            "An installer swaps in a CPU torch",
            "uv",
            *break_it,
            "--default-index",
            index.url("cpu"),
        )
        step("Find out what happened", "xpusetup", "doctor", "demo", "--skip-machine", expected=1)
        step("Repair it", "xpusetup", "repair", "demo", "--yes")
        step("Look again", "xpusetup", "doctor", "demo", "--skip-machine")
    print(f"\n{NOTICE}The demo's environment has been deleted.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
