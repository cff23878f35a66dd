"""Work out releases of the default core from its index, for the refresh and `--allow-untested`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from email.parser import HeaderParser

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from xpusetup import frameworks
from xpusetup.frameworks.interface import Member
from xpusetup.installer.index import Client
from xpusetup.model import names
from xpusetup.model.errors import OperationError
from xpusetup.model.lock import IndexFile
from xpusetup.model.matrix import (
    IndexName,
    Matrix,
    Provenance,
    Release,
    SpecifierText,
    Versions,
    VersionText,
)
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
from xpusetup.planning.wheels import fits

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
            yield _Reader(client, index, matrix, core=found, files=files).release()


def xpu_builds(files: Iterable[IndexFile]) -> dict[str, list[IndexFile]]:
    """A page's final XPU wheels by version, oldest first. Pages hold other builds, in text order."""
    builds = defaultdict(list)
    for file in files:
        try:
            found = parse_wheel_filename(file.name)[1]
        except InvalidWheelFilename:
            continue
        if found.local == names.XPU_LABEL and not found.is_prerelease:
            builds[str(found)].append(file)
    return {each: builds[each] for each in sorted(builds, key=version)}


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
    lines = HeaderParser().parsestr(client.metadata(file)).get_all("Requires-Dist", [])
    return dict(applicable(lines, markers(platform, python)))


def accepted_core(declared: Mapping[str, Requirement]) -> str:
    core = declared.get(frameworks.DEFAULT.name)
    return without_labels(core.specifier) if core else ""


class _Reader:
    """Gathers one release from the metadata of its wheels."""

    def __init__(
        self, client: Client, index: Url, matrix: Matrix, *, core: str, files: list[IndexFile]
    ) -> None:
        self.client, self.index, self.matrix = client, index, matrix
        self.core, self.files = core, files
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
        for candidate, wheels in reversed(xpu_builds(self.client.files(self.index, name)).items()):
            pythons = _covered(wheels, self.pythons, self.platforms)
            if not pythons:
                continue
            declared = requirements_of(self.client, wheels, self.platforms[0], pythons[0])
            accepted = accepted_core(declared or {})
            if not allows(accepted, self.core):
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
                allowed = requirement.specifier.filter(self._listed(name, platform))
                if newest := max(allowed, key=version, default=pin):
                    self.packages[name][platform] = newest
            elif pin and (name in self.matrix.runtime_names or name.startswith(("intel-", "one"))):
                self.runtime[name][platform] = pin

    def _listed(self, project: str, platform: Platform) -> Iterator[str]:
        for file in self.client.files(self.index, project):
            if fits(file.name, platform, self.pythons[0]):
                yield str(parse_wheel_filename(file.name)[1])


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
