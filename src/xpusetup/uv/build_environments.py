"""Temporary environments with the stack's core, for source builds that come before the real one."""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from xpusetup.model.interpreter import Interpreter
from xpusetup.uv.failures import build_needs_core
from xpusetup.uv.jobs import Job, Python
from xpusetup.uv.output import read_failure
from xpusetup.uv.process import ShownUvError, UvError

T = TypeVar("T")


class Lenders:
    def __init__(self, build: Callable[[Job, Python], Interpreter]) -> None:
        self._build = build
        self._made: dict[tuple[str | None, Path | None], Interpreter] = {}

    def run(self, attempt: Callable[[Job], T], job: Job, python: Python) -> T:
        """Run uv. If a build then asks for a core that is not installed yet, once more with one."""
        key = job.loan.version, python.path
        loan = job.loan.from_lender(job.loan.lender or self._made.get(key))
        try:
            return attempt(dataclasses.replace(job, loan=loan))
        except UvError as error:
            failure = None if isinstance(error, ShownUvError) else read_failure(error.output)
            in_a_build = not failure or failure.kind == "build-failed"
            refused = bool(failure and failure.refuses_the_loan)
            if not (in_a_build and (error.core_was_asked_for or refused)):
                raise
            if refused or loan.lender or not (loan.version and job.core_job):
                raise build_needs_core(failure, loan) from None
        # uv builds with our own Python where it resolves for one that is not installed.
        builder = dataclasses.replace(python, path=python.path or Path(sys.executable))
        self._made[key] = self._build(job.core_job, builder)
        return self.run(attempt, job, python)
