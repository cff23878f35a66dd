"""Let uv try the possible stacks, until the user's own packages accept one."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xpusetup.commands.context import Context
from xpusetup.commands.steps.remarks import remarks
from xpusetup.commands.steps.weighing import Weighing
from xpusetup.installer.failures import ConflictError, no_xpu_build
from xpusetup.installer.jobs import Job, Python, Resolution
from xpusetup.model.findings import Finding
from xpusetup.model.plan import Package
from xpusetup.model.request import Line, Wishes
from xpusetup.model.stack import Choice, Recipe
from xpusetup.model.text import unique
from xpusetup.model.versions import Platform
from xpusetup.planning.held_back import (
    Cost,
    cost,
    explained,
    held_back,
    held_back_warning,
)
from xpusetup.planning.losses import Loss
from xpusetup.planning.recipes import unpinned_extension
from xpusetup.selection.choose import Selection

# The Python to resolve a choice for, on one of its platforms.
PythonFor = Callable[[Choice, Platform], Python]
Pins = Mapping[Platform, Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Settled:
    choice: Choice
    resolutions: Mapping[Platform, Resolution]
    held_back: Sequence[Loss]
    findings: Sequence[Finding] = ()

    @property
    def cost(self) -> Cost:
        return cost(self.held_back)

    @property
    def stray_extension(self) -> Line | None:
        """An extension that the user's packages brought in, and that the stack does not pin."""
        *_, last = self.resolutions.values()
        return unpinned_extension(last.packages, last.job.recipe)


def settle(
    context: Context,
    selection: Selection,
    python_for: PythonFor,
    *,
    prefer: Pins | None = None,
    keep: str | None = None,
) -> Settled:
    """The first stack that holds back none of the user's packages, or else the one that does least.

    `prefer` holds the pins to keep where possible. `keep` is the title, as a lock has it, of a
    stack that is taken if it resolves at all.
    """
    trials = _Trials(context, selection.wishes, python_for, prefer=prefer or {})
    choices: Iterable[Choice] = selection.choices()
    if keep:
        choices = sorted(choices, key=lambda choice: choice.stack.title != keep)
    best: Settled | None = None
    for trial in filter(None, map(trials.run, choices)):
        if extension := trial.stray_extension:  # It has to take part in the choice: start again.
            wider = selection.also(extension)
            return settle(context, wider, python_for, prefer=prefer, keep=keep)
        if best and trial.cost > best.cost:  # Still older stacks would only do worse.
            break
        if not best or trial.cost < best.cost:
            best = trial
        if not trial.held_back or trial.choice.stack.title == keep:
            break
    if not best:
        raise trials.conflicts[0]
    choice = explained(best.choice, preferred=trials.tried[0], objectors=trials.objectors)
    return dataclasses.replace(best, choice=choice, findings=unique(trials.findings(best)))


class _Trials:
    """Resolves one choice after another, and remembers what spoke against each."""

    def __init__(
        self, context: Context, wishes: Wishes, python_for: PythonFor, *, prefer: Pins
    ) -> None:
        self.context, self.wishes = context, wishes
        self.python_for, self.prefer = python_for, prefer
        self.tried: list[Choice] = []
        self.conflicts: list[ConflictError] = []
        self.objectors: list[str] = []  # The first of the user's packages to object to a stack.
        self._without_stack: dict[tuple[str, Platform], Sequence[Package]] = {}

    def run(self, choice: Choice) -> Settled | None:
        """None if the user's packages do not accept this stack, and another might do."""
        self.tried.append(choice)
        self.context.reporter.progress(f"Resolving {choice.stack.title}")
        try:
            settled = self._resolve(choice)
        except ConflictError as conflict:
            if not self._without_stack:  # It fails with no stack too, or there is only the stack.
                raise
            if conflict.failure.other_build:
                raise no_xpu_build(conflict.failure) from None
            self.conflicts.append(conflict)
            named = [
                line.name for line in self.wishes.others if line.name in conflict.failure.mentioned
            ]
            self.objectors = self.objectors or named
            return None
        self.objectors = self.objectors or [each.name for each in settled.held_back]
        return settled

    def _resolve(self, choice: Choice) -> Settled:
        installer, wishes = self.context.installer, self.wishes
        resolutions, found = {}, []
        for platform in choice.platforms:
            python, prefer = self.python_for(choice, platform), self.prefer.get(platform, ())
            job, key = self._job(choice.recipe(platform), python), (choice.python, platform)
            may_object = wishes.others or job.sources.policy.limits_versions
            if may_object and key not in self._without_stack:
                alone = job.without_stack(self.context.matrix)
                self._without_stack[key] = installer.resolve(alone, python, prefer=prefer).packages
            resolution = resolutions[platform] = installer.resolve(job, python, prefer=prefer)
            found += held_back(
                resolution.packages,
                without_stack=self._without_stack.get(key, ()),
                recipe=resolution.job.recipe,
                wishes=wishes,
            )
        return Settled(choice=choice, resolutions=resolutions, held_back=found)

    def _job(self, recipe: Recipe, python: Python) -> Job:
        installer, wishes = self.context.installer, self.wishes
        # A file's `--no-index` is for its own packages, and a new stack needs its runtime.
        sources = dataclasses.replace(wishes.sources, no_index=False)
        job = installer.job(recipe, dataclasses.replace(wishes, sources=sources))
        if wishes.sources.no_index and job.lines:
            job = installer.from_links_alone(job, python)
        if wishes.exact:
            return job
        # The lowest release of pip that there is would not even start.
        newest = (
            installer.newest(["pip"], job, python) if job.sources.policy.takes_the_lowest else []
        )
        return dataclasses.replace(job, lines=(*job.lines, newest[0].line if newest else "pip"))

    def findings(self, settled: Settled) -> Iterator[Finding]:
        installer = self.context.installer
        yield from held_back_warning(settled.held_back)
        left_out = installer.search.left_out(self.wishes.sources)
        yield from remarks(settled.resolutions.values(), left_out, self.context.matrix)
        for platform, resolution in settled.resolutions.items():
            python = self.python_for(settled.choice, platform)
            resolve = partial(installer.resolve, python=python)
            weighing = Weighing(
                installer=installer, python=python, resolution=resolution, resolve=resolve
            )
            kept = {pin.partition("==")[0] for pin in self.prefer.get(platform, ())}
            new = tuple(line for line in self.wishes.others if line.name not in kept)
            yield from weighing.findings(dataclasses.replace(self.wishes, others=new))
