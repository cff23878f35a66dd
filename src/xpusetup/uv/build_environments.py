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


class TemporaryEnvironments:
    def __init__(self, build: Callable[[Job, Python], Interpreter]) -> None:
        self._build = build
        self._made: dict[tuple[str | None, Path | None], Interpreter] = {}

    def run(self, attempt: Callable[[Job], T], job: Job, python: Python) -> T:
        """Run uv. If a build then asks for a core that is not installed yet, once more with one."""
        key = job.build.version, python.path
        build = job.build.provided_by(job.build.provider or self._made.get(key))
        try:
            return attempt(dataclasses.replace(job, build=build))
        except UvError as error:
            failure = None if isinstance(error, ShownUvError) else read_failure(error.output)
            in_a_build = not failure or failure.kind == "build-failed"
            refused = bool(failure and failure.refuses_the_core)
            if not (in_a_build and (error.core_was_asked_for or refused)):
                raise
            if refused or build.provider or not (build.version and job.core_job):
                raise build_needs_core(failure, build) from None
        # uv builds with our own Python where it resolves for one that is not installed.
        builder = dataclasses.replace(python, path=python.path or Path(sys.executable))
        self._made[key] = self._build(job.core_job, builder)
        return self.run(attempt, job, python)
