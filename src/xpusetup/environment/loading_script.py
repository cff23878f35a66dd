"""Runs inside the inspected Python, from 3.8 on: imports modules, or runs an application's script.

    loading_script.py SECONDS import MODULE...
    loading_script.py SECONDS run SCRIPT ARGUMENT...

It ends at the first failure, which Python prints as it would for the user.
"""

from __future__ import annotations

import faulthandler
import importlib
import os
import runpy
import sys
import traceback


def answer(**values: object) -> None:
    os.write(OUTPUT, f"\n@xpusetup {values!a}\n".encode())


def import_all(modules: list[str], seconds: float) -> None:
    sys.argv[1:] = []
    for number, module in enumerate(modules):
        answer(loaded=number)
        faulthandler.dump_traceback_later(seconds, exit=True, file=OUTPUT)
        importlib.import_module(module)
    answer(loaded=len(modules))


def run(command: list[str], seconds: float) -> None:
    sys.argv[:] = command
    faulthandler.dump_traceback_later(seconds, exit=True, file=OUTPUT)
    try:
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")
    except SystemExit as ending:
        frames = traceback.extract_tb(ending.__traceback__)
        is_in_an_import = sum(frame.name == "<module>" for frame in frames) > 1
        if ending.code or is_in_an_import:  # Such as an add-on that gives up with `exit()`.
            raise


def main(seconds: str, task: str, *words: str) -> None:
    faulthandler.enable(OUTPUT)
    if sys.platform == "win32":  # A crash, or a DLL that does not fit, would wait for a click.
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
    if os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
        sys.path[:1] = [os.path.dirname(os.path.abspath(words[0]))] if task == "run" else []
    try:
        {"import": import_all, "run": run}[task](list(words), float(seconds))
        outcome, report = "finished", ""
    except BaseException:
        outcome, report = "failed", traceback.format_exc()
    answer(outcome=outcome, traceback=report)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)  # A thread that something has started would keep the process alive.


if __name__ == "__main__":
    OUTPUT = os.dup(1)  # What is loaded may replace or close the standard streams.
    main(*sys.argv[1:])
