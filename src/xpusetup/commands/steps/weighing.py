"""Avoid the downgrades that can be avoided, and ask uv what forces the others."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from xpusetup.installer.failures import ConflictError
from xpusetup.installer.installer import Installer
from xpusetup.installer.jobs import Job, Python, Resolution
from xpusetup.model.errors import XpusetupError
from xpusetup.model.findings import Finding
from xpusetup.model.interpreter import Interpreter
from xpusetup.model.inventory import Inventory
from xpusetup.model.plan import Package, Plan
from xpusetup.model.request import Wishes
from xpusetup.model.text import listing
from xpusetup.model.versions import exact_pin, minor, public
from xpusetup.planning.changes import broken_by
from xpusetup.planning.held_back import held_back_warning, keeping_warning
from xpusetup.planning.losses import (
    Loss,
    downgrades,
    far_behind,
    fit_note,
    is_worth_avoiding,
    loss_warning,
    no_older,
)

Planned = tuple[Plan, Resolution]


def keeping(
    plan: Callable[[Job], Planned],
    job: Job,
    inventory: Inventory,
    wishes: Wishes,
    *,
    newest: Callable[[Sequence[str]], Sequence[Package]],
) -> Planned:
    """uv would sooner take an installed package down than an older release of a new one."""

    def losses(planned: Planned) -> list[Loss]:
        return downgrades(planned[0].install, inventory, wishes)

    def breaks(planned: Planned) -> int:
        return len(list(broken_by(planned[0].changes, inventory)))

    best = first = plan(job)
    tried = {pin.name for pin in best[1].job.recipe.pins}
    while loss := next((each for each in losses(best) if each.name not in tried), None):
        tried.add(loss.name)
        for candidate in _ways_around(loss, job):
            try:
                other = plan(candidate)
            except XpusetupError:  # It may have led uv to a release that cannot even be built.
                continue
            new = [each for each in losses(other) if each not in losses(best)]
            set_back = [
                each
                for each in far_behind(other[0].install, best[0].install)
                if each.name not in {down.name for down in new}
            ]
            worth_it = is_worth_avoiding(loss, new_downgrades=new, set_back=set_back)
            # Between two equal steps, one that also skips much of the older series is the longer.
            ties = [each.series for each in set_back if each.gap == loss.gap]
            worth_it = worth_it and not (ties and far_behind(other[0].install, newest(ties)))
            if worth_it and loss not in losses(other) and breaks(other) <= breaks(best):
                job, best = candidate, other
                break
    return best[0], dataclasses.replace(best[1], wanted=first[1].wanted)


def _ways_around(loss: Loss, job: Job) -> Iterator[Job]:
    yield dataclasses.replace(job, lines=(*job.lines, loss.floor))
    # Or else it falls as little as it can: uv gives way last on what is named first.
    yield dataclasses.replace(job, lines=(loss.name, *job.lines))


@dataclass(frozen=True, kw_only=True)
class Weighing:
    """Says what one resolution loses."""

    installer: Installer
    python: Python
    resolution: Resolution
    resolve: Callable[[Job], Resolution]
    other_stack: Callable[[Loss], Sequence[str]] = lambda _: ()  # The fix, if one would avoid it.

    def findings(self, wishes: Wishes, going_down: Sequence[Loss] = ()) -> Iterator[Finding]:
        recipe = self.resolution.job.recipe
        down = {loss.name for loss in going_down}
        behind = [loss for loss in self._far_behind(wishes) if loss.name not in down]
        for loss in (*going_down, *behind):
            if any(pin.within for pin in recipe.pins if pin.name == loss.name):
                yield fit_note(loss)
            elif loss.for_this_python:
                cause = f"{loss.name} {loss.better} is not for Python {minor(self.python.version)}"
                yield loss_warning(loss, forced_by=[cause])
            elif proof := self._proof(loss, free=down):
                concerns_the_stack = proof.concerns([*recipe.versions, *recipe.runtime])
                fix = self.other_stack(loss) if concerns_the_stack else ()
                chain = proof.failure.requirements or [proof.failure.said]
                yield loss_warning(loss, forced_by=[*chain, *self._last_link(loss, chain)], fix=fix)
            else:
                yield loss_warning(loss, forced_by=self._last_link(loss, ()))

    def held_back_findings(
        self, older: Sequence[Loss], interpreter: Interpreter
    ) -> Iterator[Finding]:
        """It may be the stack that holds a package back, or uv's liking for what is installed."""
        ways_out = {each: self._without(each) for each in older}
        by_the_stack = [each for each in older if not ways_out[each]]
        named = [each for each in by_the_stack if each.name in self.resolution.job.asked]
        fix = self.other_stack(named[0]) if named else ()
        yield from held_back_warning(by_the_stack, fix)
        by_others = [each for each in older if ways_out[each]]
        changing = {new.name for way in ways_out.values() if way for new in way.packages}
        changing -= {each.name for each in older} | {each.name for each in self.resolution.packages}
        in_the_way = [each for each in self.resolution.job.installed if each.name in changing]
        yield from keeping_warning(by_others, in_the_way, interpreter)

    def _without(self, loss: Loss) -> Resolution | None:
        """The resolution that avoids it beside this stack, if packages that nobody named may change."""
        job = self.resolution.job
        floors = [*no_older(self.resolution.packages, job.asked), loss.floor]
        try:
            return self.resolve(dataclasses.replace(job, lines=(*job.lines, *floors)))
        except XpusetupError:
            return None

    def _last_link(self, loss: Loss, chain: Sequence[str]) -> list[str]:
        """uv's proof may give it only as a table of versions."""
        (package,) = (each for each in self.resolution.packages if each.name == loss.name)
        needers = [each for each in self.resolution.packages if each.name in package.via]
        if not (loss.installed and needers) or any(loss.name in line for line in chain):
            return []
        return [
            f"{loss.name} has to suit {listing(f'{each.name} {each.version}' for each in needers)}"
        ]

    def _far_behind(self, wishes: Wishes) -> list[Loss]:
        packages = self.resolution.packages
        new = {package.name for package in packages if not package.direct}
        lines = [line for line in wishes.others if line.requirement and line.name in new]
        pinned = {line.name for line in lines if line.requirement and exact_pin(line.requirement)}
        named = {line.name for line in lines if not line.constraint} - pinned
        if not named or self.resolution.job.sources.policy.takes_the_lowest:
            return []
        texts = [line.text for line in lines if line.name in named]
        job = self.resolution.job
        here = self.installer.newest(texts, job, self.python)
        losses = far_behind(packages, here)
        told = {loss.name for loss in losses}
        others = [each for each in packages if each.name not in told]
        newer = self.installer.newest_on_a_newer(self.python, texts, job) if here else []
        for loss in far_behind(others, newer):
            losses.append(dataclasses.replace(loss, for_this_python=True))
        return losses

    def _proof(self, loss: Loss, *, free: set[str]) -> ConflictError | None:
        """Why uv cannot do better. The more that is held as it came out, the shorter its answer."""
        resolution = self.resolution
        others = [each for each in resolution.packages if each.name not in (*free, loss.name)]
        new = [each.line for each in others if not each.direct]
        kept = [each for each in resolution.job.installed if each.name in resolution.kept]
        staying = [f"{each.name}>={public(each.version)}" for each in kept]
        unchanged = [f"{each.name}=={public(each.version)}" for each in kept]
        for held in [new] if loss.installed else [[], staying, new, unchanged]:
            # As constraints, uv would quote these as if they were the packages' own requirements.
            lines = (*resolution.job.lines, *held, loss.floor)
            try:
                self.resolve(dataclasses.replace(resolution.job, lines=lines))
            except ConflictError as conflict:
                return conflict
            except XpusetupError:
                break
        return None
