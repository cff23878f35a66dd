"""Packages that go down, or that land far behind their newest release."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xpusetup.model.catalog import finding
from xpusetup.model.findings import Finding
from xpusetup.model.inventory import Inventory
from xpusetup.model.plan import Package
from xpusetup.model.request import Wishes
from xpusetup.model.versions import allows, is_valid, public, version

Gap = tuple[int, int]  # In major releases and, within one major release, in minor ones.
FAR: Gap = (0, 5)


@dataclass(frozen=True, kw_only=True)
class Loss:
    name: str
    taken: str
    better: str
    installed: bool  # `better` is what is installed now, and otherwise the newest release.
    for_this_python: bool = False  # `better` is only for a newer one.

    @property
    def gap(self) -> Gap:
        taken, better = version(self.taken), version(self.better)
        majors = better.major - taken.major
        return (majors, 0) if majors else (0, better.minor - taken.minor)

    @property
    def series(self) -> str:
        """The requirement for the major release that is taken."""
        return f"{self.name}=={version(self.taken).major}.*"

    @property
    def floor(self) -> str:
        """The requirement that would prevent it."""
        return f"{self.name}>={public(self.better)}"


def downgrades(packages: Iterable[Package], inventory: Inventory, wishes: Wishes) -> list[Loss]:
    """Those that nobody asked for, the largest first."""
    lines = [line for line in (*wishes.others, *wishes.stack) if line.applies(inventory.markers)]
    losses = [
        loss
        for loss in _below(packages, inventory.versions, installed=True)
        if all(allows(line.specifier, loss.better) for line in lines if line.name == loss.name)
    ]
    return sorted(losses, key=lambda loss: loss.gap, reverse=True)


def far_behind(packages: Iterable[Package], newest: Iterable[Package]) -> list[Loss]:
    versions = {each.name: each.version for each in newest if each.version}
    return [loss for loss in _below(packages, versions, installed=False) if loss.gap >= FAR]


def no_older(packages: Iterable[Package], names: Collection[str]) -> list[str]:
    """The requirements that keep these of them from falling."""
    named = [each for each in packages if each.name in names]
    return [f"{each.name}>={public(each.version)}" for each in named if each.version]


def is_worth_avoiding(
    loss: Loss, *, new_downgrades: Sequence[Loss], set_back: Sequence[Loss]
) -> bool:
    """Not if other packages would then lose more: an ancient release often only lacks the cap."""
    return all(each.gap < loss.gap for each in new_downgrades) and all(
        each.gap <= loss.gap for each in set_back
    )


def loss_warning(loss: Loss, *, forced_by: Sequence[str], fix: Sequence[str] = ()) -> Finding:
    if loss.installed:
        summary = f"{loss.name} goes down from {loss.better} to {loss.taken}"
    else:
        summary = f"{loss.name} {loss.taken} is taken, far behind its newest release, {loss.better}"
    otherwise = "loosen or drop what forces it"
    if loss.for_this_python:
        otherwise = "choose a newer Python, with the `--python` of `create` or `lock`"
    fix = fix or [f"Check that {loss.name} {loss.taken} suits you. If not, {otherwise}."]
    return finding("package-downgraded", "warning", summary, evidence=forced_by, fix=fix)


def fit_note(loss: Loss) -> Finding:
    summary = f"{loss.name} {loss.taken} is taken in place of {loss.better}, as it fits this stack"
    return finding("package-downgraded", "note", summary)


def _below(
    packages: Iterable[Package], versions: Mapping[str, str], *, installed: bool
) -> Iterator[Loss]:
    for package in packages:
        taken, better = package.version, versions.get(package.name)
        if not (taken and better and is_valid(better)) or package.direct:
            continue
        if version(public(taken)) < version(public(better)):
            yield Loss(name=package.name, taken=taken, better=better, installed=installed)
