"""The indexes that a source project names for its requirements, in its `tool.uv.sources`.

uv follows them while it resolves. An install of the bare pins would not, and would take the default
index's package of the same name.
"""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from xpusetup.files import read_toml
from xpusetup.model.errors import RequestError
from xpusetup.model.plan import Package
from xpusetup.model.sources import PackageIndex
from xpusetup.model.urls import Url
from xpusetup.requirements.lines import local_place, place_of
from xpusetup.requirements.setting_sources import index_url


def project_indexes(
    packages: Sequence[Package], known: Collection[Url], variables: Mapping[str, str]
) -> tuple[PackageIndex, ...]:
    """For each package that a project needs, and that uv took from none of the `known` places."""
    projects = {package.name: package.direct for package in packages if package.direct}
    declared = {
        place_of(index.url): index
        for direct in projects.values()
        if direct.kind in ("folder", "editable")
        for index in _declared(local_place(direct.url), variables)
    }
    known_places = set(map(place_of, known))
    found = []
    for package in packages:
        if not package.index or projects.keys().isdisjoint(package.via):
            continue
        place = place_of(package.index)
        if place in declared:
            found.append(dataclasses.replace(declared[place], package=package.name))
        elif place not in known_places and not package.index.is_local:
            found.append(PackageIndex(package=package.name, url=package.index))
    return tuple(found)


def _declared(folder: Path, variables: Mapping[str, str]) -> Iterator[PackageIndex]:
    """With the login and the format, which uv's answer leaves out."""
    with contextlib.suppress(RequestError, KeyError, TypeError):  # Most projects declare none.
        for index in read_toml(folder / "pyproject.toml", "")["tool"]["uv"]["index"]:
            # uv starts a relative path from the working folder, and not from the project's.
            url = index_url(index, Path.cwd() / "here", variables)
            yield PackageIndex(package="", url=url, format=index.get("format", "simple"))
