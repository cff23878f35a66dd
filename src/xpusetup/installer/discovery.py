"""Work out torch releases from the index itself, for the refresh and for `--allow-untested`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from email.parser import HeaderParser

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from xpusetup.installer.index import Client
from xpusetup.model import names
from xpusetup.model.errors import OperationError
from xpusetup.model.lock import IndexFile
from xpusetup.model.matrix import Matrix, Provenance, Release, SpecifierText, Versions, VersionText
from xpusetup.model.versions import (
    Platform,
    System,
    allows,
    applicable,
    exact_pin,
    markers,
    public,
    version,
)
from xpusetup.planning.wheels import fits

PLATFORMS: tuple[Platform, ...] = ("linux", "windows")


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


def coverage(files: list[IndexFile]) -> tuple[list[str], list[Platform]]:
    """The platforms that these wheels cover, and the Pythons that they cover on all of them."""
    tagged = {f"{a}.{b}" for file in files for a, b in re.findall(r"-cp(\d)(\d+)-", file.name)}
    covered = {
        p: {each for each in tagged if any(fits(f.name, p, each) for f in files)} for p in PLATFORMS
    }
    platforms = [platform for platform in PLATFORMS if covered[platform]]
    pythons = [each for each in tagged if all(each in covered[p] for p in platforms)]
    return sorted(pythons, key=version), platforms


def requirements_of(
    client: Client, files: list[IndexFile], platform: Platform, python: str
) -> dict[str, Requirement] | None:
    """What the wheel for this platform and Python declares, or None if there is no such wheel."""
    file = next((each for each in files if fits(each.name, platform, python)), None)
    if not file:
        return None
    lines = HeaderParser().parsestr(client.metadata(file)).get_all("Requires-Dist", [])
    return dict(applicable(lines, markers(platform, python)))


def accepted_torch(declared: dict[str, Requirement]) -> str:
    torch = declared.get(names.TORCH)
    return ",".join(public(str(each)) for each in torch.specifier) if torch else ""


def unknown_releases(
    client: Client, index: str, matrix: Matrix, wanted: str = ""
) -> Iterator[Release]:
    """Each release on the index that the matrix lacks, and that `wanted` allows."""

    if not (builds := xpu_builds(client.files(index, names.TORCH))):
        raise OperationError(f"{index} lists no XPU build of torch", "Check the index's URL.")
    for found, files in builds.items():
        if not matrix.torch.find(found) and allows(wanted, found) and coverage(files)[0]:
            yield _release(client, index, found, files, matrix)


def _release(
    client: Client, index: str, torch: str, files: list[IndexFile], matrix: Matrix
) -> Release:
    pythons, platforms = coverage(files)
    packages: dict[str, dict[Platform, str]] = defaultdict(dict)
    runtime: dict[str, dict[Platform, str]] = defaultdict(dict)
    accepts = {}
    sources = dict.fromkeys(
        ("version", "python", "triton", "runtime"),
        Provenance("verified", "the wheels on the index"),
    )
    for name in names.COMPANIONS:
        for candidate, wheels in reversed(xpu_builds(client.files(index, name)).items()):
            usable = [
                p
                for p in pythons
                if all(any(fits(w.name, on, p) for w in wheels) for on in platforms)
            ]
            declared = requirements_of(client, wheels, platforms[0], usable[0]) if usable else None
            if declared is not None and allows(accepted := accepted_torch(declared), torch):
                packages[name] = dict.fromkeys(platforms, candidate)
                sources[name] = Provenance(
                    "inferred", "the newest on the index whose metadata accepts this torch"
                )
                if "==" not in accepted:
                    accepts[name] = SpecifierText(accepted)
                if name == names.TORCHVISION:  # It is always installed, so it limits the Pythons.
                    pythons = usable
                break
    for platform in platforms:
        for name, requirement in (
            requirements_of(client, files, platform, pythons[0]) or {}
        ).items():
            pin = exact_pin(requirement)
            if "triton" in name:  # Its range can be open, and its wheels have no label.
                wheels = client.files(index, name)
                listed = {
                    str(parse_wheel_filename(w.name)[1])
                    for w in wheels
                    if fits(w.name, platform, pythons[0])
                }
                if newest := max(requirement.specifier.filter(listed), key=version, default=pin):
                    packages[name][platform] = newest
            elif pin and (name in matrix.runtime_names or name.startswith(("intel-", "one"))):
                runtime[name][platform] = pin
    glibc = [f"{a}.{b}" for f in files for a, b in re.findall(r"manylinux_(\d+)_(\d+)", f.name)]
    systems: dict[Platform, list[System]] = {"linux": ["linux", "wsl"], "windows": ["windows"]}
    return Release(
        VersionText(torch),
        tuple(VersionText(each) for each in pythons if not matrix.avoids_python(each)),
        tuple(system for platform in platforms for system in systems[platform]),
        glibc=SpecifierText(f">={min(glibc, key=version)}") if glibc else None,
        accepts=accepts,
        packages=_merged(packages),
        runtime=_merged(dict(sorted(runtime.items()))),
        sources=sources,
    )


def _merged(pins: dict[str, dict[Platform, str]]) -> Versions:
    merged: Versions = {}
    for name, each in pins.items():
        texts = {platform: VersionText(pin) for platform, pin in each.items()}
        merged[name] = texts["linux"] if texts.get("linux") == texts.get("windows") else texts
    return merged
