"""Every call of uv. It reads a private project and settings file, and nothing of the user's."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli
import tomli_w
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from xpusetup.installer.settings import Settings
from xpusetup.model.matrix import IndexName
from xpusetup.model.outcome import Reporter
from xpusetup.model.plan import Package
from xpusetup.model.request import Sources
from xpusetup.model.stack import Recipe
from xpusetup.planning.locks import files_of

# Pages and metadata are small, so an index that is slow with them is as good as down.
_IMPATIENT = {"UV_HTTP_CONNECT_TIMEOUT": "4", "UV_HTTP_TIMEOUT": "15", "UV_HTTP_RETRIES": "1"}


class UvError(Exception):
    """uv failed, with this output."""


@dataclass(frozen=True)
class Job:
    recipe: Recipe = field(default_factory=Recipe)
    lines: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    sources: Sources = field(default_factory=Sources)
    pylock: str | None = None  # Install this lock, in place of the recipe and the lines.


@dataclass(frozen=True)
class Uv:
    settings: Settings
    indexes: Mapping[IndexName, str]
    reporter: Reporter

    def pythons(self, search_path: str) -> list[dict[str, Any]]:
        arguments = ["python", "list", "--only-installed", "--output-format", "json", "--offline"]
        with self._project(Job()) as (_, options):
            found: list[dict[str, Any]] = json.loads(
                self._run([*arguments, *options], {"PATH": search_path})[0]
            )
        return found

    def venv(self, folder: Path, python: Sequence[str]) -> None:
        with self._project(Job()) as (_, options):
            self._run(["venv", "--no-project", "--allow-existing", *python, *options, str(folder)])

    def resolve(self, job: Job, target: Sequence[str], keep: Sequence[str] = ()) -> list[Package]:
        """Resolve from nothing, preferring the pins in `keep`."""
        style = ["--no-header", "--emit-index-annotation", "--annotation-style", "line"]
        return _parse_pins(self._compile(job, "pins.txt", "\n".join(keep), [*target, *style])[0])

    def lock_entries(self, job: Job, target: Sequence[str]) -> list[dict[str, Any]]:
        text, folder = self._compile(job, "pylock.toml", None, [*target, "--no-deps"])
        entries: list[dict[str, Any]] = tomli.loads(text).get("packages", [])
        for file in (file for entry in entries for file in files_of(entry) if "path" in file):
            file["path"] = os.path.normpath(folder / file["path"])
        return entries

    def would_install(
        self, job: Job, python: Path, reinstall: Sequence[str], upgrade: Sequence[str]
    ) -> list[Package]:
        """Resolve against an environment, whose own versions are preferred."""
        flags = [f"--reinstall-package={name}" for name in reinstall]
        flags += [f"--upgrade-package={name}" for name in upgrade]
        with self._project(job) as (folder, options):
            command = ["pip", "install", "--dry-run", "--python", str(python), *flags, *options]
            output = self._run([*command, *_inputs(folder, job)], self._impatient())[1]
        return _parse_pins("\n".join(re.findall(r"(?m)^ \+ (.+)", output)))

    def install(
        self, job: Job, python: Path, prefix: Path | None = None, quiet: bool = False
    ) -> None:
        """Install exactly these. Unless it is quiet, uv shows its own progress."""
        with self._project(job) as (folder, options):
            command = ["pip", "install", "--no-deps", "--python", str(python), *options]
            command += ["--prefix", str(prefix)] if prefix else []
            # uv would take a local project's earlier build, whatever has changed in its code.
            local = (line.partition(" @ ")[0] for line in job.lines if " @ file:" in line)
            command += [f"--reinstall-package={name}" for name in local]
            self._run([*command, *_inputs(folder, job)], capture=quiet)

    def forget(self, names: Sequence[str]) -> None:
        with self._project(Job()) as (_, options):
            self._run(["cache", "clean", "--force", *options, *names])

    def _compile(
        self, job: Job, name: str, seed: str | None, flags: Sequence[str]
    ) -> tuple[str, Path]:
        """The output, and the folder that its relative paths start from."""
        with self._project(job) as (folder, options):
            if seed:
                (folder / name).write_text(seed, encoding="utf-8")
            inputs = [each for each in _inputs(folder, job) if each != "-r"]
            python = [] if "--python" in flags else ["--python", sys.executable]
            command = ["pip", "compile", "-o", str(folder / name), *python, *flags, *options]
            self._run([*command, *inputs], self._impatient())
            return (folder / name).read_text(encoding="utf-8"), folder

    def _impatient(self) -> dict[str, str]:
        return {name: self.settings.variables.get(name, own) for name, own in _IMPATIENT.items()}

    @contextmanager
    def _project(self, job: Job) -> Iterator[tuple[Path, list[str]]]:
        # An explicit index is asked only for its own packages, so its 403s never arise.
        routed = {pin.name: pin.index for pin in job.recipe.pins if pin.index}
        explicit: list[dict[str, object]] = [
            {"name": name, "url": url, "explicit": True}
            for name, url in self.indexes.items()
            # uv also takes the credentials for a lock's files from the indexes that it is told of.
            if name in routed.values() or job.pylock
        ]
        project = {
            "project": {
                "name": "xpusetup-request",
                "version": "0",
                "dependencies": [*map(str, job.recipe.pins)],
            },
            "tool": {
                "uv": {"sources": {n: {"index": i} for n, i in routed.items()}, "index": explicit}
            },
        }
        sources = job.sources
        indexes: list[dict[str, object]] = [{"url": url} for url in sources.extra]
        indexes += [{"url": sources.default, "default": True}] if sources.default else []
        indexes += explicit if job.pylock else []
        config = {
            **self.settings.uv_options,
            "system-certs": True,
            "preview-features": ["pylock"],
            "index": indexes,
            "find-links": sources.links,
            "exclude-dependencies": job.excludes,
            "override-dependencies": job.recipe.overrides,
            "constraint-dependencies": job.constraints,
            **({"prerelease": "allow"} if sources.prerelease else {}),
        }
        insecure = [f"--allow-insecure-host={host}" for host in sources.insecure]
        with tempfile.TemporaryDirectory(prefix="xpusetup-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            for name, text in (
                ("pyproject.toml", tomli_w.dumps(project)),
                ("settings.toml", tomli_w.dumps(config)),
                ("requirements.in", "\n".join([*job.recipe.requires, *job.lines])),
                ("pylock.sync.toml", job.pylock or ""),
            ):
                (folder / name).write_text(text, encoding="utf-8")
            yield (
                folder,
                ["--config-file", str(folder / "settings.toml"), "--project", scratch, *insecure],
            )

    def _run(
        self,
        arguments: Sequence[str],
        variables: Mapping[str, str] | None = None,
        capture: bool = True,
    ) -> tuple[str, str]:
        self.reporter.command(["uv", *arguments])
        plain = {"NO_COLOR": "1", "UV_NO_WRAP": "1"} if capture else {}
        finished = subprocess.run(
            [os.fspath(find_uv_bin()), *arguments, *(["--color=never"] if capture else [])],
            env={**self.settings.variables, **plain, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if capture else None,
            encoding="utf-8",
            errors="replace",
        )
        if finished.returncode:
            raise UvError(finished.stderr or "")
        return finished.stdout, finished.stderr or ""


def _inputs(folder: Path, job: Job) -> list[str]:
    if job.pylock:
        return ["-r", str(folder / "pylock.sync.toml")]
    lines = ["-r", str(folder / "requirements.in")] if job.lines or job.recipe.requires else []
    return ["-r", str(folder / "pyproject.toml"), *lines]


def _parse_pins(text: str) -> list[Package]:
    packages = []
    pattern = r"(?m)^([^\s#].*?)(?:\s+# via (.*))?$(?:\n\s+# from (\S+))?"
    for line, via, index in re.findall(pattern, text):
        named = re.match(r"([\w.-]+)(?:==(\S+)| @ )", line)
        needers = tuple(each.partition(" ")[0] for each in via.split(", "))
        name = canonicalize_name(named[1]) if named else line
        packages.append(Package(name, named[2] if named else None, line, needers, index or None))
    return packages
