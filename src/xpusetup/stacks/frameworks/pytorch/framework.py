"""PyTorch's side of the interface."""

import ast
import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import get_args

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from xpusetup.model.errors import RequestError
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import CoreCopy, Distribution, Inventory
from xpusetup.model.matrix import Gpu, Matrix, Status, SupportRow
from xpusetup.model.request import Channel, Request, RequirementLine
from xpusetup.model.versions import System, minor, public, version
from xpusetup.stacks.frameworks.interface import Checks, Framework, Habit, Loading
from xpusetup.stacks.frameworks.pytorch import (
    builds,
    listings,
    loading,
    package_checks,
    place_checks,
)
from xpusetup.stacks.frameworks.pytorch.code.scan import cuda_uses
from xpusetup.stacks.frameworks.pytorch.members import CORE, EXTENSION, IPEX, OTHERS, TORCH


class PyTorch(Framework):
    title = TORCH
    makers = "The PyTorch project"
    core = CORE
    extension = EXTENSION
    others = OTHERS
    checks = Checks(
        packages=package_checks.CHECKS,
        environment=[
            place_checks.shadowed_by_shell,
            place_checks.shadowed_by_path,
            place_checks.project_routing,
        ],
        machine=[place_checks.compile_toolchain],
    )
    stack_faults = frozenset(
        ["torch-wrong-build", "torch-missing", "ipex-wrong-build", "ipex-torch-mismatch"]
    )
    release_option = "--torch"
    nightly_index = "pytorch-nightly"
    cpu_index = "pytorch-cpu"
    # The namespaces c10, at and torch, as GCC and as MSVC mangle them.
    symbols = r"_ZNK?(?:3c10|2at|5torch)|\?.*@(?:c10|at|torch)@@"
    libraries = (
        "libtorch.so",
        "libtorch_*.so",
        "libc10*.so",
        "torch.dll",
        "torch_*.dll",
        "c10*.dll",
    )

    def option_lines(
        self, request: Request, given: Sequence[RequirementLine]
    ) -> Iterator[RequirementLine]:
        if request.torch:
            option = f"{self.release_option} {request.torch}"
            channel = next(
                (each for each in get_args(Channel) if each == request.torch.strip().lower()), None
            )
            line = RequirementLine.of(
                TORCH if channel else f"{TORCH}{_specifier(request.torch)}", option=option
            )
            yield dataclasses.replace(line, overrides=True, channel=channel)
        if request.ipex:
            yield RequirementLine.of(IPEX, option=EXTENSION.option)
        if request.framework == TORCH:
            yield RequirementLine.of(TORCH, option="--framework torch")

    def cuda_uses(self, tree: ast.AST, lines: Sequence[int]) -> Iterable[tuple[int, Habit]]:
        return cuda_uses(tree, lines)

    def with_release(self, request: Request, release: str) -> Request:
        return dataclasses.replace(request, torch=release)

    def without(self, request: Request, package: str) -> Request:
        if package in (IPEX, EXTENSION.alias):
            return dataclasses.replace(request, ipex=False)
        return request

    def gpu_status(
        self, gpu: Gpu, versions: Mapping[str, str], system: System, matrix: Matrix
    ) -> Status:
        if ipex := versions.get(IPEX):
            return _status(matrix.support.ipex.get(gpu.ipex, ()), public(ipex), system)
        series = minor(versions.get(TORCH, ""))
        return _status(matrix.support.torch.get(gpu.torch, ()), series, system)

    def identify(self, version_module: str, libraries: Collection[str], stated: str) -> CoreCopy:
        return builds.identify(version_module, libraries, stated)

    def runs_on_xpu(self, inventory: Inventory) -> bool:
        return builds.runs_on_xpu(inventory)

    def signs(self, inventory: Inventory, matrix: Matrix) -> list[Distribution]:
        return builds.signs(inventory, matrix)

    def loading(self, interpreter: Interpreter, inventory: Inventory, matrix: Matrix) -> Loading:
        return loading.loading(interpreter, inventory, matrix.libraries)

    def complete_listing(self, listed: Inventory, matrix: Matrix) -> Inventory:
        return listings.complete_listing(listed, matrix)


def _specifier(text: str) -> SpecifierSet:
    """What `--torch` means: a series, one release, or a range."""
    release = public(text.strip())
    if re.fullmatch(r"\d+(\.\d+)?", release):
        release = f"=={release}.*"
    elif release[:1].isalnum():
        release = f"=={release}"
    try:
        return SpecifierSet(release)
    except ValueError:
        hint = "Give MAJOR.MINOR, a whole version, `latest` or `nightly`. `xpusetup stacks` lists them."
        raise RequestError(f"`--torch {text}` is not a version", hint) from None


def _status(rows: Iterable[SupportRow], release: str, system: System) -> Status:
    """A release that states nothing inherits from the one before it, or else from the next."""
    stated: list[tuple[Version, Status]] = []
    for row in rows:
        status: Status = getattr(row, system)
        if status != "unknown":
            stated += [(version(each), status) for each in row.releases]
    if not stated:
        return "unlisted"
    earlier = [pair for pair in stated if pair[0] <= version(release)]
    _, status = max(earlier) if earlier else min(stated)
    return status
