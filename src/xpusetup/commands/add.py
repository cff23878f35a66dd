"""`add`"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.local import build_settings, installed_from
from xpusetup.applications.requirements import parse_argument
from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import carry_out, fitted, with_plan
from xpusetup.commands.steps.checking import observe_environment
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes
from xpusetup.commands.steps.opening import opened, require_changeable
from xpusetup.commands.steps.resolving import Resolver
from xpusetup.commands.steps.settling import settle
from xpusetup.diagnosis.diagnose import diagnose
from xpusetup.installer.failures import ConflictError
from xpusetup.installer.jobs import Python, Resolution
from xpusetup.model.environment import Environment
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import NOTHING_CHANGED, Outcome
from xpusetup.model.plan import Plan
from xpusetup.model.request import Line, Request, Target, Wishes, asked_for
from xpusetup.model.stack import Choice, Recipe
from xpusetup.planning.add import (
    holding,
    members_asked,
    needs_another_core,
    require_a_clear_stack,
    stack_meets,
)
from xpusetup.planning.held_back import held_back, held_back_warning, sparing_warning
from xpusetup.planning.recipes import displaced, from_the_wrong_index, installed_recipe
from xpusetup.planning.summary import describe
from xpusetup.selection.choose import Selection
from xpusetup.selection.triage import left_out_note


def add(
    context: Context,
    request: Request,
    path: Path | None,
    *,
    upgrade: bool,
    no_build_isolation: bool,
    dry_run: bool,
    guard: bool | None,
) -> Outcome:
    named = [parse_argument(text) for text in request.packages]
    wishes = read_wishes(context, dataclasses.replace(request, packages=()), named)
    sources = dataclasses.replace(wishes.sources, no_build_isolation=no_build_isolation)
    wishes = dataclasses.replace(wishes, sources=sources)
    if not (wishes.stack or wishes.others or wishes.findings or request.files):
        raise RequestError("Nothing to add", "Name a package, or a file with `-r`.")
    with opened(context, path, dry_run=dry_run) as interpreter:
        environment = observe_environment(context, interpreter)
        require_changeable(context, environment)
        known = diagnose(environment, context.host, None, context.matrix)
        require_a_clear_stack(known, interpreter)

        target = partial(find_target, context, request, python=interpreter.version)
        plan, resolution, planned = _Addition(context, environment, target, upgrade=upgrade).plan(
            wishes
        )
        fit = partial(fitted, context, environment, guard=guard)
        proposal = with_plan(context, planned, fit(plan), environment)
        if not fit(plan):
            return proposal.closing_with("There is nothing to install.")
        if dry_run:
            return proposal.closing_with(NOTHING_CHANGED)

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
        )


@dataclass(frozen=True)
class _Addition:
    """Asks uv what some wishes would do to one environment."""

    context: Context
    environment: Environment
    find_target: Callable[..., Target]  # Looks for the GPU, which most additions do not need.
    _: dataclasses.KW_ONLY
    upgrade: bool

    def plan(self, wishes: Wishes) -> tuple[Plan, Resolution, Outcome]:
        context, inventory = self.context, self.environment.inventory
        recipe, planned = self._stack(wishes)
        resolver = Resolver(
            context,
            self.environment,
            reinstall=installed_from(wishes.others, inventory) if self.upgrade else (),
            upgrade=asked_for(wishes.others) if self.upgrade else (),
        )
        try:
            plan, resolution = resolver.plan(
                context.installer.job(recipe, wishes),
                remove=displaced(recipe, inventory) if planned.stack else {},
                insist=True,
            )
        except ConflictError as conflict:
            if not (frameworks.with_xpu_core(inventory) and conflict.concerns(recipe.versions)):
                raise
            raise self._refusal(wishes) or conflict from None
        for package in from_the_wrong_index(plan.install, resolution.job.recipe):
            return self.plan(wishes.also(Line.of(package.name, place="needed by what you add")))

        left_out = [*context.installer.left_out(wishes.sources), *resolution.left_out]
        findings = [*(planned.findings or wishes.findings), *left_out_note(left_out)]
        findings += sparing_warning(resolution.packages, resolution.wanted, wishes, inventory)
        from_an_index = {package.name for package in plan.install if not package.direct}
        if frameworks.on_xpu(inventory) and from_an_index.intersection(asked_for(wishes.others)):
            older = held_back(
                resolution.packages,
                without_stack=resolver.alone(resolution.job),
                recipe=resolution.job.recipe,
                wishes=wishes,
            )
            findings += held_back_warning(older)
        return plan, resolution, dataclasses.replace(planned, findings=tuple(findings))

    def _stack(self, wishes: Wishes) -> tuple[Recipe, Outcome]:
        """The stack to hold: the installed one, that one with more members, or a first one."""
        context, inventory, matrix = self.context, self.environment.inventory, self.context.matrix
        recipe, members = (
            installed_recipe(inventory, matrix),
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
        return choice.recipe(inventory.platform), describe(selection, choice, context.indexes)

    def _refusal(self, wishes: Wishes) -> RequestError | None:
        """Say which core the wishes need, if another one would do."""
        selection = find_stacks(self.context, wishes, self.find_target(need_gpu=False))
        try:
            return needs_another_core(self._settle(selection).stack, self.environment)
        except ConflictError:  # No other core would do.
            return None

    def _settle(self, selection: Selection) -> Choice:
        python = Python.of(self.environment.interpreter)
        return settle(self.context, selection, lambda *_: python).choice
