"""In a pasted list of versions, the matrix stands in for the metadata and the files."""

import dataclasses
import re

from xpusetup.model.inventory import CoreCopy, Distribution, Inventory
from xpusetup.model.matrix import Matrix, on_platform
from xpusetup.model.versions import Platform, public
from xpusetup.stacks.frameworks.pytorch.builds import build_by_label
from xpusetup.stacks.frameworks.pytorch.members import COMPANIONS, TORCH, is_xpu_triton
from xpusetup.stacks.stack import as_requirements


def complete_listing(listed: Inventory, matrix: Matrix) -> Inventory:
    distributions, cores = [], list(listed.cores)
    for each in listed.distributions:
        if each.name == TORCH:
            cores.append(_copy(each.version, listed.platform))
            each = dataclasses.replace(
                each, requires=_torch_requires(each, listed.platform, matrix)
            )
        elif each.name in COMPANIONS:
            each = dataclasses.replace(
                each, requires=_companion_requires(each, listed.platform, matrix)
            )
        distributions.append(each)
    return dataclasses.replace(listed, distributions=tuple(distributions), cores=tuple(cores))


def _copy(version: str, platform: Platform) -> CoreCopy:
    build = build_by_label(version)
    if re.fullmatch(r"[\d.]+", version):  # With no label it is the default index's.
        build = "CPU" if platform == "windows" else "CUDA"
    return CoreCopy(name=TORCH, version=version, build=build)


def _torch_requires(torch: Distribution, platform: Platform, matrix: Matrix) -> tuple[str, ...]:
    for release in matrix.products[TORCH].release:
        if release.version == torch.version:
            pins = on_platform(release.packages, platform)
            tritons = {name: pin for name, pin in pins.items() if is_xpu_triton(name)}
            # A text seldom shows its system, so judge only what both systems share.
            shared = {name: pin for name, pin in release.runtime.items() if isinstance(pin, str)}
            return as_requirements(tritons | shared)
    return ()


def _companion_requires(
    companion: Distribution, platform: Platform, matrix: Matrix
) -> tuple[str, ...]:
    for release in matrix.products[TORCH].release:
        pinned = on_platform(release.packages, platform).get(companion.name, "")
        if public(pinned) == public(companion.version):
            accepted = release.accepts.get(companion.name, f"=={public(release.version)}")
            return (f"{TORCH}{accepted}",)
    return ()
