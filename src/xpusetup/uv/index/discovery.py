"""Work out releases of the default core from its indexes: the untested ones, and the nightlies."""

import dataclasses
import datetime
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from xpusetup.model import names
from xpusetup.model.errors import OperationError
from xpusetup.model.lock import IndexFile
from xpusetup.model.matrix import Matrix, Provenance, Release, Versions
from xpusetup.model.tables import IndexName, SpecifierText, VersionText
from xpusetup.model.urls import Url
from xpusetup.model.versions import (
    Platform,
    System,
    allows,
    applicable,
    exact_pin,
    markers,
    platform_of,
    version,
    without_labels,
)
from xpusetup.model.wheels import fits
from xpusetup.stacks import frameworks
from xpusetup.stacks.frameworks.interface import Member
from xpusetup.uv.index.client import Client

_PLATFORMS: tuple[Platform, ...] = ("linux", "windows")
_SYSTEMS: tuple[System, ...] = ("linux", "wsl", "windows")
_FROM_WHEELS = Provenance(confidence="verified", source="the wheels on the index")


def unknown_releases(
    client: Client, indexes: Mapping[IndexName, Url], matrix: Matrix, *, wanted: str = ""
) -> Iterator[Release]:
    """Each release on the index that the matrix lacks, and that `wanted` allows."""
    core = frameworks.DEFAULT.core
    assert core.index
    index = indexes[core.index]
    builds = xpu_builds(client.files(index, core.name))
    if not builds:
        raise OperationError(f"{index} lists no XPU build of {core.name}", "Check the index's URL.")
    for found, files in builds.items():
        _, platforms = coverage(files)
        if platforms and allows(wanted, found) and not matrix.products[core.name].find(found):
            yield _Reader(
                client, index, matrix, core=found, files=files, pages=client.files
            ).release()


def newest_nightly(
    client: Client,
    indexes: Mapping[IndexName, Url],
    matrix: Matrix,
    *,
    wanted: str,
    platforms: Sequence[Platform],
    pythons: Sequence[str],
) -> Release | None:
    """The newest whose members all exist and agree, for the first of these Pythons that has one."""
    framework = frameworks.DEFAULT
    assert framework.nightly_index
    index, pages = indexes[framework.nightly_index], cache(client.files)
    builds = xpu_builds(pages(index, framework.name), nightly=True)
    companions = framework.in_role("companion")
    # Should a companion no longer be built at all, the stack can do without an optional one.
    needed = {
        each.name
        for each in companions
        if each.installed != "on request" or pages(index, each.name)
    }
    for python, found in itertools.product(pythons, reversed(builds)):
        files = [
            each for each in builds[found] if any(fits(each.name, on, python) for on in platforms)
        ]
        if not allows(wanted, found) or not _covered(files, [python], platforms):
            continue
        reader = _Reader(client, index, matrix, core=found, files=files, pages=pages)
        release = reader.release()
        if needed <= release.packages.keys() and not reader.lacks_its_compiler:
            return dataclasses.replace(release, index=framework.nightly_index)
    return None


def xpu_builds(files: Iterable[IndexFile], *, nightly: bool = False) -> dict[str, list[IndexFile]]:
    """A page's XPU wheels by version, oldest first. Pages hold other builds, in text order."""
    builds = defaultdict(list)
    for file in files:
        try:
            found = parse_wheel_filename(file.name)[1]
        except InvalidWheelFilename:
            continue
        of_this_kind = found.is_devrelease if nightly else not found.is_prerelease
        if found.local == names.XPU_LABEL and of_this_kind:
            builds[str(found)].append(file)
    in_order = sorted(builds, key=lambda each: (version(each).dev or 0, version(each)))
    return {each: builds[each] for each in in_order}


def coverage(files: Sequence[IndexFile]) -> tuple[list[str], list[Platform]]:
    """The Pythons that these wheels cover on all of their platforms, and those platforms."""
    tagged = _versions_in_names(files, r"-cp(\d)(\d+)-")
    platforms = [each for each in _PLATFORMS if _covered(files, tagged, [each])]
    return _covered(files, tagged, platforms), platforms


def requirements_of(
    client: Client, files: Sequence[IndexFile], platform: Platform, python: str
) -> dict[str, Requirement] | None:
    """What the wheel for this platform and Python declares, or None if there is no such wheel."""
    file = next((each for each in files if fits(each.name, platform, python)), None)
    if not file:
        return None
    metadata, _ = parse_email(client.metadata(file))
    return dict(applicable(metadata.get("requires_dist", []), markers(platform, python)))


def accepted_core(declared: Mapping[str, Requirement]) -> str:
    core = declared.get(frameworks.DEFAULT.name)
    return without_labels(core.specifier) if core else ""


class _Reader:
    """Gathers one release from the metadata of its wheels."""

    def __init__(
        self,
        client: Client,
        index: Url,
        matrix: Matrix,
        *,
        core: str,
        files: list[IndexFile],
        pages: Callable[[Url, str], list[IndexFile]],
    ) -> None:
        self.client, self.index, self.matrix = client, index, matrix
        self.core, self.files, self.pages = core, files, pages
        self.lacks_its_compiler = False
        self.pythons, self.platforms = coverage(files)
        self.compilers = [member.module for member in frameworks.DEFAULT.in_role("compiler")]
        self.packages: defaultdict[str, dict[Platform, str]] = defaultdict(dict)
        self.runtime: defaultdict[str, dict[Platform, str]] = defaultdict(dict)
        self.accepts: dict[str, SpecifierText] = {}
        self.sources = dict.fromkeys(
            ["version", "python", *self.compilers, "runtime"], _FROM_WHEELS
        )

    def release(self) -> Release:
        for companion in frameworks.DEFAULT.in_role("companion"):
            self._add_companion(companion)
        for platform in self.platforms:
            self._add_requirements(platform)
        glibcs = _versions_in_names(self.files, r"manylinux_(\d+)_(\d+)")
        pythons = [each for each in self.pythons if not self.matrix.avoids_python(each)]
        return Release(
            version=VersionText(self.core),
            python=tuple(map(VersionText, pythons)),
            systems=tuple(each for each in _SYSTEMS if platform_of(each) in self.platforms),
            glibc=SpecifierText(f">={glibcs[0]}") if glibcs else None,
            accepts=self.accepts,
            packages=_merged(self.packages),
            runtime=_merged(dict(sorted(self.runtime.items()))),
            sources=self.sources,
        )

    def _add_companion(self, companion: Member) -> None:
        name = companion.name
        night = _night_of(self.core)
        builds = xpu_builds(self.pages(self.index, name), nightly=bool(night))
        for candidate, wheels in reversed(builds.items()):
            # A nightly companion is built with the core of its own night, or of the night before.
            days_later = (_night_of(candidate) - night) if night else 0
            pythons = _covered(wheels, self.pythons, self.platforms) if days_later in (0, 1) else []
            if not pythons:
                continue
            declared = requirements_of(self.client, wheels, self.platforms[0], pythons[0])
            accepted = accepted_core(declared or {})
            if not allows(accepted, self.core) or (days_later and "==" not in accepted):
                continue
            self.packages[name] = dict.fromkeys(self.platforms, candidate)
            source = (
                f"the newest on the index whose metadata accepts this {frameworks.DEFAULT.name}"
            )
            self.sources[name] = Provenance(confidence="inferred", source=source)
            if "==" not in accepted:
                self.accepts[name] = SpecifierText(accepted)
            if companion.installed == "by default":  # So it limits the Pythons.
                self.pythons = pythons
            return

    def _add_requirements(self, platform: Platform) -> None:
        declared = requirements_of(self.client, self.files, platform, self.pythons[0]) or {}
        for name, requirement in declared.items():
            pin = exact_pin(requirement)
            if any(compiler in name for compiler in self.compilers):
                # Its range can be open, and its wheels have no label.
                allowed = list(requirement.specifier.filter(self._listed(name, platform)))
                self.lacks_its_compiler |= not allowed
                if newest := max(allowed, key=version, default=pin):
                    self.packages[name][platform] = newest
            elif pin and (name in self.matrix.runtime_names or name.startswith(("intel-", "one"))):
                self.runtime[name][platform] = pin

    def _listed(self, project: str, platform: Platform) -> Iterator[str]:
        for file in self.pages(self.index, project):
            if fits(file.name, platform, self.pythons[0]):
                yield str(parse_wheel_filename(file.name)[1])


def _night_of(release: str) -> int:
    """A nightly's date as a number of days. 0 for any other release."""
    try:
        return datetime.date.fromisoformat(str(version(release).dev)).toordinal()
    except ValueError:
        return 0


def _covered(
    files: Sequence[IndexFile], pythons: Iterable[str], platforms: Sequence[Platform]
) -> list[str]:
    def has_wheel(platform: Platform, python: str) -> bool:
        return any(fits(file.name, platform, python) for file in files)

    return [python for python in pythons if all(has_wheel(each, python) for each in platforms)]


def _versions_in_names(files: Iterable[IndexFile], pattern: str) -> list[str]:
    """Oldest first. The pattern's two groups are the major and the minor number."""
    pairs = re.findall(pattern, "\n".join(file.name for file in files))
    return sorted({".".join(pair) for pair in pairs}, key=version)


def _merged(pins: Mapping[str, dict[Platform, str]]) -> Versions:
    merged: Versions = {}
    for name, by_platform in pins.items():
        texts = {platform: VersionText(pin) for platform, pin in by_platform.items()}
        merged[name] = texts["linux"] if texts.get("linux") == texts.get("windows") else texts
    return merged
