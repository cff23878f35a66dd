"""packages.toml's part of the refresh: which releases of a package fit which stack."""

from collections.abc import Iterator
from functools import cache

from packaging.utils import parse_wheel_filename

from xpusetup.model.matrix import Matrix
from xpusetup.model.tables import Fit, SpecifierText
from xpusetup.model.versions import Platform, allows, minor, public
from xpusetup.model.wheels import fits
from xpusetup.stacks import frameworks
from xpusetup.stacks.known import installable
from xpusetup.stacks.stack import Stack, as_requirements
from xpusetup.uv.failures import ConflictError
from xpusetup.uv.installer import Installer
from xpusetup.uv.jobs import Job, Python


def core_stacks(matrix: Matrix) -> list[Stack]:
    """Newest first."""
    return [each for each in installable(matrix) if each.product.package == frameworks.DEFAULT.name]


def versions_of(stack: Stack) -> dict[str, str]:
    return stack.runtime("linux") | stack.versions


def uncovered(matrix: Matrix) -> Iterator[tuple[Stack, Fit]]:
    """Each stack that is newer than all of a package's rows, with the last of those."""
    last = {fit.package: fit for fit in matrix.packages.fit if not matrix.in_stack(fit.package)}
    for name, fit in last.items():
        for stack in core_stacks(matrix):
            if name in matrix.packages.fits(versions_of(stack)):
                break
            yield stack, fit


class Fits:
    def __init__(self, installer: Installer, matrix: Matrix) -> None:
        self.matrix, self.installer = matrix, installer
        self.page = cache(self.installer.search.client.files)

    def new_rows(self) -> Iterator[Fit]:
        """The series of the newest release whose own metadata accepts the stack."""
        told = set()
        for stack, last in uncovered(self.matrix):
            versions = versions_of(stack)
            if not versions.keys() >= last.beside.keys():
                continue
            beside = {name: SpecifierText(f"=={minor(versions[name])}.*") for name in last.beside}
            key = last.package, *beside.values()
            if key not in told and (newest := self._newest_for(stack, last.package)):
                told.add(key)
                yield Fit(
                    package=last.package,
                    beside=beside,
                    take=SpecifierText(
                        f">={minor(newest)}" if last.soft else f"=={minor(newest)}.*"
                    ),
                    index=last.index,
                    soft=last.soft,
                    confidence="inferred",
                    source="the newest on the index whose metadata accepts this stack",
                )

    def problems(self) -> Iterator[str]:
        for stack, last in uncovered(self.matrix):
            yield f"No row says which {last.package} fits {stack.title}"
        checked = set()
        for stack in core_stacks(self.matrix):
            for fit in self.matrix.packages.fits(versions_of(stack)).values():
                # Some have no wheel for Windows, which is no fault of the row.
                platforms: list[Platform] = ["linux", *fit.index]
                for platform in platforms:
                    key = fit.package, fit.take, platform
                    if key not in checked and not self._is_served(fit, platform, stack):
                        yield f"{fit.package}{fit.take} has no release for {platform}"
                    checked.add(key)

    def _newest_for(self, stack: Stack, package: str) -> str | None:
        limits = {name: public(each) for name, each in stack.runtime("linux").items()}
        job = Job(
            lines=(package,),
            constraints=as_requirements(limits),
            sources=self.installer.search.sources(),
        )
        try:
            resolution = self.installer.resolve(
                job.excluding(self.matrix.member_names), _python(stack, "linux")
            )
        except ConflictError:
            return None
        return next(each.version for each in resolution.packages if each.name == package)

    def _is_served(self, fit: Fit, platform: Platform, stack: Stack) -> bool:
        python = _python(stack, platform)
        if platform not in fit.index:
            sources = self.installer.search.sources()
            return bool(self.installer.lookups.newest([fit.package + fit.take], sources, python))
        files = self.page(self.installer.indexes[fit.index[platform]], fit.package)
        wheels = [file.name for file in files if fits(file.name, platform, python.version)]
        return any(allows(fit.take, str(parse_wheel_filename(name)[1])) for name in wheels)


def _python(stack: Stack, platform: Platform) -> Python:
    """One from the middle of its range, which the packages around it are likeliest to have."""
    return Python(stack.pythons[len(stack.pythons) // 2], platform=platform)
