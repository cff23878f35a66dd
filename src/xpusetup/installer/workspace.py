"""A job, written as the private project and settings file that one run of uv reads."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from xpusetup.installer.jobs import Job
from xpusetup.installer.output import PROJECT
from xpusetup.model.matrix import IndexName


@dataclass(frozen=True, kw_only=True)
class Workspace:
    folder: Path
    options: list[str]  # Those that point uv here.
    inputs: list[str]  # The files that hold the requirements.

    @property
    def requirements(self) -> list[str]:
        """The inputs, as `uv pip install` takes them."""
        options = []
        for path in self.inputs:
            options += ["-r", path]
        return options


@contextmanager
def workspace_for(
    job: Job, indexes: Mapping[IndexName, str], users_options: Mapping[str, object]
) -> Iterator[Workspace]:
    routed = job.recipe.routed
    # An explicit index is asked only for its own packages, so its 403s never arise. uv also takes
    # the credentials for a lock's files from the indexes that it is told of.
    explicit: list[dict[str, object]] = [
        {"name": name, "url": url, "explicit": True}
        for name, url in indexes.items()
        if name in routed.values() or job.pylock
    ]
    sources = {name: {"index": index} for name, index in routed.items()}
    project = {
        "project": {"name": PROJECT, "version": "0", "dependencies": [*map(str, job.recipe.pins)]},
        "tool": {"uv": {"sources": sources, "index": explicit}},
    }
    lines = [*job.recipe.requires, *job.lines]
    files = {
        "pyproject.toml": tomli_w.dumps(project),
        "settings.toml": tomli_w.dumps({**users_options, **_settings(job, explicit)}),
        "requirements.in": "\n".join(lines),
        "pylock.sync.toml": job.pylock or "",
    }
    if job.pylock:
        inputs = ["pylock.sync.toml"]
    else:
        inputs = ["pyproject.toml", "requirements.in"] if lines else ["pyproject.toml"]
    with tempfile.TemporaryDirectory(prefix="xpusetup-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        options = ["--config-file", str(folder / "settings.toml"), "--project", scratch]
        options += [f"--allow-insecure-host={host}" for host in job.sources.insecure]
        yield Workspace(
            folder=folder, options=options, inputs=[str(folder / each) for each in inputs]
        )


def _settings(job: Job, explicit: list[dict[str, object]]) -> dict[str, object]:
    sources = job.sources
    indexes: list[dict[str, object]] = [{"url": url} for url in sources.extra]
    if sources.default:
        indexes.append({"url": sources.default, "default": True})
    if job.pylock:
        indexes += explicit
    settings: dict[str, object] = {
        "system-certs": True,
        "preview-features": ["pylock"],
        "index": indexes,
        "find-links": sources.links,
        "exclude-dependencies": job.excludes,
        "override-dependencies": job.recipe.overrides,
        "constraint-dependencies": job.constraints,
    }
    if sources.prerelease:
        settings["prerelease"] = "allow"
    return settings
