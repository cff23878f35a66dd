"""`add`"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xpusetup import frameworks
from xpusetup.applications.local import as_asked, installed_from
from xpusetup.applications.requirements import parse_line
from xpusetup.commands.context import Context
from xpusetup.commands.steps.changing import carry_out, fittings_after, plan_packages, with_plan
from xpusetup.commands.steps.checking import observe_environment
from xpusetup.commands.steps.choosing import find_stacks, find_target, read_wishes
from xpusetup.commands.steps.opening import opened, require_changeable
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
    installed_pins,
    members_asked,
    needs_another_core,
    require_a_clear_stack,
    stack_meets,
)
from xpusetup.planning.held_back import HeldBack, held_back, held_back_warning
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
    dry_run: bool,
    guarded: bool,
) -> Outcome:
    named = [parse_line(text.strip()) for text in request.packages]
    wishes = read_wishes(context, dataclasses.replace(request, packages=()), named)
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
        plan = dataclasses.replace(
            plan, fittings=fittings_after(context, environment, plan, guarded=guarded)
        )
        planned = with_plan(context, planned, plan, interpreter)
        if not plan:
            return planned.closing_with("There is nothing to install.")
        if dry_run:
            return planned.closing_with(NOTHING_CHANGED)

        def install(stage: Path) -> None:
            packages = tuple(as_asked(package, wishes.others) for package in resolution.packages)
            job = dataclasses.replace(resolution, packages=packages).exactly()
            context.installer.install(job, interpreter, prefix=stage)

        return carry_out(
            context, environment, plan, planned, command="add", install=install, known=known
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
        try:
            plan, resolution = plan_packages(
                context,
                self.environment,
                context.installer.job(recipe, wishes),
                reinstall=installed_from(wishes.others, inventory) if self.upgrade else (),
                upgrade=asked_for(wishes.others) if self.upgrade else (),
                remove=displaced(recipe, inventory) if planned.stack else {},
            )
        except ConflictError as conflict:
            if not frameworks.with_xpu_core(inventory):
                raise
            raise self._refusal(wishes) or conflict from None
        for package in from_the_wrong_index(plan.install, resolution.job.recipe):
            return self.plan(wishes.also(Line.of(package.name, place="needed by what you add")))

        findings = [*(planned.findings or wishes.findings), *left_out_note(resolution.left_out)]
        if frameworks.on_xpu(inventory) and asked_for(wishes.others) and plan.install:
            findings += held_back_warning(self._held_back(resolution, wishes))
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
        return needs_another_core(self._settle(selection).stack, self.environment)

    def _settle(self, selection: Selection) -> Choice:
        python = Python.of(self.environment.interpreter)
        return settle(self.context, selection, lambda *_: python).choice

    def _held_back(self, resolution: Resolution, wishes: Wishes) -> list[HeldBack]:
        alone = self.context.installer.resolve(
            resolution.job.without_stack(self.context.matrix),
            Python.of(self.environment.interpreter),
            prefer=() if self.upgrade else installed_pins(self.environment.inventory),
        )
        return held_back(
            resolution.packages,
            without_stack=alone.packages,
            recipe=resolution.job.recipe,
            wishes=wishes,
        )
