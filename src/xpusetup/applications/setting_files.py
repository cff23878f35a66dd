"""The files of constraints, overrides and excludes that uv's and pip's settings name."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path

from xpusetup.applications.requirements import Gathered, gather
from xpusetup.installer.paths import local_place
from xpusetup.installer.scratch import scratch_folder
from xpusetup.installer.setting_sources import Setting
from xpusetup.installer.settings import Settings
from xpusetup.model.errors import RequestError
from xpusetup.model.packages import CondaNames
from xpusetup.model.request import Line
from xpusetup.model.sources import Policy, Sources
from xpusetup.model.urls import Url


def with_files_read(
    settings: Settings, conda: CondaNames, fetch: Callable[[Url], bytes]
) -> Settings:
    sources = settings.sources

    def lines_in(files: Iterable[Setting]) -> list[Line]:
        nonlocal sources
        lines: list[Line] = []
        for file in files:
            gathered = _read(file, conda, fetch)
            sources |= gathered.sources
            place = f"{Url(file.value)}, which {file.place} names"
            lines += [dataclasses.replace(line, place=place) for line in gathered.lines]
        return lines

    constraints, overrides = lines_in(settings.constraints), lines_in(settings.overrides)
    policy = Policy(
        constraints={line.text: line.place for line in constraints},
        overrides={line.text: line.place for line in overrides},
        excludes=tuple(line.name for line in lines_in(settings.excludes)),
    )
    hashed = [line for line in (*constraints, *overrides) if line.hashes]
    return dataclasses.replace(
        settings,
        sources=sources | Sources(policy=policy),
        hashed=tuple(dataclasses.replace(line, constraint=True) for line in hashed),
    )


def _read(file: Setting, conda: CondaNames, fetch: Callable[[Url], bytes]) -> Gathered:
    url = Url(file.value)
    try:
        if url.is_local:
            return gather((), [local_place(url).expanduser()], conda)
        with scratch_folder() as folder:
            copy = Path(folder, "constraints.txt")
            copy.write_bytes(fetch(url))
            return gather((), [copy], conda)
    except RequestError as error:
        error.hint += f" {file.place} names {url}."
        raise
