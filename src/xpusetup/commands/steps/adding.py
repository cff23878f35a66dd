"""Install packages into an existing environment, for `add` and for an application's add-ons."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.local import build_settings, installed_from
from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import carry_out, fitted, with_plan
from xpusetup.commands.steps.choosing import find_stacks, find_target, within_limits
from xpusetup.commands.steps.opening import require_changeable
from xpusetup.commands.steps.remarks import remarks
from xpusetup.commands.steps.resolving import Resolver
from xpusetup.commands.steps.settling import settle
from xpusetup.commands.steps.weighing import Weighing, keeping
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.installer.failures import ConflictError
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.model import fixes
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError, XpusetupError
from xpusetup.model.findings import Finding, with_id
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.plan import Package, Plan
from xpusetup.model.request import Line, Request, Target, Wishes, asked_for
from xpusetup.model.stack import Choice, Recipe, Stack
from xpusetup.model.text import listing
from xpusetup.planning.add import (
    command_to_move,
    holding,
    members_asked,
    needs_another_core,
    require_a_clear_stack,
    stack_meets,
    stack_stays,
    to_replace,
    without_ordinary,
)
from xpusetup.planning.applications import for_application
from xpusetup.planning.held_back import held_back, sparing_warning
from xpusetup.planning.losses import Loss, downgrades, no_older
from xpusetup.planning.recipes import displaced, from_the_wrong_index, installed_recipe
from xpusetup.planning.summary import describe
from xpusetup.selection.choose import Selection
from xpusetup.selection.clash import ClashError
from xpusetup.selection.overrides import override_pins


def add_to(
    context: Context,
    environment: Environment,
    request: Request,
    wishes: Wishes,
    *,
    upgrade: bool = False,
    dry_run: bool = False,
    guard: bool | None = None,
) -> Outcome:
    """The environment is open."""
    interpreter = environment.interpreter
    require_changeable(context, environment)
    known = diagnose(environment, context.host, None, context.matrix)
    require_a_clear_stack(known, interpreter)

    target = partial(find_target, context, request, python=interpreter.version)
    wishes = within_limits(context, wishes, but_for=environment.inventory.by_name)
    if any(line.overrides for line in wishes.stack):
        wishes = override_pins(wishes, target(need_gpu=False), context.matrix)
    addition = _Addition(context, environment, target, upgrade=upgrade, known=known)
    plan, resolution, planned = addition.plan(wishes)
    if upgrade:
        planned = planned.also_finding(stack_stays(wishes, environment, context.matrix))
    fit = partial(fitted, context, environment, guard=guard)
    proposal = with_plan(context, planned, fit(plan), environment)
    if not fit(plan):
        wrong = [
            each for each in known if not set(each.packages).isdisjoint(asked_for(wishes.others))
        ]
        return proposal.also_finding(wrong).closing_with("There is nothing to install.")
    if dry_run:
        return proposal.closing_with(NOTHING_CHANGED)
    context.reporter.warn(with_id(planned.findings, "package-downgraded"))

    def install(stage: Path) -> None:
        job = resolution.exactly(build_settings(wishes.others, resolution.packages))
        context.installer.install(job, interpreter, prefix=stage)

    return carry_out(
        context,
        environment,
        plan,
        planned,
        command="add",
        install=install,
        fit=fit,
        known=known,
        asked=asked_for(wishes.others),
    )


@dataclass(frozen=True)
class _Addition:
    """Asks uv what some wishes would do to one environment."""

    context: Context
    environment: Environment
    find_target: Callable[..., Target]  # Looks for the GPU, which most additions do not need.
    _: dataclasses.KW_ONLY
    upgrade: bool
    known: Sequence[Finding]  # What is wrong with the environment already.

    def plan(self, wishes: Wishes) -> tuple[Plan, Resolution, Outcome]:
        context, inventory = self.context, self.environment.inventory
        recipe, planned = self._stack(wishes)
        rebuilt = installed_from(wishes.others, inventory) if self.upgrade else ()
        resolver = Resolver(
            context,
            self.environment,
            reinstall={*rebuilt, *to_replace(wishes, self.known)},
            upgrade=asked_for(wishes.others) if self.upgrade else (),
        )
        job = context.installer.job(recipe, wishes)
        remove = displaced(recipe, inventory) if planned.stack else {}
        context.reporter.progress("Resolving")
        attempt = partial(resolver.plan, remove=remove, insist=True)
        python = Python.of(self.environment.interpreter)
        newest = partial(context.installer.newest, like=job, python=python)
        try:
            plan, resolution = keeping(attempt, job, inventory, wishes, newest=newest)
        except ConflictError as conflict:
            held = [*recipe.versions, *(pin.name for pin in job.recipe.spares if pin.within)]
            pinned = [str(pin) for pin in recipe.pins if conflict.concerns([pin.name])]
            if pinned and frameworks.on_xpu(inventory):
                conflict.hint += f" The stack holds {listing(pinned)}."
            if not (frameworks.with_xpu_core(inventory) and conflict.concerns(held)):
                raise
            raise self._refusal(wishes) or conflict from None
        for package in from_the_wrong_index(plan.install, resolution.job.recipe):
            return self.plan(wishes.also(Line.of(package.name, place="needed by what you add")))

        findings = [
            *(planned.findings or wishes.findings),
            *self._remarks(resolver, resolution, wishes),
        ]
        return plan, resolution, dataclasses.replace(planned, findings=tuple(findings))

    def _remarks(
        self, resolver: Resolver, resolution: Resolution, wishes: Wishes
    ) -> Iterator[Finding]:
        """All that the user might not expect of this resolution."""
        installer, inventory = self.context.installer, self.environment.inventory
        yield from remarks(
            [resolution], installer.search.left_out(wishes.sources), self.context.matrix
        )
        yield from sparing_warning(resolution.packages, resolution.wanted, wishes, inventory)
        weighing = Weighing(
            installer=installer,
            python=Python.of(self.environment.interpreter),
            resolution=resolution,
            resolve=resolver.resolve,
            other_stack=cache(partial(self._stack_that_avoids, wishes, resolution)),
        )
        yield from weighing.findings(wishes, downgrades(resolution.packages, inventory, wishes))
        packages = [*resolution.packages, *self._not_upgraded(resolution)]
        from_an_index = {package.name for package in packages if not package.direct}
        if frameworks.on_xpu(inventory) and from_an_index.intersection(asked_for(wishes.others)):
            older = held_back(
                packages,
                without_stack=resolver.alone(resolution.job),
                recipe=resolution.job.recipe,
                wishes=wishes,
            )
            yield from weighing.held_back_findings(older, self.environment.interpreter)

    def _not_upgraded(self, resolution: Resolution) -> list[Package]:
        names = sorted(resolution.kept.intersection(resolution.job.asked)) if self.upgrade else []
        inventory = self.environment.inventory
        return [Package(name=name, version=inventory.version(name)) for name in names]

    def _stack_that_avoids(
        self, wishes: Wishes, resolution: Resolution, loss: Loss
    ) -> Sequence[str]:
        """With none of the user's packages any older for it."""
        floors = no_older(resolution.packages, asked_for(wishes.others))
        wishes = dataclasses.replace(
            wishes, others=(*wishes.others, *map(Line.of, [*floors, loss.floor]))
        )
        try:
            stack = self._any_stack(wishes)
        except XpusetupError:  # None would, or there is no telling.
            return ()
        command = command_to_move(stack, self.environment)
        if not command:
            return ()
        then = fixes.add([loss.floor], self.environment.interpreter)
        return [f"{stack.title} would allow {loss.name} {loss.better}:", command, then]

    def _stack(self, wishes: Wishes) -> tuple[Recipe, Outcome]:
        """The stack to hold: the installed one, that one with more members, or a first one."""
        context, inventory, matrix = self.context, self.environment.inventory, self.context.matrix
        recipe, members = (
            without_ordinary(installed_recipe(inventory, matrix)),
            members_asked(wishes, inventory, matrix),
        )
        if frameworks.on_xpu(inventory):
            recipe = recipe.pinning(members)
            if stack_meets(wishes, recipe, inventory, matrix):
                return recipe, Outcome()
            target = self.find_target(need_gpu=False)
            try:
                selection = find_stacks(context, holding(wishes, recipe), target)
            except RequestError as clash:
                raise self._refusal(wishes) or clash from None
            choice = selection.best
        elif members:
            selection = find_stacks(context, wishes, self.find_target(need_gpu=True))
            choice = self._settle(selection)
        else:
            return recipe, Outcome()
        planned = describe(selection, choice, context.indexes)
        return choice.recipe(inventory.platform), for_application(planned, self.environment.needed)

    def _refusal(self, wishes: Wishes) -> RequestError | None:
        """Say which core the wishes need, if another one would do."""
        try:
            return needs_another_core(self._any_stack(wishes), self.environment)
        except (ConflictError, ClashError):  # No other core would do.
            return None

    def _any_stack(self, wishes: Wishes) -> Stack:
        """The best for these wishes, whichever is installed."""
        return self._settle(
            find_stacks(self.context, wishes, self.find_target(need_gpu=False))
        ).stack

    def _settle(self, selection: Selection) -> Choice:
        python = Python.of(self.environment.interpreter)
        return settle(self.context, selection, lambda *_: python).choice
