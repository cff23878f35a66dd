"""Every call of uv. It reads a private project and settings file, and nothing of the user's."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from xpusetup.installer.jobs import Job, Python
from xpusetup.installer.output import read_dry_run, read_entries, read_pins
from xpusetup.installer.settings import Settings
from xpusetup.installer.workspace import Workspace, workspace_for
from xpusetup.model.lock import Entry
from xpusetup.model.matrix import IndexName, Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.versions import minor

# Pages and metadata are small, so an index that is slow with them is as good as down.
_IMPATIENT = {"UV_HTTP_CONNECT_TIMEOUT": "4", "UV_HTTP_TIMEOUT": "15", "UV_HTTP_RETRIES": "1"}
_ANNOTATED = ("--no-header", "--emit-index-annotation", "--annotation-style", "line")


class UvError(Exception):
    """uv failed. `Installer` turns it into an error for the user."""

    def __init__(self, output: str) -> None:
        super().__init__(output)
        self.output = output


@dataclass(frozen=True, kw_only=True)
class Uv:
    settings: Settings
    indexes: Mapping[IndexName, str]
    matrix: Matrix
    reporter: Reporter

    def pythons(self, search_path: str) -> list[dict[str, Any]]:
        command = ["python", "list", "--only-installed", "--output-format", "json", "--offline"]
        with self._workspace(Job()) as workspace:
            finished = self._run([*command, *workspace.options], variables={"PATH": search_path})
        return list(json.loads(finished.stdout))

    def venv(self, folder: Path, python: Python) -> None:
        command = ["venv", "--no-project", "--allow-existing", *self._building_on(python)]
        with self._workspace(Job()) as workspace:
            self._run([*command, *workspace.options, str(folder)])

    def resolve(self, job: Job, python: Python, *, prefer: Sequence[str] = ()) -> list[Package]:
        """Resolve from nothing. `prefer` holds the pins to keep where that is possible."""
        with self._workspace(job) as workspace:
            pins = workspace.folder / "pins.txt"
            if prefer:
                pins.write_text("\n".join(prefer), encoding="utf-8")
            return read_pins(self._compile(workspace, pins, python, _ANNOTATED))

    def lock_entries(self, job: Job, python: Python) -> list[Entry]:
        with self._workspace(job) as workspace:
            text = self._compile(workspace, workspace.folder / "pylock.toml", python, ["--no-deps"])
            return read_entries(text, workspace.folder)

    def would_install(
        self, job: Job, executable: Path, *, reinstall: Iterable[str], upgrade: Iterable[str]
    ) -> list[Package]:
        """Resolve against an environment, whose own versions are preferred."""
        command = ["pip", "install", "--dry-run", "--python", str(executable)]
        command += [f"--reinstall-package={name}" for name in reinstall]
        command += [f"--upgrade-package={name}" for name in upgrade]
        with self._workspace(job) as workspace:
            command += [*workspace.options, *workspace.requirements]
            return read_dry_run(self._run(command, variables=self._impatient()).stderr)

    def install(
        self, job: Job, executable: Path, *, prefix: Path | None = None, quiet: bool = False
    ) -> None:
        """Install exactly these. Unless it is quiet, uv shows its own progress."""
        with self._workspace(job) as workspace:
            command = [
                "pip",
                "install",
                "--no-deps",
                "--python",
                str(executable),
                *workspace.options,
            ]
            if prefix:
                command += ["--prefix", str(prefix)]
            # uv would take a local project's earlier build, whatever has changed in its code.
            local = [line.partition(" @ ")[0] for line in job.lines if " @ file:" in line]
            command += [f"--reinstall-package={name}" for name in local]
            self._run([*command, *workspace.requirements], capture=quiet)

    def forget(self, packages: Sequence[str]) -> None:
        with self._workspace(Job()) as workspace:
            self._run(["cache", "clean", "--force", *workspace.options, *packages])

    def _workspace(self, job: Job) -> contextlib.AbstractContextManager[Workspace]:
        return workspace_for(job, self.indexes, self.settings.uv_options)

    def _building_on(self, python: Python) -> list[str]:
        if python.path:
            return ["--python", str(python.path.absolute())]
        if python.version != minor(python.version):
            return ["--python", python.version]
        avoided = [f"!={each}" for each in self.matrix.header.python.avoid if each != minor(each)]
        return ["--managed-python", "--python", ",".join([f"=={python.version}.*", *avoided])]

    def _resolving_for(self, python: Python) -> list[str]:
        if python.path:
            return ["--python", str(python.path)]
        options = ["--python", sys.executable, "--python-version", python.version]
        if python.platform:
            glibc = self.matrix.header.lock_glibc.replace(".", "_")
            triples = {"linux": f"x86_64-manylinux_{glibc}", "windows": "x86_64-pc-windows-msvc"}
            options += ["--python-platform", triples[python.platform]]
        return options

    def _compile(
        self, workspace: Workspace, output: Path, python: Python, flags: Sequence[str]
    ) -> str:
        command = ["pip", "compile", "-o", str(output), *self._resolving_for(python), *flags]
        self._run([*command, *workspace.options, *workspace.inputs], variables=self._impatient())
        return output.read_text(encoding="utf-8")

    def _impatient(self) -> dict[str, str]:
        return {name: self.settings.variables.get(name, own) for name, own in _IMPATIENT.items()}

    def _run(
        self,
        arguments: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        capture: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        self.reporter.command(["uv", *arguments])
        command, plain = [os.fspath(find_uv_bin()), *arguments], {}
        if capture:
            command.append("--color=never")
            plain = {"NO_COLOR": "1", "UV_NO_WRAP": "1"}
        finished = subprocess.run(
            command,
            env={**self.settings.variables, **plain, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if capture else None,
            encoding="utf-8",
            errors="replace",
        )
        if finished.returncode:
            raise UvError(finished.stderr or "")
        return finished
