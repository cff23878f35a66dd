"""The indexes that a source project names for its requirements, in its `tool.uv.sources`.

uv follows them while it resolves. An install of the bare pins would not, and would take the default
index's package of the same name.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from xpusetup.files import path_of, read_toml
from xpusetup.installer.jobs import ProjectIndex
from xpusetup.installer.settings import index_url
from xpusetup.model.errors import RequestError
from xpusetup.model.plan import Package
from xpusetup.model.urls import Url


def project_indexes(
    packages: Sequence[Package], known: Collection[Url], variables: Mapping[str, str]
) -> dict[str, ProjectIndex]:
    """For each package that a project needs, and that uv took from none of the `known` places."""
    projects = {package.name: package.direct for package in packages if package.direct}
    declared = {
        _place(index.url): index
        for direct in projects.values()
        if direct.kind in ("folder", "editable")
        for index in _declared(path_of(direct.url.reveal()), variables)
    }
    known_places = set(map(_place, known))
    found = {}
    for package in packages:
        if not package.index or projects.keys().isdisjoint(package.via):
            continue
        place = _place(package.index)
        if place in declared:
            found[package.name] = declared[place]
        elif place not in known_places and not package.index.is_local:
            found[package.name] = ProjectIndex(url=package.index)
    return found


def _declared(folder: Path, variables: Mapping[str, str]) -> Iterator[ProjectIndex]:
    """With the login and the format, which uv's answer leaves out."""
    with contextlib.suppress(RequestError, KeyError, TypeError):  # Most projects declare none.
        for index in read_toml(folder / "pyproject.toml", "")["tool"]["uv"]["index"]:
            # uv starts a relative path from the working folder, and not from the project's.
            url = Url(index_url(index, Path.cwd() / "here", variables))
            yield ProjectIndex(url=url, format=index.get("format", "simple"))


def _place(url: Url) -> str:
    if not url.is_local:
        return url.place
    text = url.reveal()
    return str((path_of(text) if text.startswith("file:") else Path(text)).resolve())
