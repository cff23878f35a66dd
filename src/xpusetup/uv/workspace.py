"""A job, written as the private project and settings file that one run of uv reads."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from xpusetup.disk import scratch_folder
from xpusetup.model.matrix import Matrix
from xpusetup.model.sources import ALL, PackageIndex, Sources, combined, package_in
from xpusetup.model.tables import IndexName
from xpusetup.model.urls import Url, without_credentials
from xpusetup.model.variables import expanded
from xpusetup.requirements.lines import as_url, named_if_needed
from xpusetup.requirements.network import all_roots
from xpusetup.requirements.objections import with_wheels_for_the_stack
from xpusetup.requirements.settings import Settings
from xpusetup.stacks import frameworks
from xpusetup.uv.builds import was_asked_for, write_build_environment
from xpusetup.uv.installed import offered, write_offers
from xpusetup.uv.jobs import Job
from xpusetup.uv.output import PROJECT

_BUILD = "build"
_SETUPTOOLS_SETTINGS = "DIST_EXTRA_CONFIG"


@dataclass(frozen=True, kw_only=True)
class Workspace:
    folder: Path
    options: list[str]  # Those that point uv here.
    variables: dict[str, str]  # Likewise.
    inputs: list[str]  # The files that hold the requirements.

    @property
    def core_was_asked_for(self) -> bool:
        """By one of the builds that uv has run."""
        return was_asked_for(self.folder / _BUILD)

    @property
    def requirements(self) -> list[str]:
        """The inputs, as `uv pip install` takes them."""
        options = []
        for path in self.inputs:
            options += ["-r", path]
        return options


@contextmanager
def workspace_for(
    job: Job,
    indexes: Mapping[IndexName, Url],
    settings: Settings,
    matrix: Matrix,
    *,
    python: str = "",
) -> Iterator[Workspace]:
    """`python` is the version that the job's installed packages are for."""
    routed = {} if job.stack_by_links else job.pins.routed
    # An explicit index is asked only for its own packages, so its 403s never arise. uv also takes
    # the credentials for a lock's files from the indexes that it is told of.
    explicit: list[dict[str, object]] = [
        {"name": _private(name), "url": url.reveal(), "explicit": True}
        for name, url in indexes.items()
        if name in routed.values() or job.pylock
    ]
    lines = [*job.pins.requires, *job.lines]
    sources: dict[str, list[dict[str, str]]] = {
        name: [{"index": _private(index)}] for name, index in routed.items()
    }
    logins: dict[str, str] = {}
    for number, index in enumerate(job.sources.by_package):
        label = _private(str(number))
        explicit.append(_own_index(label, index, job.sources))
        logins |= _login_variables(label, index.url)
        if index.package not in routed:
            source = {"index": label, "marker": index.marker}
            sources.setdefault(index.package, []).append({k: v for k, v in source.items() if v})
    # A source applies only to what the project itself requires.
    own_sources = sources.keys() - routed.keys()
    dependencies = [
        *map(str, job.pins.packages),
        *(line.partition(" --")[0] for line in lines if package_in(line) in own_sources),
    ]
    project = {
        "project": {"name": PROJECT, "version": "0", "dependencies": dependencies},
        "tool": {"uv": {"sources": sources, "index": explicit}},
    }
    if job.pylock:
        inputs = ["pylock.sync.toml"]
    else:
        inputs = ["pyproject.toml", "requirements.in"] if lines else ["pyproject.toml"]

    with scratch_folder() as folder:
        installed = folder / "installed"
        installed.mkdir()
        if job.installed:
            policy = with_wheels_for_the_stack(job.sources.policy, matrix)
            write_offers(job.installed, python, installed, policy)
        variables = write_build_environment(job.build, folder / _BUILD, links=installed) | logins
        if settings.build_constraints:
            files = (as_url(Url(each.value)) for each in settings.build_constraints)
            variables["UV_BUILD_CONSTRAINT"] = " ".join(files)
        own = _settings(job, installed, indexes, explicit if job.pylock else [])
        own["extra-build-variables"] = _build_variables(job, matrix, folder)
        own = combined(own, uv_settings(job, matrix))
        texts = {
            "pyproject.toml": tomli_w.dumps(project),
            "settings.toml": tomli_w.dumps({**settings.uv_options, **own}),
            "requirements.in": "\n".join(map(named_if_needed, lines)),
            "pylock.sync.toml": job.pylock or "",
        }
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        if settings.network.pip_adds_roots:
            (folder / "roots.pem").write_bytes(all_roots(settings.network.roots))
            variables["SSL_CERT_FILE"] = str(folder / "roots.pem")
        options = ["--config-file", str(folder / "settings.toml"), "--project", str(folder)]
        insecure = (*job.sources.insecure, *settings.network.insecure)
        options += [f"--allow-insecure-host={host}" for host in insecure]
        yield Workspace(
            folder=folder,
            options=options,
            variables=variables,
            inputs=[str(folder / each) for each in inputs],
        )


def _private(name: str) -> str:
    """uv looks up a login under an index's name, and the user's logins are not for these."""
    return f"xpusetup-{name}"


def _own_index(label: str, index: PackageIndex, sources: Sources) -> dict[str, object]:
    """Its login goes apart, or uv would not know it for the same index in the user's project."""
    url = without_credentials(as_url(index.url))
    own = {"name": label, "url": url, "format": index.format, "explicit": True}
    return {**sources.index_options.get(index.url.place, {}), **own}


def _login_variables(label: str, url: Url) -> dict[str, str]:
    key = f"UV_INDEX_{label.upper().replace('-', '_')}"
    names = (f"{key}_USERNAME", f"{key}_PASSWORD")
    return {name: value for name, value in zip(names, url.login or (), strict=False) if value}


def _settings(
    job: Job, installed: Path, of_stack: Mapping[IndexName, Url], explicit: list[dict[str, object]]
) -> dict[str, object]:
    sources, pins = job.sources, job.pins
    links = list(map(as_url, sources.links))
    # No project may say where these come from. That setting would silence our own project too.
    held = [pin.name for pin in (*pins.packages, *pins.constraints)]
    if job.stack_by_links:
        links += [of_stack[index].page(name).reveal() for name, index in pins.routed.items()]
    else:
        held = [name for name in held if name not in pins.routed]
    indexes: list[dict[str, object]] = []
    if sources.no_index:  # uv's own `no-index` would switch off the XPU indexes too.
        # This folder has no pages. As a flat index it would hide the links from an `unsafe` strategy.
        indexes.append({"url": installed.parent.as_uri(), "default": True})
    else:
        for url in filter(None, (*sources.extra, sources.default)):
            options = sources.index_options.get(url.place, {})
            indexes.append({**options, "url": as_url(url), "default": url is sources.default})
    return {
        "system-certs": True,
        "preview-features": ["pylock", "index-exclude-newer"],
        "index": [*indexes, *explicit],
        "find-links": [str(installed), *links] if job.installed or job.build.version else links,
        "no-sources-package": held,
        "exclude-dependencies": list(job.excludes),
        "override-dependencies": list(job.pins.overrides),
        "constraint-dependencies": list(job.constraints),
        "build-constraint-dependencies": [
            *job.build.constraints,
            *(f"{each.name}!={offered(each)}" for each in job.installed),
        ],
        "no-build-isolation": sources.no_build_isolation,
        "config-settings-package": {
            name: _by_key(pairs) for name, pairs in job.build_settings.items()
        },
    }


def _build_variables(job: Job, matrix: Matrix, folder: Path) -> dict[str, dict[str, str]]:
    """uv files a built wheel under these too, so none that was built with another core is taken."""
    variables = {name: {"XPUSETUP_BUILT_WITH": job.build.version or ""} for name in job.asked}
    for row in matrix.packages.package:
        for name in row.names if row.build_variables else ():
            unset = {
                key: value for key, value in row.build_variables.items() if key not in os.environ
            }
            variables[name] = variables.get(name, {}) | unset
    for name, direct in job.direct.items():
        if direct.kind == "folder":
            fresh = building_in(folder / f"build-{name}", settings=folder / f"build-{name}.cfg")
            variables[name] = variables.get(name, {}) | fresh
    return variables


def building_in(folder: Path, *, settings: Path) -> dict[str, str]:
    """Variables for setuptools, which would ship all that an earlier build has left in `build`."""
    if _SETUPTOOLS_SETTINGS in os.environ:
        return {}
    base = folder.as_posix().replace("%", "%%")
    settings.write_text(f"[build]\nbuild_base = {base}\n", encoding="utf-8")
    return {_SETUPTOOLS_SETTINGS: str(settings)}


def _by_key(pairs: Iterable[str]) -> dict[str, str | list[str]]:
    """A build backend gets a list only for a key that is repeated."""
    values = defaultdict(list)
    for key, _, value in (pair.partition("=") for pair in pairs):
        values[key].append(expanded(value, os.environ))
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()}


def uv_settings(job: Job, matrix: Matrix) -> dict[str, Any]:
    """Constraints and overrides of the stack's packages have had their say in the choice of it."""
    policy = with_wheels_for_the_stack(job.sources.policy, matrix)
    stack = {
        name
        for name in matrix.member_names | matrix.runtime_names
        if not frameworks.is_ordinary(name, job.pins.versions)
    }
    chosen = stack & {*matrix.member_names, *(each.name for each in job.installed)}
    settings: dict[str, Any] = {
        "constraint-dependencies": [
            text for text in policy.constraints if package_in(text) not in chosen
        ],
        "override-dependencies": [
            text for text in policy.overrides if package_in(text) not in stack
        ],
        "exclude-dependencies": [name for name in policy.excludes if name not in stack],
        "no-build": ALL in policy.only_binary,
        "no-build-package": sorted(policy.only_binary - {ALL}),
        "no-binary": ALL in policy.no_binary,
        "no-binary-package": sorted(policy.no_binary - {ALL}),
    }
    if "exclude-newer" in policy.options:  # The XPU indexes give no dates.
        settings["exclude-newer-package"] = dict.fromkeys(job.pins.routed, False)
    # A `no-build` that is false would switch off `no-build-package` too.
    return combined(policy.options, {key: value for key, value in settings.items() if value})
