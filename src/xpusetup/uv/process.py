"""Every call of uv. It reads a private project and settings file, and nothing of the user's."""

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from xpusetup.model.lock import Entry, direct_of, version_of
from xpusetup.model.matrix import Matrix
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.sources import package_in
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url, hashes_in, redact
from xpusetup.model.variables import expanded, unexpanded
from xpusetup.model.versions import minor
from xpusetup.requirements.settings import Settings
from xpusetup.stacks.stack import Pins
from xpusetup.uv.installed import offered
from xpusetup.uv.jobs import Job, Python
from xpusetup.uv.output import Downloads, begins_report, names_in, read_entries, read_pins
from xpusetup.uv.workspace import Workspace, building_in, workspace_for

_ANNOTATED = ("--no-header", "--emit-index-annotation", "--annotation-style", "line")
_PLAIN = {"NO_COLOR": "1", "UV_NO_WRAP": "1"}


class UvError(Exception):
    """uv failed. `Installer` turns it into an error for the user."""

    def __init__(self, output: str, *, core_was_asked_for: bool = False) -> None:
        super().__init__(redact(output))
        self.output = output
        self.core_was_asked_for = core_was_asked_for  # By a build.


class ShownUvError(UvError):
    """uv failed, and said why on the terminal."""


@dataclass(frozen=True, kw_only=True)
class Uv:
    settings: Settings
    indexes: Mapping[IndexName, Url]
    matrix: Matrix
    reporter: Reporter

    def pythons(self, search_path: str) -> list[dict[str, Any]]:
        command = ["python", "list", "--only-installed", "--output-format", "json", "--offline"]
        with self._workspace(Job()) as workspace, self.reporter.working("Looking for Pythons"):
            return list(json.loads(self._ask(command, workspace, {"PATH": search_path})))

    def venv(self, folder: Path, python: Python) -> None:
        command = ["venv", "--no-project", "--allow-existing", *self._building_on(python)]
        step = f"Setting up Python {python.version}"  # uv may have to download it.
        with self._workspace(Job()) as workspace, self.reporter.working(step):
            self._ask([*command, str(folder)], workspace)

    def resolve(
        self, job: Job, python: Python, *, prefer: Sequence[str] = (), upgrade: Collection[str] = ()
    ) -> list[Package]:
        """What is installed, and the pins in `prefer`, are kept where that is possible.

        A pylock.toml has the name and the source of every package. But to write one uv downloads
        each file that an index lists without a hash, on every run, and torch's can be such files.
        So the pins come from compiled requirements, and only the other sources from a pylock.toml.
        """
        flags = [*_ANNOTATED, *(f"--upgrade-package={name}" for name in upgrade)]
        prefer = list(prefer)
        for each in job.installed:  # The second counts where a project names an index for it.
            prefer += [f"{each.name}=={offered(each)}", f"{each.name}=={each.version}"]
        with self._workspace(job, python) as workspace:
            pins = workspace.folder / "pins.txt"
            if prefer:
                pins.write_text("\n".join(prefer), encoding="utf-8")
            packages, others = read_pins(self._compile(workspace, pins, python, flags))
        if job.stack_by_links:
            packages = [self._with_its_index(package, job.pins) for package in packages]
        if others:
            packages += self._direct_packages(job, python, besides=packages, lines=others)
        return packages

    def find(
        self, job: Job, python: Python, *, wheels_only: bool = False, universal: bool = False
    ) -> list[Package]:
        """The newest that the indexes have of these packages, whatever they require."""
        flags = [*_ANNOTATED, "--no-deps", "--resolution=highest"]
        flags += ["--only-binary", ":all:"] if wheels_only else []
        flags += ["--universal"] if universal else []
        with self._workspace(job) as workspace:
            packages, _ = read_pins(
                self._compile(workspace, workspace.folder / "pins.txt", python, flags)
            )
        return packages

    def lock_entries(self, job: Job, python: Python) -> list[Entry]:
        return self._entries(job, python, ["--no-deps"])

    def try_out(self, job: Job, python: Python) -> None:
        """Resolve it as an install does, with its hashes. Its constraints may have some too."""
        command = ["pip", "install", "--dry-run", *self._resolving_for(python)]
        command += ["--require-hashes"] if job.sources.policy.require_hashes else []
        with self._workspace(dataclasses.replace(job, constraints=())) as workspace:
            constraints = workspace.folder / "constraints.txt"
            constraints.write_text("\n".join(job.constraints), encoding="utf-8")
            command += ["-c", str(constraints), "--target", str(workspace.folder / "nowhere")]
            with self.reporter.working("Checking the hashes"):
                self._ask([*command, *workspace.requirements], workspace)

    def install(self, job: Job, executable: Path, *, prefix: Path | None = None) -> None:
        """Install exactly these."""
        command = ["pip", "install", "--no-deps", "--python", str(executable)]
        if prefix:
            command += ["--prefix", str(prefix)]
        # uv would take a local project's earlier build, whatever has changed in its code.
        folders = [name for name, direct in job.direct.items() if direct.kind == "folder"]
        command += [f"--reinstall-package={name}" for name in folders]
        with self._workspace(job) as workspace:
            command += workspace.requirements
            reporter = self.reporter
            if reporter.verbose and reporter.is_watched and not self._may_print_a_secret(job):
                self._show(command, workspace)
            else:
                with self.reporter.working("Fetching and unpacking"):
                    self._relay(command, workspace)

    def install_offline(self, job: Job, executable: Path, prefix: Path) -> None:
        command = ["pip", "install", "--offline", "--no-deps", "--python", str(executable)]
        with self._workspace(job) as workspace:
            self._ask([*command, "--prefix", str(prefix), *workspace.requirements], workspace)

    def build_wheel(self, job: Job, source: Path, python: Python, folder: Path) -> None:
        command = ["build", "--wheel", "--python", str(python.path or sys.executable)]
        with self._workspace(job) as workspace, self.reporter.working("Waiting for the build"):
            # `uv build` takes these only from the project that it builds, or from a file.
            constraints = workspace.folder / "build-constraints.txt"
            users_own = job.sources.policy.options.get("build-constraint-dependencies", ())
            lines = [*job.build.constraints, *(each for each in users_own if isinstance(each, str))]
            constraints.write_text("\n".join(lines), encoding="utf-8")
            for file in (constraints, *(each.value for each in self.settings.build_constraints)):
                command += ["--build-constraints", str(file)]
            for name in job.asked:  # It does not know the name of what it builds beforehand.
                settings = (expanded(each, os.environ) for each in job.build_settings.get(name, ()))
                command += [f"--config-setting={each}" for each in settings]
            command += ["--out-dir", str(folder)]
            # Its variables reach the builds of the build's tools too, so each has a folder of its own.
            fresh = Path(f".{workspace.folder.name}")
            variables = building_in(fresh, settings=workspace.folder / "build.cfg")
            try:
                self._ask([*command, str(source)], workspace, variables)
            finally:
                shutil.rmtree(source / fresh, ignore_errors=True)

    def cache_folder(self) -> Path:
        with self._workspace(Job()) as workspace:
            return Path(self._ask(["cache", "dir"], workspace).strip()).absolute()

    def forget(self, packages: Sequence[str]) -> None:
        # From 0.14, uv also links each file into a store by its hash. Cleaning a package leaves
        # there what an environment still has, and a new download would be linked to that again.
        stored = self.cache_folder().glob("files-v*/*/*")
        before = {path: _links_to(path) for path in stored}
        with self._workspace(Job()) as workspace:
            self._ask(["cache", "clean", "--force", *packages], workspace)
        for path, links in before.items():
            if _links_to(path) < links:
                with contextlib.suppress(OSError):  # Windows keeps one that a program has loaded.
                    path.unlink()

    def _with_its_index(self, package: Package, pins: Pins) -> Package:
        index = pins.routed.get(package.name)
        return dataclasses.replace(package, index=self.indexes[index]) if index else package

    def _direct_packages(
        self, job: Job, python: Python, *, besides: Sequence[Package], lines: Sequence[str]
    ) -> list[Package]:
        """The job again, without all that comes from an index.

        The compiled `lines` serve only for their names: a path there starts from whichever project
        named it.
        """
        alone = dataclasses.replace(
            job.excluding(package.name for package in besides),
            pins=Pins(),
            lines=(*job.lines, *names_in(lines)),
            installed=(),
        )
        hashes = {package_in(line): hashes_in(line) for line in lines}  # A pylock.toml drops these.
        return [
            Package(
                name=entry.name,
                version=version_of(entry),
                direct=direct_of(entry),
                hashes=hashes.get(entry.name, ()),
            )
            for entry in self._entries(alone, python, [])
        ]

    def _entries(self, job: Job, python: Python, flags: Sequence[str]) -> list[Entry]:
        with self._workspace(job) as workspace:
            text = self._compile(workspace, workspace.folder / "pylock.toml", python, flags)
            return read_entries(text, workspace.folder)

    def _workspace(
        self, job: Job, python: Python | None = None
    ) -> contextlib.AbstractContextManager[Workspace]:
        version = python.version if python else ""
        return workspace_for(job, self.indexes, self.settings, self.matrix, python=version)

    def _may_print_a_secret(self, job: Job) -> bool:
        """uv hides an index's password, but no query. Nor does git, which it starts."""
        indexes = (*self.indexes.values(), *job.sources.locations)
        text = "\n".join([*(url.reveal() for url in indexes), job.pylock or ""])
        in_a_query = any(url.has_secret_query for url in indexes)
        in_a_variable = unexpanded(text) != text
        in_a_url = any(each.url.has_secret for each in job.direct.values())
        return in_a_query or in_a_variable or in_a_url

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
        with self.reporter.working("Asking the indexes"):
            self._ask([*command, *workspace.inputs], workspace)
        return output.read_text(encoding="utf-8")

    def _ask(
        self, command: Sequence[str], workspace: Workspace, more: Mapping[str, str] | None = None
    ) -> str:
        """Run uv quietly, and give what it printed."""
        with self._started(command, workspace, _PLAIN | dict(more or {}), subprocess.PIPE) as uv:
            printed, said = uv.communicate()
        if uv.returncode:
            raise UvError(said, core_was_asked_for=workspace.core_was_asked_for)
        return printed

    def _show(self, command: Sequence[str], workspace: Workspace) -> None:
        """uv draws its progress bars only on a terminal, so we cannot read along."""
        with self._started(command, workspace, {}, None) as uv:
            uv.communicate()
        if uv.returncode:
            raise ShownUvError("", core_was_asked_for=workspace.core_was_asked_for)

    def _relay(self, command: Sequence[str], workspace: Workspace) -> None:
        """Tell how far uv has got, in its own lines if asked to, and keep its report of a failure."""
        report: list[str] = []
        downloads = Downloads()
        with self._started(command, workspace, _PLAIN, subprocess.PIPE) as uv:
            for line in uv.stderr or ():
                if report or begins_report(line):
                    report.append(line)
                elif self.reporter.verbose:
                    self.reporter.progress(line.rstrip())
                elif progress := downloads.after(line):
                    self.reporter.progress(progress)
        if uv.returncode:
            said = "".join(report) or f"It ended with status {uv.returncode}."
            raise UvError(said, core_was_asked_for=workspace.core_was_asked_for)

    @contextlib.contextmanager
    def _started(
        self,
        command: Sequence[str],
        workspace: Workspace,
        variables: Mapping[str, str],
        stderr: int | None,
    ) -> Iterator[subprocess.Popen[str]]:
        arguments = [*command, *workspace.options, *(["--color=never"] if stderr else [])]
        self.reporter.command(["uv", *arguments])
        with subprocess.Popen(
            [os.fspath(find_uv_bin()), *arguments],
            env={**self.settings.variables, **workspace.variables, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
        ) as uv:
            try:
                yield uv
            except BaseException:  # It must not write on while we tidy up.
                uv.kill()
                uv.wait()
                raise


def _links_to(path: Path) -> int:
    try:
        return path.stat().st_nlink
    except OSError:
        return 0
